//! Replaces a text wherever it is stored, for good.
//!
//! The application's tables come first, with their search indexes kept true. Then come the virtual tables that hold
//! text of their own, and our tables. A batch whose journal holds the text is forgotten. Last, each search index is
//! merged, since it keeps the words of deleted rows until then. The same is then done in each of our backups.

mod backups;
mod eraser;
mod matches;
mod places;
mod storage;

use serde::{Deserialize, Serialize};

use self::backups::{Backups, Register, Treatment};
use self::eraser::Eraser;
use self::places::Places;
use super::compact::merge_indexes;
use super::leftovers;
use super::needle::Needle;
use super::policy;
use super::vacuum::Vacuum;
use crate::apply;
use crate::db::value::to_bytes;
use crate::db::{Db, NO_PARAMS};
use crate::error::{Result, fail};
use crate::ledger;
use crate::ops::batch::check_plan;
use crate::ops::{history, on_main};
use crate::schema::Catalog;
use crate::store::{self, policies};
use crate::survey::Survey;
use crate::warning::{Warnings, caution};

#[derive(Deserialize)]
pub struct EraseOptions {
    apply: Option<bool>,
    plan: Option<String>,
    replace: Option<String>,
    backups: Option<bool>,
    regex: Option<bool>,
    found: Option<bool>,
}

#[derive(Serialize)]
pub struct Erased {
    applied: bool,
    #[serde(flatten)]
    places: places::Report,
    indexes: Vec<String>,
    batches: Vec<i64>,
    #[serde(flatten)]
    backups: Backups,
    vacuum: Vacuum,
    #[serde(flatten)]
    warnings: Warnings,
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<String>,
}

pub fn erase(db: &Db, text: Option<&str>, options: &EraseOptions, register: Register) -> Result<Erased> {
    let needle = match (text.filter(|text| !text.is_empty()), options.regex == Some(true), options.found == Some(true))
    {
        (Some(text), false, false) => Needle::text(text)?,
        (Some(pattern), true, false) => Needle::pattern(pattern)?,
        (None, false, true) => Needle::secrets(),
        (None, _, false) => fail!(Invalid, "the text is missing; give it, or \"found\":true for every credential"),
        (_, _, true) => fail!(Invalid, "\"found\" finds its own texts; give NULL for the text, and no \"regex\""),
    };
    let needle = needle.replaced_by(options.replace.as_deref().unwrap_or("[erased]"))?;
    let applies = options.apply == Some(true);
    let (mut report, needle, files, has_index) = on_main(db, applies, |catalog| {
        let (survey, mut warnings) = (Survey::new(catalog, None), Warnings::default());
        let needle = matches::learn(catalog, needle, &mut warnings)?;
        if options.plan.is_some() {
            check_plan(options.plan.as_deref(), &erase_in_database(&survey, &needle, false)?.plan.unwrap_or_default())?;
        }
        let run = || erase_in_database(&survey, &needle, applies);
        let mut report = if applies { db.erasing(run) } else { run() }?;
        report.warnings.append(&warnings);
        let has_index = catalog.modules().iter().any(|(_, module)| module.is_full_text());
        Ok((report, needle, store::backups::list(db, catalog.has_format(2)?)?, has_index))
    })?;
    let treatment = Treatment { needle: &needle, applies, deletes: options.backups == Some(true), has_index, register };
    report.backups = treatment.treat(db, &files, &mut report.warnings)?;
    Ok(report)
}

fn erase_in_database(survey: &Survey, needle: &Needle, applies: bool) -> Result<Erased> {
    let (catalog, mut warnings) = (survey.catalog, Warnings::default());
    let eraser = |applies| Eraser::new(survey, needle, applies);
    // Writing the application's rows clears some of their copies, so those are counted first.
    let mut copies = eraser(false).erase_copies()?;
    let mut places = eraser(applies).erase_application_rows()?;

    let batches = batches_holding(catalog, needle, &places)?;
    let mut digest = places.digest;
    batches.iter().for_each(|batch| digest.add(&["forget", &batch.to_string()], &[]));
    if applies {
        history::erase_batches(catalog.db, &batches)?;
        if catalog.has_store()? {
            ledger::drop_unused_texts(catalog.db)?;
        }
    }
    drop_policies(catalog, needle, applies, &mut places, &mut warnings)?;
    if applies {
        // Only writing the copies shows which of them cannot be changed.
        copies.take_unreached_from(eraser(true).erase_copies()?);
    }
    places.append(copies);
    if places.rows == 0 && batches.is_empty() {
        check_for_pattern(survey, needle, &mut places)?;
    }
    let definitions = catalog.objects.iter().filter(|it| !it.is_temp && (needle.literal().is_some() || !it.is_ours()));
    for _ in definitions.filter(|object| needle.is_in(object.sql.as_bytes())) {
        places.add_unreached(
            "sqlite_schema",
            Some("sql"),
            "it is in the definition of a table, a view or a trigger",
            1,
        );
    }
    let indexes = merge_indexes(catalog, applies, &mut warnings)?;
    storage::check(survey, needle, applies, &indexes, &mut places, &mut warnings)?;
    if let samples @ 1.. = leftovers::drop_samples(catalog.db, needle, applies)? {
        places.add_found("sqlite_stat4", "sample", samples);
    }
    caution!(
        warnings,
        NotChecked,
        "replicas, copies made by others, and hashes or embeddings of the text are out of reach"
    );
    if catalog.has_table("_litestream_seq") {
        let advice = "while it is stopped, delete its replica and its folder beside the database";
        caution!(warnings, NotChecked, "Litestream keeps the text in earlier versions of the database; {advice}");
    }

    Ok(Erased {
        applied: applies,
        places: places.report(),
        vacuum: Vacuum::assess(survey, &batches)?,
        indexes,
        batches,
        backups: Backups::default(),
        warnings,
        plan: (!applies).then(|| digest.to_string()),
    })
}

/// A pattern that is taken for a text is in no row, and would seem to be gone.
fn check_for_pattern(survey: &Survey, needle: &Needle, places: &mut Places) -> Result<()> {
    if let Some(pattern) = needle.literal().and_then(Needle::meant_as_pattern) {
        let why = "the text is not there, but as a pattern it matches; to erase those, use regex";
        places.add_missed(Eraser::new(survey, &pattern, false).erase_application_rows()?, why);
        places.add_missed(Eraser::new(survey, &pattern, false).erase_copies()?, why);
    }
    Ok(())
}

/// A journal that has only the digest of a value with the text counts too: its undo would find the value changed.
fn batches_holding(catalog: &Catalog, needle: &Needle, places: &Places) -> Result<Vec<i64>> {
    let holds = |data: &[u8]| {
        matches::is_in_journal(needle, data) || apply::stand_ins(data).any(|blob| places.stand_ins.contains(blob))
    };
    let mut batches = Vec::new();
    if catalog.has_store()? {
        let sql = "SELECT batch, data FROM main.tidy_journal ORDER BY batch";
        catalog.db.prepare(sql)?.each(NO_PARAMS, |part| {
            if let Ok(batch) = part[0].as_i64()
                && holds(&to_bytes(part[1]))
            {
                batches.push(batch);
            }
            Ok(())
        })?;
    }
    batches.dedup();
    Ok(batches)
}

/// A policy would select other rows with the replacement in it, so it goes.
fn drop_policies(
    catalog: &Catalog,
    needle: &Needle,
    applies: bool,
    places: &mut Places,
    warnings: &mut Warnings,
) -> Result<()> {
    for stored in policy::stored(catalog)? {
        if needle.is_in(stored.spec.as_bytes()) {
            let name = places.hide(&stored.name);
            caution!(warnings, Final, "the policy \"{name}\" holds the text, so it is dropped; store it again without");
            places.rows += 1;
            places.add_found(policies::TABLE, "spec", 1);
            if applies {
                policies::remove(catalog.db, &stored.name)?;
            }
        }
    }
    Ok(())
}

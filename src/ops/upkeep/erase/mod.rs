//! Replaces a text wherever it is stored, for good.
//!
//! The application's tables come first, with their search indexes kept true. Then come the virtual tables that hold
//! text of their own, and our tables. A batch whose journal holds the text is forgotten. Last, each search index is
//! merged, since it keeps the words of deleted rows until then.

mod eraser;
mod places;

use serde::{Deserialize, Serialize};

use self::eraser::Eraser;
use self::places::{Place, Places};
use super::compact::{delete_backup, merge_indexes};
use super::leftovers;
use super::needle::Needle;
use super::policy;
use super::traces::is_in_file;
use super::vacuum::Vacuum;
use crate::apply;
use crate::db::value::to_bytes;
use crate::db::{Db, NO_PARAMS};
use crate::error::{ErrorKind, Result, fail};
use crate::ledger;
use crate::ops::batch::check_plan;
use crate::ops::{history, on_main};
use crate::schema::Catalog;
use crate::store::{backups, policies};
use crate::survey::Survey;
use crate::warning::{Warnings, caution};

#[derive(Deserialize)]
pub struct EraseOptions {
    apply: Option<bool>,
    plan: Option<String>,
    replace: Option<String>,
    backups: Option<bool>,
}

#[derive(Serialize)]
pub struct Erased {
    applied: bool,
    rows: usize,
    found: Vec<Place>,
    indexes: Vec<String>,
    batches: Vec<i64>,
    unreached: Vec<Place>,
    backups: Vec<BackupFile>,
    vacuum: Vacuum,
    #[serde(flatten)]
    warnings: Warnings,
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<String>,
}

#[derive(Serialize)]
struct BackupFile {
    path: String,
    holds: bool,
    deleted: bool,
}

pub fn erase(db: &Db, text: &str, options: &EraseOptions) -> Result<Erased> {
    let (needle, applies) = (Needle::new(text)?, options.apply == Some(true));
    let replacement = options.replace.as_deref().unwrap_or("[erased]");
    if needle.is_in(replacement.as_bytes()) {
        fail!(Invalid, "the replacement holds the text itself; give another in \"replace\"");
    }
    let (mut report, files) = on_main(db, applies, |catalog| {
        let survey = Survey::new(catalog, None);
        if options.plan.is_some() {
            let preview = erase_in_database(&survey, &needle, replacement, false)?;
            check_plan(options.plan.as_deref(), &preview.plan.unwrap_or_default())?;
        }
        let run = || erase_in_database(&survey, &needle, replacement, applies);
        let report = if applies { db.erasing(run) } else { run() }?;
        Ok((report, backups::list(db, catalog.has_format(2)?)?))
    })?;
    for file in &files {
        // The rows are erased by now, so a file that cannot be read must not cost the caller the report.
        let holds = holds_or_warn(is_in_file(db, &needle, &file.path), &mut report.warnings)?;
        let goes = options.backups == Some(true) && file.is_ours;
        let deleted = goes && (!applies || delete_backup(db, file, &mut report.warnings)?);
        report.backups.push(BackupFile { path: file.path.to_string_lossy().into_owned(), holds, deleted });
    }
    Ok(report)
}

/// A file that cannot be read is taken to hold the text.
fn holds_or_warn(search: Result<Option<bool>>, warnings: &mut Warnings) -> Result<bool> {
    match search {
        Err(error) if error.kind == ErrorKind::Io => {
            caution!(warnings, NotChecked, "{error}");
            Ok(true)
        }
        search => Ok(search? == Some(true)),
    }
}

fn erase_in_database(survey: &Survey, needle: &Needle, replacement: &str, applies: bool) -> Result<Erased> {
    let (catalog, mut warnings) = (survey.catalog, Warnings::default());
    let eraser = |applies| Eraser::new(survey, needle, replacement, applies);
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
    for _ in catalog.objects.iter().filter(|object| !object.is_temp && needle.is_in(object.sql.as_bytes())) {
        places.add_unreached(
            "sqlite_schema",
            Some("sql"),
            "it is in the definition of a table, a view or a trigger",
            1,
        );
    }
    let indexes = merge_indexes(catalog, applies, &mut warnings)?;
    check_leftovers(survey, needle, applies, &indexes, &mut places, &mut warnings)?;
    caution!(
        warnings,
        NotChecked,
        "replicas, copies made by others, and hashes or embeddings of the text are out of reach"
    );

    Ok(Erased {
        applied: applies,
        rows: places.rows,
        found: places.found(),
        unreached: places.unreached(),
        vacuum: Vacuum::assess(survey, &batches)?,
        indexes,
        batches,
        backups: Vec::new(),
        warnings,
        plan: (!applies).then(|| digest.to_string()),
    })
}

/// A journal that has only the digest of a value with the text counts too: its undo would find the value changed.
fn batches_holding(catalog: &Catalog, needle: &Needle, places: &Places) -> Result<Vec<i64>> {
    let holds = |data: &[u8]| needle.is_in(data) || apply::stand_ins(data).any(|blob| places.stand_ins.contains(blob));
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

/// A preview can tell only of the indexes that erasing rows will not change.
fn check_leftovers(
    survey: &Survey,
    needle: &Needle,
    applies: bool,
    merged_indexes: &[String],
    places: &mut Places,
    warnings: &mut Warnings,
) -> Result<()> {
    let (catalog, unclaimed) = (survey.catalog, leftovers::unclaimed_indexes(survey)?);
    for (name, _) in catalog.modules().iter().filter(|(name, _)| applies || unclaimed.contains(name)) {
        let entries = if merged_indexes.contains(name) { leftovers::matches(catalog.db, name, needle)? } else { 0 };
        if entries > 0 {
            let why = "a search still finds its words, in another spelling or in a row that was not reached";
            places.add_unreached(name, None, why, entries);
            continue;
        }
        let rows = leftovers::in_storage(catalog, name, needle)?;
        if rows > 0 {
            places.add_unreached(name, None, "it is in this virtual table's own storage; rebuild the table", rows);
        }
    }
    for name in unclaimed {
        caution!(
            warnings,
            NotChecked,
            "no table is known to fill the search index {name}, so it may keep the text inside a longer word; have the application rebuild it"
        );
    }
    for name in leftovers::unchecked_indexes(survey)? {
        caution!(
            warnings,
            NotChecked,
            "the search index {name} cannot be checked against its table, so an old entry may keep the text inside a longer word; have the application rebuild it"
        );
    }
    let samples = leftovers::drop_samples(catalog.db, needle, applies)?;
    if samples > 0 {
        places.add_found("sqlite_stat4", "sample", samples);
    }
    Ok(())
}

//! Gives back the room that old batches, search indexes and backups take.

use serde::{Deserialize, Serialize};

use super::vacuum::{FileSize, Vacuum};
use crate::apply::undo::lapsed;
use crate::db::{Db, NO_PARAMS, backup};
use crate::error::{Result, catch_permanent, counted};
use crate::find::match_index::MatchIndex;
use crate::fts;
use crate::ledger::{self, ENTRY};
use crate::ops::batch::check_plan;
use crate::ops::{history, on_main};
use crate::plan::Digest;
use crate::schema::Catalog;
use crate::store::MATCH_PENDING;
use crate::store::backups::{self, Backup};
use crate::survey::Survey;
use crate::time::Span;
use crate::warning::{Warnings, caution};

/// What may be given up. Without either, nothing is.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Allowance {
    pub older_than: Option<Span>,
    pub keep_backups: Option<usize>,
}

#[derive(Deserialize)]
pub struct CompactOptions {
    #[serde(rename = "+allowance")]
    pub allowance: Allowance,
    pub apply: Option<bool>,
    pub plan: Option<String>,
}

#[derive(Serialize)]
pub struct Compacted {
    applied: bool,
    /// The batches forgotten and the backups deleted.
    pub rows: usize,
    batches: Vec<i64>,
    journal_bytes: i64,
    indexes: Vec<String>,
    backups_deleted: Vec<File>,
    backups_kept: Vec<File>,
    bytes: i64,
    free_bytes: i64,
    vacuum: Vacuum,
    #[serde(flatten)]
    warnings: Warnings,
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<String>,
}

#[derive(Serialize)]
struct File {
    path: String,
    bytes: u64,
}

impl From<&Backup> for File {
    fn from(backup: &Backup) -> Self {
        Self { path: backup.path.to_string_lossy().into_owned(), bytes: backup.bytes }
    }
}

pub fn compact(db: &Db, options: &CompactOptions) -> Result<Compacted> {
    let (applies, Allowance { older_than, keep_backups }) = (options.apply == Some(true), options.allowance);
    let files = on_main(db, false, |catalog| backups::list(db, catalog.has_format(2)?))?;
    let ours = Vec::from_iter(files.iter().filter(|file| file.is_ours).map(|file| &file.path));
    let surplus = &ours[..keep_backups.map_or(0, |kept| ours.len().saturating_sub(kept))];
    let (mut warnings, mut digest) = (Warnings::default(), Digest::default());
    surplus.iter().for_each(|path| digest.add(&["delete", &path.to_string_lossy()], &[]));
    let (batches, journal_bytes, indexes) = on_main(db, applies, |catalog| {
        let mut batches = history::all(catalog)?;
        batches.retain(|batch| batch.can_be_undone() && older_than.is_some_and(|age| batch.is_older_than(age)));
        let batches: Vec<i64> = batches.iter().map(|batch| batch.number).collect();
        batches.iter().for_each(|batch| digest.add(&["forget", &batch.to_string()], &[]));
        check_plan(options.plan.as_deref(), &digest.to_string())?;
        let bytes = history::journal_bytes(db, &batches)?;
        if applies {
            history::erase_batches(db, &batches)?;
            db.erasing(|| drop_lapsed_entries(catalog))?;
            refresh_match_indexes(catalog)?;
        }
        Ok((batches, bytes, merge_indexes(catalog, applies, &mut warnings)?))
    })?;

    if keep_backups.is_some() && files.len() > ours.len() {
        let others = counted(files.len() - ours.len(), "backup");
        caution!(
            warnings,
            NotChecked,
            "not ours to delete: {others} that a caller named, or that we cannot prove we wrote"
        );
    }
    let (mut backups_deleted, mut backups_kept) = (Vec::new(), Vec::new());
    for file in &files {
        let goes = file.is_ours && surplus.contains(&&file.path);
        let is_deleted = goes && (!applies || delete_backup(db, file, &mut warnings)?);
        if is_deleted {
            backups_deleted.push(File::from(file));
        } else {
            backups_kept.push(File::from(file));
        }
    }
    if applies && let Some(path) = db.path()? {
        backup::sweep_beside(&path);
    }
    on_main(db, false, |catalog| {
        let survey = Survey::new(catalog, None);
        let FileSize { bytes, free_bytes } = FileSize::of(&survey)?;
        let (vacuum, rows) = (Vacuum::assess(&survey, &batches)?, batches.len() + backups_deleted.len());
        Ok(Compacted {
            applied: applies,
            rows,
            batches,
            journal_bytes,
            indexes,
            backups_deleted,
            backups_kept,
            bytes,
            free_bytes,
            vacuum,
            warnings,
            plan: (!applies).then(|| digest.to_string()),
        })
    })
}

/// An entry of the ledger has a copy of its row's text, which must not outlive the application's deleting or redacting it.
fn drop_lapsed_entries(catalog: &Catalog) -> Result<()> {
    if !catalog.has_store()? {
        return Ok(());
    }
    let (db, survey) = (catalog.db, Survey::new(catalog, None));
    for name in db.all("SELECT DISTINCT table_name FROM main.tidy_ledger", NO_PARAMS)? {
        // A table that is missing or has lost a column may be in the middle of a migration.
        let Ok(ledger) = catch_permanent(catalog.table(&name.string(0)).and_then(|it| survey.ledger(&it)))? else {
            continue;
        };
        if let Some(holding) = ledger.select_all_entries(&format!("{ENTRY}.row_key AS tidy_key"), "1") {
            let sql = format!(
                "DELETE FROM main.tidy_ledger WHERE table_name = ? AND row_key NOT IN (SELECT tidy_key FROM ({holding}))"
            );
            db.run(&sql, name.values())?;
        }
    }
    for batch in history::all(catalog)?.iter().filter(|batch| batch.can_be_undone()) {
        lapsed::drop_rows(&survey, batch.number)?;
    }
    ledger::drop_unused_texts(db)
}

/// Lists the rows that each match index has pending.
fn refresh_match_indexes(catalog: &Catalog) -> Result<()> {
    if !catalog.has_table(MATCH_PENDING) {
        return Ok(());
    }
    let survey = Survey::new(catalog, None);
    for name in catalog.db.all("SELECT DISTINCT table_name FROM main.tidy_match_pending", NO_PARAMS)? {
        let refresh = || {
            let table = catalog.table(&name.string(0))?;
            let index = MatchIndex { catalog, profile: &*survey.profile(&table)?, ledger: &survey.ledger(&table)? };
            if index.is_current()? { index.refresh() } else { Ok(()) }
        };
        // An index that cannot be refreshed still gives the right answers.
        catch_permanent(catalog.db.attempt(&refresh))?.ok();
    }
    Ok(())
}

/// Merges each search index, and returns their names. One that cannot be opened is no reason to leave the others.
pub(super) fn merge_indexes(catalog: &Catalog, applies: bool, warnings: &mut Warnings) -> Result<Vec<String>> {
    let mut merged = Vec::new();
    for (name, _) in catalog.modules().iter().filter(|(_, module)| module.is_full_text()) {
        let merge = || catalog.db.attempt(&|| fts::space::merge(catalog.db, name));
        match catch_permanent(if applies { merge() } else { catalog.table(name).map(drop) })? {
            Ok(()) => merged.push(name.clone()),
            Err(error) => {
                caution!(warnings, NotChecked, "the search index {name} keeps the words of deleted rows: {error}")
            }
        }
    }
    Ok(merged)
}

/// False where the file system refuses.
pub(super) fn delete_backup(db: &Db, file: &Backup, warnings: &mut Warnings) -> Result<bool> {
    if let Err(error) = std::fs::remove_file(&file.path) {
        caution!(warnings, NotChecked, "cannot delete {}: {error}", file.path.display());
        return Ok(false);
    }
    db.write(|| backups::unrecord(db, &file.path)).map(|()| true)
}

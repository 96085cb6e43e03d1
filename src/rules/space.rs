//! The rule `space`: bytes that hold none of the application's rows, retired copies that it still sees, and large
//! transcripts. It only reports.

use std::rc::Rc;

use super::{Certainty, Examine, Listed, Proposal, Rule, Work, of_each_table, snapshots};
use crate::conversations;
use crate::db::NO_PARAMS;
use crate::error::{Result, catch_permanent, counted};
use crate::fts;
use crate::ledger::State;
use crate::profile::clock::Need;
use crate::profile::{Kind, Profile, stored};
use crate::schema::Table;
use crate::sizes::Sizes;
use crate::step::Step;
use crate::store::backups;
use crate::store::batches::{self, PastBatch};
use crate::survey::Survey;
use crate::time::Span;

pub const SPACE: Rule = Rule { name: "space", needs_facts: false, examine: Examine::Database(propose) };

/// How long the advice keeps a batch undoable, in words and as a span.
const KEPT_FOR: (&str, Span) = ("30 days", Span(30 * 86_400 * 1_000_000));
/// A smaller transcript is not worth pruning.
const BIG_BYTES: u64 = 1_000_000;
const PRUNED_AGE: &str = "90 days";
/// Less is not worth telling.
const NOTABLE_BYTES: u64 = 1 << 20;
/// SQLite lets its log grow to about a quarter of this before it starts again.
const USUAL_WAL: u64 = 16 << 20;

fn propose<'a>(survey: &'a Survey<'a>) -> Result<Vec<Proposal<'a>>> {
    let mut proposals = of_each_table(survey, retired_copies)?;
    proposals.extend(of_each_table(survey, large_transcript)?);
    for Overhead { name, bytes, note, step, .. } in overhead(survey)?.into_iter().filter(Overhead::is_notable) {
        let summary = format!("{}: {note}", name.trim_matches(['(', ')']));
        proposals.push(Proposal::new(name, Certainty::Possible, summary, Work::Report { step: Some(step), bytes }));
    }
    Ok(proposals)
}

fn large_transcript<'a>(survey: &Survey, table: &Rc<Table>) -> Result<Vec<Proposal<'a>>> {
    let profile = survey.profile(table)?;
    let bytes = if profile.kind.value == Kind::Transcript { Sizes::new(survey.catalog)?.of(&table.name)? } else { 0 };
    Ok(Vec::from_iter(pruning(survey, &profile, bytes)?.map(|(step, caution)| {
        let summary = ["a large transcript, whose old rows can be pruned"].into_iter().chain(caution);
        let (summary, work) = (Vec::from_iter(summary).join("; "), Work::Report { step: Some(step), bytes });
        Proposal { table: Some(table.name.clone()), ..Proposal::new("large", Certainty::Possible, summary, work) }
    })))
}

/// How a large transcript is pruned, and what to beware of. That is by count where the application's preset knows its series,
/// else by age where a time can be read.
pub fn pruning(survey: &Survey, profile: &Profile, bytes: u64) -> Result<Option<(Step, Option<&'static str>)>> {
    let table = profile.table.name.clone();
    if profile.kind.value != Kind::Transcript || bytes < BIG_BYTES {
        return Ok(None);
    }
    if let Some(per) = profile.known().and_then(|known| known.per.clone()) {
        return Ok(Some((Step::PruneSeries { table, keep_last: snapshots::KEPT_CHECKPOINTS, per }, None)));
    }
    if catch_permanent(profile.require_clock(survey.catalog.db, "older_than", Need::Dates))?.is_err() {
        return Ok(None);
    }
    // Lines that belong to something would be cut out of it, unless that is a conversation, which goes whole.
    let mut goes_whole = profile.scope.is_empty();
    for reference in survey.outgoing(&profile.table)?.iter() {
        goes_whole |= conversations::defines_conversations(survey, reference)?;
    }
    let caution = "pruning it by age would take the old rows of a conversation that still goes on";
    Ok(Some((Step::PruneOld { table, older_than: PRUNED_AGE }, (!goes_whole).then_some(caution))))
}

/// Finders pass over retired rows, so without this a table that is still full of copies would look clean.
fn retired_copies<'a>(survey: &Survey, table: &Rc<Table>) -> Result<Vec<Proposal<'a>>> {
    if stored::hides_retired_rows(survey.catalog, &*survey.profile(table)?)? {
        return Ok(Vec::new());
    }
    let copies =
        survey.ledger(table)?.followers(survey.catalog.db)?.into_iter().filter(|it| it.state == Some(State::Duplicate));
    let rows = Vec::from_iter(copies.map(|copy| Listed { key: copy.key, survivor: None, why: None }));
    let work = Work::Report { step: Some(Step::PurgeRetired { table: table.name.clone() }), bytes: 0 };
    let summary = "copies are retired, and the application sees them until they are purged";
    let proposal = Proposal::new("retired", Certainty::Likely, summary, work);
    Ok(Vec::from_iter((!rows.is_empty()).then(|| Proposal { table: Some(table.name.clone()), rows, ..proposal })))
}

/// Bytes that hold none of the application's rows.
pub struct Overhead {
    pub name: &'static str,
    pub rows: Option<usize>,
    pub bytes: u64,
    pub note: String,
    pub step: Step,
}

impl Overhead {
    pub fn is_notable(&self) -> bool {
        self.bytes >= NOTABLE_BYTES
    }
}

pub fn overhead(survey: &Survey) -> Result<Vec<Overhead>> {
    let (catalog, db) = (survey.catalog, survey.catalog.db);
    let sizes = Sizes::new(catalog)?;
    let mut all = Vec::new();
    let mut add = |name, rows, bytes, note: &str, step| {
        if bytes > 0 {
            all.push(Overhead { name, rows, bytes, note: note.to_owned(), step });
        }
    };
    if catalog.has_store()? {
        let ours = catalog
            .objects
            .iter()
            .filter(|object| object.is_table() && object.name.starts_with("tidy_") && object.is_ours());
        let bytes = ours.map(|table| sizes.of(&table.name)).sum::<Result<u64>>()?;
        let mut batches = batches::all(db)?;
        batches.retain(PastBatch::can_be_undone);
        let mut note = format!("what undoes {}, with the retirements and the history", counted(batches.len(), "batch"));
        if !batches.is_empty() && !batches.iter().any(|batch| batch.is_older_than(KEPT_FOR.1)) {
            note += &format!(
                "; no batch is {} old yet, so freeing it now takes a shorter age, and gives up their undo",
                KEPT_FOR.0
            );
        }
        add("(journal)", Some(batches.len()), bytes, &note, Step::ForgetBatches { older_than: KEPT_FOR.0 });
    }
    let mut files = backups::list(db, catalog.has_format(2)?)?;
    // No step of ours deletes the others.
    files.retain(|file| file.is_ours);
    let keep = files.len().saturating_sub(1).min(2);
    let (bytes, note) = (files.iter().map(|file| file.bytes).sum(), "copies of the database, in files of their own");
    add("(backups)", Some(files.len()), bytes, note, Step::DeleteBackups { keep });
    let free_pages = db.number("PRAGMA main.freelist_count", NO_PARAMS)? as u64;
    add(
        "(free pages)",
        None,
        free_pages * sizes.page_size,
        "empty room in the file, which only VACUUM gives back",
        Step::Compact,
    );
    let mut dead = 0;
    for (name, module) in catalog.modules().iter().filter(|(_, module)| module.name == "fts5") {
        let data = catch_permanent(sizes.of(&format!("{name}_data")))?.unwrap_or(0);
        dead += data.saturating_sub(catch_permanent(fts::space::most_needed(db, name, module))?.unwrap_or(data));
    }
    let note = "at least this much of the search indexes is deleted text; it is counted with their tables too";
    add("(dead index space)", None, dead, note, Step::Compact);
    let wal = db.path()?.and_then(|path| std::fs::metadata(format!("{}-wal", path.display())).ok());
    let note = "a log of recent writes, which SQLite has not been able to empty";
    add(
        "(write-ahead log)",
        None,
        wal.map(|file| file.len()).filter(|bytes| *bytes > USUAL_WAL).unwrap_or(0),
        note,
        Step::Compact,
    );
    Ok(all)
}

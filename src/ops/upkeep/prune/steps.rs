//! A prune for a disk that is nearly full: in batches that each fit the free room, with no backup and no undo.
//!
//! Only the keys and digests of all the rows are held. Each step reads its own rows, and if one of them is no longer as it
//! was chosen, it asks the selection again. So it takes no row that the application has renewed, and none that was not chosen.

use foldhash::HashSet;
use serde::Serialize;

use super::footprint::Footprint;
use super::size::ROUNDS;
use super::{Excess, Pruned, surplus};
use crate::apply;
use crate::db::{Db, NO_PARAMS, Record, record, system};
use crate::error::{Result, counted};
use crate::limits::REPORTED_IDS;
use crate::ops::batch::BatchOptions;
use crate::ops::on_main;
use crate::ops::report::Report;
use crate::ops::request::{Chores, Found, Request};
use crate::ops::rows::selected_choice;
use crate::ops::upkeep::run::{BATCH_ROWS, PAUSE};
use crate::ops::upkeep::vacuum::FileSize;
use crate::plan::{Choice, Chosen, Digest, Treatment};
use crate::selection::{Depth, Filter, Row, RowReader, Selection};
use crate::store::batches;
use crate::survey::Survey;
use crate::verify::Ground;

/// A step's rows are written to our journal and to SQLite's, and may wait in a temporary file meanwhile.
const ROOM_PER_BYTE_OF_A_STEP: u64 = 5;
/// Short steps let the application write. But each has its own proof, so where there is room they are few.
const USUAL_STEP_BYTES: u64 = 32 << 20;
const USUAL_MOST_STEPS: usize = 50;

/// What an undoable prune needs of the database's disk.
#[derive(Clone, Copy, Serialize)]
pub struct Room {
    pub needs_bytes: u64,
    /// `None` where it cannot be told.
    pub free_bytes: Option<u64>,
    /// What the rows take in the file.
    row_bytes: u64,
}

impl Room {
    /// For rows that fill the file, which go to our journal and to SQLite's. `is_copied` is true where a backup is written beside the file.
    pub fn at_most(survey: &Survey, is_copied: bool) -> Result<Self> {
        let row_bytes = FileSize::of(survey)?.bytes as u64;
        let needs_bytes = row_bytes * (2 + u64::from(is_copied));
        Ok(Self { needs_bytes, free_bytes: free_bytes(survey.catalog.db)?, row_bytes })
    }

    pub fn for_rows(self, row_bytes: u64) -> Self {
        let backup = if row_bytes > 0 { self.needs_bytes - 2 * self.row_bytes } else { 0 };
        Self { needs_bytes: backup + 2 * row_bytes, row_bytes, ..self }
    }

    pub fn lacking(self) -> u64 {
        self.free_bytes.map_or(0, |free| self.needs_bytes.saturating_sub(free))
    }
}

fn free_bytes(db: &Db) -> Result<Option<u64>> {
    Ok(db.path()?.and_then(|path| system::free_bytes(&path)))
}

/// Of each row, with all that goes with it.
fn bytes_of(survey: &Survey, choice: &Choice) -> Result<Vec<u64>> {
    if choice.rows.is_empty() {
        return Ok(Vec::new());
    }
    let weights = Footprint::measure(survey)?.weigh(&choice.table)?;
    let bytes = |chosen: &Chosen| weights.get(&chosen.row.key).map_or(0.0, |weight| weight.rows + weight.words);
    Ok(choice.rows.iter().map(|chosen| bytes(chosen).ceil() as u64).collect())
}

struct Sketch {
    key: Record,
    digest: i64,
    bytes: u64,
}

fn digest_of(row: &Row) -> i64 {
    record::digest(row.values.values().chain([row.state.map_or("", |state| state.name()).into()]))
}

/// A choice without its rows' values.
pub struct Outline {
    /// It has no rows.
    choice: Choice,
    /// The last key first, since a row that points at another of its table is seldom the earlier one.
    rows: Vec<Sketch>,
}

impl Outline {
    pub fn of(survey: &Survey, excess: &Excess, treatment: &Treatment, held: &HashSet<Record>) -> Result<Self> {
        let selected = excess.select(survey, treatment, Depth::Keys, |key| held.contains(key))?;
        let profile = survey.focus_profile()?;
        let mut choice = selected_choice(&profile, treatment, Ground::Described, selected);
        let (mut sizes, mut rows) = (bytes_of(survey, &choice)?.into_iter(), Vec::new());
        let keys = std::mem::take(&mut choice.rows);
        RowReader::new(survey, &profile)?.each_by_key(keys.iter().map(|it| &it.row.key), |key, row| {
            let bytes = sizes.next().unwrap_or(0);
            rows.extend(row.map(|row| Sketch { key: key.clone(), digest: digest_of(&row), bytes }));
        })?;
        rows.reverse();
        Ok(Self { choice, rows })
    }

    pub fn bytes(&self) -> u64 {
        self.rows.iter().map(|row| row.bytes).sum()
    }

    /// Previews the steps, or takes them. `request` is the call as one batch.
    pub fn take(mut self, request: &Request, excess: &Excess, pruned: &mut Pruned) -> Result<Report> {
        let (options, mut held, mut preview) = (request.options, HashSet::default(), None);
        // Only a preview tells which rows the proof holds, and a size needs others in their place.
        let needs_preview = !options.applies() || options.expect.is_some();
        let rounds = if excess.max_bytes.is_some() { ROUNDS } else { needs_preview.into() };
        for rounds_left in (0..rounds).rev() {
            let known = held.len();
            preview = Some(self.in_steps(request, false, &excess.filter, pruned, &mut held)?);
            if held.len() == known || rounds_left == 0 {
                break;
            }
            self = on_main(request.db, false, |catalog| {
                let focus = request.focus.map(|(_, layer)| (self.choice.table.clone(), layer));
                Self::of(&Survey::new(catalog, focus), excess, &self.choice.treatment, &held)
            })?;
        }
        let mut digest = Digest::default();
        self.rows.iter().for_each(|row| digest.add(&[&row.digest.to_string()], &[Some(&row.key)]));
        options.check(preview.as_ref().map_or(0, |preview| preview.rows), &digest.to_string())?;
        match preview.filter(|_| !options.applies()) {
            Some(preview) => Ok(Report { plan: Some(digest.to_string()), ..preview }),
            None => self.in_steps(request, true, &excess.filter, pruned, &mut held),
        }
    }

    fn in_steps(
        &self,
        request: &Request,
        applies: bool,
        filter: &Filter,
        pruned: &mut Pruned,
        held: &mut HashSet<Record>,
    ) -> Result<Report> {
        let options = BatchOptions { apply: Some(applies), expect: None, plan: None, ..request.options.clone() };
        let (db, request) = (request.db, Request { options: &options, ..*request });
        let most_rows = BATCH_ROWS.max(self.rows.len() / USUAL_MOST_STEPS);
        let most_bytes = USUAL_STEP_BYTES.max(self.bytes() / USUAL_MOST_STEPS as u64);
        let most_bytes = most_bytes.min(free_bytes(db)?.map_or(u64::MAX, |free| free / ROOM_PER_BYTE_OF_A_STEP));
        let (mut total, mut rest) = (Report { applied: applies, ..Report::default() }, &self.rows[..]);
        total.warnings.append(&self.choice.warnings);
        while !rest.is_empty() {
            let sums = rest.iter().take(most_rows).scan(0, |sum, row| {
                *sum += row.bytes;
                Some(*sum)
            });
            let these;
            (these, rest) = rest.split_at(sums.take_while(|sum| *sum <= most_bytes).count().max(1));
            let outcome = request.run(|survey| self.step(survey, these, filter, pruned.conversations));
            let (step, found) = outcome.map_err(|error| match total.rows {
                rows if applies && rows > 0 => error.within(format!("after purging {} for good", counted(rows, "row"))),
                _ => error,
            })?;
            held.extend(found.choices.into_iter().flat_map(|choice| choice.held).map(|hold| hold.key));
            pruned.batches.extend(step.batch);
            add(&mut total, step);
            if applies && !db.is_in_transaction() && !rest.is_empty() {
                // The next step then writes over this one's log. It waits for nobody.
                db.first("PRAGMA main.wal_checkpoint(PASSIVE)", NO_PARAMS)?;
                std::thread::sleep(PAUSE);
            }
        }
        Ok(total)
    }

    fn step(&self, survey: &Survey, rows: &[Sketch], filter: &Filter, conversations: bool) -> Result<Found<()>> {
        let keys = Selection::Keys(rows.iter().map(|row| row.key.clone()).collect());
        let mut now = keys.select(survey, &*survey.focus_profile()?)?.rows;
        let as_chosen = HashSet::from_iter(rows.iter().map(|row| (&row.key, row.digest)));
        // A conversation can gain a line while its own row stays as it was.
        if conversations || now.iter().any(|row| !as_chosen.contains(&(&row.key, digest_of(row)))) {
            let still_chosen = surplus::select(survey, filter, Depth::Keys)?.rows;
            now.retain(|row| still_chosen.binary_search_by(|chosen| chosen.key.cmp(&row.key)).is_ok());
        }
        let rows = now.into_iter().map(|row| Chosen { row, survivor: None }).collect();
        let mut choice = Choice { rows, ..self.choice.clone() };
        choice.recheck(survey)?;
        let forget = |db: &Db| batches::latest_in_force(db)?.map_or(Ok(()), |batch| apply::forget(db, batch.number));
        let chores =
            Chores { count: 0, description: String::new(), before: Box::new(|_| Ok(())), after: Box::new(forget) };
        Ok(Found { searches_again: conversations, chores: Some(chores), ..Found::new(vec![choice], ()) })
    }
}

/// Adds a step, whose keys come before those of the steps so far.
fn add(total: &mut Report, step: Report) {
    let skipped = |report: &Report| report.skipped_total.unwrap_or(report.skipped.len());
    total.skipped_total = Some(skipped(total) + skipped(&step)).filter(|count| *count > REPORTED_IDS);
    total.skipped.splice(..0, step.skipped);
    total.skipped.truncate(REPORTED_IDS);
    total.ids.splice(..0, step.ids);
    total.ids.truncate(REPORTED_IDS);
    total.rows += step.rows;
    total.warnings.append(&step.warnings);
    if total.assumes.is_empty() {
        total.assumes = step.assumes;
    }
    for (all, more) in [(&mut total.references, step.references), (&mut total.side_effects, step.side_effects)] {
        for tally in more {
            let place = (&tally.table, &tally.column, tally.action);
            match all.iter_mut().find(|known| (&known.table, &known.column, known.action) == place) {
                Some(known) => known.rows += tally.rows,
                None => all.push(tally),
            }
        }
    }
}

//! A purge that never leaves half a conversation, can keep a size, and can work on a disk that is nearly full.

mod footprint;
mod size;
mod steps;
mod surplus;

use serde::{Deserialize, Serialize};

pub(super) use self::size::{MaxBytes, merge_indexes_after};
use self::steps::{Outline, Room};
use crate::conversations::{defines_conversations, lines_of};
use crate::db::{Db, Record};
use crate::error::{Result, fail};
use crate::json::{self, Json};
use crate::ops::batch::{Backup, BackupOption};
use crate::ops::report::With;
use crate::ops::request::{Found, Request};
use crate::ops::rows::{Listing, PurgeOptions, selected_choice};
use crate::ops::{main_table, on_main};
use crate::plan::Treatment;
use crate::profile::Layer;
use crate::schema::predicate::{HoldsSql, holds_sql};
use crate::selection::{Depth, Filter, Selected};
use crate::sizes::readable;
use crate::survey::Survey;
use crate::verify::Ground;

#[derive(Deserialize)]
pub struct PruneOptions {
    #[serde(rename = "+purge")]
    purge: PurgeOptions,
    max_bytes: Option<MaxBytes>,
    undo: Option<bool>,
}

holds_sql!(PruneOptions: purge);

/// What a prune may take.
pub(super) struct Excess {
    pub filter: Filter,
    pub max_bytes: Option<MaxBytes>,
}

impl Excess {
    /// The size may be given in the selection, or as an option.
    pub fn read(selection: &Json, option: Option<MaxBytes>) -> Result<Self> {
        let mut selection = selection.clone();
        let selected = selection.as_object_mut().and_then(|fields| fields.remove("max_bytes"));
        let max_bytes = match (selected, option) {
            (Some(_), Some(_)) => fail!(Invalid, "\"max_bytes\" is in the selection and the options; give it once"),
            (Some(size), None) => Some(json::read("\"max_bytes\"", &size)?),
            (None, option) => option,
        };
        let is_blank = selection.is_null() || selection.as_object().is_some_and(|fields| fields.is_empty());
        let filter = if is_blank && max_bytes.is_some() { Filter::default() } else { Filter::read(&selection)? };
        Ok(Self { filter, max_bytes })
    }

    /// The rows to take from the survey's table. A size does not count on those that the caller `will_spare`.
    pub fn select(
        &self,
        survey: &Survey,
        treatment: &Treatment,
        depth: Depth,
        will_spare: impl Fn(&Record) -> bool,
    ) -> Result<Selected> {
        let Some(size) = self.max_bytes else { return surplus::select(survey, &self.filter, depth) };
        size.select(survey, &self.filter, treatment, depth, will_spare)
    }
}

#[derive(Default, Serialize)]
pub struct Pruned {
    /// The table that `rows` and `ids` are of.
    table: String,
    conversations: bool,
    #[serde(flatten)]
    listing: Listing,
    #[serde(skip_serializing_if = "Option::is_none")]
    room: Option<Room>,
    /// The steps of a prune with no undo.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    batches: Vec<i64>,
}

pub fn prune(db: &Db, table: &str, selection: &Json, options: &PruneOptions) -> Result<With<Pruned>> {
    let (mut excess, keeps_undo) = (Excess::read(selection, options.max_bytes)?, options.undo != Some(false));
    excess.filter.trust();
    let PurgeOptions { rows, removal } = &options.purge;
    let is_backed_up = keeps_undo && removal.backup != Some(BackupOption::Off);
    if !is_backed_up && removal.backup.as_ref().is_some_and(|backup| *backup != BackupOption::Off) {
        fail!(Invalid, "\"undo\":false writes no backup; drop \"backup\", and copy the file first if you want one");
    }
    let (mut layer, treatment, applies) = (rows.profile.clone(), removal.treatment(), rows.batch.applies());
    let table = target(db, table, &excess.filter, &mut layer)?;
    let backup = Backup::new(if is_backed_up { removal.backup.as_ref() } else { Some(&BackupOption::Off) });
    let request =
        Request { db, operation: "prune", options: &rows.batch, backup: &backup, focus: Some((&table, &layer)) };

    // A backup that the caller has named may be on another disk.
    let is_copied = is_backed_up && removal.backup.as_ref().is_none_or(|backup| *backup == BackupOption::Beside);
    let (mut pruned, outline) = on_main(db, false, |catalog| {
        let table = main_table(catalog, &table)?;
        let survey = Survey::new(catalog, Some((table.clone(), &layer)));
        let conversations = excess.filter.per.is_none() && !lines_of(&survey, &table)?.is_empty();
        let room = Room::at_most(&survey, is_copied)?;
        let mut pruned = Pruned { table: table.name.clone(), conversations, room: Some(room), ..Pruned::default() };
        if keeps_undo && room.lacking() == 0 {
            return Ok((pruned, None));
        }
        let outline = Outline::of(&survey, &excess, &treatment, &Default::default())?;
        let room = room.for_rows(outline.bytes());
        pruned.room = Some(room);
        // Our journal can reuse the rows' own pages, so half of their room is worth a try.
        let is_hopeless = room.lacking() > outline.bytes();
        if keeps_undo && applies && is_hopeless {
            fail!(
                DiskFull,
                "it needs {} of disk room, and {} is free; make room, or give \"undo\":false to prune in steps, with no backup",
                readable(room.needs_bytes),
                readable(room.free_bytes.unwrap_or(0))
            );
        }
        // Holding all of the rows for a preview takes room too.
        Ok((pruned, (!keeps_undo || is_hopeless).then_some(outline)))
    })?;

    let mut report = if let Some(outline) = outline {
        outline.take(&request, &excess, &mut pruned)?
    } else {
        let (report, found) = request.run(|survey| {
            let profile = survey.focus_profile()?;
            let selected = excess.select(survey, &treatment, Depth::Whole, |_| false)?;
            let choice = selected_choice(&profile, &treatment, Ground::Described, selected);
            let listing = Listing::of(survey, &profile, &choice, rows)?;
            // A conversation can gain a line while its own row stays as it was.
            Ok(Found { searches_again: pruned.conversations, ..Found::new(vec![choice], listing) })
        })?;
        pruned.listing = found.summary.limited_to(&report.ids);
        pruned.room = pruned.room.map(|room| room.for_rows(report.row_bytes));
        report
    };
    pruned.room.take_if(|_| applies || report.rows == 0);
    if excess.max_bytes.is_some() && applies && report.rows > 0 {
        merge_indexes_after(db, &mut report.warnings)?;
    }
    Ok(report.with(pruned))
}

/// The table to purge from: that of the conversations, where the named one holds their lines.
/// The options in `layer` stay those of the named one.
pub(super) fn target(db: &Db, table: &str, filter: &Filter, layer: &mut Layer) -> Result<String> {
    on_main(db, false, |catalog| {
        let (lines, no_options) = (main_table(catalog, table)?, Layer::default());
        let survey = Survey::new(catalog, Some((lines.clone(), &no_options)));
        for reference in survey.outgoing(&lines)?.iter().filter(|_| filter.per.is_none()) {
            if defines_conversations(&survey, reference)? {
                layer.named_table = Some(lines.name.clone());
                return Ok(reference.parent.name.clone());
            }
        }
        Ok(table.to_owned())
    })
}

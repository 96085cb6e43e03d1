//! A purge that never leaves half a conversation.

mod surplus;

use serde::Serialize;

pub(super) use self::surplus::select;
use crate::conversations::{defines_conversations, lines_of};
use crate::db::Db;
use crate::error::Result;
use crate::json::Json;
use crate::ops::batch::Backup;
use crate::ops::report::With;
use crate::ops::request::{Found, Request};
use crate::ops::rows::{Listing, PurgeOptions, selected_choice};
use crate::ops::{main_table, on_main};
use crate::profile::Layer;
use crate::schema::predicate::HoldsSql;
use crate::selection::Filter;
use crate::survey::Survey;
use crate::verify::Ground;

#[derive(Serialize)]
pub struct Pruned {
    /// The table that `rows` and `ids` are of.
    table: String,
    conversations: bool,
    #[serde(flatten)]
    listing: Listing,
}

pub fn prune(db: &Db, table: &str, selection: &Json, options: &PurgeOptions) -> Result<With<Pruned>> {
    let mut filter = Filter::read(selection)?;
    filter.trust();
    let mut layer = options.rows.profile.clone();
    let table = target(db, table, &filter, &mut layer)?;
    let (backup, focus) = (Backup::new(options.removal.backup.as_ref()), Some((table.as_str(), &layer)));
    let (report, found) = Request { db, operation: "prune", options: &options.rows.batch, backup: &backup, focus }
        .run(|survey| {
            let profile = survey.focus_profile()?;
            let table = &profile.table;
            let conversations = filter.per.is_none() && !lines_of(survey, table)?.is_empty();
            let choice =
                selected_choice(&profile, &options.removal.treatment(), Ground::Described, select(survey, &filter)?);
            let listing = Listing::of(survey, &profile, &choice, &options.rows)?;
            let summary = Pruned { table: table.name.clone(), conversations, listing };
            // A conversation can gain a line while its own row stays as it was.
            Ok(Found { searches_again: conversations, ..Found::new(vec![choice], summary) })
        })?;
    let summary = found.summary;
    let listing = summary.listing.limited_to(&report.ids);
    Ok(report.with(Pruned { listing, ..summary }))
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

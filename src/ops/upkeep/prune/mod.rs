//! A purge that never leaves half a conversation.

mod surplus;

use serde::Serialize;

pub(super) use self::surplus::select;
use crate::conversations::{defines_conversations, lines_of};
use crate::db::Db;
use crate::error::Result;
use crate::json::Json;
use crate::ops::batch::{Backup, Batch, Choices, Work};
use crate::ops::report::With;
use crate::ops::rows::{Listing, PurgeOptions, warn_of_recent_copies};
use crate::ops::{main_table, on_main};
use crate::plan::{Choice, Plan};
use crate::profile::Layer;
use crate::schema::predicate::HoldsSql;
use crate::selection::Filter;
use crate::survey::Survey;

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
    let (report, found) =
        Batch { db, operation: "prune", options: &options.rows.batch, backup: &backup, focus }.run(|survey| {
            let profile = survey.focus_profile()?;
            let table = &profile.table;
            let conversations = filter.per.is_none() && !lines_of(survey, table)?.is_empty();
            let mut choice = Choice::new(table, options.removal.treatment(), select(survey, &filter)?);
            warn_of_recent_copies(survey, &profile, &filter, &mut choice)?;
            let listing = Listing::of(survey, &profile, &choice, &options.rows)?;
            let summary = Pruned { table: table.name.clone(), conversations, listing };
            Ok(Pruning(Choices { choices: vec![choice], summary }))
        })?;
    let summary = found.0.summary;
    let listing = summary.listing.limited_to(&report.ids);
    Ok(report.with(Pruned { listing, ..summary }))
}

/// A conversation can gain a line while its own row stays as it was, so only a new search tells that it is still old.
struct Pruning(Choices<Pruned>);

impl Work for Pruning {
    fn plan(&mut self, survey: &Survey, is_digest_needed: bool) -> Result<Plan> {
        self.0.plan(survey, is_digest_needed)
    }

    fn recheck(&mut self, survey: &Survey) -> Result<bool> {
        Ok(!self.0.summary.conversations && self.0.recheck(survey)?)
    }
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

//! Takes our views, triggers and indexes out of a migration's way, and puts them back after it.

use serde::{Deserialize, Serialize};

use super::installed::Installed;
use super::{Made, SetupOptions, objects, report, search, sequence, set_up_table};
use crate::db::Db;
use crate::error::{Result, catch_permanent};
use crate::fts;
use crate::ops::on_main;
use crate::ops::report::With;
use crate::profile::stored::{self, Field};
use crate::schema::{Catalog, Object};
use crate::survey::Survey;
use crate::triage;
use crate::warning::{WarningKind, Warnings, caution};

#[derive(Deserialize)]
pub struct SuspendOptions {
    /// False only lists what is ours.
    apply: Option<bool>,
}

#[derive(Serialize)]
pub struct Suspended {
    #[serde(flatten)]
    taken: Made,
    /// The tables that stay, and that a migration tool must be told to pass over.
    own_tables: Vec<String>,
}

pub fn suspend(db: &Db, options: &SuspendOptions) -> Result<With<Suspended>> {
    let applies = options.apply != Some(false);
    on_main(db, applies, |catalog| {
        let taken =
            Vec::from_iter(catalog.objects.iter().filter(|object| object.is_ours() && !object.is_table()).cloned());
        let mut own_tables = Vec::from_iter(
            catalog
                .objects
                .iter()
                .filter(|object| object.is_ours() && object.is_table())
                .map(|table| table.name.clone()),
        );
        for table in catalog.user_tables().map(|table| &table.name) {
            let searched = search::kept_by_us(catalog, table)?;
            let Some(mut installed) = Installed::read(catalog, table)?.or_else(|| {
                // tidy_repair gives index triggers to tables that were never set up.
                (!searched.is_empty()).then(|| Installed { torn_down: Some(true), ..Installed::default() })
            }) else {
                continue;
            };
            own_tables.extend(search::tables_of(catalog, &installed.parts.kept_indexes(table)));
            installed.sequence = installed.sequence.max(Some(sequence(catalog, table)?));
            if !searched.is_empty() {
                installed.suspended_indexes = Some(searched);
            }
            if applies {
                installed.store(catalog, table)?;
            }
        }
        if applies {
            objects::replace(catalog, &taken, &[])?;
            fts::keys::drop_unused(&Catalog::open(db, "main")?)?;
        }
        let With { mut report, more: taken } = report(&taken, Warnings::default());
        report.applied = applies;
        Ok(report.with(Suspended { taken, own_tables }))
    })
}

/// It also restores what a migration tool dropped. A table that no longer fits its options gets a warning and not an
/// error, which would roll back the migration that they must be corrected for.
pub fn resume(db: &Db) -> Result<With<Made>> {
    on_main(db, true, |catalog| {
        let warnings = std::cell::RefCell::new(Warnings::default());
        for table in stored::tables(catalog, Field::Installed)? {
            let outcome = db.attempt(&|| resume_table(db, &table, &mut warnings.borrow_mut()));
            if let Err(error) = catch_permanent(outcome)? {
                caution!(warnings.borrow_mut(), OutdatedProfile, "the set-up of {table} was not put back: {error}");
            }
        }
        triage::renew_views(db)?;
        let mut warnings = warnings.into_inner();
        // Those were given when the table was set up.
        warnings.0.retain(|warning| warning.kind != WarningKind::SetUp);
        let mut made: Vec<Object> = Catalog::open(db, "main")?.objects;
        made.retain(Object::is_ours);
        Ok(report(&made, warnings))
    })
}

fn resume_table(db: &Db, table: &str, warnings: &mut Warnings) -> Result<()> {
    let catalog = Catalog::open(db, "main")?;
    let installed = Installed::read(&catalog, table)?.unwrap_or_default();
    if installed.torn_down.is_none() {
        return set_up_table(db, table, &SetupOptions::default(), warnings).map(drop);
    }
    let indexes = installed.suspended_indexes.clone().unwrap_or_default();
    let triggers = search::triggers(&Survey::new(&catalog, None), &catalog.table(table)?, &indexes, &mut Vec::new())?;
    objects::replace(&catalog, &[], &triggers)?;
    fts::keys::refresh(db, table)?;
    Installed { suspended_indexes: None, ..installed }.store(&catalog, table)
}

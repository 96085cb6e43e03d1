//! Brings a database that an older release wrote up to date, in the transaction of the first write.

use super::setup::{self, SetupOptions};
use crate::db::Db;
use crate::error::{Result, catch_permanent};
use crate::ledger::Ledger;
use crate::profile::stored::{self, Field};
use crate::profile::{Layer, Profile};
use crate::schema::Catalog;
use crate::store::{self, migrations};
use crate::survey::Survey;
use crate::triage;
use crate::warning::Warnings;

pub fn run(db: &Db) -> Result<()> {
    let old_format = store::format(db, "main")?.unwrap_or(store::FORMAT);
    if !migrations::run(db)? {
        return Ok(());
    }
    triage::renew_rules(db, old_format)?;
    triage::renew_views(db)?;
    let catalog = Catalog::open(db, "main")?;
    // A table whose stored profile no longer fits keeps what it has, which still works. The doctor reports it.
    let attempt = |work: &dyn Fn() -> Result<()>| catch_permanent(db.attempt(work)).map(drop);
    for name in stored::tables(&catalog, Field::Fingerprint)? {
        attempt(&|| {
            if stored::is_set_up(&catalog, &name)? {
                return setup::set_up_table(db, &name, &SetupOptions::default(), &mut Warnings::default()).map(drop);
            }
            Ledger::add_owners(&catalog, &Profile::of(&catalog, &catalog.table(&name)?, &Layer::default())?)
        })?;
    }
    // tidy_repair gives index triggers to tables that were never set up.
    let catalog = Catalog::open(db, "main")?;
    let has_store = catalog.has_format(2)?;
    for table in catalog.user_tables().filter(|_| has_store) {
        attempt(&|| setup::renew_search_triggers(&Survey::new(&catalog, None), &table.name))?;
    }
    Ok(())
}

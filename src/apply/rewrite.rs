//! Swaps triggers for working versions while a batch writes, and puts the originals back before it commits.
//!
//! No other connection ever sees the swap, and a rollback undoes it. Triggers fire in the reverse order of their
//! creation, so those after a changed one are made again too.

use crate::db::{Db, NO_PARAMS, Record};
use crate::error::{Result, fail};
use crate::schema::{Catalog, Object};
use crate::syntax::trigger::{Statement, Trigger};

/// The statements that put the schema back.
#[derive(Default)]
pub struct Restoration {
    drops: Vec<String>,
    creates: Vec<String>,
}

fn create(object: &Object, definition: &str) -> String {
    format!("CREATE TRIGGER {}.{definition}", object.schema())
}

impl Restoration {
    /// Replaces each statement of each trigger with what `edit` returns for it.
    pub fn swap(catalog: &Catalog, mut edit: impl FnMut(&Trigger, &Statement) -> Result<Vec<String>>) -> Result<Self> {
        let mut restoration = Self::default();
        let mut changed_tables: Vec<String> = Vec::new();
        for (object, trigger) in catalog.triggers()? {
            let mut body = Vec::new();
            for statement in &trigger.statements {
                body.extend(edit(trigger, statement)?);
            }
            let table = trigger.table.to_ascii_lowercase();
            if !body.iter().eq(trigger.statements.iter().map(|statement| &statement.sql)) {
                changed_tables.push(table);
            } else if !changed_tables.contains(&table) {
                continue;
            }
            let stored =
                format!("SELECT sql FROM {}.sqlite_master WHERE type = 'trigger' AND name = ?", object.schema());
            let is_exact = |row: Record| row.get(0) == object.sql.as_str().into();
            if object.sql.contains('\u{fffd}')
                && !catalog.db.first(&stored, [object.name.as_str().into()])?.is_some_and(is_exact)
            {
                fail!(
                    Unsupported,
                    "the trigger {} is not valid UTF-8, so it could not be put back as it is; create it again",
                    object.name
                );
            }
            catalog.db.define(&object.drop_sql())?;
            if !body.is_empty() {
                catalog.db.define(&create(object, &format!("{}\n{};\nEND", trigger.head, body.join(";\n"))))?;
                restoration.drops.push(object.drop_sql());
            }
            restoration.creates.push(create(object, &trigger.definition));
        }
        Ok(restoration)
    }

    /// Adds a working trigger, given the SQL that follows its name.
    pub fn add(&mut self, db: &Db, token: i64, definition: &str) -> Result<()> {
        let name = format!("main.tidy_watch_{token}_{}", self.drops.len());
        db.define(&format!("CREATE TRIGGER {name} {definition}"))?;
        self.drops.push(format!("DROP TRIGGER {name}"));
        Ok(())
    }

    pub fn restore(self, db: &Db) -> Result<()> {
        self.drops.iter().chain(&self.creates).try_for_each(|sql| db.run(sql, NO_PARAMS).map(drop))
    }
}

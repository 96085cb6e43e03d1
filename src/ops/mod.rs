//! The operations that SQL calls: each opens its transaction, plans, applies, and returns a report.

mod batch;
pub mod doctor;
mod guard;
mod health;
pub mod history;
mod install;
pub mod repair;
mod report;
pub mod rows;
pub mod setup;

use std::rc::Rc;

use crate::db::Db;
use crate::error::{Result, fail};
use crate::schema::{Catalog, Table};

/// Runs `work` on one snapshot of a table in any schema.
pub fn reading<T>(db: &Db, name: &str, work: impl FnOnce(&Catalog, &Rc<Table>) -> Result<T>) -> Result<T> {
    let (schema, name) = Catalog::locate(db, name)?;
    db.read(&schema, || {
        let catalog = Catalog::open(db, &schema)?;
        work(&catalog, &catalog.table(&name)?)
    })
}

/// Runs `work` on `main`: atomically with the write lock if it `writes`, else on one snapshot.
fn on_main<T>(db: &Db, writes: bool, work: impl FnOnce(&Catalog) -> Result<T>) -> Result<T> {
    let work = || {
        let catalog = Catalog::open(db, "main")?;
        catalog.has_store()?;
        work(&catalog)
    };
    if writes { db.write(work) } else { db.read("main", work) }
}

fn main_table(catalog: &Catalog, name: &str) -> Result<Rc<Table>> {
    let (schema, name) = Catalog::locate(catalog.db, name)?;
    if schema != "main" {
        fail!("{name} is in {schema}, and writers work only on main; open that database as the main one");
    }
    catalog.writable_table(&name)
}

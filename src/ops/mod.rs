//! The operations that SQL calls. Each takes a typed request, and returns a typed report.

mod backup;
pub mod batch;
pub mod clean;
pub mod decide;
pub mod dedupe;
pub mod doctor;
pub mod findings;
pub mod history;
pub mod labels;
pub mod look;
pub mod merge;
pub mod remember;
pub mod repair;
pub mod report;
mod request;
pub mod rows;
pub mod scan;
pub mod setup;
mod upgrade;
pub mod upkeep;

use std::rc::Rc;

use crate::db::Db;
use crate::error::{Result, fail};
use crate::profile::Layer;
use crate::schema::{Catalog, Table};
use crate::survey::Survey;

/// Runs `work` on one snapshot of a table in any schema.
pub fn reading<T>(
    db: &Db,
    name: &str,
    layer: &Layer,
    work: impl FnOnce(&Survey, &Rc<Table>) -> Result<T>,
) -> Result<T> {
    let (schema, name) = Catalog::locate(db, name)?;
    db.read(&schema, || {
        let catalog = Catalog::open(db, &schema)?;
        let table = catalog.table(&name)?;
        work(&Survey::new(&catalog, Some((table.clone(), layer))), &table)
    })
}

/// Runs `work` atomically, with the write lock, once what we store is in the current format.
pub fn writing<T>(db: &Db, work: impl FnOnce() -> Result<T>) -> Result<T> {
    db.write(|| {
        upgrade::run(db)?;
        work()
    })
}

/// Runs `work` on `main`: as [`writing`] does if it `writes`, else on one snapshot.
fn on_main<T>(db: &Db, writes: bool, work: impl FnOnce(&Catalog) -> Result<T>) -> Result<T> {
    let work = || work(&open_main(db)?);
    if writes { writing(db, work) } else { db.read("main", work) }
}

/// Fails on a newer format.
fn open_main(db: &Db) -> Result<Catalog<'_>> {
    let catalog = Catalog::open(db, "main")?;
    catalog.format()?;
    Ok(catalog)
}

fn main_table(catalog: &Catalog, name: &str) -> Result<Rc<Table>> {
    let (schema, name) = Catalog::locate(catalog.db, name)?;
    if schema != "main" {
        fail!(Unsupported, "{name} is in {schema}, and writers work only on main; open that database as the main one");
    }
    catalog.writable_table(&name)
}

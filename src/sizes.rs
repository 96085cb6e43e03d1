//! Where a database's bytes are.

use foldhash::HashMap;

use crate::db::{NO_PARAMS, quote};
use crate::error::{Result, catch_permanent};
use crate::schema::{self, Catalog};

const SAMPLED_ROWS: usize = 100;
/// What a row costs beside its values: its header, its rowid and its place in a page.
const BYTES_PER_ROW: f64 = 12.0;

pub struct Sizes<'a> {
    catalog: &'a Catalog<'a>,
    /// False where SQLite lacks `dbstat`.
    pub are_measured: bool,
    pub page_size: u64,
}

impl<'a> Sizes<'a> {
    pub fn new(catalog: &'a Catalog<'a>) -> Result<Self> {
        let db = catalog.db;
        let are_measured =
            catalog.object("dbstat").is_none() && catch_permanent(db.prepare("SELECT aggregate FROM dbstat"))?.is_ok();
        Ok(Self { catalog, are_measured, page_size: db.number("PRAGMA main.page_size", NO_PARAMS)? as u64 })
    }

    /// The bytes of a table with its indexes, or of all the tables in which a virtual one keeps its data.
    pub fn of(&self, name: &str) -> Result<u64> {
        let catalog = self.catalog;
        if let Some(module) = catalog.module(name) {
            return schema::shadow::of(name, module)
                .iter()
                .filter(|shadow| catalog.has_table(shadow))
                .map(|shadow| self.of(shadow))
                .sum();
        }
        let indexes = catalog
            .objects
            .iter()
            .filter(|object| object.is_index() && !object.is_temp && object.table.eq_ignore_ascii_case(name));
        let indexes: Vec<&str> = indexes.map(|index| index.name.as_str()).collect();
        if !self.are_measured {
            return self.estimate(name, &indexes);
        }
        let measure = |name: &&str| {
            catalog.db.number("SELECT pgsize FROM dbstat WHERE name = ? AND aggregate = 1", [(*name).into()])
        };
        Ok([name].iter().chain(&indexes).map(measure).sum::<Result<i64>>()? as u64)
    }

    /// From the lengths of the first and the last rows' values.
    fn estimate(&self, name: &str, indexes: &[&str]) -> Result<u64> {
        let (db, table) = (self.catalog.db, self.catalog.table(name)?);
        let length = |column: &String| {
            format!(
                "ifnull(avg(CASE WHEN typeof({column}) IN ('text', 'blob') THEN length(CAST({column} AS BLOB)) ELSE 4 * ({column} NOTNULL) END), 0)"
            )
        };
        let (columns, order) = (table.list(&table.declared()), table.list(&table.locator[..1]));
        let end = |direction| {
            format!(
                "SELECT * FROM (SELECT {columns} FROM {} ORDER BY {order} {direction} LIMIT {SAMPLED_ROWS})",
                table.sql_name
            )
        };
        let sql = format!(
            "SELECT {} FROM ({} UNION ALL {})",
            quote::join(table.quoted(&table.declared()).iter().map(length), ", "),
            end("ASC"),
            end("DESC")
        );
        let lengths = db.first(&sql, NO_PARAMS)?.unwrap_or_default();
        let lengths: HashMap<&str, f64> = table
            .names(&table.declared())
            .into_iter()
            .zip(lengths.values().map(|value| value.as_f64().unwrap_or(0.0)))
            .collect();
        let mut widths = vec![lengths.values().sum::<f64>()];
        for index in indexes {
            widths.push(
                db.pragma("main", "index_info", index)?
                    .iter()
                    .filter_map(|part| lengths.get(part.string(2).as_str()))
                    .sum(),
            );
        }
        let rows = table.count(db)? as f64;
        Ok(widths
            .iter()
            .map(|width| (((width + BYTES_PER_ROW) * rows) as u64).max(1).next_multiple_of(self.page_size))
            .sum())
    }
}

/// Like `1.5 MB`.
pub fn readable(bytes: u64) -> String {
    let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    units
        .iter()
        .find(|(size, _)| bytes as f64 >= *size)
        .map_or(format!("{bytes} bytes"), |(size, unit)| format!("{:.1} {unit}", bytes as f64 / size))
}

//! The host's connection, borrowed for one call.
#![allow(unsafe_code)]

pub mod backup;
pub mod quote;
mod record;
pub mod sink;
pub mod store;
mod transaction;
pub mod value;

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_int};
use std::ptr;

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{CachedStatement, Connection, ffi};
use smallvec::SmallVec;

pub use self::record::{Record, Values};
use crate::error::Result;

pub const NO_PARAMS: [ValueRef<'static>; 0] = [];
const TICKS_PER_INTERRUPT_CHECK: u32 = 1024;

/// Statements are cached for this call only: one kept longer would stop the host from closing.
pub struct Db {
    connection: Connection,
    handle: *mut ffi::sqlite3,
    ticks: Cell<u32>,
    tripwire: RefCell<Option<transaction::Tripwire>>,
}

impl Db {
    /// # Safety
    /// `handle` must be an open connection that outlives the result.
    pub unsafe fn borrow(handle: *mut ffi::sqlite3) -> Result<Self> {
        // SAFETY: the caller's promise. A borrowed connection is not closed on drop.
        let connection = unsafe { Connection::from_handle(handle) }?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(Self { connection, handle, ticks: Cell::new(0), tripwire: RefCell::new(None) })
    }

    pub fn prepare(&self, sql: &str) -> Result<Query<'_>> {
        Ok(Query(self.connection.prepare_cached(sql)?))
    }

    /// Runs one statement and returns the number of rows that it changed.
    pub fn run<'v>(&self, sql: &str, params: impl IntoIterator<Item = ValueRef<'v>>) -> Result<usize> {
        self.prepare(sql)?.run(params)
    }

    /// Runs one statement that is not worth caching. Text after a first statement is an error.
    pub fn define(&self, sql: &str) -> Result<()> {
        self.connection.execute(sql, [])?;
        Ok(())
    }

    pub fn first<'v>(&self, sql: &str, params: impl IntoIterator<Item = ValueRef<'v>>) -> Result<Option<Record>> {
        self.prepare(sql)?.first(params)
    }

    /// The first value of the first row as an integer, or else 0.
    pub fn number<'v>(&self, sql: &str, params: impl IntoIterator<Item = ValueRef<'v>>) -> Result<i64> {
        Ok(self.first(sql, params)?.and_then(|row| row.integer(0)).unwrap_or(0))
    }

    pub fn all<'v>(&self, sql: &str, params: impl IntoIterator<Item = ValueRef<'v>>) -> Result<Vec<Record>> {
        self.prepare(sql)?.all(params)
    }

    /// The rows of `PRAGMA <schema>.<pragma>(<object>)`. The `pragma_…` functions could be shadowed by a table.
    pub fn pragma(&self, schema: &str, pragma: &str, object: &str) -> Result<Vec<Record>> {
        self.all(&format!("PRAGMA {}({})", quote::qualified(schema, pragma), quote::string(object)), NO_PARAMS)
    }

    /// `main`, then `temp` if it is in use, then what is attached.
    pub fn schemas(&self) -> Result<Vec<String>> {
        Ok(self.all("PRAGMA database_list", NO_PARAMS)?.iter().map(|row| row.string(1)).collect())
    }

    /// Fails if the host has interrupted the call. Any statement sees an interrupt, on every SQLite version.
    pub fn check_interrupt(&self) -> Result<()> {
        self.first("SELECT 1", NO_PARAMS).map(drop)
    }

    /// A cheap [`Self::check_interrupt`] for loops that run no SQL.
    #[inline]
    pub fn tick(&self) -> Result<()> {
        self.ticks.set(self.ticks.get().wrapping_add(1));
        if self.ticks.get().is_multiple_of(TICKS_PER_INTERRUPT_CHECK) { self.check_interrupt() } else { Ok(()) }
    }

    /// The main database's file, unless it is in memory or temporary.
    pub fn path(&self) -> Result<Option<std::path::PathBuf>> {
        let main = self.first("PRAGMA database_list", NO_PARAMS)?.unwrap_or_default();
        let bytes = main.get(2).as_bytes().unwrap_or_default();
        #[cfg(unix)]
        let path = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
        #[cfg(not(unix))]
        let path = String::from_utf8_lossy(bytes).into_owned().into();
        Ok((!bytes.is_empty()).then_some(path))
    }

    pub fn last_rowid(&self) -> i64 {
        self.connection.last_insert_rowid()
    }

    /// How many values one statement can bind.
    pub fn most_params(&self) -> usize {
        // SAFETY: the handle is open, and a negative value only reads the limit.
        unsafe { ffi::sqlite3_limit(self.handle, ffi::SQLITE_LIMIT_VARIABLE_NUMBER, -1) as usize }
    }

    /// A column's declared collation, which no pragma reports.
    pub fn collation(&self, schema: &str, table: &str, column: &str) -> Option<String> {
        let (schema, table, column) =
            (CString::new(schema).ok()?, CString::new(table).ok()?, CString::new(column).ok()?);
        let mut collation = ptr::null();
        let unwanted = ptr::null_mut::<c_int>();
        // SAFETY: the names outlive the call, null outputs are allowed, and the result is copied before the next call.
        unsafe {
            let code = ffi::sqlite3_table_column_metadata(
                self.handle,
                schema.as_ptr(),
                table.as_ptr(),
                column.as_ptr(),
                ptr::null_mut(),
                &mut collation,
                unwanted,
                unwanted,
                unwanted,
            );
            (code == ffi::SQLITE_OK && !collation.is_null())
                .then(|| CStr::from_ptr(collation).to_string_lossy().into_owned())
        }
    }

    pub fn enforces_foreign_keys(&self) -> Result<bool> {
        Ok(self.number("PRAGMA foreign_keys", NO_PARAMS)? != 0)
    }

    /// Unlike the pragma, this works inside a transaction. It expires the connection's prepared statements.
    pub fn enforce_foreign_keys(&self, on: bool) -> Result<()> {
        self.connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, on)?;
        Ok(())
    }
}

/// A prepared statement, for loops.
pub struct Query<'db>(CachedStatement<'db>);

impl Query<'_> {
    fn bind<'v>(&mut self, params: impl IntoIterator<Item = ValueRef<'v>>) -> Result<()> {
        for (at, value) in params.into_iter().take(self.0.parameter_count()).enumerate() {
            self.0.raw_bind_parameter(at + 1, ToSqlOutput::Borrowed(value))?;
        }
        Ok(())
    }

    pub fn run<'v>(&mut self, params: impl IntoIterator<Item = ValueRef<'v>>) -> Result<usize> {
        self.bind(params)?;
        Ok(self.0.raw_execute()?)
    }

    /// Visits rows until `visit` returns false.
    fn visit_while<'v>(
        &mut self,
        params: impl IntoIterator<Item = ValueRef<'v>>,
        mut visit: impl FnMut(&[ValueRef]) -> Result<bool>,
    ) -> Result<()> {
        self.bind(params)?;
        let width = self.0.column_count();
        let mut rows = self.0.raw_query();
        while let Some(row) = rows.next()? {
            let mut values = SmallVec::<[ValueRef; 24]>::new();
            (0..width).for_each(|at| values.push(row.get_ref_unwrap(at)));
            if !visit(&values)? {
                break;
            }
        }
        Ok(())
    }

    pub fn each<'v>(
        &mut self,
        params: impl IntoIterator<Item = ValueRef<'v>>,
        mut visit: impl FnMut(&[ValueRef]) -> Result<()>,
    ) -> Result<()> {
        self.visit_while(params, |values| visit(values).map(|()| true))
    }

    pub fn first<'v>(&mut self, params: impl IntoIterator<Item = ValueRef<'v>>) -> Result<Option<Record>> {
        let mut first = None;
        self.visit_while(params, |values| {
            first = Some(Record::of(values));
            Ok(false)
        })?;
        Ok(first)
    }

    pub fn all<'v>(&mut self, params: impl IntoIterator<Item = ValueRef<'v>>) -> Result<Vec<Record>> {
        let mut rows = Vec::new();
        self.each(params, |values| {
            rows.push(Record::of(values));
            Ok(())
        })?;
        Ok(rows)
    }
}

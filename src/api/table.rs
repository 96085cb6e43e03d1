//! The one adapter for table-valued functions. rusqlite lets a panic in a virtual table abort the host, so every
//! callback that runs our code is guarded here.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_int};

use rusqlite::types::ValueRef;
use rusqlite::vtab::{
    Context, Filters, IndexConstraintOp, IndexInfo, Module, VTab, VTabConfig, VTabConnection, VTabCursor,
};
use rusqlite::{Connection, ffi};

use super::arguments::Arguments;
use super::cell::Cell;
use super::{Failure, LastError, guarded};
use crate::db::{Db, Record, quote, value};
use crate::error::Result;
use crate::json::Json;

/// A result whose values are worked out only when they are asked for.
pub struct Rows {
    pub count: usize,
    pub fill: Box<Fill>,
}

/// Takes a row and a column.
type Fill = dyn Fn(usize, usize, Cell) -> Result<()>;

impl Rows {
    pub fn none() -> Self {
        Self { count: 0, fill: Box::new(|_, _, cell| cell.set(ValueRef::Null)) }
    }

    /// Each struct's fields, in their order, are the columns. A list or an object becomes JSON text.
    pub fn of(structs: Vec<impl serde::Serialize + 'static>) -> Self {
        let current: RefCell<Option<(usize, Vec<Json>)>> = RefCell::default();
        let count = structs.len();
        let fill = move |row: usize, column: usize, cell: Cell| {
            let mut current = current.borrow_mut();
            current.take_if(|(known, _)| *known != row);
            let (_, fields) = current.get_or_insert_with(|| match serde_json::json!(structs[row]) {
                Json::Object(fields) => (row, fields.into_values().collect()),
                other => (row, vec![other]),
            });
            cell.set((&value::from_json(&fields[column]).unwrap_or_else(|| fields[column].to_string().into())).into())
        };
        Self { count, fill: Box::new(fill) }
    }
}

pub struct TableFunction {
    pub name: &'static str,
    pub columns: &'static [&'static str],
    /// Hidden columns, in the order in which a call gives them.
    pub parameters: &'static [&'static str],
    /// Results that `SELECT *` leaves out.
    pub hidden: &'static [&'static str],
    pub is_direct_only: bool,
    pub run: fn(&Db, &Arguments) -> Result<Rows>,
}

pub(super) fn register(
    connection: &Connection,
    function: &'static TableFunction,
    last_error: &LastError,
) -> rusqlite::Result<()> {
    const MODULE: Module<Table> = Module::eponymous_only_module();
    connection.create_module(function.name, &MODULE, Some((function, last_error.clone())))
}

fn to_sqlite(Failure { result_code: code, message, .. }: Failure) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(code), Some(message))
}

#[repr(C)]
struct Table {
    base: ffi::sqlite3_vtab,
    last_error: LastError,
    function: &'static TableFunction,
    handle: *mut ffi::sqlite3,
}

// SAFETY: `Table` is `repr(C)` and starts with `sqlite3_vtab`.
unsafe impl VTab<'_> for Table {
    type Aux = (&'static TableFunction, LastError);
    type Cursor = Cursor;

    fn connect(
        db: &mut VTabConnection,
        function: Option<&Self::Aux>,
        _module: &[u8],
        _database: &[u8],
        _table: &[u8],
        _arguments: &[&[u8]],
    ) -> rusqlite::Result<(Cow<'static, CStr>, Self)> {
        let (function, last_error) = function.ok_or(rusqlite::Error::InvalidQuery)?.clone();
        db.config(if function.is_direct_only { VTabConfig::DirectOnly } else { VTabConfig::Innocuous })?;
        let hidden = function.hidden.iter().chain(function.parameters).map(|name| quote::name(name) + " HIDDEN");
        let columns = quote::join(function.columns.iter().map(|name| quote::name(name)).chain(hidden), ", ");
        // SAFETY: the connection outlives its virtual tables.
        let handle = unsafe { db.handle() };
        Ok((
            CString::new(format!("CREATE TABLE x({columns})"))?.into(),
            Self { base: Default::default(), last_error, function, handle },
        ))
    }

    /// The plan's number has a bit for each parameter that is given.
    fn best_index(&self, info: &mut IndexInfo) -> rusqlite::Result<bool> {
        let first = self.function.columns.len() + self.function.hidden.len();
        let (mut given, mut count) = (0, 0);
        for parameter in 0..self.function.parameters.len() {
            let is_argument = |constraint: &rusqlite::vtab::IndexConstraint| {
                constraint.column() == (first + parameter) as c_int
                    && constraint.operator() == IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_EQ
            };
            let Some(at) = info.constraints().position(|constraint| is_argument(&constraint) && constraint.is_usable())
            else {
                // An argument from a join that is not ready yet: falling back on its default would be wrong.
                if info.constraints().any(|constraint| is_argument(&constraint)) {
                    return Ok(false);
                }
                continue;
            };
            (given, count) = (given | 1 << parameter, count + 1);
            info.constraint_usage(at).set_argv_index(count);
            info.constraint_usage(at).set_omit(true);
        }
        info.set_idx_num(given);
        // Costly, so that the planner runs it in the outer loop.
        info.set_estimated_cost(1e9);
        Ok(true)
    }

    fn open(&mut self) -> rusqlite::Result<Cursor> {
        let Self { function, handle, .. } = *self;
        Ok(Cursor {
            base: Default::default(),
            function,
            handle,
            last_error: self.last_error.clone(),
            arguments: None,
            rows: Rows::none(),
            row: 0,
            buffer: RefCell::default(),
        })
    }
}

#[repr(C)]
struct Cursor {
    base: ffi::sqlite3_vtab_cursor,
    last_error: LastError,
    function: &'static TableFunction,
    handle: *mut ffi::sqlite3,
    /// Those that `rows` is the result for.
    arguments: Option<Record>,
    rows: Rows,
    row: usize,
    buffer: RefCell<Vec<u8>>,
}

// SAFETY: `Cursor` is `repr(C)` and starts with `sqlite3_vtab_cursor`.
unsafe impl VTabCursor for Cursor {
    fn filter(&mut self, given: c_int, _plan: Option<&str>, values: &Filters<'_>) -> rusqlite::Result<()> {
        self.row = 0;
        guarded(self.function.name, &self.last_error, || {
            let mut values = values.iter();
            let argument =
                |parameter| (given & 1 << parameter != 0).then(|| values.next()).flatten().unwrap_or(ValueRef::Null);
            let arguments: Vec<ValueRef> = (0..self.function.parameters.len()).map(argument).collect();
            let record = Some(arguments.iter().copied().collect());
            // In the inner loop of a join it is asked the same thing for each outer row.
            if self.arguments != record {
                (self.arguments, self.rows) = (None, Rows::none());
                // SAFETY: the connection stays open while one of its statements reads us.
                let db = unsafe { Db::borrow(self.handle) }?;
                (self.rows, self.arguments) = ((self.function.run)(&db, &Arguments(&arguments))?, record);
            }
            Ok(())
        })
        .map_err(to_sqlite)
    }

    fn next(&mut self) -> rusqlite::Result<()> {
        self.row += 1;
        Ok(())
    }

    fn eof(&self) -> bool {
        self.row >= self.rows.count
    }

    fn column(&self, context: &mut Context, column: c_int) -> rusqlite::Result<()> {
        guarded(self.function.name, &self.last_error, || {
            let cell = Cell { context, buffer: &mut self.buffer.borrow_mut() };
            match (column as usize).checked_sub(self.function.columns.len() + self.function.hidden.len()) {
                Some(parameter) => cell.set(self.arguments.as_ref().map_or(ValueRef::Null, |all| all.get(parameter))),
                None => (self.rows.fill)(self.row, column as usize, cell),
            }
        })
        .map_err(to_sqlite)
    }

    fn rowid(&self) -> rusqlite::Result<i64> {
        Ok(self.row as i64 + 1)
    }
}

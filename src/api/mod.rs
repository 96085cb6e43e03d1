//! The boundary with SQLite: arguments in, values and errors out. No panic crosses it.
#![allow(unsafe_code)]

mod arguments;
mod cell;
mod finders;
mod functions;
pub mod host;
mod scalar;
mod table;

use std::panic::{self, AssertUnwindSafe};

use rusqlite::{Connection, ErrorCode, ffi};

use crate::error::{Error, Result};

pub fn register(connection: &Connection) -> rusqlite::Result<()> {
    functions::ALL.iter().try_for_each(|function| scalar::register(connection, function))?;
    scalar::register_sink(connection)?;
    finders::ALL.iter().try_for_each(|function| table::register(connection, function))
}

/// A result code and a message that names the function.
struct Failure(i32, String);

fn guarded<T>(function: &str, work: impl FnOnce() -> Result<T>) -> std::result::Result<T, Failure> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|cause| {
        let cause = cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref::<&str>().copied());
        Err(Error::new(format!("internal error: {}", cause.unwrap_or("unknown")))
            .advise("nothing was changed; please report it"))
    });
    outcome.map_err(|error| {
        // Callers act on these. Passing on others, such as FULL, would make SQLite roll back the caller's transaction.
        let code = match error.code {
            Some(ErrorCode::DatabaseBusy) => ffi::SQLITE_BUSY,
            Some(ErrorCode::DatabaseLocked) => ffi::SQLITE_LOCKED,
            Some(ErrorCode::ReadOnly) => ffi::SQLITE_READONLY,
            Some(ErrorCode::OperationInterrupted) => ffi::SQLITE_INTERRUPT,
            _ => ffi::SQLITE_ERROR,
        };
        Failure(code, format!("{function}: {error}").replace('\0', "\\0"))
    })
}

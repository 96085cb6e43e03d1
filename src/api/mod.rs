//! The boundary with SQLite: arguments in, values and errors out. No panic crosses it.
mod application;
mod arguments;
mod cell;
mod events;
mod finders;
mod findings;
mod functions;
mod meaning;
mod upkeep;

mod pure;
mod scalar;
mod table;

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::{Connection, ErrorCode, ffi};
use serde::Serialize;

use crate::error::{Error, ErrorKind, Result};

/// Gives a connection every function of sqlite-tidy.
pub fn register(connection: &Connection) -> rusqlite::Result<()> {
    let last_error = LastError::default();
    for function in
        [functions::ALL, findings::ALL, application::ALL, upkeep::ALL, events::ALL, pure::ALL].into_iter().flatten()
    {
        scalar::register(connection, function, &last_error)?;
    }
    scalar::register_sink(connection)?;
    finders::ALL
        .iter()
        .chain(findings::TABLES)
        .chain(upkeep::TABLES)
        .chain(meaning::TABLES)
        .try_for_each(|function| table::register(connection, function, &last_error))
}

/// A message names the function that failed.
#[derive(Clone, Serialize)]
struct Failure {
    #[serde(rename = "code")]
    kind: ErrorKind,
    message: String,
    #[serde(skip)]
    result_code: i32,
}

/// A connection's latest failure, for `tidy_last_error`. SQLite itself passes on only the message and a result code.
#[derive(Clone, Default)]
struct LastError(Arc<Mutex<Option<Failure>>>);

impl LastError {
    fn set(&self, failure: Failure) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(failure);
    }

    fn get(&self) -> Option<Failure> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn guarded<T>(
    function: &str,
    last_error: &LastError,
    work: impl FnOnce() -> Result<T>,
) -> std::result::Result<T, Failure> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|cause| {
        let cause = cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref::<&str>().copied());
        Err(Error::new(ErrorKind::Internal, format!("internal error: {}", cause.unwrap_or("unknown")))
            .advise("no batch was left half done; please report it"))
    });
    outcome.map_err(|error| {
        // Callers act on these. Passing on others, such as FULL, would make SQLite roll back the caller's transaction.
        let result_code = match error.code {
            Some(ErrorCode::DatabaseBusy) => ffi::SQLITE_BUSY,
            Some(ErrorCode::DatabaseLocked) => ffi::SQLITE_LOCKED,
            Some(ErrorCode::ReadOnly) => ffi::SQLITE_READONLY,
            Some(ErrorCode::OperationInterrupted) => ffi::SQLITE_INTERRUPT,
            _ => ffi::SQLITE_ERROR,
        };
        let failure =
            Failure { kind: error.kind, message: format!("{function}: {error}").replace('\0', "\\0"), result_code };
        last_error.set(failure.clone());
        failure
    })
}

//! `tidy_meaning0`: the SQL functions `tidy_embed` and `tidy_judge`, answered by two small models on this machine.
//!
//! The main library knows them only by name. Each module uses only those before it in this list.

#[allow(dead_code)]
#[path = "../../match/src/text/change.rs"]
mod change;
#[allow(unsafe_code)]
#[path = "../../loadable/src/host.rs"]
mod host;

mod files;
mod layers;
mod threads;

mod encoder;
mod models;

mod judge;

mod functions;

use std::ffi::{c_char, c_int};

use rusqlite::ffi;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The entry point that SQLite finds whatever the library's file is called.
///
/// # Safety
/// Only SQLite may call this, as it loads an extension.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sqlite3_extension_init(
    db: *mut ffi::sqlite3,
    message: *mut *mut c_char,
    routines: *mut ffi::sqlite3_api_routines,
) -> c_int {
    // SAFETY: SQLite passes a live connection, a place for a message and its own routines.
    unsafe { host::start(db, message, routines, |connection| functions::register(&connection).map(|()| false)) }
}

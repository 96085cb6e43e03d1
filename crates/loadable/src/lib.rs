//! The entry points of the loadable library, `tidy0`. All else is in the crate `sqlite-tidy`.
#![allow(unsafe_code)]

mod host;

use std::ffi::{c_char, c_int};

use rusqlite::ffi;

/// The entry point for a library named `tidy0`.
///
/// # Safety
/// Only SQLite may call this, as it loads an extension.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sqlite3_tidy_init(
    db: *mut ffi::sqlite3,
    message: *mut *mut c_char,
    routines: *mut ffi::sqlite3_api_routines,
) -> c_int {
    // SAFETY: SQLite passes a live connection, a place for a message and its own routines.
    unsafe { host::start(db, message, routines, register) }
}

/// The entry point that SQLite finds whatever the library's file is called.
///
/// # Safety
/// As for [`sqlite3_tidy_init`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sqlite3_extension_init(
    db: *mut ffi::sqlite3,
    message: *mut *mut c_char,
    routines: *mut ffi::sqlite3_api_routines,
) -> c_int {
    // SAFETY: as above.
    unsafe { host::start(db, message, routines, register) }
}

fn register(connection: rusqlite::Connection) -> rusqlite::Result<bool> {
    sqlite_tidy::register(&connection).map(|()| false)
}

//! The entry points of the loadable library, `tidy0`. All else is in the crate `sqlite-tidy`.
#![allow(unsafe_code)]

mod host;

use std::ffi::{c_char, c_int};
use std::{panic, ptr};

use rusqlite::{Connection, ffi};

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
    unsafe { start(db, message, routines) }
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
    unsafe { start(db, message, routines) }
}

/// The entry points share this private function, since a call to an exported one could bind to another library's.
///
/// # Safety
/// As for [`sqlite3_tidy_init`].
unsafe fn start(db: *mut ffi::sqlite3, message: *mut *mut c_char, routines: *mut ffi::sqlite3_api_routines) -> c_int {
    if routines.is_null() {
        return ffi::SQLITE_ERROR;
    }
    // SAFETY: the pointers are SQLite's own, and these two routines are in the oldest part of its table.
    unsafe {
        let refuse = |why: &str| {
            let buffer =
                (*routines).malloc.map_or(ptr::null_mut(), |malloc| malloc(why.len() as c_int + 1)).cast::<u8>();
            if !buffer.is_null() && !message.is_null() {
                ptr::copy_nonoverlapping(why.as_ptr(), buffer, why.len());
                *buffer.add(why.len()) = 0;
                *message = buffer.cast();
            }
            ffi::SQLITE_ERROR
        };
        let version = (*routines).libversion_number.map_or(0, |version| version());
        if version < ffi::SQLITE_VERSION_NUMBER {
            let (major, minor) = (version / 1_000_000, version / 1_000 % 1_000);
            return refuse(&format!(
                "sqlite-tidy needs SQLite 3.34.1 or later, and this is {major}.{minor}; upgrade it"
            ));
        }

        let load = || match host::delegate_for(routines) {
            Ok(None) => Connection::extension_init2(db, message, routines, |connection| {
                sqlite_tidy::register(&connection).map(|()| false)
            }),
            Ok(Some(entry_point)) => entry_point(db, message, routines),
            Err(why) => refuse(&why),
        };
        panic::catch_unwind(load).unwrap_or_else(|_| refuse("sqlite-tidy failed to start on this build of SQLite"))
    }
}

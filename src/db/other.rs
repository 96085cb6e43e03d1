//! Connections of our own, beside the host's.
#![allow(unsafe_code)]

use std::ffi::{CString, c_int, c_void};
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::ptr;

use rusqlite::{Connection, ffi};

use super::Db;
use crate::error::Result;

const STEPS_PER_CHECK: c_int = 10_000;

/// rusqlite's own `open` refuses a SQLite that was built without threads.
pub(super) fn open(path: &Path, flags: c_int) -> Result<Connection> {
    let name = CString::new(path.as_os_str().as_encoded_bytes()).map_err(rusqlite::Error::from)?;
    let mut handle = ptr::null_mut();
    // SAFETY: the name ends in NUL. The handle is ours alone, and is closed either here or by the `Connection`.
    unsafe {
        let code = ffi::sqlite3_open_v2(name.as_ptr(), &mut handle, flags, ptr::null());
        if code != ffi::SQLITE_OK {
            ffi::sqlite3_close(handle);
            return Err(rusqlite::Error::SqliteFailure(ffi::Error::new(code), None).into());
        }
        Ok(Connection::from_handle_owned(handle)?)
    }
}

/// Another database. Its statements stop when the host's call is interrupted.
pub struct Other<'host> {
    /// It borrows the connection, so it is dropped first.
    pub db: Db,
    pub connection: Connection,
    host: PhantomData<&'host Db>,
}

impl<'host> Other<'host> {
    pub fn open(host: &'host Db, path: &Path) -> Result<Self> {
        let connection = open(path, ffi::SQLITE_OPEN_READWRITE)?;
        // SAFETY: `Self` keeps the connection open for longer than `db`, and closes it while `host` is still borrowed.
        let db = unsafe {
            let data = ptr::from_ref(host).cast_mut().cast();
            ffi::sqlite3_progress_handler(connection.handle(), STEPS_PER_CHECK, Some(is_interrupted), data);
            Db::borrow(connection.handle())?
        };
        Ok(Self { db, connection, host: PhantomData })
    }

    /// An empty database, which spills to a nameless temporary file.
    pub fn scratch(host: &'host Db) -> Result<Self> {
        Self::open(host, Path::new(""))
    }
}

unsafe extern "C" fn is_interrupted(host: *mut c_void) -> c_int {
    // SAFETY: `Other::open` registered this pointer, to a `Db` that outlives the connection.
    let host = unsafe { &*host.cast::<Db>() };
    c_int::from(!matches!(panic::catch_unwind(AssertUnwindSafe(|| host.pace())), Ok(Ok(()))))
}

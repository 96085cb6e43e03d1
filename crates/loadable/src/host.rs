//! Starts a library in its host. `tidy_meaning0` compiles this file too.
//!
//! Two copies of SQLite in one process may both load us, as Python's `sqlite3` and `apsw` do.
//! The bindings keep SQLite's function pointers in globals, and a process maps a library only once. So a second SQLite
//! would redirect the first one's calls, and corrupt its connections. Instead it gets a private copy of this library.

use std::ffi::{c_char, c_int};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{panic, ptr};

use rusqlite::{Connection, ffi};

type EntryPoint = unsafe extern "C" fn(*mut ffi::sqlite3, *mut *mut c_char, *mut ffi::sqlite3_api_routines) -> c_int;

/// Each SQLite that has loaded us, by the address of its routines, with the entry point of its copy. The first has none.
static HOSTS: Mutex<Vec<(usize, Option<EntryPoint>)>> = Mutex::new(Vec::new());

/// This library's file, noted at the first load, while a relative path still leads to it.
///
/// That also keeps the library loaded for good, as its globals belong to the first SQLite. Asking SQLite to do so takes
/// a result code that `sqlite3_auto_extension` treats as an error.
static OWN_PATH: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let path = process_path::get_dylib_path()?;
    // SAFETY: the library is loaded already, so this runs no code of its own and only counts one more user.
    std::mem::forget(unsafe { libloading::Library::new(&path) });
    std::path::absolute(path).ok()
});

/// The entry points share this private function, since a call to an exported one could bind to another library's.
///
/// # Safety
/// The pointers must be those that SQLite gave an entry point.
pub unsafe fn start(
    db: *mut ffi::sqlite3,
    message: *mut *mut c_char,
    routines: *mut ffi::sqlite3_api_routines,
    register: fn(Connection) -> rusqlite::Result<bool>,
) -> c_int {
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

        let load = || match delegate_for(routines) {
            Ok(None) => Connection::extension_init2(db, message, routines, register),
            Ok(Some(entry_point)) => entry_point(db, message, routines),
            Err(why) => refuse(&why),
        };
        panic::catch_unwind(load).unwrap_or_else(|_| refuse("sqlite-tidy failed to start on this build of SQLite"))
    }
}

/// `None` if this library serves that SQLite itself.
fn delegate_for(routines: *mut ffi::sqlite3_api_routines) -> Result<Option<EntryPoint>, String> {
    LazyLock::force(&OWN_PATH);
    let mut hosts = HOSTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, entry)) = hosts.iter().find(|(known, _)| *known == routines.addr()) {
        return Ok(*entry);
    }
    let entry = (!hosts.is_empty()).then(load_copy).transpose().map_err(|cause| {
        format!(
            "another SQLite in this process has loaded sqlite-tidy, and a private copy for this one failed ({cause}); \
             copy the library under another name and load that"
        )
    })?;
    hosts.push((routines.addr(), entry));
    Ok(entry)
}

fn load_copy() -> Result<EntryPoint, Box<dyn std::error::Error>> {
    let original = OWN_PATH.as_ref().ok_or("the library's path is unknown")?;
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join(original.file_name().unwrap_or_default());
    std::fs::copy(original, &copy)?;
    // SAFETY: the file is this very library, whose entry point has this type. It is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(copy)?));
        Ok(*library.get::<EntryPoint>("sqlite3_extension_init")?)
    }
}

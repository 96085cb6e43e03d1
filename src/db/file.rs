//! Reads the main database's bytes through SQLite's own handle.

use std::ptr;

use rusqlite::ffi;

use super::Db;
use crate::error::{Result, fail};

/// SQLite reads no more than its largest page at once, and file systems count on that.
const MOST_BYTES: usize = 1 << 16;

impl Db {
    /// Returns how many bytes were read, which is 0 at the end. The caller holds a read transaction.
    #[allow(unsafe_code)]
    pub fn read_file(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut file: *mut ffi::sqlite3_file = ptr::null_mut();
        // SAFETY: the handle is open, and this control writes one pointer, to a file that lives as long as it does.
        let methods = unsafe {
            ffi::sqlite3_file_control(
                self.handle,
                c"main".as_ptr(),
                ffi::SQLITE_FCNTL_FILE_POINTER,
                (&raw mut file).cast(),
            );
            file.as_ref().and_then(|file| file.pMethods.as_ref())
        };
        let Some((measure, read)) = methods.and_then(|methods| methods.xFileSize.zip(methods.xRead)) else {
            return Ok(0);
        };
        let mut size = 0;
        // SAFETY: the file is open, and the method writes one number.
        let mut code = unsafe { measure(file, &raw mut size) };
        let count = buffer.len().min(MOST_BYTES).min((size as u64).saturating_sub(offset) as usize);
        if code == ffi::SQLITE_OK && count > 0 {
            // SAFETY: the buffer has room for `count` bytes.
            code = unsafe { read(file, buffer.as_mut_ptr().cast(), count as i32, offset as i64) };
        }
        if code != ffi::SQLITE_OK {
            fail!(Io, "cannot read the database's file (code {code}); check the disk");
        }
        Ok(count)
    }
}

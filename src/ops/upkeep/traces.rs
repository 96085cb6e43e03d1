//! Searches the bytes of a database's files, which SQL cannot see: free pages, the log and the backups.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use serde::Serialize;

use super::needle::Needle;
use super::overflow::SplitSearch;
use crate::db::{Db, backup};
use crate::error::{Result, fail};
use crate::ops::on_main;
use crate::store::backups;

/// A multiple of every page size.
const CHUNK_BYTES: usize = 4 << 20;

#[derive(Serialize)]
pub struct Traces {
    files: Vec<Trace>,
}

#[derive(Serialize)]
struct Trace {
    path: String,
    role: &'static str,
    holds: bool,
}

pub fn traces(db: &Db, text: &str) -> Result<Traces> {
    let needle = Needle::text(text)?;
    on_main(db, false, |catalog| {
        let Some(database) = db.path()? else { return Ok(Traces { files: Vec::new() }) };
        let trace = |path: &Path, role, holds| Trace { path: path.to_string_lossy().into_owned(), role, holds };
        // Closing a second handle on the database would release this process's locks on it.
        let holds = search(db, &needle, |offset, buffer| db.read_file(offset, buffer))?;
        let mut files = vec![trace(&database, "database", holds)];
        let logs = [("-wal", "wal"), ("-journal", "journal")]
            .map(|(suffix, role)| (backup::suffixed(&database, suffix), role));
        let copies = backups::list(db, catalog.has_format(2)?)?.into_iter().map(|file| (file.path, "backup"));
        for (path, role) in logs.into_iter().chain(copies) {
            files.extend(is_in_file(db, &needle, &path)?.map(|holds| trace(&path, role, holds)));
        }
        Ok(Traces { files })
    })
}

/// `None` where there is no such file.
pub(super) fn is_in_file(db: &Db, needle: &Needle, path: &Path) -> Result<Option<bool>> {
    let mut file = match File::open(path) {
        Ok(file) => file,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => fail!(Io, "cannot read {}: {error}; check its permissions", path.display()),
    };
    let read = |_, buffer: &mut [u8]| match file.read(buffer) {
        Ok(count) => Ok(count),
        Err(error) => fail!(Io, "cannot read {}: {error}; check the disk", path.display()),
    };
    search(db, needle, read).map(Some)
}

/// `read` fills a buffer from an offset, and returns 0 at the end.
fn search(db: &Db, needle: &Needle, mut read: impl FnMut(u64, &mut [u8]) -> Result<usize>) -> Result<bool> {
    let (mut window, mut chunk, mut offset) = (Vec::new(), vec![0; CHUNK_BYTES], 0);
    let mut split = None;
    loop {
        db.pace()?;
        let mut count = 0;
        while count < CHUNK_BYTES
            && let more @ 1.. = read(offset + count as u64, &mut chunk[count..])?
        {
            count += more;
        }
        if offset == 0 {
            split = needle.literal().and_then(|text| SplitSearch::new(text, &chunk[..count]));
        }
        window.drain(..window.len().saturating_sub(needle.longest()));
        window.extend_from_slice(&chunk[..count]);
        let is_whole = needle.is_in(&window) || needle.has_trace_in(&window);
        if count == 0 || is_whole || split.as_mut().is_some_and(|split| split.read(&chunk[..count])) {
            return Ok(count > 0);
        }
        offset += count as u64;
    }
}

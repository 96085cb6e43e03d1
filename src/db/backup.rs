//! The online backup that is written before rows are removed.
//!
//! SQLite's backup API is busy inside a write transaction, so a second, read-only connection copies the last commit.
//! The database file is never opened directly: closing it would drop the process's POSIX locks.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags, ffi};

use super::Db;
use crate::error::{Error, Result, fail};
use crate::time;

const PAGES_PER_STEP: i32 = 4096;

/// Returns the backup's path, or `None` for a database that has no file.
pub fn write(db: &Db, chosen: Option<&str>) -> Result<Option<PathBuf>> {
    let Some(source) = db.path()? else { return Ok(None) };
    // BEGIN IMMEDIATE passes on a read-only connection, which must not get as far as writing a file.
    if db.connection.is_readonly(rusqlite::MAIN_DB)? {
        return Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_READONLY), None).into());
    }
    let target = chosen.map_or_else(|| unused_name(&source), PathBuf::from);
    copy(db, &source, &target).map_err(|error| {
        error
            .within(format!("cannot write the backup {}", target.display()))
            .advise("give another path as \"backup\", or \"backup\":false to go without")
    })?;
    Ok(Some(target))
}

fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn unused_name(source: &Path) -> PathBuf {
    let first = suffixed(source, &format!(".bak-{}", time::compact(time::now())));
    let numbered = (2..).map(|number| suffixed(&first, &format!("-{number}")));
    std::iter::once(first.clone()).chain(numbered).find(|path| path.symlink_metadata().is_err()).unwrap_or(first)
}

fn copy(db: &Db, source: &Path, target: &Path) -> Result<()> {
    let io = |error: std::io::Error| Error::new(error.to_string());
    let target = std::path::absolute(target).map_err(io)?;
    let folder = target.parent().unwrap_or(&target).canonicalize().map_err(io)?;
    let target = folder.join(target.file_name().unwrap_or_default());
    if target.symlink_metadata().is_ok() {
        fail!("the file exists, and a backup never overwrites");
    }
    if ["-journal", "-wal", "-shm"].iter().any(|suffix| suffixed(source, suffix) == target) {
        fail!("SQLite uses that name for this database's own files");
    }
    // The copy takes its name only when whole, so a crash leaves nothing that passes for a backup.
    let partial = tempfile::Builder::new().prefix(".tidy-partial-").tempfile_in(&folder).map_err(io)?.into_temp_path();
    {
        let from = Connection::open_with_flags(source, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        // Nobody else can be writing while we hold the lock, so waiting would only be waiting for ourselves.
        from.busy_timeout(std::time::Duration::ZERO)?;
        let mut to = Connection::open_with_flags(&partial, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let backup = Backup::new(&from, &mut to)?;
        loop {
            match backup.step(PAGES_PER_STEP)? {
                StepResult::Done => break,
                StepResult::More => db.check_interrupt()?,
                _ => fail!("this connection has locked readers out, by exclusive mode or a large open transaction"),
            }
        }
    }
    let original = fs::metadata(source).map_err(io)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, chown};
        // Only root may give a file away; anyone else rightly stays its owner.
        let _ = chown(&partial, Some(original.uid()), Some(original.gid()));
    }
    fs::set_permissions(&partial, original.permissions()).map_err(io)?;
    partial.persist_noclobber(&target).map_err(|error| io(error.error))
}

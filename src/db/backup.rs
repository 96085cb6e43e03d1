//! The online backup that is written before rows are removed.
//!
//! SQLite's backup API is busy inside a write transaction, so a second, read-only connection copies the last commit.
//! The database file is never opened directly: closing it would drop the process's POSIX locks.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{ErrorCode, ffi};

use super::other::open;
use super::{Db, NO_PARAMS};
use crate::error::{Error, ErrorKind, Result, fail};
use crate::time;

const PAGES_PER_STEP: i32 = 2048;
const USUAL_PATIENCE_MS: i64 = 5000;
const PARTIAL_PREFIX: &str = ".tidy-partial-";
/// What follows the database's name in a backup's.
pub const INFIX: &str = ".bak-";

/// Returns the backup's path, or `None` for a database that has no file.
pub fn write(db: &Db, chosen: Option<&str>) -> Result<Option<PathBuf>> {
    let Some(source) = db.path()? else { return Ok(None) };
    // A connection that cannot write the batch must not get as far as writing a file.
    if db.connection.is_readonly(rusqlite::MAIN_DB)? || db.number("PRAGMA query_only", NO_PARAMS)? != 0 {
        return Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_READONLY), None).into());
    }
    let name = || chosen.map_or_else(|| unused_name(&source), PathBuf::from);
    let target = name();
    copy(db, &source, &name).map(Some).map_err(|mut error| {
        if error.is_permanent() {
            error.kind = ErrorKind::BackupFailed;
        }
        error
            .within(format!("cannot write the backup {}", target.display()))
            .advise("give another path as \"backup\", or \"backup\":false to go without")
    })
}

pub fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn unused_name(source: &Path) -> PathBuf {
    let first = suffixed(source, &format!("{INFIX}{}", time::compact(time::now())));
    let numbered = (2..).map(|number| suffixed(&first, &format!("-{number}")));
    std::iter::once(first.clone()).chain(numbered).find(|path| path.symlink_metadata().is_err()).unwrap_or(first)
}

/// Deletes the partial copies that killed processes left beside a file. One that is being written is locked.
pub fn sweep_beside(file: &Path) {
    let entries = file.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PARTIAL_PREFIX)) {
        let is_file = entry.file_type().is_ok_and(|kind| kind.is_file());
        if is_file && File::open(entry.path()).is_ok_and(|partial| partial.try_lock().is_ok()) {
            // Another user's file may be out of our reach, and is no reason to fail.
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// `name` is asked again when the copy is whole, since another process may have taken the first meanwhile.
fn copy(db: &Db, source: &Path, name: &dyn Fn() -> PathBuf) -> Result<PathBuf> {
    let mut named = name();
    let io = |error: std::io::Error| Error::new(ErrorKind::Io, error.to_string());
    let target = std::path::absolute(&named).map_err(io)?;
    let folder = target.parent().unwrap_or(&target).canonicalize().map_err(io)?;
    let target = folder.join(target.file_name().unwrap_or_default());
    if target.symlink_metadata().is_ok() && name() == named {
        fail!(Io, "the file exists, and a backup never overwrites");
    }
    if ["-journal", "-wal", "-shm"].iter().any(|suffix| suffixed(source, suffix) == target) {
        fail!(Io, "SQLite uses that name for this database's own files");
    }
    sweep_beside(&target);
    // The copy takes its name only when whole, so a crash leaves nothing that passes for a backup.
    let mut partial = tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(&folder).map_err(io)?;
    // Elsewhere this lock would keep SQLite out too. Where it fails, a sweep cannot take it either.
    #[cfg(target_os = "linux")]
    let _ = partial.as_file().try_lock();
    copy_pages(db, source, partial.path())?;
    copy_permissions(source, partial.path()).map_err(io)?;
    partial.as_file().sync_all().map_err(io)?;
    loop {
        match partial.persist_noclobber(&named) {
            Ok(_) => return Ok(named),
            Err(failed) if failed.error.kind() == std::io::ErrorKind::AlreadyExists && name() != named => {
                (partial, named) = (failed.file, name());
            }
            Err(failed) => return Err(io(failed.error)),
        }
    }
}

/// Makes the copy no more readable than the database.
#[cfg(unix)]
fn copy_permissions(source: &Path, copy: &Path) -> std::io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    let original = fs::metadata(source)?;
    // Only root may give a file away; anyone else rightly stays its owner.
    let _ = chown(copy, Some(original.uid()), None);
    let mut mode = original.mode();
    if chown(copy, None, Some(original.gid())).is_err() {
        // The copy's group is another one, which gets only what everyone does.
        mode &= !0o070 | (mode & 0o007) << 3;
    }
    fs::set_permissions(copy, fs::Permissions::from_mode(mode))
}

#[cfg(not(unix))]
fn copy_permissions(source: &Path, copy: &Path) -> std::io::Result<()> {
    fs::set_permissions(copy, fs::metadata(source)?.permissions())
}

fn copy_pages(db: &Db, source: &Path, target: &Path) -> Result<()> {
    let from = open(source, ffi::SQLITE_OPEN_READONLY)?;
    // In the caller's transaction we hold the lock, so waiting would only be waiting for ourselves.
    let is_alone = db.is_in_transaction()
        || db.first("PRAGMA main.locking_mode", NO_PARAMS)?.is_some_and(|mode| mode.string(0) == "exclusive");
    let patience = match db.number("PRAGMA busy_timeout", NO_PARAMS)? {
        _ if is_alone => 0,
        // A host that has a busy handler of its own shows no timeout.
        0 => USUAL_PATIENCE_MS,
        stated => stated,
    };
    from.busy_timeout(Duration::from_millis(patience as u64))?;
    // One snapshot for all the steps, or each write of the application's would start the copy again.
    if let Err(error) = from.execute_batch("BEGIN; PRAGMA schema_version") {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => fail!(
                Unsupported,
                "the database is encrypted, or has a file system of its own, so only its host can copy it"
            ),
            Some(ErrorCode::DatabaseBusy) if is_alone => {
                fail!(Io, "this connection has locked readers out, by exclusive mode or a large open transaction")
            }
            _ => return Err(error.into()),
        }
    }
    let mut to = open(target, ffi::SQLITE_OPEN_READWRITE)?;
    // No second file for a kill to leave, and no wait for the disk while the source's writers are held up.
    to.pragma_update_and_check(None, "journal_mode", "OFF", |_| Ok(()))?;
    to.pragma_update(None, "synchronous", "OFF")?;
    let backup = Backup::new(&from, &mut to)?;
    loop {
        match backup.step(PAGES_PER_STEP)? {
            StepResult::Done => return Ok(()),
            StepResult::More => db.pace()?,
            _ => fail!(Io, "another connection holds a lock on the copy"),
        }
    }
}

//! Which files are this database's backups.
//!
//! A file counts as ours only if it is beside the database, is named as we name backups, and still has the size and
//! time that its batch noted. So neither a file that someone has changed nor a row planted in `tidy_backups` gets a
//! stranger's file deleted.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::db::{Db, NO_PARAMS, backup};
use crate::error::Result;

pub struct Backup {
    pub path: PathBuf,
    pub bytes: u64,
    /// True where we can prove that we wrote it, under a name of our choosing.
    pub is_ours: bool,
}

fn proof(path: &Path) -> Option<String> {
    let file = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
    Some(format!("{} {}", file.len(), file.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos()))
}

pub fn record(db: &Db, path: &Path) -> Result<()> {
    let (path, proof) = (std::path::absolute(path).unwrap_or(path.to_owned()), proof(path).unwrap_or_default());
    let sql = "INSERT INTO main.tidy_backups (path, proof) VALUES (?, ?)";
    db.run(sql, [(&*path.to_string_lossy()).into(), proof.as_str().into()]).map(drop)
}

pub fn unrecord(db: &Db, path: &Path) -> Result<()> {
    db.run("DELETE FROM main.tidy_backups WHERE path = ?", [(&*path.to_string_lossy()).into()]).map(drop)
}

/// The files that are named like this database's backups, and the recorded ones elsewhere. Oldest first.
pub fn list(db: &Db, has_records: bool) -> Result<Vec<Backup>> {
    let Some(database) = db.path()? else { return Ok(Vec::new()) };
    let prefix = backup::suffixed(&database, backup::INFIX).to_string_lossy().into_owned();
    let records =
        if has_records { db.all("SELECT path, proof FROM main.tidy_backups", NO_PARAMS)? } else { Vec::new() };
    let is_recorded = |path: &Path| {
        records
            .iter()
            .any(|record| Path::new(&record.string(0)).file_name() == path.file_name() && record.text(1) == proof(path))
    };
    let is_named_so = |path: &Path| path.to_string_lossy().starts_with(&prefix);

    let beside = database.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = beside.map(|entry| entry.path()).filter(|path| is_named_so(path)).collect();
    let recorded = records.iter().map(|record| PathBuf::from(record.string(0)));
    paths.extend(recorded.filter(|path| !is_named_so(path) && *path != database && is_recorded(path)));
    let mut files: Vec<_> = paths.into_iter().filter_map(|path| Some((path.symlink_metadata().ok()?, path))).collect();
    files.retain(|(file, _)| file.is_file());
    files.sort_by_key(|(file, path)| (file.modified().ok(), path.clone()));
    files.dedup_by(|a, b| a.1 == b.1);
    let backup = |(file, path): (fs::Metadata, PathBuf)| Backup {
        bytes: file.len(),
        is_ours: is_named_so(&path) && is_recorded(&path),
        path,
    };
    Ok(files.into_iter().map(backup).collect())
}

//! Erases a text in a backup, which stays a backup of everything else.

use std::fs::File;

use rusqlite::Connection;
use serde::Serialize;

use super::{erase_in_database, matches};
use crate::db::other::Other;
use crate::db::{Db, backup};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::on_main;
use crate::ops::upkeep::compact::delete_backup;
use crate::ops::upkeep::needle::Needle;
use crate::ops::upkeep::traces::is_in_file;
use crate::store::backups::{self, Backup};
use crate::survey::Survey;
use crate::warning::{Warnings, caution};

/// Gives a connection our functions, which a backup's schema may call.
pub type Register = fn(&Connection) -> rusqlite::Result<()>;

#[derive(Default, Serialize)]
pub struct Backups {
    backups: Vec<BackupFile>,
    /// Those that hold the text once the call is over. A preview lists those that it knows will.
    backups_left: Vec<String>,
}

#[derive(Serialize)]
struct BackupFile {
    path: String,
    /// When the call began.
    holds: bool,
    deleted: bool,
}

pub struct Treatment<'a> {
    pub needle: &'a Needle,
    pub applies: bool,
    pub deletes: bool,
    /// A search index can hold the text in a form that no search of bytes sees.
    pub has_index: bool,
    pub register: Register,
}

impl Treatment<'_> {
    /// The rows are erased by now, so a file that cannot be read or written must not cost the caller the report.
    pub fn treat(&self, db: &Db, files: &[Backup], warnings: &mut Warnings) -> Result<Backups> {
        let mut report = Backups::default();
        for file in files {
            let path = file.path.to_string_lossy().into_owned();
            let holds = or_warn(is_in_file(db, self.needle, &file.path).map(|it| it == Some(true)), &path, warnings)?;
            let deleted = file.is_ours && self.deletes && (!self.applies || delete_backup(db, file, warnings)?);
            let may_hold = holds || self.has_index || self.needle.literal().is_none();
            let is_left = match file.is_ours {
                true => self.applies && !deleted && may_hold && or_warn(self.clear(db, file), &path, warnings)?,
                false => holds,
            };
            report.backups_left.extend(is_left.then(|| path.clone()));
            report.backups.push(BackupFile { path, holds, deleted });
        }
        if let Some(database) = db.path()?.filter(|_| self.applies) {
            backup::sweep_beside(&database);
        }
        Ok(report)
    }

    /// Returns whether the text is left.
    fn clear(&self, db: &Db, file: &Backup) -> Result<bool> {
        let io = |error: std::io::Error| Error::new(ErrorKind::Io, error.to_string());
        let written_at = file.path.metadata().and_then(|file| file.modified()).map_err(io)?;
        let is_left = self.erase_inside(db, file);
        // It keeps its place among the others, and stays provably ours, however far the erasing got.
        File::options().write(true).open(&file.path).and_then(|file| file.set_modified(written_at)).map_err(io)?;
        db.write(|| backups::renew(db, &file.path))?;
        Ok(is_left? || (self.needle.literal().is_some() && is_in_file(db, self.needle, &file.path)? == Some(true)))
    }

    fn erase_inside(&self, host: &Db, file: &Backup) -> Result<bool> {
        let other = Other::open(host, &file.path)?;
        (self.register)(&other.connection)?;
        let db = &other.db;
        let report = on_main(db, true, |catalog| {
            let needle = matches::learn(catalog, self.needle.clone(), &mut Warnings::default())?;
            db.erasing(|| erase_in_database(&Survey::new(catalog, None), &needle, true))
        })?;
        report.vacuum.run(db)?;
        Ok(report.places.may_be_left())
    }
}

/// A file that gives an error is taken to hold the text.
fn or_warn(holds: Result<bool>, path: &str, warnings: &mut Warnings) -> Result<bool> {
    match holds {
        Err(error) if error.kind != ErrorKind::Interrupted => {
            caution!(warnings, NotChecked, "the backup {path} may keep the text: {error}");
            Ok(true)
        }
        holds => holds,
    }
}

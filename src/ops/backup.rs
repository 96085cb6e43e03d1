//! The one backup of a call, which is deleted again unless some batch comes to need it.

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};

use crate::db::{Db, backup};
use crate::error::Result;
use crate::json;
use crate::store::{backups, batches};

#[derive(Clone, Default, PartialEq)]
pub enum BackupOption {
    #[default]
    Beside,
    At(String),
    Off,
}

impl<'de> Deserialize<'de> for BackupOption {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        json::convert(deserializer, "a path or false", |json| match json.as_str() {
            Some(path) => Some(Ok(Self::At(path.to_owned()))),
            None => Some(Ok(if json::as_flag(json)? { Self::Beside } else { Self::Off })),
        })
    }
}

pub struct Backup {
    option: BackupOption,
    /// `None` inside for a database that has no file.
    written: OnceCell<Option<PathBuf>>,
    is_kept: Cell<bool>,
}

impl Backup {
    pub fn new(option: Option<&BackupOption>) -> Self {
        Self { option: option.cloned().unwrap_or_default(), written: OnceCell::new(), is_kept: Cell::new(false) }
    }

    pub fn ensure(&self, db: &Db) -> Result<()> {
        if self.written.get().is_none() {
            let written = match &self.option {
                BackupOption::Beside => backup::write(db, None)?,
                BackupOption::At(path) => backup::write(db, Some(path))?,
                BackupOption::Off => None,
            };
            self.written.get_or_init(|| written);
        }
        Ok(())
    }

    fn file(&self) -> Option<&Path> {
        self.written.get()?.as_deref()
    }

    /// Notes the file in the database, in the transaction of a batch that needs it.
    pub fn record(&self, db: &Db, batch: i64) -> Result<()> {
        let Some(path) = self.file() else { return Ok(()) };
        batches::note_backup(db, batch, &path.to_string_lossy())?;
        if self.is_kept.get() { Ok(()) } else { backups::record(db, path) }
    }

    pub fn keep(&self) {
        self.is_kept.set(true);
    }

    pub fn kept_path(&self) -> Option<String> {
        self.file().filter(|_| self.is_kept.get()).map(|path| path.to_string_lossy().into_owned())
    }
}

impl Drop for Backup {
    fn drop(&mut self) {
        if let Some(path) = self.file()
            && !self.is_kept.get()
        {
            // The call's own outcome is what its caller must hear of.
            let _ = std::fs::remove_file(path);
        }
    }
}

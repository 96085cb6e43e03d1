//! One value of a table-valued function's result, handed to SQLite without an allocation of ours.

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::vtab::Context;
use serde::{Serialize, Serializer as _};
use serde_json::Serializer;

use crate::db::Record;
use crate::db::value::{JsonKey, Serialized};
use crate::error::{Error, ErrorKind, Result};

pub struct Cell<'a> {
    pub context: &'a mut Context,
    /// Shared by all of a cursor's cells.
    pub buffer: &'a mut Vec<u8>,
}

impl Cell<'_> {
    pub fn set(self, value: ValueRef) -> Result<()> {
        Ok(self.context.set_result(&ToSqlOutput::Borrowed(value))?)
    }

    /// `write` must leave UTF-8 in the empty buffer that it is given.
    pub fn text(self, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        self.buffer.clear();
        write(self.buffer);
        Ok(self.context.set_result(&ToSqlOutput::Borrowed(ValueRef::Text(self.buffer)))?)
    }

    fn json(self, write: impl FnOnce(&mut Serializer<&mut Vec<u8>>) -> serde_json::Result<()>) -> Result<()> {
        let mut written = Ok(());
        self.text(|buffer| written = write(&mut Serializer::new(buffer)))?;
        written.map_err(|cause| Error::new(ErrorKind::Internal, cause.to_string()))
    }

    /// What [`crate::db::value::key_value`] gives.
    pub fn key(self, key: &Record) -> Result<()> {
        match key.only() {
            Some(value) => self.set(value),
            None => self.json(|json| JsonKey(key).serialize(json)),
        }
    }

    pub fn keys<'k>(self, keys: impl Iterator<Item = &'k Record>) -> Result<()> {
        self.json(|json| json.collect_seq(keys.map(JsonKey)))
    }

    pub fn object<'v>(self, names: &[String], values: impl Iterator<Item = ValueRef<'v>>) -> Result<()> {
        self.json(|json| json.collect_map(names.iter().zip(values.map(Serialized))))
    }
}

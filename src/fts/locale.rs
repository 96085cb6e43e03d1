//! Entries of an index with `locale=1`.
//!
//! `fts5_locale('de', 'Text')` is a blob: a header, `de`, a NUL and the text. Each connection makes up its own header,
//! so an entry that is to be journaled gets ours in its place.

use rusqlite::types::ValueRef;

use super::SearchIndex;
use crate::db::value::to_bytes;
use crate::db::{Db, NO_PARAMS, Record, quote};
use crate::error::Result;

const OUR_HEADER: &[u8] = b"\0\xffsqlite-tidy locale\0";

/// This connection's header.
pub struct Locales(Vec<u8>);

impl Locales {
    pub fn of(db: &Db, index: &SearchIndex) -> Result<Option<Self>> {
        if index.option("locale") != Some("1") {
            return Ok(None);
        }
        let probe = db.first("SELECT fts5_locale('x', '')", NO_PARAMS)?.unwrap_or_default();
        Ok(to_bytes(probe.get(0)).strip_suffix(b"x\0").map(|header| Self(header.to_vec())))
    }

    /// The columns of a standalone index with their locales, which a plain `SELECT` leaves out.
    pub fn columns_sql(index: &SearchIndex) -> Vec<String> {
        let fts = &index.fts;
        let column = |at: usize| {
            let (locale, text) = (format!("fts5_get_locale({}, {at})", quote::name(&fts.name)), fts.list(&[at]));
            format!("CASE WHEN {locale} IS NULL THEN {text} ELSE fts5_locale({locale}, {text}) END")
        };
        fts.declared().into_iter().map(column).chain(fts.quoted(&fts.locator)).collect()
    }

    pub fn to_portable(&self, entry: &Record) -> Record {
        swap_header(entry, &self.0, OUR_HEADER)
    }

    pub fn to_native(&self, entry: &Record) -> Record {
        swap_header(entry, OUR_HEADER, &self.0)
    }
}

fn swap_header(entry: &Record, from: &[u8], to: &[u8]) -> Record {
    let mut swapped = Record::default();
    for value in entry.values() {
        match value.as_blob().ok().and_then(|blob| blob.strip_prefix(from)) {
            Some(rest) => swapped.push(ValueRef::Blob(&[to, rest].concat())),
            None => swapped.push(value),
        }
    }
    swapped
}

/// A value of a portable entry without its locale.
pub fn plain(value: ValueRef) -> ValueRef {
    let tagged = value.as_blob().ok().and_then(|blob| blob.strip_prefix(OUR_HEADER));
    tagged.and_then(|rest| Some(ValueRef::Text(&rest[memchr::memchr(0, rest)? + 1..]))).unwrap_or(value)
}

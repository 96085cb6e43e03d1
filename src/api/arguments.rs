//! A call's arguments, by position.

use std::borrow::Cow;

use rusqlite::types::ValueRef;

use serde::de::DeserializeOwned;

use crate::db::value::{to_bytes, whole};
use crate::error::{Result, fail};
use crate::json::{self, Json};
use crate::schema::predicate::HoldsSql;
use crate::text;

pub struct Arguments<'a>(pub &'a [ValueRef<'a>]);

impl<'a> Arguments<'a> {
    /// NULL for one that was left out.
    pub fn value(&self, at: usize) -> ValueRef<'a> {
        self.0.get(at).copied().unwrap_or(ValueRef::Null)
    }

    pub fn optional_text(&self, at: usize, what: &str) -> Result<Option<&'a str>> {
        match self.value(at) {
            ValueRef::Null => Ok(None),
            // Blobs count, so that the shell's readfile() can supply JSON.
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => match str::from_utf8(bytes) {
                Ok(text) => Ok(Some(text)),
                Err(_) => fail!(Invalid, "{what} is not valid UTF-8; convert it first"),
            },
            _ => fail!(Invalid, "{what} must be text, not a number"),
        }
    }

    pub fn text(&self, at: usize, what: &str) -> Result<&'a str> {
        match self.optional_text(at, what)? {
            Some(text) if !text.is_empty() => Ok(text),
            _ => fail!(Invalid, "{what} is missing; give it as text"),
        }
    }

    pub fn table(&self) -> Result<&'a str> {
        self.text(0, "the table's name")
    }

    /// Any value as text to compare, or `None` for NULL.
    pub fn content(&self, at: usize) -> Result<Option<Cow<'a, str>>> {
        Ok(match (self.value(at), to_bytes(self.value(at))) {
            (ValueRef::Null, _) => None,
            (_, Cow::Borrowed(bytes)) => Some(text::decode(bytes)?),
            (_, Cow::Owned(digits)) => Some(text::decode(&digits)?.into_owned().into()),
        })
    }

    /// Options that hold no SQL.
    pub fn plain_options<T: DeserializeOwned>(&self, at: usize) -> Result<T> {
        json::options(self.optional_text(at, "the options argument")?.unwrap_or_default())
    }

    /// The one place where SQL in options comes to count as the caller's.
    pub fn options<T: DeserializeOwned + HoldsSql>(&self, at: usize) -> Result<T> {
        let mut options: T = self.plain_options(at)?;
        options.trust();
        Ok(options)
    }

    /// Null for one that is left out or blank.
    pub fn json(&self, at: usize, what: &str) -> Result<Json> {
        self.optional_text(at, what)?
            .filter(|text| !text.trim().is_empty())
            .map_or(Ok(Json::Null), |text| json::parse(what, text))
    }

    pub fn choice<T: DeserializeOwned + Default>(&self, at: usize, what: &str) -> Result<T> {
        self.optional_text(at, what)?.map_or(Ok(T::default()), |name| json::read(what, &name.into()))
    }

    pub fn flag(&self, at: usize, what: &str) -> Result<Option<bool>> {
        match whole(self.value(at)) {
            ValueRef::Null => Ok(None),
            value => match to_bytes(value).to_ascii_lowercase().as_slice() {
                b"1" | b"true" => Ok(Some(true)),
                b"0" | b"false" => Ok(Some(false)),
                _ => fail!(Invalid, "{what} must be true or false"),
            },
        }
    }
}

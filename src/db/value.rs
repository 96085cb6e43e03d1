//! SQL values to and from JSON and text.

use std::borrow::Cow;

use rusqlite::types::{Value, ValueRef};
use serde::{Serialize, Serializer};
use serde_json::{Value as Json, json};

use super::Record;
use crate::error::excerpt;
use crate::text::{hex, unhex};

/// A whole-number REAL counts as an integer, because JavaScript drivers bind numbers so.
#[inline]
pub fn whole(value: ValueRef) -> ValueRef {
    match value {
        ValueRef::Real(real) if real.fract() == 0.0 && real.abs() < 9e18 => ValueRef::Integer(real as i64),
        other => other,
    }
}

pub fn optional_text(text: Option<&str>) -> ValueRef<'_> {
    text.map_or(ValueRef::Null, ValueRef::from)
}

pub fn to_json(value: ValueRef) -> Json {
    match value {
        ValueRef::Null => Json::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) => String::from_utf8_lossy(bytes).into(),
        ValueRef::Blob(bytes) => json!({"hex": hex(bytes)}),
    }
}

/// Writes what [`to_json`] gives, without building it first.
pub struct Serialized<'a>(pub ValueRef<'a>);

impl Serialize for Serialized<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            ValueRef::Text(bytes) if let Ok(text) = str::from_utf8(bytes) => text.serialize(serializer),
            ValueRef::Integer(number) => number.serialize(serializer),
            other => to_json(other).serialize(serializer),
        }
    }
}

/// A key in JSON: its value, or an array for a composite.
pub struct JsonKey<'a>(pub &'a Record);

impl Serialize for JsonKey<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.only() {
            Some(value) => Serialized(value).serialize(serializer),
            None => serializer.collect_seq(self.0.values().map(Serialized)),
        }
    }
}

pub fn key_json(key: &Record) -> Json {
    json!(JsonKey(key))
}

/// A key as one SQL value: itself, or a JSON array for a composite.
pub fn key_value(key: &Record) -> Record {
    key.only().map_or_else(|| Record::one(key_json(key).to_string().as_str().into()), Record::one)
}

/// A key for a message.
pub fn key_name(key: &Record) -> String {
    excerpt(&key_json(key).to_string())
}

/// `None` for a list, or an object that is not `{"hex":"…"}`.
pub fn from_json(json: &Json) -> Option<Value> {
    Some(match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Integer(i64::from(*flag)),
        Json::Number(number) => number.as_i64().map(Value::Integer).or(number.as_f64().map(Value::Real))?,
        Json::String(text) => Value::Text(text.clone()),
        Json::Object(fields) if fields.len() == 1 => Value::Blob(unhex(fields.get("hex")?.as_str()?)?),
        Json::Object(_) | Json::Array(_) => return None,
    })
}

/// A value's bytes as text. Null has none.
#[inline]
pub fn to_bytes(value: ValueRef<'_>) -> Cow<'_, [u8]> {
    match value {
        ValueRef::Null => Cow::Borrowed(&[]),
        ValueRef::Integer(number) => Cow::Owned(number.to_string().into_bytes()),
        ValueRef::Real(number) => Cow::Owned(format!("{number:?}").into_bytes()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Cow::Borrowed(bytes),
    }
}

/// An option that is one SQL value.
#[derive(Clone, Debug, PartialEq)]
pub struct Plain(pub Value);

impl<'de> serde::Deserialize<'de> for Plain {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::json::convert(deserializer, "a plain value", |json| Some(Ok(Self(from_json(json)?))))
    }
}

impl Serialize for Plain {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Serialized((&self.0).into()).serialize(serializer)
    }
}

/// True for a value that says nothing: NULL, blank text, or an empty JSON list or object.
pub fn is_empty(value: ValueRef) -> bool {
    matches!(to_bytes(value).trim_ascii(), b"" | b"[]" | b"{}" | b"null")
}

/// A float32 blob or a JSON array.
pub fn to_vector(value: ValueRef) -> Option<Vec<f32>> {
    let bytes = value.as_bytes().ok()?;
    let listed = bytes.trim_ascii_start().starts_with(b"[").then(|| serde_json::from_slice(bytes).ok()).flatten();
    listed.or_else(|| match value.as_blob().ok()?.as_chunks() {
        (numbers, []) => Some(numbers.iter().copied().map(f32::from_le_bytes).collect()),
        _ => None,
    })
}

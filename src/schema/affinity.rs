//! How SQLite converts a value for a column, and so which values it holds equal.

use rusqlite::types::ValueRef;

use crate::db::Record;
use crate::db::value::{self, whole};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Affinity {
    Integer,
    Real,
    Numeric,
    Text,
    None,
}

impl Affinity {
    /// `ANY` converts nothing only in a STRICT table. Elsewhere it is just another unknown type.
    pub(super) fn of(declared: &str, is_strict: bool) -> Self {
        let declared = declared.to_ascii_lowercase();
        let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
        if has(&["int"]) {
            Self::Integer
        } else if has(&["char", "clob", "text"]) {
            Self::Text
        } else if has(&["blob"]) || declared.is_empty() || (is_strict && declared == "any") {
            Self::None
        } else if has(&["real", "floa", "doub"]) {
            Self::Real
        } else {
            Self::Numeric
        }
    }

    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Integer | Self::Real | Self::Numeric)
    }

    /// Appends a form of the value in which what SQLite holds equal is equal byte for byte.
    pub fn push_comparable(self, collation: &str, value: ValueRef, out: &mut Record) {
        match value {
            ValueRef::Integer(_) | ValueRef::Real(_) if self == Self::Text => {
                out.push(ValueRef::Text(&value::to_bytes(value)))
            }
            ValueRef::Text(text) => match self.is_numeric().then(|| number_in(text)).flatten() {
                Some(number) => out.push(whole(number)),
                None if collation == "NOCASE" => out.push(ValueRef::Text(&text.to_ascii_lowercase())),
                None if collation == "RTRIM" => {
                    let length = text.iter().rposition(|&byte| byte != b' ').map_or(0, |at| at + 1);
                    out.push(ValueRef::Text(&text[..length]));
                }
                None => out.push(value),
            },
            _ => out.push(whole(value)),
        }
    }
}

fn number_in(text: &[u8]) -> Option<ValueRef<'static>> {
    let text = str::from_utf8(text).ok()?.trim_ascii();
    let real = || text.parse().ok().filter(|real: &f64| real.is_finite()).map(ValueRef::Real);
    text.parse().ok().map(ValueRef::Integer).or_else(real)
}

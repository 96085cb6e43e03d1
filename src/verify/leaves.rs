//! The values in a JSON document, path by path. `{"a":{"b":[7]}}` has one leaf, 7 at `$.a.b[0]`.

use indexmap::IndexMap;
use rusqlite::types::ValueRef;
use serde_json::value::RawValue;

/// What lies deeper is one leaf.
const DEEPEST: usize = 12;

/// A string's text, or anything else as it was written, so that no digit of a long number is lost.
pub enum Leaf<'a> {
    Text(String),
    Other(&'a str),
}

impl Leaf<'_> {
    pub fn value(&self) -> ValueRef<'_> {
        match self {
            Self::Text(text) => text.as_str().into(),
            Self::Other(written) => written.parse().map_or(ValueRef::Blob(written.as_bytes()), ValueRef::Integer),
        }
    }
}

/// `None` unless the value is a JSON object or array.
pub fn of(value: ValueRef<'_>) -> Option<Vec<(String, Leaf<'_>)>> {
    let bytes = value.as_bytes().ok().filter(|bytes| matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'[')))?;
    let mut leaves = Vec::new();
    add("$".to_owned(), serde_json::from_slice(bytes).ok()?, 0, &mut leaves);
    Some(leaves)
}

fn add<'a>(path: String, json: &'a RawValue, depth: usize, leaves: &mut Vec<(String, Leaf<'a>)>) {
    let written = json.get();
    let inner: Vec<(String, &RawValue)> = match written.as_bytes()[0] {
        b'{' if depth < DEEPEST => {
            let fields: IndexMap<String, &RawValue> = serde_json::from_str(written).unwrap_or_default();
            let step = |name: &str| if name.contains(['.', '[', '"']) { format!("{name:?}") } else { name.to_owned() };
            fields.into_iter().map(|(name, value)| (format!("{path}.{}", step(&name)), value)).collect()
        }
        b'[' if depth < DEEPEST => {
            let items: Vec<&RawValue> = serde_json::from_str(written).unwrap_or_default();
            items.into_iter().enumerate().map(|(at, item)| (format!("{path}[{at}]"), item)).collect()
        }
        _ => Vec::new(),
    };
    if inner.is_empty() && !(depth == 0 && written == "{}") {
        leaves.push((path, serde_json::from_str(written).map_or(Leaf::Other(written), Leaf::Text)));
    }
    inner.into_iter().for_each(|(path, value)| add(path, value, depth + 1, leaves));
}

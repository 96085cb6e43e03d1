//! All quoting. Values are bound wherever SQLite allows it; literals are for the text of views and triggers.

use rusqlite::types::ValueRef;

use crate::text::hex;

pub fn name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A quoted name that SQLite never takes for a string, as it does a double-quoted one that matches no column.
pub fn strict_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn qualified(schema: &str, object: &str) -> String {
    format!("{}.{}", name(schema), name(object))
}

pub fn string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// A phrase or a column name inside an FTS5 query.
pub fn phrase(text: &str) -> String {
    name(&text.replace('\0', " "))
}

pub fn literal(value: ValueRef) -> String {
    match value {
        ValueRef::Null => "NULL".to_owned(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => format!("{number:?}"),
        ValueRef::Text(bytes) => string(&String::from_utf8_lossy(bytes)),
        ValueRef::Blob(bytes) => format!("x'{}'", hex(bytes)),
    }
}

pub fn join(parts: impl IntoIterator<Item = impl AsRef<str>>, separator: &str) -> String {
    let mut joined = String::new();
    for (at, part) in parts.into_iter().enumerate() {
        append(&mut joined, if at == 0 { "" } else { separator }, part.as_ref());
    }
    joined
}

/// Kept out of [`join`], of which there is a copy for each caller.
#[inline(never)]
fn append(joined: &mut String, separator: &str, part: &str) {
    joined.push_str(separator);
    joined.push_str(part);
}

/// `?, ?, ?`
pub fn placeholders(count: usize) -> String {
    join(std::iter::repeat_n("?", count), ", ")
}

/// Fills each `{slot}` of a template from sql/, less its opening comment. What is filled in is not searched again.
pub fn fill(template: &str, slots: &[(&str, &str)]) -> String {
    let body = join(template.lines().skip_while(|line| line.starts_with("--")), "\n");
    let mut pieces = body.split('{');
    let mut sql = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (slot, after) = piece.split_once('}').expect("templates close each slot");
        sql.push_str(slots.iter().find(|(name, _)| *name == slot).expect("callers fill each slot").1);
        sql.push_str(after);
    }
    sql
}

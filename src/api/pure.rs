//! The functions of their arguments alone.

use rusqlite::types::{Value, ValueRef};
use sha2::{Digest, Sha256};

use super::arguments::Arguments;
use super::scalar::Body::Pure;
use super::scalar::{Function, function};
use crate::db::Record;
use crate::db::value::{to_bytes, whole};
use crate::error::{Result, fail};
use crate::text::{hex, names, normalize, pattern, secrets, template, tokens};
use crate::time::{self, SECOND};
use tidy_match::limits::TEXT_BYTES;

#[rustfmt::skip]
pub static ALL: &[Function] = &[
    function("jaccard", "a, b, tokens", 2..=3, Pure(jaccard)),
    function("tidy_similarity", "a, b, metric", 2..=3, Pure(similarity)),
    function("tidy_normalize", "text", 1..=1, Pure(|args| transform(args, normalize::normalize))),
    function("tidy_template", "text", 1..=1, Pure(|args| transform(args, template::template))),
    function("tidy_mask", "text", 1..=1, Pure(|args| transform(args, |text| secrets::masked(text).into_owned()))),
    function("tidy_identity", "text", 1..=1, Pure(identity)),
    function("tidy_regexp", "pattern, text", 2..=2, Pure(regexp)),
    function("tidy_replace", "text, pattern, with", 3..=3, Pure(replace)),
    function("tidy_time", "value, format", 1..=2, Pure(unix_time)),
    function("tidy_signature", "value, …", 1..=usize::MAX, Pure(signature)),
    function("tidy_version", "", 0..=0, Pure(|_| Ok(Value::Text(concat!("v", env!("CARGO_PKG_VERSION")).into())))),
];

fn transform(args: &Arguments, change: fn(&str) -> String) -> Result<Value> {
    Ok(args.content(0)?.map(|text| change(&text)).into())
}

fn identity(args: &Arguments) -> Result<Value> {
    match args.value(0) {
        ValueRef::Integer(number) => Ok(number.into()),
        ValueRef::Real(number) => Ok(number.into()),
        ValueRef::Blob(bytes) => Ok(bytes.to_vec().into()),
        _ => Ok(args.optional_text(0, "the text")?.map(|text| names::identity(text).to_owned()).into()),
    }
}

fn unix_time(args: &Arguments) -> Result<Value> {
    Ok(match time::read_date(args.value(0), args.choice(1, "format")?) {
        None => Value::Null,
        Some(at) if at % SECOND == 0 => Value::Integer(at / SECOND),
        Some(at) => Value::Real(at as f64 / SECOND as f64),
    })
}

fn jaccard(args: &Arguments) -> Result<Value> {
    let tokens = args.choice(2, "kind of tokens")?;
    Ok(args.content(0)?.zip(args.content(1)?).map(|(a, b)| tokens::jaccard(&a, &b, tokens)).into())
}

fn similarity(args: &Arguments) -> Result<Value> {
    let metric = args.choice(2, "metric")?;
    Ok(args.content(0)?.zip(args.content(1)?).map(|(a, b)| names::similarity(&a, &b, metric)).transpose()?.into())
}

fn regexp(args: &Arguments) -> Result<Value> {
    let pattern = args.content(0)?.map(|pattern| pattern::remembered(&pattern)).transpose()?;
    Ok(pattern
        .filter(|_| args.value(1) != ValueRef::Null)
        .map(|pattern| pattern.is_match(&to_bytes(args.value(1))))
        .into())
}

fn replace(args: &Arguments) -> Result<Value> {
    let pattern = args.content(1)?.map(|pattern| pattern::remembered(&pattern)).transpose()?;
    let Some(((text, pattern), with)) = args.content(0)?.zip(pattern).zip(args.content(2)?) else {
        return Ok(Value::Null);
    };
    let (text, mut replaced, mut copied) = (text.as_bytes(), Vec::new(), 0);
    for found in pattern.captures_iter(text) {
        // An empty pattern also matches between the bytes of one character.
        let span = found.get_match().range();
        if text.get(span.start).is_some_and(|byte| byte & 0xc0 == 0x80) {
            continue;
        }
        replaced.extend_from_slice(&text[copied..span.start]);
        found.expand(with.as_bytes(), &mut replaced);
        copied = span.end;
        if replaced.len() > TEXT_BYTES {
            fail!(Limit, "the result is past the limit of {TEXT_BYTES} bytes; use a shorter replacement");
        }
    }
    replaced.extend_from_slice(&text[copied..]);
    Ok(Value::Text(String::from_utf8_lossy(&replaced).into_owned()))
}

/// Anything but one text or blob is hashed as a [`Record`], after a byte that starts no UTF-8 text.
fn signature(args: &Arguments) -> Result<Value> {
    let digest = match args.0 {
        [ValueRef::Null] => return Ok(Value::Null),
        [ValueRef::Text(bytes) | ValueRef::Blob(bytes)] => Sha256::digest(bytes),
        values => Sha256::digest([&[0xff], &*values.iter().copied().map(whole).collect::<Record>().bytes()].concat()),
    };
    Ok(Value::Text(hex(&digest)))
}

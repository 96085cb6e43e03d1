//! A text to erase, in every spelling that it can be stored in.

use std::sync::LazyLock;

use regex::bytes::{NoExpand, Regex, RegexBuilder};
use serde::de::IgnoredAny;

use crate::error::{Error, ErrorKind, Result, fail};
use crate::json;

/// A shorter text would be found inside unrelated words.
const FEWEST_BYTES: usize = 5;
const MOST_BYTES: usize = 10_000;
/// Nested escaping is followed to this many backslashes, which is four levels of JSON.
const MOST_BACKSLASHES: usize = 15;

static JSON_SCALAR: LazyLock<regex::Regex> =
    LazyLock::new(|| regex::Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).expect("the pattern is valid"));

pub struct Needle {
    pub text: String,
    spellings: Regex,
    /// No spelling is longer than this.
    pub longest: usize,
}

impl Needle {
    pub fn new(text: &str) -> Result<Self> {
        if text.trim().len() < FEWEST_BYTES {
            fail!(Invalid, "the text is too short to be told from others; give at least {FEWEST_BYTES} bytes of it");
        } else if text.len() > MOST_BYTES {
            fail!(Limit, "the text is past the limit of {MOST_BYTES} bytes; erase it in parts");
        }
        let escaped: String = text.chars().map(spellings_of).collect();
        let utf16 = |order: fn(u16) -> [u8; 2]| raw(text.encode_utf16().flat_map(order));
        let pattern = format!("{escaped}|{}|{}", utf16(u16::to_le_bytes), utf16(u16::to_be_bytes));
        // The error would quote the pattern, and so the text.
        let spellings = RegexBuilder::new(&pattern).unicode(false).size_limit(1 << 28).build();
        let spellings =
            spellings.map_err(|_| Error::new(ErrorKind::Limit, "the text is too long; erase it in parts"))?;
        Ok(Self { text: text.to_owned(), spellings, longest: text.len() * (MOST_BACKSLASHES + 5) })
    }

    pub fn is_in(&self, bytes: &[u8]) -> bool {
        self.spellings.is_match(bytes)
    }

    /// JSON stays JSON, with its layout. The result can still hold the text, where that spans the JSON's structure.
    pub fn replace(&self, text: &str, with: &str) -> String {
        if !(text.trim_start().starts_with(['{', '[', '"']) && serde_json::from_str::<IgnoredAny>(text).is_ok()) {
            return String::from_utf8_lossy(&self.spellings.replace_all(text.as_bytes(), NoExpand(with.as_bytes())))
                .into_owned();
        }
        let erased = |scalar: &regex::Captures| match &scalar[0] {
            scalar if !self.is_in(scalar.as_bytes()) => scalar.to_owned(),
            scalar => match serde_json::from_str::<String>(scalar) {
                Ok(string) => json::write(&self.replace(&string, with)),
                Err(_) if scalar.starts_with('"') => scalar.to_owned(),
                Err(_) => json::write(&self.replace(scalar, with)),
            },
        };
        JSON_SCALAR.replace_all(text, erased).into_owned()
    }
}

fn raw(bytes: impl Iterator<Item = u8>) -> String {
    bytes.map(|byte| format!(r"\x{byte:02x}")).collect()
}

/// A pattern for one character: as it is, as JSON escapes it, and as SQL quotes it.
fn spellings_of(c: char) -> String {
    let (plain, escape) = (raw(c.to_string().bytes()), format!(r"\\{{1,{MOST_BACKSLASHES}}}"));
    let coded: String = c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("{escape}u(?i:{unit:04x})")).collect();
    let short = match c {
        '\n' => format!("{escape}n|"),
        '\r' => format!("{escape}r|"),
        '\t' => format!("{escape}t|"),
        '\u{8}' => format!("{escape}b|"),
        '\u{c}' => format!("{escape}f|"),
        '"' | '\\' | '/' => format!("{escape}{plain}|"),
        '\'' => "''|".to_owned(),
        _ => String::new(),
    };
    format!("(?:{short}{plain}|{coded})")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn nested_json_stays_json_and_loses_the_text(secret in r#"k[a-z"\\/\né鍵😀']{4,9}y"#) {
            let wrap = |text: &str| json::write(&[json::write(&[format!("key {text}.")])]);
            prop_assert_eq!(Needle::new(&secret).unwrap().replace(&wrap(&secret), "\"x\""), wrap("\"x\""));
        }
    }
}

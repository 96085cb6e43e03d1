//! What the option `mask` compares in place of a text.
//!
//! Masking must not hide news. `at 12% of the rate limit` and `at 92% of the rate limit` share a template, but only one
//! matches a rule, so they are two states. A template also masks paths, but alerts about two files are two alerts.

use super::rules::Rules;
use crate::text::template::{pieces, template};

/// A statement's template, and the files that it names.
pub fn alert(statement: &str) -> String {
    let mut key = template(statement);
    for file in pieces(statement).into_iter().filter(|piece| is_file(piece)) {
        key.push('\n');
        key.push_str(file);
    }
    key
}

/// A text's template, and each alert that it would raise.
pub fn state(text: &str, rules: &Rules) -> String {
    let mut key = template(text);
    for (rule, statement) in rules.matches(text, None) {
        key.push_str(&format!("\0{rule}\0{}", alert(statement)));
    }
    key
}

/// Like `report2.csv`, `src/main.rs` or `/etc/hosts`, and unlike `1.5s`, `3/4` or `02/Mar/2026`.
fn is_file(piece: &str) -> bool {
    let has_extension = piece.rsplit_once('.').is_some_and(|(_, extension)| extension.starts_with(char::is_alphabetic));
    has_extension || (piece.contains(['/', '\\']) && !piece.starts_with(|c: char| c.is_ascii_digit()))
}

//! The forms of a text that ignore how it was typed.
//!
//! `" Café  MENU saved.\n"` folds to `café menu saved.` and normalizes to `café menu saved`.

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

/// NFKC, case-folded, trimmed, with each run of white space as one space.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    fold_into(text, &mut folded);
    folded
}

/// Appends the folded text.
pub fn fold_into(text: &str, out: &mut String) {
    let start = out.len();
    if is_single_spaced_ascii(text.as_bytes()) {
        out.push_str(text.trim_ascii());
        out[start..].make_ascii_lowercase();
    } else if text.chars().all(|c| c.is_ascii_graphic() || is_stable(c)) {
        out.push_str(text);
        out[start..].make_ascii_lowercase();
    } else if text.chars().all(|c| c.is_ascii() || is_stable(c)) {
        push_spaced(text.chars().map(|c| c.to_ascii_lowercase()), out);
    } else {
        // Folding can undo composition, so the text is composed again after it.
        push_spaced(text.nfkc().default_case_fold().nfkc().filter(|&c| c != '\u{feff}'), out);
    }
}

/// Written without early exits, so that it compiles to vector instructions.
fn is_single_spaced_ascii(bytes: &[u8]) -> bool {
    let printable = bytes.iter().fold(true, |all, byte| all & (b' '..=b'~').contains(byte));
    let doubled = bytes.iter().zip(bytes.iter().skip(1)).fold(false, |any, (&a, &b)| any | ((a == b' ') & (b == b' ')));
    printable && !doubled
}

/// Common Han characters and stops, which neither folding nor composition changes.
fn is_stable(c: char) -> bool {
    matches!(c, '\u{4e00}'..='\u{9fff}' | '、' | '。')
}

fn push_spaced(chars: impl Iterator<Item = char>, out: &mut String) {
    let start = out.len();
    let mut space_due = false;
    for c in chars {
        if c.is_whitespace() {
            space_due = out.len() > start;
            continue;
        }
        if std::mem::take(&mut space_due) {
            out.push(' ');
        }
        out.push(c);
    }
}

/// The folded text without its closing punctuation. A text that is all punctuation keeps it.
pub fn normalize(text: &str) -> String {
    let mut normalized = String::with_capacity(text.len());
    normalize_into(text, &mut normalized);
    normalized
}

/// Replaces what the buffer holds.
pub fn normalize_into(text: &str, out: &mut String) {
    out.clear();
    fold_into(text, out);
    let kept = out.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && " .!?,;:。、।॥۔؟،؛։።".contains(c)).len();
    if kept > 0 {
        out.truncate(kept);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_is_ignored() {
        for text in ["Café menu saved", "Cafe\u{301} menu saved", " CAFÉ\u{a0} menu\tsaved！\r\n"] {
            assert_eq!(normalize(text), "café menu saved");
        }
        assert_eq!(normalize("Straße"), normalize("STRASSE"));
        assert_eq!(normalize("运行 Ｔest。"), "运行 test");
    }

    #[test]
    fn meaning_is_kept() {
        assert_ne!(normalize("C++"), normalize("C"));
        assert_ne!(normalize("???"), normalize("..."));
    }
}

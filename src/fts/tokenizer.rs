//! What SQLite's own tokenizers make of a text, where that is certain. Extensions cannot run one on an old SQLite.

use unicode_general_category::{GeneralCategory, get_general_category};

#[derive(Clone, Copy, PartialEq)]
pub enum Tokenizer {
    /// `unicode61`, stemmed or not, with its usual separators.
    Words,
    Trigrams,
    Other,
}

impl Tokenizer {
    /// Takes the value of `tokenize=`.
    pub fn of(option: Option<&str>) -> Self {
        let option = option.unwrap_or_default().to_ascii_lowercase();
        let words: Vec<&str> = option.split([' ', '\'', '"']).filter(|word| !word.is_empty()).collect();
        if words.first() == Some(&"trigram") {
            Self::Trigrams
        } else if words
            .iter()
            .all(|word| matches!(*word, "porter" | "unicode61" | "remove_diacritics" | "0" | "1" | "2"))
        {
            Self::Words
        } else {
            Self::Other
        }
    }

    /// The pieces of the text that each make one token.
    pub fn split(self, text: &str) -> Option<Vec<&str>> {
        if !text.chars().all(is_classed_alike) {
            return None;
        }
        match self {
            Self::Words => Some(text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()),
            Self::Trigrams => {
                let starts = || text.char_indices().map(|(at, _)| at).chain([text.len()]);
                Some(starts().zip(starts().skip(3)).map(|(start, end)| &text[start..end]).collect())
            }
            Self::Other => None,
        }
    }
}

/// SQLite's tables are those of Unicode 6.1, and treat marks in their own way. For these, Rust's say the same.
fn is_classed_alike(c: char) -> bool {
    use GeneralCategory::*;
    let is_old = matches!(c, '\u{1}'..='\u{24f}' | '\u{391}'..='\u{4ff}' | '\u{2010}'..='\u{2027}' | '\u{3001}'..='\u{3094}'
        | '\u{30a1}'..='\u{30fa}' | '\u{4e00}'..='\u{9fcc}' | '\u{ac00}'..='\u{d7a3}' | '\u{ff01}'..='\u{ff5e}');
    is_old && !matches!(get_general_category(c), NonspacingMark | SpacingMark | EnclosingMark | Unassigned)
}

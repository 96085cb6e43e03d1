//! The parts of a text that a correction of it would keep: `lives in` of "Lives in Oslo", `is on call` of "Ann is on call".

use super::identifier::is_among;
use super::is_unspaced;

/// A text with one of these may correct any other.
const CHANGE: &str = "now moved switched changed longer anymore instead stopped quit not no";
/// In so few characters, the subject and the verb take two.
const SHORT_UNSPACED: usize = 6;

/// Visits the frames of a text that is in lower case, each as a beginning and an end. Texts that share one may be two values
/// of one thing.
pub fn each(text: &str, mut visit: impl FnMut([&str; 2])) {
    let text = text.trim_end_matches(|c: char| !c.is_alphanumeric());
    let (Some(first), Some(last)) = (text.find(' '), text.rfind(' ')) else {
        // A lone word is a state, such as `locked`. In a script without spaces, a character stands for a word.
        let start = |count: usize| &text[..text.char_indices().nth(count).map_or(0, |(end, _)| end)];
        if text.starts_with(is_unspaced) {
            visit([start(3), ""]);
            if text.chars().nth(SHORT_UNSPACED).is_none() {
                visit([start(2), ""]);
            }
        } else if text.chars().filter(|c| c.is_alphabetic()).nth(1).is_some() {
            visit(["", ""]);
        }
        return;
    };
    visit([&text[..=last], ""]);
    visit(["", &text[first..]]);
    if first < last {
        visit([&text[..=first], &text[last..]]);
    }
    for (end, _) in text[..last].match_indices(' ').skip(1).step_by(2).take(2) {
        visit([&text[..=end], ""]);
    }
}

pub fn tells_of_change(text: &str) -> bool {
    text.split(|c: char| !c.is_alphabetic()).any(|word| word.len() <= 8 && is_among(word, CHANGE))
}

//! What normalizing throws away, though it can carry the meaning: `10²`, `US`, `rm -F`, `cd ..`, `down?`, a password's
//! capitals, and the indentation of code.

use unicode_normalization::UnicodeNormalization;

use super::hold::{cased_words, contrast};
use super::identifier::is_among;

const SECRET: &str = "password passphrase passcode pwd token key secret";
/// How many words after one of those the secret itself may come.
const SECRET_WITHIN: usize = 4;
const WORDS_AND_ACRONYMS: &str = "us it who led sat act aids ram";

/// For two texts that are equal when normalized: how they may still differ in meaning.
pub fn between(ours: &str, theirs: &str) -> Option<String> {
    let raised =
        |text: &str| String::from_iter(text.chars().filter(|c| matches!(c, '²' | '³' | '¹' | '\u{2070}'..='\u{209c}')));
    let asks = |text: &str| text.trim_end().ends_with(['?', '？', '؟']);
    fn closing_dots(text: &str) -> Option<&str> {
        text.split_whitespace().next_back().filter(|word| word.bytes().all(|byte| byte == b'.'))
    }
    let cased = |text: &str| {
        Vec::from_iter(cased_words(text.as_bytes()).map(|word| String::from_utf8_lossy(word).into_owned()))
    };
    if raised(ours) != raised(theirs) {
        Some("sign: a raised or lowered character".to_owned())
    } else if asks(ours) != asks(theirs) {
        Some("question: only one of them asks".to_owned())
    } else if closing_dots(ours) != closing_dots(theirs) {
        Some("sign: the closing dots".to_owned())
    } else if indentation(ours).zip(indentation(theirs)).is_some_and(|(ours, theirs)| ours != theirs) {
        Some("indentation".to_owned())
    } else if cased(ours) != cased(theirs) {
        contrast("case", &cased(ours), &cased(theirs))
    } else {
        telling_case(&String::from_iter(ours.nfkc()), &String::from_iter(theirs.nfkc()))
    }
}

/// The depth of each line after the first, for a text that has several.
fn indentation(text: &str) -> Option<Vec<usize>> {
    let lines = text.trim().lines().skip(1).filter(|line| !line.trim().is_empty());
    Some(Vec::from_iter(lines.map(|line| line.len() - line.trim_start().len()))).filter(|depths| !depths.is_empty())
}

fn telling_case(ours: &str, theirs: &str) -> Option<String> {
    let is_shouted = |text: &str| !text.contains(char::is_lowercase) && text.split_whitespace().nth(1).is_some();
    let is_shouted = is_shouted(ours) || is_shouted(theirs);
    let mut since_secret = usize::MAX;
    for words in ours.split_whitespace().zip(theirs.split_whitespace()) {
        let [a, b] = [words.0, words.1].map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let lower = a.to_lowercase();
        since_secret = since_secret.saturating_add(1);
        if a != b && lower == b.to_lowercase() {
            let is_capitals = |word: &str| !word.contains(char::is_lowercase);
            let is_acronym = is_among(&lower, WORDS_AND_ACRONYMS) && (is_capitals(a) || is_capitals(b));
            let is_unit = a.len() == 2
                && [a, b].iter().any(|word| word.starts_with(char::is_lowercase) && word.ends_with(char::is_uppercase));
            let is_code = a.contains(['/', '=']);
            if since_secret <= SECRET_WITHIN {
                return Some("case: in what may be a secret".to_owned());
            } else if is_unit || (!is_shouted && (is_acronym || is_code)) {
                return contrast("case", &[a], &[b]);
            }
        }
        if lower.split(['=', ':']).next().is_some_and(|name| is_among(name, SECRET)) {
            since_secret = 0;
        }
    }
    None
}

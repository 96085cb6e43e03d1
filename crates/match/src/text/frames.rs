//! The parts of a text that a correction of it would keep: `lives in` of "Lives in Oslo", `is on call` of "Ann is on call".

use super::identifier::is_among;
use super::is_unspaced;

/// A text with one of these may correct any other.
const CHANGE: &str = "now moved switched changed longer anymore instead stopped quit not no";
/// In so few characters, the subject and the verb take two.
const SHORT_UNSPACED: usize = 6;
const ODD: u64 = 0x9e37_79b9_7f4a_7c15;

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

/// Hashes of how a text in any case begins, goes on, and both begins and ends. Two texts that share a frame share one of these.
pub fn ends(text: &str) -> [u32; 3] {
    let text = text.trim_end_matches(|c: char| !c.is_alphanumeric());
    let mut spaces = text.bytes().enumerate().filter(|(_, byte)| *byte == b' ').map(|(at, _)| at);
    let Some(first) = spaces.next() else {
        let start = text.chars().next().filter(|c| is_unspaced(*c)).map_or(0, u32::from) << 2;
        // Up to three such characters are a lone word too.
        return [start, start | 1, if text.chars().nth(3).is_some() { start | 2 } else { 2 }];
    };
    let hash = |part: &[u8]| {
        // Setting this bit in each byte makes capitals small.
        let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ (word | 0x2020_2020_2020_2020)).wrapping_mul(ODD);
        let words = part.as_chunks().0.iter().chain(part.last_chunk()).map(|word| u64::from_le_bytes(*word));
        let short = || part.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        (words.fold(if part.len() < 8 { mix(0, short()) } else { 0 }, mix) >> 32) as u32
    };
    let (lead, rest) = (&text.as_bytes()[..=spaces.next().unwrap_or(first)], &text.as_bytes()[first..]);
    let last_word = rest.rsplit(|byte| *byte == b' ').next().unwrap_or_default();
    let outer = hash(&lead[..first]).rotate_left(16) ^ hash(last_word);
    [hash(lead) << 2, hash(rest) << 2 | 1, outer << 2 | 2]
}

pub fn tells_of_change(text: &str) -> bool {
    text.split(|c: char| !c.is_alphabetic()).any(|word| word.len() <= 8 && is_among(word, CHANGE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_that_share_a_frame_share_an_end() {
        let parts = ["", "Up ", "up ", "overheated ", "。", "北京市", " x"];
        let texts = (0..parts.len().pow(4)).map(|n| [1, 7, 49, 343].map(|unit| parts[n / unit % 7]).concat());
        let mut known = foldhash::HashMap::default();
        for text in texts {
            each(&text.to_ascii_lowercase(), |frame| {
                let shared = known.entry(frame.map(str::to_owned)).or_insert(ends(&text).to_vec());
                shared.retain(|end| ends(&text).contains(end));
                assert!(!shared.is_empty(), "{text:?} with {frame:?}");
            });
        }
        assert!(ends("disk is full").iter().all(|end| !ends("fan has stopped").contains(end)));
    }
}

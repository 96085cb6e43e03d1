//! Whether two texts on one subject may contradict each other.
//!
//! A restatement changes words all over, while a correction keeps the sentence and changes one thing. So a negation or a
//! number that differs is a conflict, and so are a few words that take the place of others, and the same words with
//! their roles swapped. This is a hint for a reviewer, and nothing is merged by it.

use super::hold::{Kind, Rule, Wording, contrast};
use super::identifier::is_among;

/// The most words on either side that count as one swap.
const MOST_SWAPPED: usize = 4;
const STEM_LETTERS: usize = 6;

/// Words that deny or doubt what follows, without being negations.
const DENIALS: &str = "fail fails failed failing refuse refused refusing unable deny denies denied reject rejects rejected \
    decline declined declines almost nearly falsely wrongly mistakenly allegedly supposedly pretended lack lacks lacked \
    lacking ceased prevented banned forbidden only few less least against anti fake false unrelated ignored";
const GLUE: &str = "is are was were be been being am has have had do does did of that which who it its it's this these \
    those there and as s";

pub fn between(older: &str, newer: &str) -> Option<String> {
    let [theirs, ours] = [older, newer].map(|text| Wording::of(text, Rule::SameWords));
    if ours.may_join(&theirs) {
        return None;
    }
    let differing = |label, kind| contrast(label, &ours.surplus(&theirs, kind), &theirs.surplus(&ours, kind));
    let count = |wording: &Wording, kind| wording.of_kind(kind).count();
    let (our_own, their_own) = (own_words(&ours, &theirs), own_words(&theirs, &ours));
    let shared = content(&ours).count() - our_own.len();
    let is_opposite = |a: &str, b: &str| {
        ["un", "in", "im", "il", "ir", "dis", "non", "mis", "de", "anti"]
            .iter()
            .any(|prefix| a.strip_prefix(prefix) == Some(b))
    };
    let is_reversed = our_own.iter().chain(&their_own).any(|word| is_among(word, DENIALS))
        || our_own.iter().any(|a| their_own.iter().any(|b| is_opposite(a, b) || is_opposite(b, a)));
    let (fewer, more) = (our_own.len().min(their_own.len()), our_own.len().max(their_own.len()));
    let is_swap = fewer > 0
        && fewer <= MOST_SWAPPED
        && more <= 2 * MOST_SWAPPED
        && (shared >= fewer + more || more == 1)
        && keeps_its_frame(&ours, &theirs);

    if count(&ours, Kind::Negation) != count(&theirs, Kind::Negation) {
        differing("negation", Kind::Negation)
    } else if let Some(numbers) =
        differing("number", Kind::Number).or_else(|| differing("sign", Kind::Sign).filter(|_| more == 0))
    {
        Some(numbers)
    } else if is_reversed || is_swap {
        contrast(
            "word",
            &our_own[..our_own.len().min(2 * MOST_SWAPPED)],
            &their_own[..their_own.len().min(2 * MOST_SWAPPED)],
        )
    } else {
        (more == 0).then(|| ours.difference(&theirs))
    }
}

fn content(wording: &Wording) -> impl Iterator<Item = &str> {
    wording.of_kind(Kind::Plain).map(|word| &*word.text).filter(|word| !is_among(word, GLUE))
}

fn stem(word: &str) -> &str {
    let word = ["'s", "ing", "ed", "s"]
        .iter()
        .find_map(|ending| word.strip_suffix(ending).filter(|rest| rest.len() > 2))
        .unwrap_or(word);
    word.char_indices().nth(STEM_LETTERS).map_or(word, |(end, _)| &word[..end])
}

/// The words of one text that the other has in no form.
fn own_words<'a>(wording: &'a Wording, other: &Wording) -> Vec<&'a str> {
    let mut stock: foldhash::HashMap<&str, isize> = foldhash::HashMap::default();
    content(other).for_each(|word| *stock.entry(stem(word)).or_default() += 1);
    content(wording)
        .filter(|word| stock.get_mut(stem(word)).is_none_or(|left| std::mem::replace(left, *left - 1) <= 0))
        .collect()
}

/// True where the words that both texts have come in the same order.
fn keeps_its_frame(a: &Wording, b: &Wording) -> bool {
    let [a, b] = [a, b].map(|wording| Vec::from_iter(content(wording).map(stem)));
    let common = |own: &[&str], other: &[&str]| {
        let mut other: foldhash::HashSet<&str> = other.iter().copied().collect();
        Vec::from_iter(own.iter().filter(|word| other.remove(*word)).map(|word| word.to_string()))
    };
    common(&a, &b) == common(&b, &a)
}

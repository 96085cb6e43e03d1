//! Whether two texts on one subject may contradict each other, and when their wording overrules a judge.
//!
//! A restatement changes words all over, while a correction keeps the sentence and changes one thing. So a negation or a
//! number that differs is a conflict, and so are a few words that take the place of others, and the same words with
//! their roles swapped. Nothing is ever merged by this.

use super::hold::{Kind, Rule, Wording, contrast};
use super::identifier::is_among;
use super::normalize::fold;
use super::statement::{Statement, Word};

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

/// Why a judge is not believed that `dropped` says nothing which `kept` does not.
pub fn against_dropping(dropped: &str, kept: &str) -> Option<String> {
    let [ours, theirs] = [dropped, kept].map(|text| Wording::of(text, Rule::SameWords));
    let lacking = |label, own: Vec<String>, other: Vec<String>| {
        let other: foldhash::HashSet<String> = other.into_iter().collect();
        contrast(label, &Vec::from_iter(own.into_iter().filter(|word| !other.contains(word)).take(MOST_SWAPPED)), &[])
    };
    let numbers = |wording: &Wording| wording.of_kind(Kind::Number).map(|word| bare_number(&word.text)).collect();
    let signs = |wording: &Wording| wording.of_kind(Kind::Sign).map(|word| word.text.to_string()).collect();
    let denies = |wording: &Wording| wording.of_kind(Kind::Negation).next().is_some();
    if denies(&ours) != denies(&theirs) {
        return contrast("negation", &ours.surplus(&theirs, Kind::Negation), &theirs.surplus(&ours, Kind::Negation));
    }
    lacking("number", numbers(&ours), numbers(&theirs))
        .or_else(|| lacking("sign", signs(&ours), signs(&theirs)))
        .or_else(|| lacking("name", names(dropped), pieces(kept).map(singular).collect()))
        .or_else(|| (ours.is_question != theirs.is_question).then(|| ours.difference(&theirs)))
        .or_else(|| swapped(&ours, &theirs))
        .or_else(|| other_subjects(kept, dropped))
}

/// How two texts seem to speak of two things, so that neither can replace the other.
pub fn other_subjects(older: &str, newer: &str) -> Option<String> {
    let (older, newer) = (Statement::of(older)?, Statement::of(newer)?);
    let own = |one: &Statement, other: &Statement| {
        let is_new = |word: &&Word| word.is_content() && other.words.iter().all(|it| it.stem() != word.stem());
        Vec::from_iter(one.subject().iter().filter(is_new).map(|word| word.folded.to_string()))
    };
    let (theirs, ours) = (own(&older, &newer), own(&newer, &older));
    contrast("subject", &ours, &theirs).filter(|_| !ours.is_empty() && !theirs.is_empty())
}

/// `4,000` is `4000`, and `3rd` is `3`.
fn bare_number(word: &str) -> String {
    let word = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    let is_grouped = word.split(',').skip(1).all(|group| group.split('.').next().is_some_and(|it| it.len() == 3));
    if is_grouped { word.replace(',', "") } else { word.to_owned() }
}

fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_alphanumeric() || c == '_') || super::is_unspaced(c)).filter(|piece| !piece.is_empty())
}

/// Folded. A capital that opens the text makes no name.
fn names(text: &str) -> Vec<String> {
    let is_name = |(at, piece): &(usize, &str)| {
        piece.contains('_') || (piece.len() > 1 && piece.contains(char::is_uppercase) && *at > 0)
    };
    pieces(text).enumerate().filter(is_name).map(|(_, piece)| singular(piece)).collect()
}

fn singular(piece: &str) -> String {
    super::identifier::singular(&fold(piece))
}

/// One word in the place of another while all else stays, or two words that have changed places.
fn swapped(ours: &Wording, theirs: &Wording) -> Option<String> {
    let [a, b] = [ours, theirs].map(|wording| Vec::from_iter(wording.words.iter().map(|word| stem(&word.text))));
    let differing = Vec::from_iter(a.iter().zip(&b).filter(|(ours, theirs)| ours != theirs));
    if let ([(ours, theirs)], true) = (&differing[..], a.len() == b.len()) {
        return contrast("word", &[**ours], &[**theirs]);
    }
    // A word that stands between the neighbours of another, while each text has both, has taken its role.
    let [a, b] = [a, b].map(|words| [&[""], &words[..], &[""]].concat());
    let [in_a, in_b] = [&a, &b].map(|words| foldhash::HashSet::from_iter(words.iter().copied()));
    let mut places: foldhash::HashMap<_, Vec<&str>> = foldhash::HashMap::default();
    b.windows(3).for_each(|it| places.entry((it[0], it[2])).or_default().push(it[1]));
    a.windows(3).find_map(|it| {
        let others = places.get(&(it[0], it[2])).filter(|others| !others.contains(&it[1]) && in_b.contains(it[1]))?;
        others.iter().find(|other| in_a.contains(*other)).map(|other| format!("word order: {}, {other}", it[1]))
    })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wording_overrules_a_judge() {
        for (dropped, kept, why) in [
            ("The rent is 950 pounds", "Rent costs 900 pounds a month", "number: 950"),
            ("Bo rows with Ana", "Bo goes rowing with Anna", "name: ana"),
            ("Bo does not row", "Bo goes rowing", "negation: not"),
            ("Bo wants the big room", "Bo wants the big table", "word: room instead of table"),
            ("Ana owes Bo money", "Bo owes Ana money", "word order: ana, bo"),
        ] {
            assert_eq!(against_dropping(dropped, kept).as_deref(), Some(why));
        }
        assert_eq!(against_dropping("Rent is 1,200, due on the 3rd", "Bo pays 1200 in rent on day 3"), None);
        assert_eq!(
            other_subjects("Order 41 is open", "Order 48 is now shut").as_deref(),
            Some("subject: 48 instead of 41")
        );
        assert_eq!(other_subjects("Bo's home is in Oslo", "Bo left for Lima"), None);
    }
}

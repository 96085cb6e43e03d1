//! Why a similar text must not be merged into a survivor.
//!
//! A row may join only when it says nothing that the survivor does not: its words appear in the survivor, in order,
//! and both have the same numbers, negations and signs. `may not write` against `may write` gives `negation: not`.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use unicode_general_category::{GeneralCategory, get_general_category};

use super::is_unspaced;
use super::words::{THAI_NOT, is_filler, is_negation, is_number_word};

const TYPO_LETTERS: usize = 6;
/// Longer than any word: beyond this it is an identifier, in which one edit matters.
const LONGEST_WORD: usize = 30;
const MOST_NAMED: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Number,
    Negation,
    /// A lone letter or symbol, as in `plan b` and `c++`. Leaving one out changes what is meant.
    Sign,
}

/// The words of a folded text that carry meaning.
pub struct Wording<'a>(Vec<(Cow<'a, str>, Kind)>);

impl<'a> Wording<'a> {
    pub fn of(folded: &'a str) -> Self {
        let words = split(folded);
        // `a` is a name in `plan a` and `node a is down`, and an article only when it comes before a plain word.
        let is_article = |next: Option<&&str>| {
            next.is_some_and(|next| !matches!(*next, "is" | "was" | "has" | "and" | "or" | "to" | "in" | "on" | "of"))
        };
        let is_empty = |at: usize| match words[at] {
            "a" => is_article(words.get(at + 1)),
            word => is_filler(word),
        };
        let entry = |word: &'a str| {
            let word: Cow<str> = if word.contains('’') { word.replace('’', "'").into() } else { word.into() };
            let kind = kind_of(&word);
            (word, kind)
        };
        Self((0..words.len()).filter(|&at| !is_empty(at)).map(|at| entry(words[at])).collect())
    }

    fn all(&self) -> impl Iterator<Item = (&str, Kind)> {
        self.0.iter().map(|(word, kind)| (&**word, *kind))
    }

    fn words(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.all().filter(move |word| word.1 == kind).map(|word| word.0)
    }

    /// The numbers, negations and signs. Texts that differ in these never join.
    pub fn facts(&self) -> impl Iterator<Item = &str> {
        [Kind::Number, Kind::Negation, Kind::Sign].into_iter().flat_map(|kind| self.words(kind))
    }

    pub fn may_join(&self, survivor: &Self) -> bool {
        let mut theirs = survivor.all();
        self.facts().eq(survivor.facts())
            && self.all().all(|ours| theirs.any(|word| ours.0 == word.0 || is_typo(ours, word)))
            && self.negated().zip(survivor.negated()).all(|(ours, theirs)| match (ours, theirs) {
                (Some(ours), Some(theirs)) => ours.0 == theirs.0 || is_typo(ours, theirs),
                _ => ours.is_none() == theirs.is_none(),
            })
    }

    /// The word after each negation: `not safe` is not contained in `not only safe`.
    fn negated(&self) -> impl Iterator<Item = Option<(&str, Kind)>> {
        (0..self.0.len())
            .filter(|&at| self.0[at].1 == Kind::Negation)
            .map(|at| self.0.get(at + 1).map(|(word, kind)| (&**word, *kind)))
    }

    /// Names what differs, for a text that may not join.
    pub fn difference(&self, survivor: &Self) -> String {
        let mut reasons = Vec::new();
        for (label, kind) in
            [("negation", Kind::Negation), ("number", Kind::Number), ("sign", Kind::Sign), ("word", Kind::Plain)]
        {
            let (ours, theirs) = (self.surplus(survivor, kind), survivor.surplus(self, kind));
            match (ours.is_empty(), theirs.is_empty()) {
                (false, false) => reasons.push(format!("{label}: {ours} instead of {theirs}")),
                (false, true) => reasons.push(format!("{label}: {ours}")),
                (true, false) if kind != Kind::Plain => reasons.push(format!("{label}: lacks {theirs}")),
                (true, _) => {}
            }
        }
        if !reasons.is_empty() {
            return reasons.join("; ");
        }
        let moved = self.all().zip(survivor.all()).filter(|(ours, theirs)| ours.0 != theirs.0);
        format!("word order: {}", moved.map(|(ours, _)| ours.0).take(MOST_NAMED).collect::<Vec<_>>().join(", "))
    }

    /// The first few words of a kind that this text has more often than the other, typos aside.
    fn surplus(&self, other: &Self, kind: Kind) -> String {
        let mut stock: HashMap<&str, isize> = HashMap::default();
        other.words(kind).for_each(|word| *stock.entry(word).or_default() += 1);
        let mut extra = Vec::new();
        for word in self.words(kind) {
            let left = stock.entry(word).or_default();
            *left -= 1;
            if *left < 0 && extra.len() < 4 * MOST_NAMED {
                extra.push(word);
            }
        }
        let unmatched: HashSet<&str> = stock.iter().filter(|(_, left)| **left > 0).map(|(word, _)| *word).collect();
        extra.retain(|word| !unmatched.iter().any(|near| is_typo((word, kind), (near, kind))));
        extra.truncate(MOST_NAMED);
        extra.join(", ")
    }
}

fn is_typo(a: (&str, Kind), b: (&str, Kind)) -> bool {
    if a.1 != Kind::Plain || b.1 != Kind::Plain || a.0.len().abs_diff(b.0.len()) > 4 {
        return false;
    }
    let (a, b) = (a.0, b.0);
    // `atypical` is one edit from `typical`, and `shard_a` from `shard_b`.
    let negates = a.strip_prefix('a') == Some(b) || b.strip_prefix('a') == Some(a);
    (TYPO_LETTERS..=LONGEST_WORD).contains(&a.chars().count().max(b.chars().count()))
        && (a.as_bytes()[0] == b.as_bytes()[0] || a.bytes().last() == b.bytes().last())
        && !negates
        && !a.contains('_')
        && strsim::osa_distance(a, b) == 1
}

fn kind_of(word: &str) -> Kind {
    match word {
        _ if is_negation(word) => Kind::Negation,
        _ if is_number_word(word) || word.chars().any(char::is_numeric) => Kind::Number,
        "a" | "i" => Kind::Plain,
        _ if word.len() == 1 => Kind::Sign,
        _ => Kind::Plain,
    }
}

/// Words, signed and decimal numbers, and one by one symbols and the characters of unspaced scripts.
fn split(folded: &str) -> Vec<&str> {
    use GeneralCategory::*;
    let is_letter = |c: char| {
        !is_unspaced(c)
            && (c.is_alphanumeric() || c == '_' || matches!(get_general_category(c), NonspacingMark | SpacingMark))
    };
    let mut words = Vec::new();
    let mut start = None;
    let mut previous = ' ';
    for (at, c) in folded.char_indices() {
        let end = at + c.len_utf8();
        let next = folded[end..].chars().next().unwrap_or(' ');
        if c == 'ไ' && folded[at..].starts_with(THAI_NOT) {
            words.push(THAI_NOT);
        }
        let in_word = match c {
            '\'' | '’' => start.is_some() && is_letter(next),
            '.' | ',' => (previous.is_numeric() || (c == '.' && " -$".contains(previous))) && next.is_numeric(),
            '-' | '−' => start.is_none() && next.is_numeric(),
            _ => is_letter(c),
        };
        if in_word {
            start.get_or_insert(at);
        } else {
            // A minus after a name, as in `o-`, or before a currency or a point.
            let is_minus =
                c == '-' && if start.is_some() { " .,;)".contains(next) } else { "$€£¥.".contains(next) };
            words.extend(start.take().map(|start| &folded[start..at]));
            let is_symbol = matches!(get_general_category(c), MathSymbol | CurrencySymbol | OtherSymbol | PrivateUse);
            if is_unspaced(c)
                || is_symbol
                || is_minus
                || c == '#'
                || c == '%'
                || (c == '!' && (next == '=' || is_letter(next)))
            {
                words.push(&folded[at..end]);
            }
        }
        previous = c;
    }
    words.extend(start.map(|start| &folded[start..]));
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(row: &str, survivor: &str) -> Option<String> {
        let (row, survivor) = (Wording::of(row), Wording::of(survivor));
        (!row.may_join(&survivor)).then(|| row.difference(&survivor))
    }

    #[test]
    fn corrections_are_held() {
        for (row, survivor, why) in [
            ("it may not write", "it may write", "negation: not"),
            ("it may write", "it may never write", "negation: lacks never"),
            ("port 8081", "port 8080", "number: 8081 instead of 8080"),
            ("it is -5 outside", "it is 5 outside", "number: -5 instead of 5"),
            ("two billion rows", "two million rows", "number: billion instead of million"),
            ("x < y", "x > y", "sign: < instead of >"),
            ("an atypical case", "a typical case", "word: atypical instead of typical"),
            ("we chose plan a", "we chose plan b", "sign: lacks b; word: a"),
            ("use cluster a first", "use cluster b first", "sign: lacks b"),
            ("written in c", "written in c++", "sign: lacks +, +"),
            ("the balance is -$50", "the balance is $50", "sign: -"),
            ("type o-", "type o", "sign: -"),
            ("about .5 percent", "about 5 percent", "number: .5 instead of 5"),
            ("mit keinem partner", "mit einem partner", "negation: keinem"),
            ("de taak mag schrijven", "de taak mag nooit schrijven", "negation: lacks nooit"),
            ("ผมชอบ", "ผมไม่ชอบ", "negation: lacks ไม่"),
            ("works with ada", "avoids works with ada", "negation: lacks avoids"),
            ("blue calls red", "red calls blue", "word order: blue, red"),
            ("不必运行", "必须运行", "negation: 不"),
        ] {
            assert_eq!(verdict(row, survivor).as_deref(), Some(why));
        }
    }

    #[test]
    fn restatements_join() {
        assert_eq!(verdict("please restart the databsae!", "restart database"), None);
        assert_eq!(verdict("it’s late and doesn’t run", "it's late and doesn't run"), None);
        assert_eq!(verdict("backup ran", "nightly backup ran"), None);
    }
}

//! Why a similar text must not be merged into a survivor.
//!
//! A row may join only when neither says more than the other: they have the same words in the same order, apart from
//! articles, punctuation and typos. `may not write` against `may write` gives `negation: not`.

use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use compact_str::CompactString;
use foldhash::HashMap;
use regex::bytes::Regex;
use unicode_general_category::{GeneralCategory, get_general_category};
use unicode_normalization::UnicodeNormalization;

use super::is_unspaced;
use super::normalize::fold;
use super::typo::is_slip;
use super::words::{THAI_NOT, is_emphasis, is_filler, is_negation, is_number_word};

const MOST_NAMED: usize = 8;

/// Short flags, and the units in which a capital makes bits bytes or milli mega.
static CASED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"(?i-u)(?:^|[\s"'`(\[=])-[a-z]{1,4}\b|(?:\b|\d)[kmgtp]i?b(?:ps)?\b|\d ?(?:b|m(?:w|wh|v|a|ah|s|m|hz|pa|j))\b"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// The words whose capitals carry meaning, such as `-F` and `Mb`.
pub fn cased_words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = CASED.find_iter(text).map(|found| found.as_bytes());
    let words = words
        .map(|word| &word[word.iter().position(|byte| *byte == b'-' || byte.is_ascii_alphabetic()).unwrap_or(0)..]);
    words.filter(|word| word.iter().any(u8::is_ascii_uppercase))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    SameWords,
    /// A row may also leave out plain words that its survivor has.
    Subsets,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    Number,
    Negation,
    /// A lone letter or symbol, as in `plan b` and `c++`. Leaving one out changes what is meant.
    Sign,
}

pub struct Word {
    /// Folded.
    pub text: CompactString,
    pub kind: Kind,
    /// True for a name, or a part of a path or an address, in which one letter matters.
    is_exact: bool,
}

impl Word {
    fn is_typo_of(&self, other: &Self) -> bool {
        [self, other].iter().all(|word| word.kind == Kind::Plain && !word.is_exact) && is_slip(&self.text, &other.text)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.text == other.text || self.is_typo_of(other)
    }
}

/// The words of a text that carry meaning.
pub struct Wording {
    pub words: Vec<Word>,
    pub cased: Vec<String>,
    pub is_question: bool,
    rule: Rule,
}

impl Wording {
    pub fn of(text: &str, rule: Rule) -> Self {
        let text: String =
            if text.is_ascii() { text.to_owned() } else { text.nfkc().filter(|&c| c != '\u{feff}').collect() };
        let is_shouted = !text.contains(char::is_lowercase);
        let word = |written: &str| {
            let mut folded = CompactString::new(written);
            if !written.is_ascii() {
                folded = fold(written).replace('’', "'").into();
            }
            folded.make_ascii_lowercase();
            // Only the Thai negation is no slice of the text.
            let before = (written.as_ptr() as usize)
                .checked_sub(text.as_ptr() as usize)
                .and_then(|at| text.get(..at))
                .unwrap_or("");
            let after = text.get(before.len() + written.len()..).unwrap_or("");
            let is_alone = before.ends_with(' ') && after.starts_with(' ');
            let is_joined = !is_alone
                && (before.ends_with(['/', '\\', '@', '.', '=', '`'])
                    || after.starts_with(['/', '\\', '@', '=', '`', '('])
                    || after.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_alphanumeric)));
            let has_capital = folded != written && written.contains(char::is_uppercase);
            // A capital inside a sentence makes a name of the article, as in `vitamin A`.
            let is_name =
                written == "A" && before.strip_suffix(' ').is_some_and(|rest| rest.ends_with(char::is_lowercase));
            Word {
                kind: if is_name { Kind::Sign } else { kind_of(&folded) },
                text: folded,
                is_exact: is_joined || (!is_shouted && has_capital),
            }
        };
        let mut words: Vec<Word> = split(&text).into_iter().map(word).collect();
        // `a` is a name in `plan a` and `node a is down`, and turns `few` into its opposite.
        let is_article = |next: &Word| {
            !matches!(&*next.text, "is" | "was" | "has" | "and" | "or" | "to" | "in" | "on" | "of" | "few" | "little")
        };
        let is_empty = |at: usize| match &*words[at].text {
            "a" => words[at].kind == Kind::Plain && words.get(at + 1).is_some_and(is_article),
            word => is_filler(word) || (rule == Rule::Subsets && is_emphasis(word)),
        };
        let mut are_empty = Vec::from_iter((0..words.len()).map(is_empty)).into_iter();
        words.retain(|_| are_empty.next() == Some(false));
        let cased = cased_words(text.as_bytes()).map(|word| String::from_utf8_lossy(word).into_owned()).collect();
        Self { words, cased, is_question: text.contains(['?', '؟']), rule }
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Word> {
        self.words.iter().filter(move |word| word.kind == kind)
    }

    /// The numbers, negations and signs. Texts that differ in these never join.
    fn facts(&self) -> impl Iterator<Item = &str> {
        [Kind::Number, Kind::Negation, Kind::Sign]
            .into_iter()
            .flat_map(|kind| self.of_kind(kind))
            .map(|word| &*word.text)
    }

    /// Hashes what any two texts that may join have in common.
    pub fn hash_outline(&self, hasher: &mut impl Hasher) {
        self.facts().for_each(|fact| fact.hash(hasher));
        for word in self.words.iter().filter(|_| self.rule == Rule::SameWords) {
            (word.text.chars().next(), word.text.chars().last()).hash(hasher);
        }
    }

    pub fn may_join(&self, survivor: &Self) -> bool {
        let mut theirs = survivor.words.iter();
        (self.rule == Rule::Subsets || self.words.len() == survivor.words.len())
            && (self.is_question, &self.cased) == (survivor.is_question, &survivor.cased)
            && self.facts().eq(survivor.facts())
            && self.words.iter().all(|ours| theirs.any(|word| ours.is_same(word)))
            && self.negated().zip(survivor.negated()).all(|(ours, theirs)| match (ours, theirs) {
                (Some(ours), Some(theirs)) => ours.is_same(theirs),
                _ => ours.is_none() == theirs.is_none(),
            })
    }

    /// The word after each negation: `not safe` is not contained in `not only safe`.
    fn negated(&self) -> impl Iterator<Item = Option<&Word>> {
        (0..self.words.len()).filter(|&at| self.words[at].kind == Kind::Negation).map(|at| self.words.get(at + 1))
    }

    /// Names what differs, for a text that may not join.
    pub fn difference(&self, survivor: &Self) -> String {
        let mut reasons = Vec::new();
        for (label, kind) in
            [("negation", Kind::Negation), ("number", Kind::Number), ("sign", Kind::Sign), ("word", Kind::Plain)]
        {
            let (ours, theirs) = (self.surplus(survivor, kind), survivor.surplus(self, kind));
            if kind != Kind::Plain || !ours.is_empty() || (reasons.is_empty() && self.rule == Rule::SameWords) {
                reasons.extend(contrast(label, &ours, &theirs));
            }
        }
        if self.cased != survivor.cased && reasons.is_empty() {
            reasons.extend(contrast("case", &self.cased, &survivor.cased));
        }
        if self.is_question != survivor.is_question {
            reasons.push("question: only one of them asks".to_owned());
        }
        if !reasons.is_empty() {
            return reasons.join("; ");
        }
        let moved = self.words.iter().zip(&survivor.words).filter(|(ours, theirs)| ours.text != theirs.text);
        format!("word order: {}", moved.map(|(ours, _)| &*ours.text).take(MOST_NAMED).collect::<Vec<_>>().join(", "))
    }

    /// The first few words of a kind that this text has more often than the other, typos aside.
    pub fn surplus<'a>(&'a self, other: &'a Self, kind: Kind) -> Vec<&'a str> {
        // Similar texts mostly begin and end alike, and those words cancel out.
        let is_equal = |(ours, theirs): &(&Word, &Word)| ours.text == theirs.text;
        let start = self.words.iter().zip(&other.words).take_while(is_equal).count();
        let (ours, theirs) = (&self.words[start..], &other.words[start..]);
        let end = ours.iter().rev().zip(theirs.iter().rev()).take_while(is_equal).count();
        let [ours, theirs] =
            [ours, theirs].map(|words| words[..words.len() - end].iter().filter(move |word| word.kind == kind));

        let mut stock: HashMap<&str, isize> = HashMap::default();
        theirs.clone().for_each(|word| *stock.entry(&word.text).or_default() += 1);
        let mut extra = Vec::new();
        for word in ours {
            let left = stock.entry(&word.text).or_default();
            *left -= 1;
            if *left < 0 && extra.len() < 4 * MOST_NAMED {
                extra.push(word);
            }
        }
        let unmatched: Vec<&Word> = theirs.filter(|word| stock[&*word.text] > 0).collect();
        extra.retain(|word| !unmatched.iter().any(|near| word.is_typo_of(near)));
        extra.into_iter().take(MOST_NAMED).map(|word| &*word.text).collect()
    }
}

/// Like `number: 8081 instead of 8080`.
pub fn contrast<W: std::borrow::Borrow<str>>(label: &str, ours: &[W], theirs: &[W]) -> Option<String> {
    match (ours.join(", "), theirs.join(", ")) {
        (ours, theirs) if theirs.is_empty() => (!ours.is_empty()).then(|| format!("{label}: {ours}")),
        (ours, theirs) if ours.is_empty() => Some(format!("{label}: lacks {theirs}")),
        (ours, theirs) => Some(format!("{label}: {ours} instead of {theirs}")),
    }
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

fn is_letter(c: char) -> bool {
    use GeneralCategory::{NonspacingMark, SpacingMark};
    !is_unspaced(c)
        && (c.is_alphanumeric() || c == '_' || matches!(get_general_category(c), NonspacingMark | SpacingMark))
}

/// True for a symbol, and for punctuation that is part of a sum, a path or a command and not of the sentence.
fn is_sign(previous: char, c: char, after: &str) -> bool {
    use GeneralCategory::{CurrencySymbol, MathSymbol, OtherSymbol, PrivateUse};
    let next = after.chars().next().unwrap_or(' ');
    let begins_a_word = previous.is_whitespace() || "\"'`([=/\\".contains(previous);
    match c {
        '#' | '%' | '‰' | '&' | '@' | '/' | '\\' | '^' => true,
        '!' => next == '=' || is_letter(next),
        ':' => previous.is_numeric() && next.is_numeric(),
        // `.env`, `./tmp` and `../tmp`.
        '.' => next == '/' || (begins_a_word && (is_letter(next) || after.starts_with("./"))),
        '(' | ')' => previous == ':',
        // `--force`.
        '-' => begins_a_word && after.trim_start_matches('-').starts_with(|c: char| c.is_ascii_alphabetic()),
        // `3*4`, `3 * 4`, `*.log` and `logs/*`, but not Markdown's emphasis.
        '*' => {
            (previous.is_alphanumeric() && next.is_alphanumeric())
                || (begins_a_word && (next.is_whitespace() || next == '.'))
                || previous == '/'
        }
        _ => matches!(get_general_category(c), MathSymbol | CurrencySymbol | OtherSymbol | PrivateUse),
    }
}

/// Words, signed and decimal numbers, and one by one signs and the characters of unspaced scripts.
fn split(text: &str) -> Vec<&str> {
    let mut words = Vec::with_capacity(text.len() / 4);
    let mut start = None;
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        // Most characters are these, and need none of the tests below.
        if c.is_ascii_alphanumeric() || c == ' ' {
            if c == ' ' {
                words.extend(start.take().map(|start| &text[start..at]));
            } else {
                start.get_or_insert(at);
            }
            previous = c;
            continue;
        }
        let end = at + c.len_utf8();
        let next = text[end..].chars().next().unwrap_or(' ');
        if c == 'ไ' && text[at..].starts_with(THAI_NOT) {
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
            words.extend(start.take().map(|start| &text[start..at]));
            if is_unspaced(c) || is_minus || is_sign(previous, c, &text[end..]) {
                words.push(&text[at..end]);
            }
        }
        previous = c;
    }
    words.extend(start.map(|start| &text[start..]));
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(row: &str, survivor: &str) -> Option<String> {
        let (row, survivor) = (Wording::of(row, Rule::SameWords), Wording::of(survivor, Rule::SameWords));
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
    }

    #[test]
    fn leaving_words_out_joins_only_on_request() {
        assert_eq!(verdict("backup ran", "nightly backup ran").as_deref(), Some("word: lacks nightly"));
        let [row, survivor] = ["backup ran", "nightly backup ran"].map(|text| Wording::of(text, Rule::Subsets));
        assert!(row.may_join(&survivor) && !survivor.may_join(&row));
    }
}

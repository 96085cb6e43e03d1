//! Why a similar text must not be merged into a survivor.
//!
//! A row may join only when it says nothing that the survivor does not: its words appear in the survivor, in order,
//! and both have the same numbers and negations. `may not write` against `may write` gives `negation: not`.

use foldhash::{HashMap, HashSet};
use unicode_general_category::{GeneralCategory, get_general_category};

use super::is_unspaced;

const TYPO_LETTERS: usize = 6;
/// Longer than any word: beyond this it is an identifier, in which one edit matters.
const LONGEST_WORD: usize = 30;
const MOST_NAMED: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Number,
    Negation,
}

/// The words of a folded text that carry meaning.
pub struct Wording<'a>(Vec<(&'a str, Kind)>);

impl<'a> Wording<'a> {
    pub fn of(folded: &'a str) -> Self {
        let words = split(folded);
        // `a` is a name in `plan a` and `node a is down`, and an article only when it comes before a plain word.
        let is_article = |next: Option<&&str>| {
            next.is_some_and(|next| !matches!(*next, "is" | "was" | "has" | "and" | "or" | "to" | "in" | "on" | "of"))
        };
        let is_filler = |at: usize| match words[at] {
            "a" => is_article(words.get(at + 1)),
            word => matches!(
                word,
                "an" | "the"
                    | "just"
                    | "really"
                    | "very"
                    | "please"
                    | "actually"
                    | "basically"
                    | "simply"
                    | "also"
                    | "um"
                    | "uh"
                    | "的"
                    | "了"
                    | "啊"
                    | "呀"
                    | "吧"
                    | "呢"
            ),
        };
        Self((0..words.len()).filter(|&at| !is_filler(at)).map(|at| (words[at], kind_of(words[at]))).collect())
    }

    fn words(&self, kind: Kind) -> impl Iterator<Item = &'a str> + Clone {
        self.0.iter().filter(move |word| word.1 == kind).map(|word| word.0)
    }

    /// The numbers, then the negations. Texts that differ in these never join.
    pub fn facts(&self) -> impl Iterator<Item = &'a str> {
        self.words(Kind::Number).chain(self.words(Kind::Negation))
    }

    pub fn may_join(&self, survivor: &Self) -> bool {
        let mut theirs = survivor.0.iter();
        self.facts().eq(survivor.facts())
            && self.0.iter().all(|ours| theirs.any(|word| ours.0 == word.0 || is_typo(*ours, *word)))
            && self.negated().zip(survivor.negated()).all(|(ours, theirs)| match (ours, theirs) {
                (Some(ours), Some(theirs)) => ours.0 == theirs.0 || is_typo(ours, theirs),
                _ => ours.is_none() == theirs.is_none(),
            })
    }

    /// The word after each negation: `not safe` is not contained in `not only safe`.
    fn negated(&self) -> impl Iterator<Item = Option<(&'a str, Kind)>> {
        (0..self.0.len()).filter(|&at| self.0[at].1 == Kind::Negation).map(|at| self.0.get(at + 1).copied())
    }

    /// Names what differs, for a text that may not join.
    pub fn difference(&self, survivor: &Self) -> String {
        let mut reasons = Vec::new();
        for (label, kind) in [("negation", Kind::Negation), ("number", Kind::Number), ("word", Kind::Plain)] {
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
        let moved = self.0.iter().zip(&survivor.0).filter(|(ours, theirs)| ours.0 != theirs.0);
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

pub fn is_negation(word: &str) -> bool {
    kind_of(word) == Kind::Negation
}

fn kind_of(word: &str) -> Kind {
    match word {
        "no" | "not" | "never" | "none" | "nor" | "neither" | "nothing" | "nobody" | "nowhere" | "without" | "non"
        | "cannot" | "cant" | "dont" | "doesnt" | "didnt" | "isnt" | "wont" | "unless" | "except" | "hardly"
        | "rarely" | "seldom" | "nicht" | "nie" | "niemals" | "kein" | "keine" | "keinen" | "ohne" | "ne" | "pas"
        | "jamais" | "sans" | "nunca" | "não" | "niet" | "geen" | "inte" | "ikke" | "değil" | "не" | "нет" | "ни"
        | "никогда" | "без" | "δεν" | "لا" | "لم" | "لن" | "ليس" | "לא" | "नहीं" | "không" | "tidak" | "不" | "没"
        | "沒" | "无" | "無" | "未" | "非" | "别" | "勿" | "莫" | "否" | "禁" | "な" | "ず" | "ん" | "안" | "못"
        | "≠" | "¬" | "!" => Kind::Negation,
        "zero" | "one" | "two" | "three" | "four" | "five" | "six" | "seven" | "eight" | "nine" | "ten" | "eleven"
        | "twelve" | "twenty" | "thirty" | "forty" | "fifty" | "sixty" | "seventy" | "eighty" | "ninety"
        | "hundred" | "thousand" | "million" | "billion" | "trillion" | "零" | "一" | "二" | "两" | "三" | "四"
        | "五" | "六" | "七" | "八" | "九" | "十" | "百" | "千" | "万" | "亿" => Kind::Number,
        _ if word.ends_with("n't") || word.ends_with("n’t") || word.starts_with(['않', '없']) => Kind::Negation,
        _ if word.chars().any(char::is_numeric) => Kind::Number,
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
        let in_word = match c {
            '\'' | '’' => start.is_some() && is_letter(next),
            '.' | ',' => previous.is_numeric() && next.is_numeric(),
            '-' | '−' => start.is_none() && next.is_numeric(),
            _ => is_letter(c),
        };
        if in_word {
            start.get_or_insert(at);
        } else {
            words.extend(start.take().map(|start| &folded[start..at]));
            let is_symbol = matches!(get_general_category(c), MathSymbol | CurrencySymbol | OtherSymbol | PrivateUse);
            if is_unspaced(c) || is_symbol || c == '#' || c == '%' || (c == '!' && (next == '=' || is_letter(next))) {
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
            ("x < y", "x > y", "word: < instead of >"),
            ("an atypical case", "a typical case", "word: atypical instead of typical"),
            ("we chose plan a", "we chose plan b", "word: a instead of b"),
            ("blue calls red", "red calls blue", "word order: blue, red"),
            ("不必运行", "必须运行", "negation: 不"),
        ] {
            assert_eq!(verdict(row, survivor).as_deref(), Some(why));
        }
    }

    #[test]
    fn restatements_join() {
        assert_eq!(verdict("please restart the databsae!", "restart database"), None);
        assert_eq!(verdict("backup ran", "nightly backup ran"), None);
    }
}

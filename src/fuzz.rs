//! Entry points for the targets in fuzz/: each feeds arbitrary bytes to one of our parsers and checks what must hold.

use serde_json::Value as Json;

use crate::db::Record;
use crate::find::settings::Settings;
use crate::schema::predicate;
use crate::syntax::definition::{Module, index_terms};
use crate::syntax::lexer::lex;
use crate::syntax::trigger::Trigger;
use crate::text::conflict;
use crate::text::hold::{Rule, Wording};
use crate::text::json_path::JsonPath;
use crate::text::normalize::fold;
use tidy_match::tokens::corpus::Corpus;
use tidy_match::tokens::join::{self, Budget};
use tidy_match::tokens::threshold::Threshold;

use crate::text::template::template;
use crate::text::tokens::{Tokens, jaccard, overlap, score};
use crate::triage::{line, statements, tail};
use crate::{json, limits, selection, time};

pub fn selections(text: &str) {
    if let Ok(keys) = selection::integers(text) {
        assert!(keys.len() <= limits::SELECTION_KEYS);
        let first = &keys[..keys.len().min(100)];
        let listed = first.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
        assert_eq!(selection::integers(&listed).unwrap(), first);
    }
}

pub fn options(text: &str) {
    if let Ok(settings) = json::options::<Settings>(text) {
        assert!(settings.threshold() > 0.0 && settings.threshold() <= 1.0);
    }
    let (path, document) = text.split_once('\n').unwrap_or(("$", text));
    for site in JsonPath::parse(path).ok().and_then(|path| path.sites(document)).unwrap_or_default() {
        let items: Vec<_> = site.items.iter().skip(1).map(|_| Some("7".to_owned())).chain([None]).collect();
        assert!(serde_json::from_str::<Json>(&site.rewritten(document, &items)).is_ok());
    }
}

pub fn times(text: &str) {
    if let Some(at) = time::parse(text) {
        assert_eq!(time::parse(&time::iso(at)), Some(at));
        time::Spelling::of(text.into(), None).unwrap().write(at);
    }
    assert!(time::parse_duration(text).is_none_or(|span| span >= 0));
}

pub fn log_lines(bytes: &[u8]) {
    let mut check = |bytes: &[u8]| {
        if let Ok(Some(line)) = line::parse(bytes, None) {
            assert!(!line.lane.is_empty() && !line.text.is_empty());
            assert!(statements::of(&line.text).iter().all(|(statement, _)| line.text.contains(statement)));
        }
        Ok(())
    };
    assert_eq!(tail::each_line(bytes, true, &mut check).unwrap(), bytes.len() as u64);
}

pub fn schema_text(sql: &str) {
    lex(sql).iter().for_each(|token| drop(token.name()));
    let _ = (Trigger::parse(sql), Module::parse(sql), index_terms(sql));
    if let Ok(contained) = predicate::contain("where", sql) {
        assert!(lex(&contained).iter().all(|token| token.depth >= 0 && !token.is(";")));
    }
}

pub fn texts(text: &str) {
    let (a, b) = text.split_once('\n').unwrap_or((text, ""));
    for tokens in [Tokens::Trigram, Tokens::Bigram, Tokens::Char, Tokens::Word] {
        assert!((0.0..=1.0).contains(&jaccard(a, b, tokens)));
    }
    template(text);
    conflict::between(a, b);
    let [a, b] = [a, b].map(|text| Wording::of(text, Rule::SameWords));
    assert!(a.may_join(&a));
    a.difference(&b);
}

/// The join finds the pairs of lines that comparing each with each does.
pub fn pairs(text: &str) {
    let lines = Vec::from_iter(text.lines().take(24).map(fold));
    let lines = Vec::from_iter(lines.iter().map(String::as_str));
    let tokens = [Tokens::Trigram, Tokens::Bigram, Tokens::Char, Tokens::Word][text.len() % 4];
    let (threshold, watch) = ([0.2, 0.5, 0.8, 0.9, 1.0][text.len() % 5], &|| Ok(()));
    let corpus = Corpus::build(watch, 1, &lines, tokens, Threshold(threshold)).unwrap();
    let found = join::pairs(watch, 1, &corpus, &vec![0; lines.len()], Budget::of_pairs(usize::MAX), &|_, _| true);
    let mut found = Vec::from_iter(found.unwrap().unwrap().iter().map(|pair| (pair.a as usize, pair.b as usize)));
    found.sort_unstable();
    let sets = Vec::from_iter(lines.iter().map(|line| tokens.set(line)));
    let all = (0..sets.len()).flat_map(|a| (a + 1..sets.len()).map(move |b| (a, b)));
    let is_pair =
        |&(a, b): &(usize, usize)| score(overlap(&sets[a], &sets[b]), sets[a].len() + sets[b].len()) >= threshold;
    assert_eq!(found, Vec::from_iter(all.filter(is_pair)));
}

pub fn journal_records(bytes: &[u8]) {
    if let Some(record) = Record::parse(bytes) {
        assert_eq!(record.values().collect::<Record>(), record);
    }
}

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

use crate::text::template::template;
use crate::text::tokens::{Tokens, jaccard};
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
        if let Ok(Some(line)) = line::parse(bytes) {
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

pub fn journal_records(bytes: &[u8]) {
    if let Some(record) = Record::parse(bytes) {
        assert_eq!(record.values().collect::<Record>(), record);
    }
}

//! Finds keys inside a JSON document and replaces them, leaving every other byte as it was.
//!
//! At `$.ids`, `{"ids": [7, 8], "n": 1.50}` holds 7 and 8. With 8 removed it is `{"ids": [7], "n": 1.50}`.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::error::{Result, excerpt, fail};

#[derive(Clone)]
enum Step {
    Key(String),
    Index(usize),
    Each,
}

#[derive(Clone)]
pub struct JsonPath {
    pub text: String,
    steps: Vec<Step>,
}

/// What a path leads to: one value, or a list of them.
pub struct Site {
    pub span: Range<usize>,
    pub is_list: bool,
    pub items: Vec<(Range<usize>, Json)>,
}

impl JsonPath {
    pub fn parse(text: &str) -> Result<Self> {
        match steps(text.trim()) {
            Some(steps) => Ok(Self { text: text.to_owned(), steps }),
            None => fail!(
                Invalid,
                "\"{}\" is not a JSON path; write it like $, $.source, $.links[0] or $.links[*].id",
                excerpt(text)
            ),
        }
    }

    /// In the order of the text. `None` if the document is not JSON.
    pub fn sites(&self, document: &str) -> Option<Vec<Site>> {
        fn elements(raw: &RawValue) -> Option<Vec<&RawValue>> {
            raw.get().starts_with('[').then(|| serde_json::from_str(raw.get()).ok())?
        }
        let mut reached: Vec<&RawValue> = vec![serde_json::from_str(document).ok()?];
        for step in &self.steps {
            let follow = |raw| match step {
                Step::Key(key) => {
                    let fields = serde_json::from_str::<BTreeMap<String, &RawValue>>(RawValue::get(raw));
                    fields.ok().and_then(|mut fields| fields.remove(key)).into_iter().collect()
                }
                Step::Index(at) => elements(raw).and_then(|all| all.get(*at).copied()).into_iter().collect(),
                Step::Each => elements(raw).unwrap_or_default(),
            };
            reached = reached.into_iter().flat_map(follow).collect();
        }
        let span = |raw: &RawValue| {
            let start = raw.get().as_ptr().addr() - document.as_ptr().addr();
            start..start + raw.get().len()
        };
        let item = |raw: &RawValue| (span(raw), serde_json::from_str(raw.get()).unwrap_or_default());
        let site = |raw| {
            let list = elements(raw);
            Site {
                span: span(raw),
                is_list: list.is_some(),
                items: list.unwrap_or(vec![raw]).into_iter().map(item).collect(),
            }
        };
        Some(reached.into_iter().map(site).collect())
    }
}

impl Site {
    /// This site's text with new text for each item. `None` takes an item out of a list, and makes a lone value null.
    pub fn rewritten(&self, document: &str, items: &[Option<String>]) -> String {
        let kept: Vec<&str> = items.iter().flatten().map(String::as_str).collect();
        match self.items.as_slice() {
            _ if !self.is_list => kept.first().unwrap_or(&"null").to_string(),
            _ if kept.is_empty() => "[]".to_owned(),
            all => {
                let separator = all.get(1).map_or(",", |second| &document[all[0].0.end..second.0.start]);
                let (open, close) = (self.span.start..all[0].0.start, all[all.len() - 1].0.end..self.span.end);
                format!("{}{}{}", &document[open], kept.join(separator), &document[close])
            }
        }
    }
}

fn steps(text: &str) -> Option<Vec<Step>> {
    let mut rest = text.strip_prefix('$')?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (step, after) = if let Some(quoted) = rest.strip_prefix(".\"") {
            quoted.split_once('"').map(|(key, after)| (Step::Key(key.to_owned()), after))?
        } else if let Some(bare) = rest.strip_prefix('.') {
            let (key, after) = bare.split_at(bare.find(['.', '[']).unwrap_or(bare.len()));
            (!key.is_empty()).then(|| (Step::Key(key.to_owned()), after))?
        } else {
            let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
            (if index == "*" { Step::Each } else { Step::Index(index.parse().ok()?) }, after)
        };
        steps.push(step);
        rest = after;
    }
    Some(steps)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn taking_an_item_out_leaves_the_rest(ids in prop::collection::vec(0..5, 0..6), note in ".{0,9}", is_pretty: bool) {
            let before = json!({"note": note, "links": [{"ids": ids}]});
            let mut document = if is_pretty { format!("{before:#}") } else { before.to_string() };
            let site = JsonPath::parse("$.links[*].ids").unwrap().sites(&document).unwrap().remove(0);
            let kept: Vec<_> = site.items.iter().map(|(_, id)| (*id != 3).then(|| id.to_string())).collect();
            document.replace_range(site.span.clone(), &site.rewritten(&document, &kept));
            let left: Vec<_> = ids.iter().filter(|id| **id != 3).collect();
            prop_assert_eq!(serde_json::from_str::<Json>(&document).unwrap(), json!({"note": note, "links": [{"ids": left}]}));
        }
    }
}

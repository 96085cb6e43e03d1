//! Matches a transition's statements against the rows of `triage_rules`.

use regex::Regex;

use super::statements;
use crate::db::{Db, NO_PARAMS, quote};
use crate::error::{Error, ErrorKind, Result, fail};
use crate::text::is_unspaced;

const OPERATOR_SLOT: &str = "{operator}";
/// A match in which the group of this name takes part does not count. It stands in for look-behind.
const UNLESS: &str = "unless";
const OPERATORS: [&str; 4] = ["you", "your", "operator", "human"];

pub struct Rules(Vec<(String, Regex)>);

impl Rules {
    pub fn load(db: &Db, operators: &[&str]) -> Result<Self> {
        let names = OPERATORS
            .iter()
            .chain(operators)
            .map(|name| name.trim().trim_start_matches('@'))
            .filter(|name| !name.is_empty());
        let ends_a_word = |name: &str| name.ends_with(|c: char| c.is_alphanumeric() && !is_unspaced(c));
        let names = names.map(|name| regex::escape(name) + if ends_a_word(name) { r"\b" } else { "" });
        let operator = format!("(?i:{})", quote::join(names, "|"));
        let mut rules = Vec::new();
        let sql = "SELECT name, pattern FROM main.triage_rules WHERE enabled OR lower(enabled) = 'true' ORDER BY rowid";
        for row in db.all(sql, NO_PARAMS)? {
            let (name, pattern) = (row.string(0), row.string(1));
            if pattern.is_empty() {
                fail!(
                    Invalid,
                    "the rule \"{name}\" has an empty pattern, which would match every line; correct it in triage_rules"
                );
            }
            let regex = Regex::new(&pattern.replace(OPERATOR_SLOT, &operator)).map_err(|error| {
                let cause =
                    error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
                Error::new(ErrorKind::Invalid, format!("the rule \"{name}\" has a bad pattern: {cause}"))
                    .advise("correct or disable it in triage_rules")
            })?;
            rules.push((name, regex));
        }
        Ok(Self(rules))
    }

    /// Each rule that matches, with a statement that it matches.
    pub fn matches<'a>(&'a self, text: &'a str) -> Vec<(&'a str, &'a str)> {
        let statements = statements::of(text);
        let mut matches = Vec::new();
        for (name, regex) in &self.0 {
            let counts = |seen: &str| {
                regex.is_match(seen) && regex.captures_iter(seen).any(|found| found.name(UNLESS).is_none())
            };
            matches.extend(
                statements.iter().filter(|(_, seen)| counts(seen)).map(|(statement, _)| (name.as_str(), *statement)),
            );
        }
        matches
    }
}

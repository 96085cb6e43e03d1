//! Matches a transition's statements against the rows of `triage_rules`.

use regex::{Captures, Regex};

use super::statements;
use crate::db::{Db, NO_PARAMS, quote};
use crate::error::{Error, ErrorKind, Result, fail};
use crate::text::is_unspaced;

const OPERATOR_SLOT: &str = "{operator}";
/// A match does not count if a group named `unless` or `unless_…` takes part in it. That stands in for look-behind.
const UNLESS: &str = "unless";
/// A statement with more matches than this counts anyway, since each search may read to the end of a long line.
const MOST_EXCEPTED: usize = 32;
const OPERATORS: [&str; 4] = ["you", "your", "operator", "human"];

struct Rule {
    name: String,
    regex: Regex,
    /// The numbers of its `unless` groups.
    exceptions: Vec<usize>,
}

impl Rule {
    fn new(name: String, regex: Regex) -> Self {
        let is_exception = |group: &str| group.split('_').next() == Some(UNLESS);
        let groups = regex.capture_names().enumerate();
        let exceptions = groups.filter(|(_, group)| group.is_some_and(is_exception)).map(|(at, _)| at).collect();
        Self { name, regex, exceptions }
    }

    fn matches(&self, text: &str) -> bool {
        let counts = |(earlier, found): (usize, Captures)| {
            earlier >= MOST_EXCEPTED || self.exceptions.iter().all(|&group| found.get(group).is_none())
        };
        // Finding groups is slow, so it waits until there is a match.
        self.regex.is_match(text) && self.regex.captures_iter(text).enumerate().any(counts)
    }
}

pub struct Rules(Vec<Rule>);

impl Rules {
    pub fn load(db: &Db, operators: &[String]) -> Result<Self> {
        let names = OPERATORS
            .into_iter()
            .chain(operators.iter().map(String::as_str))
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
            rules.push(Rule::new(name, regex));
        }
        Ok(Self(rules))
    }

    /// Each rule that matches, with a statement that it matches. A rule that matches only what the text
    /// `stands_for` gets the last statement.
    pub fn matches<'a>(&'a self, text: &'a str, stands_for: Option<&str>) -> Vec<(&'a str, &'a str)> {
        let statements = statements::of(text);
        let mut matches = Vec::new();
        for rule in &self.0 {
            for (statement, seen) in &statements {
                if rule.matches(seen) {
                    matches.push((rule.name.as_str(), *statement));
                }
            }
            if matches.last().is_none_or(|(name, _)| *name != rule.name)
                && stands_for.is_some_and(|other| rule.matches(other))
            {
                matches.push((rule.name.as_str(), statements.last().map_or(text, |(statement, _)| statement)));
            }
        }
        matches.dedup();
        matches
    }
}

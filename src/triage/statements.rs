//! Splits a line's text into statements, and takes out the shell commands that they only echo.
//!
//! `grep 'A|B' log | git push --force rejected, BLOCKED` leaves only `BLOCKED` for the rules to see.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// A prompt, a tool call, a tool that agents search and poll with, or shell syntax.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"^[$%❯➜] ",
        r"^(Bash|Shell|Grep)\(",
        r"^(> )?(gh|glab) [a-z]",
        r"^(> )?(git|curl|kubectl) (\S+ )*--?[a-zA-Z]",
        r"^(> )?(grep|egrep|rg|jq|awk|sed|echo|printf) ",
        r#"^(tail|head) ['"-]"#,
        r"^(until|while|if) \[|^(until|while|if|for) .*; (do|then) |\$\(|&& (echo|sleep) ",
    ];
    compiled(&forms.join("|"))
});
static QUOTED: LazyLock<Regex> = LazyLock::new(|| compiled(r#"\B'[^']*'|"[^"]*""#));
/// Where a command ends, and what is said of it starts.
static REMARK: LazyLock<Regex> = LazyLock::new(|| compiled(r"[,:] | (-|–|—|->|→) "));

/// Each statement, with the part of it that rules are to see.
pub fn of(text: &str) -> Vec<(&str, Cow<'_, str>)> {
    let mut statements = Vec::new();
    let mut quotes = QUOTED.find_iter(text).peekable();
    let mut start = 0;
    while start < text.len() {
        let bar_from = |at: usize| text[at..].find('|').map_or(text.len(), |bar| at + bar);
        let mut end = bar_from(start);
        let is_command = COMMAND.is_match(text[start..end].trim());
        // A bar inside a command's quotes is part of it.
        while is_command && let Some(quote) = quotes.next_if(|quote| quote.start() < end) {
            end = if quote.start() >= start && quote.end() > end { bar_from(quote.end()) } else { end };
        }
        let statement = text[start..end].trim();
        if !is_command {
            statements.push((statement, statement.into()));
        } else if let Some(remark) = REMARK.splitn(&QUOTED.replace_all(statement, "''"), 2).nth(1) {
            statements.push((statement, remark.to_owned().into()));
        }
        start = end + 1;
    }
    statements
}

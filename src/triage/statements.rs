//! Splits a line's text into statements, and takes out the shell commands that they only echo.
//!
//! `grep 'A|B' log | git push --force rejected, BLOCKED` leaves only `BLOCKED` for the rules to see.
//! chitra's `watchd` joins a terminal's lines with bars, after the words `CHANGE DETECTED: `.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

const CAPTURE: &str = "CHANGE DETECTED: ";
/// What an agent's terminal draws before a tool call.
const BULLETS: [char; 5] = ['⏺', '●', '•', '│', ' '];

/// A prompt, a tool call, a tool that agents search and poll with, or shell syntax.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"^[$%❯➜›] ",
        r"^(Bash|Shell|Grep)\(",
        r"^(> |Ran |Running )?(gh|glab) [a-z]",
        r"^(> |Ran |Running )?(git|curl|kubectl) (\S+ )*--?[a-zA-Z]",
        r"^(> |Ran |Running )?(grep|egrep|rg|jq|awk|sed|echo|printf) ",
        r#"^(tail|head) ['"-]"#,
        r"^(until|while|if) \[|^(until|while|if|for) .*; (do|then) |\$\(|&& (echo|sleep) ",
        r"(&&|;) gh (pr|api|run) |(^| )--jq |(^|; )do sleep ",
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
    let is_capture = text.starts_with(CAPTURE);
    let mut start = 0;
    while start < text.len() {
        let bar_from = |at: usize| text[at..].find('|').map_or(text.len(), |bar| at + bar);
        let mut end = bar_from(start);
        let prefix = if is_capture && start == 0 { CAPTURE.len() } else { 0 };
        let opening = text[start + prefix..end].trim_end().trim_start_matches(BULLETS);
        // In a terminal, `>` is the prompt before what the operator typed.
        let is_command = COMMAND.is_match(opening) || (is_capture && opening.starts_with("> "));
        // A bar inside a command's quotes is part of it.
        while is_command && let Some(quote) = quotes.next_if(|quote| quote.start() < end) {
            end = if quote.start() >= start && quote.end() > end { bar_from(quote.end()) } else { end };
        }
        let statement = text[start..end].trim();
        let said = text[start + prefix..end].trim();
        if !is_command {
            statements.push((statement, said.into()));
            // A rule may also name the prefix itself.
            if prefix > 0 {
                statements.push((statement, statement.into()));
            }
        } else if let Some(remark) = REMARK.splitn(&QUOTED.replace_all(said, "''"), 2).nth(1) {
            statements.push((statement, remark.to_owned().into()));
        }
        start = end + 1;
    }
    statements
}

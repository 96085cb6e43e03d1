//! The template of a text: its normalized form with counters, ids, times and paths masked.
//!
//! `Retry 2 of 5 for /var/job.log` becomes `retry <*> of <*> for <*>`. A word that tells how something ended is never
//! masked, even inside an id: `job-12-failed` becomes `<*>failed`.

use super::normalize::normalize;
use super::words::is_outcome;

pub const MASK: &str = "<*>";

pub fn template(text: &str) -> String {
    let text = normalize(text);
    let pieces = pieces(&text);
    let is_masked = masks(&pieces);
    let mut template = String::with_capacity(text.len());
    // Where the latest mask ends, while only separators have followed it.
    let mut run_end = None;
    for (piece, is_masked) in pieces.into_iter().zip(is_masked) {
        if !is_masked {
            template.push_str(piece);
            run_end = run_end.filter(|_| matches!(piece, " " | "," | ":" | "-" | "|" | ";"));
            continue;
        }
        match run_end {
            Some(end) => template.truncate(end),
            None => template.push_str(MASK),
        }
        run_end = Some(template.len());
        let mut follows_outcome = false;
        for word in piece.split(|c: char| !c.is_alphabetic()) {
            // In a name or a query `true` and `false` are settings, unless it is `success=false`.
            let outcome = outcome_in(word).filter(|_| follows_outcome || !matches!(word, "true" | "false"));
            follows_outcome = outcome.is_some();
            template.extend(outcome);
            run_end = run_end.filter(|_| !follows_outcome);
        }
    }
    template
}

/// Which pieces are variables, by themselves or by what stands beside them.
fn masks(pieces: &[&str]) -> Vec<bool> {
    let mut is_masked: Vec<bool> = pieces.iter().map(|piece| is_variable(piece)).collect();
    for at in (0..pieces.len()).rev().chain(0..pieces.len()) {
        if is_masked[at] {
            continue;
        }
        let piece = |step: isize| at.checked_add_signed(step).and_then(|at| pieces.get(at)).copied().unwrap_or(" ");
        let is_mask = |step: isize| at.checked_add_signed(step).and_then(|at| is_masked.get(at)) == Some(&true);
        let beside =
            |side: isize| (1..=3).map(|n| n * side).find(|&n| !matches!(piece(n), " " | ",")).is_some_and(is_mask);
        let is_chained = |side: isize| piece(side) == ":" && is_mask(2 * side);
        let is_hex = |word: &str| word.len() == 2 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        match pieces[at] {
            " " => {}
            // An aside on a variable that holds nothing else, as in `1200 (1.2 kB)`.
            "(" if piece(-1) == " " && is_mask(-2) => {
                let inside = (1..=8).take_while(|&n| is_mask(n) || piece(n) == " " || is_unit(piece(n))).count();
                if piece(inside as isize + 1) == ")" {
                    is_masked[at..=at + inside + 1].fill(true);
                }
            }
            "<" | ">" => is_masked[at] = piece(-1) == " " && piece(1).starts_with(|c: char| c.is_ascii_digit()),
            // A day, month or unit is a variable only beside a number: `may` and `sat` are words too.
            word if is_calendar_word(word) => is_masked[at] = beside(1) || (word != "may" && beside(-1)),
            word if is_unit(word) => is_masked[at] = beside(-1),
            // Part of a hardware address, or a host or file before its port or line.
            word if is_hex(word) => is_masked[at] = is_chained(1) || is_chained(-1),
            word => is_masked[at] = is_chained(1) && word.trim_matches('.').contains('.'),
        }
    }
    is_masked
}

/// Runs of the characters that words, ids and paths are made of, and every other character by itself.
pub fn pieces(text: &str) -> Vec<&str> {
    let is_inner =
        |c: char| c.is_ascii_alphanumeric() || c.is_numeric() && !super::is_unspaced(c) || "._-/\\@+%~$#*".contains(c);
    let is_letter = |c: char| {
        c.is_alphabetic() && !c.is_ascii() && !super::is_unspaced(c) && !('\u{ac00}'..='\u{d7af}').contains(&c)
    };
    let mut pieces = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let mut length = rest.find(|c| !is_inner(c) && !is_letter(c)).unwrap_or(rest.len());
        if rest.starts_with(MASK) {
            length = MASK.len();
        } else if is_address(&rest[..length], &rest[length..]) {
            length = rest.find(|c: char| " \"'<>()[]{},".contains(c) || super::is_unspaced(c)).unwrap_or(rest.len());
        }
        let kept = if rest[..length].trim_end_matches('.').is_empty() {
            length
        } else {
            rest[..length].trim_end_matches('.').len()
        };
        let (piece, after) = rest.split_at(kept.max(first.len_utf8()));
        pieces.push(piece);
        rest = after;
    }
    pieces
}

/// True at the start of a URL, of a path with a query, or of a Windows path.
fn is_address(word: &str, after: &str) -> bool {
    after.starts_with("://")
        || (word.starts_with('/') && after.starts_with('?'))
        || (word.len() == 1 && after.starts_with(":\\"))
}

fn is_variable(piece: &str) -> bool {
    if piece.len() < 8 && piece.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b' ') {
        return false;
    }
    let has_letter = || piece.chars().any(char::is_alphanumeric);
    let slashes = piece.matches(['/', '\\']).count();
    let dots = piece.split('.').filter(|part| !part.is_empty()).count().saturating_sub(1);
    let is_path = slashes >= 2 || (slashes == 1 && (dots > 0 || piece.starts_with(['/', '~', '.'])));
    let is_host =
        piece.rsplit_once('.').is_some_and(|(_, last)| matches!(last, "com" | "org" | "net" | "edu" | "io" | "local"));
    let is_hex = piece.len() >= 8 && piece.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    piece == MASK
        || piece.chars().any(|c| c.is_numeric() && !super::is_unspaced(c))
        || (has_letter() && (is_path || is_host || is_hex || dots >= 2 || (dots == 1 && piece.contains('@'))))
}

fn is_calendar_word(word: &str) -> bool {
    #[rustfmt::skip]
    const NAMES: [&str; 19] = [
        "january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november",
        "december", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday",
    ];
    NAMES.iter().any(|name| *name == word || name[..3] == *word)
}

fn is_unit(word: &str) -> bool {
    matches!(
        word,
        "b" | "byte"
            | "bytes"
            | "kb"
            | "mb"
            | "gb"
            | "tb"
            | "kib"
            | "mib"
            | "gib"
            | "ns"
            | "us"
            | "ms"
            | "s"
            | "sec"
            | "secs"
            | "min"
            | "am"
            | "pm"
            | "utc"
            | "gmt"
    )
}

/// The stem of an outcome inside a longer name, such as `fail` in `jobfailed`, or the kind of an error.
fn outcome_in(word: &str) -> Option<&str> {
    const STEMS: [&str; 6] = ["unsuccess", "succe", "fail", "reject", "denied", "abort"];
    match word {
        _ if word.ends_with("exception") || word.ends_with("error") => Some(word),
        _ if is_outcome(word) || word == "on" || word == "off" => Some(word),
        _ => STEMS.into_iter().find(|stem| word.contains(stem)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_masked() {
        for (text, expected) in [
            ("Retry 2 of 5 for /var/job.log.", "retry <*> of <*> for <*>"),
            ("at Sat Jun 18 02:08:10 2005 from https://a.example/x?y=z", "at <*> from <*>"),
            ("read 1.5 KB from C:\\data\\x", "read <*> from <*>"),
            ("got 1200 bytes (1.2 kB) in <1 s from db.lan:5432 ()", "got <*> in <*> from <*>"),
            ("GET /find?q=tea&all=true by 00:ab:cd:ef:10:ff (cached)", "get <*> by <*> (cached)"),
            ("第3次重试失败", "第<*>次重试失败"),
            ("it may read and/or write", "it may read and/or write"),
        ] {
            assert_eq!(template(text), expected);
        }
    }

    #[test]
    fn outcomes_survive_masking() {
        for shape in ["job 7 {}", "job-7-{}", "ci.job.{}", "/jobs/7/{}", "Job7{}", "https://x.io/?s={}", "a.b.onJob{}"]
        {
            assert_ne!(
                template(&shape.replace("{}", "succeeded")),
                template(&shape.replace("{}", "failed")),
                "{shape}"
            );
        }
    }
}

//! The template of a text: its normalized form with counters, ids, times and paths masked.
//!
//! `Retry 2 of 5 for /var/job.log` becomes `retry <*> of <*> for <*>`. A word that tells how something ended is never
//! masked, even inside an id: `job-12-failed` becomes `<*>failed`.

use super::normalize::normalize;

pub const MASK: &str = "<*>";

pub fn template(text: &str) -> String {
    let text = normalize(text);
    let pieces = pieces(&text);
    let mut is_masked: Vec<bool> = pieces.iter().map(|piece| is_variable(piece)).collect();
    // A day, month or unit is a variable only beside a number: `may` and `sat` are words too.
    for at in (0..pieces.len()).rev().chain(0..pieces.len()) {
        let neighbour = |step: isize| {
            let mut others =
                (1..=3).map_while(|distance| at.checked_add_signed(step * distance).filter(|&at| at < pieces.len()));
            others.find(|&other| !matches!(pieces[other], " " | ",")).is_some_and(|other| is_masked[other])
        };
        is_masked[at] |= (is_calendar_word(pieces[at]) && (neighbour(1) || (pieces[at] != "may" && neighbour(-1))))
            || (is_unit(pieces[at]) && neighbour(-1));
    }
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
        for word in piece.split(|c: char| !c.is_alphabetic()).filter_map(outcome_in) {
            template.push_str(word);
            run_end = None;
        }
    }
    template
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
        } else if rest[length..].starts_with("://") || (length == 1 && rest[1..].starts_with(":\\")) {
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

fn is_variable(piece: &str) -> bool {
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
    const NAMES: &str = "january february march april may june july august september october november december \
                         monday tuesday wednesday thursday friday saturday sunday";
    word.len() >= 3
        && word.len() <= 9
        && NAMES.split(' ').any(|name| name == word || (word.len() == 3 && name.starts_with(word)))
}

fn is_unit(word: &str) -> bool {
    matches!(
        word,
        "b" | "kb"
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

/// The stem of an outcome inside a longer name, such as `fail` in `jobfailed`.
fn outcome_in(word: &str) -> Option<&str> {
    const STEMS: [&str; 6] = ["unsuccess", "succe", "fail", "reject", "denied", "abort"];
    if is_outcome(word) { Some(word) } else { STEMS.into_iter().find(|stem| word.contains(stem)) }
}

/// Words that say how something ended or what state it is in.
pub fn is_outcome(word: &str) -> bool {
    matches!(
        word,
        "succeeded"
            | "succeed"
            | "succeeds"
            | "success"
            | "successful"
            | "successfully"
            | "unsuccessful"
            | "failed"
            | "fail"
            | "fails"
            | "failing"
            | "failure"
            | "ok"
            | "passed"
            | "error"
            | "errored"
            | "denied"
            | "allowed"
            | "accepted"
            | "rejected"
            | "refused"
            | "aborted"
            | "cancelled"
            | "canceled"
            | "crashed"
            | "completed"
            | "finished"
            | "started"
            | "stopped"
            | "enabled"
            | "disabled"
            | "healthy"
            | "unhealthy"
            | "online"
            | "offline"
            | "up"
            | "down"
            | "true"
            | "false"
            | "not"
    )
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

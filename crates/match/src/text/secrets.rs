//! Credentials, told by their shape.
//!
//! `masked("connect to postgres://app:s3cr3t@db/main")` is `connect to postgres://app:[secret]@db/main`.
//!
//! One pattern finds the candidates in a single pass, and each kind then has its own test against false alarms. A UUID,
//! a hash or a commit id is a secret only where the text itself calls it one, as in `api_key=…`.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

const MASK: &str = "[secret]";

/// No secret takes in a double quote or half an escape, so JSON stays valid when one is replaced.
const CANDIDATES: &str = r#"(?x-u)
    (?: ^ | [^A-Za-z0-9] | \\[nrt] | %[0-9A-F]{2} )
    (?<issued>
        (?: sk- | [sr]k_(?:live|test)_ | whsec_ | gh[pousr]_ | github_pat_ | gl(?:pat|rt|dt)- | xox[abeprs]- | xapp- | xai-
          | hf_ | gsk_ | r8_ | npm_ | pypi- | pplx- | tvly- | nvapi- | pcsk_ | lsv2_ | lin_api_ | ntn_ | sbp_ | sb_secret_
          | shp(?:at|ss|ca)_ | do[opr]_v1_ | dckr_pat_ | tskey- | AIza | GOCSPX- | ya29\. | hvs\. | AGE-SECRET-KEY-
          | SG\.[\w-]{16,}\. | [0-9]{8,10}:AA ) [\w-]{20,}
      | (?:AKIA|ASIA) [A-Z0-9]{16} \b
      | eyJ [\w-]{8,} \. eyJ [\w-]{4,} \. [\w-]{10,}
    )
  | (?<block>
        -----BEGIN [A-Z0-9\x20]* PRIVATE\x20KEY (?:\x20BLOCK)? -----
        (?: (?: [^"-] | -[^"-] )* -----END [A-Z0-9\x20]+ ----- | (?: (?: \s | \\[nr] )+ [A-Za-z0-9+/=]{16,} )+ )
    )
  | (?: hooks\.slack\.com/services | discord(?:app)?\.com/api/webhooks ) / (?<hook> [\w/-]{30,} )
  | :// [^\s:/@"\\]* : (?<in_url> [^\s/"\\]+ ) @ [\w\[]
  | (?i: pass(?:word|wd|phrase) ) [\\"'`*]* (?: \x20* (?<assigned> [:=] ) | \x20+ (?i:is|was) :? \x20 ) [\x20\\"'`*]*
    (?<password> [!-~&&[^"'`\\,;]]{7,} [!-~&&[^"'`\\,;.)}\]]] )
  | (?i: (?<public> (?: public | pub | publishable | primary | foreign | cache | idempotency | page | next | continuation
                      | partition | object | dedupe? | session ) [\x20_-]? (?:key|token) )
       | (?<private> (?: api | access | auth | private | secret | refresh | bot | signing | encryption ) [\x20_-]? (?:key|token)
                   | secret | pass(?:word|wd) | bearer | authorization: \x20* basic )
       | key | token | credentials? )
    [\x20\t\\"'`*:=>]+ (?: (?i:is|was) [\x20\\"'`*:]+ )?
    (?<named> [A-Za-z0-9] [\w+/.~-]{14,} [\w+/-] ={0,2} )
"#;

/// Where the secrets of a text are, in order and without overlap.
pub fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    find_in_bytes(text.as_bytes())
}

/// As `find`, for a text that may be damaged. A secret begins and ends beside ASCII, so never inside a character.
pub fn find_in_bytes(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(CANDIDATES).expect("the pattern is tested"));
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            // Most texts have no candidate, and `find_at` says so without allocating.
            let candidate = PATTERN.captures_at(text, PATTERN.find_at(text, from)?.start())?;
            let (value, is_secret) = judge(&candidate)?;
            // A word that follows a label may itself hold a secret: `token: postgres://app:s3cr3t@db`.
            let labelled = candidate.name("named").or(candidate.name("password")).is_some();
            from = if labelled && !is_secret && value.len() <= SHORT { value.start - 1 } else { value.end };
            if is_secret {
                return Some(value);
            }
        }
    })
}

/// Only so long a value is read a second time, which keeps the search linear.
const SHORT: usize = 512;

/// The text with each secret replaced whole. Mask before shortening, since half a secret has lost its shape.
pub fn masked(text: &str) -> Cow<'_, str> {
    let mut shown = String::new();
    let mut copied = 0;
    for secret in find(text) {
        shown.push_str(&text[copied..secret.start]);
        shown.push_str(MASK);
        copied = secret.end;
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(shown + &text[copied..]) }
}

/// The candidate's value, and whether it is a secret.
fn judge(candidate: &Captures) -> Option<(Range<usize>, bool)> {
    let has = |group| candidate.name(group).is_some();
    let kinds = ["issued", "block", "hook", "in_url", "password", "named"];
    let (kind, found) = kinds.into_iter().find_map(|kind| Some((kind, candidate.name(kind)?)))?;
    let value = found.as_bytes();
    let is_secret = match kind {
        "in_url" => !is_placeholder(value),
        "password" => !is_placeholder(value) && (is_random(value) || is_chosen(value, has("assigned"))),
        "named" => !has("public") && is_random(value) && (has("private") || !is_hash(value)),
        _ => is_random(value) || pieces(value).any(|piece| piece.len() >= 16 && !is_placeholder(piece)),
    };
    Some((found.range(), is_secret))
}

fn pieces(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|byte| !byte.is_ascii_alphanumeric())
}

/// Generated tokens change between digits, small letters and capitals far more often than names do.
fn is_random(value: &[u8]) -> bool {
    let (mut pairs, mut digit_changes, mut humps) = (0, 0, 0);
    for pair in pieces(value).filter(|piece| piece.len() >= 8).flat_map(|piece| piece.windows(2)) {
        pairs += 1;
        digit_changes += usize::from(pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        humps += usize::from(pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    }
    pairs >= 12 && (digit_changes >= 4 || (digit_changes + humps) * 10 >= pairs * 3)
}

/// A password that a person made up. In a sentence, "the password is base64-encoded" must not count.
fn is_chosen(value: &[u8], assigned: bool) -> bool {
    let is_word = |piece: &[u8]| piece.len() >= 4 && piece.iter().all(u8::is_ascii_lowercase);
    value.iter().any(u8::is_ascii_digit)
        && value.iter().any(u8::is_ascii_alphabetic)
        && !value.iter().any(|byte| b"([".contains(byte))
        && (assigned || !pieces(value).any(is_word))
}

/// Hexadecimal digits or a UUID, perhaps after a name: `sha256-9f86…`.
fn is_hash(value: &[u8]) -> bool {
    pieces(value).filter(|piece| piece.len() >= 8).all(|piece| piece.iter().all(u8::is_ascii_hexdigit))
}

/// `${DB_PASSWORD}`, `<password>`, `[erased]`, `xxxx`, `YOUR_PASSWORD` and the like.
fn is_placeholder(value: &[u8]) -> bool {
    let lower = value.to_ascii_lowercase();
    let names_itself = [&b"pass"[..], b"password", b"passwd", b"pwd", b"pw", b"secret", b"token", b"redacted"];
    matches!(value, [b'$' | b'<' | b'{' | b'[', ..] | [b'%', b's' | b'(', ..])
        || lower.iter().all(|byte| b"x*.".contains(byte))
        || (!value.iter().any(u8::is_ascii_digit) && pieces(&lower).any(|piece| names_itself.contains(&piece)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANDOM: &str = "q7Lm2Xv9RtB4nZ8cKw1YhD6s";
    const HASH: &str = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b";
    const UUID: &str = "3f2b8c1e-9a4d-4e7b-b6c5-0d1e2f3a4b5c";

    #[test]
    fn a_secret_is_masked_whole_and_its_surroundings_stay() {
        let block = format!("-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n{RANDOM}");
        for (before, secret, after) in [
            ("use ", format!("sk-proj-{RANDOM}"), "."),
            ("密钥", format!("ghp_{RANDOM}"), "です"),
            (r#"{"note":"first\n"#, format!("xoxb-1234-{RANDOM}"), r#"\n"}"#),
            ("", format!("AKIA{}", "QWERTYUIOPASDFGH"), ""),
            ("Authorization: Bearer ", format!("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{RANDOM}"), "\r\n"),
            ("saved ", format!("{block}\n-----END RSA PRIVATE KEY-----"), " to disk"),
            ("", block, "\n(cut short)"),
            ("postgres://app:", "p@ss-wörd".into(), "@db:5432/main"),
            ("password: postgres://app:", "sesame".into(), "@db"),
            ("DB_PASSWORD=", "hunter2000".into(), "\nDEBUG=1"),
            ("Her password is ", "Tr0ub4dor&3".into(), "."),
            ("the token is `", RANDOM.into(), "`"),
            (r#"{\"apiKey\": \""#, HASH.into(), r#"\"}"#),
            ("API key: ", UUID.into(), ", then restart"),
        ] {
            let shown = format!("{before}{MASK}{after}");
            assert_eq!(masked(&format!("{before}{secret}{after}")), shown);
            assert_eq!(find(&shown).count(), 0, "{shown}");
        }
    }

    #[test]
    fn ids_names_and_placeholders_are_no_secrets() {
        for text in [
            format!("commit {HASH} closes {UUID}, in trace {RANDOM}"),
            format!(r#"{{"key":"{UUID}","token":"{HASH}","next_page_token":"{RANDOM}"}}"#),
            format!("public key: {RANDOM}"),
            format!("task-{RANDOM}"),
            format!("OPENAI_API_KEY=sk-{}", "x".repeat(40)),
            "sk-learn-compatible-estimators-v2 and hf_hub_download_with_retries".into(),
            "The password is base64-encoded; password = os.environ['PW1']".into(),
            "key: getUserAuthenticationSettings, token src/auth/oauth2/refresh_token.py".into(),
            "postgres://user:password@host, redis://:${PW}@host, http://host:8080/a@b".into(),
            "It runs from -----BEGIN PRIVATE KEY----- to -----END PRIVATE KEY-----".into(),
        ] {
            assert_eq!(masked(&text), text);
        }
    }
}

//! The rules that a database starts with, and how an older database comes by today's.
//!
//! A pattern is a list of alternatives. Those in a group named `unless…` are the look-alikes that must not alert, and
//! come first: in `no longer BLOCKED` such a group matches further left, and uses up the word that would have counted.

use crate::db::Db;
use crate::error::Result;

struct Rule {
    name: &'static str,
    /// The SHA-256 of each pattern that an earlier release installed. None for a rule that came with format 2.
    released: &'static [&'static str],
    alternatives: &'static [&'static str],
}

#[rustfmt::skip]
const RULES: [Rule; 8] = [
    Rule {
        name: "needs_operator",
        released: &["b0b10197da3ecd9ed0c6baa94ad0eaeb6a9692db436be15ac3e146797fec4a25"],
        alternatives: &[
            r"(?i)(?<unless>\b(no longer|not|never|nothing|no) (needs?|requires?|awaiting|waiting|blocked)\b",
            r"\bno \w+ \w+ (needed|required)",
            r"\b(needs?|requires?) (an? )?(human-\w+|input (validation|sanit|file|param)))",
            r"\b(needs?|requires?|awaiting|waiting (on|for)|blocked on) (an? |the )?@?({operator}|operator|(user )?(inputs?|approval|confirmation)\b)",
            r"(\buser|(^|\W){operator}) (input|approval|review|decision|action) (is )?(needed|required)\b",
        ],
    },
    Rule {
        name: "merge_landed",
        released: &["61a97f8acb5b550ca41b4666c53eb6829200a3e8765fec0666346aa5a3e429df"],
        alternatives: &[
            r"(?i)(?<unless>(\b(not|never)|n['’]t)( yet| been| be)* merged)",
            r"\bmerged:? ((PR|MR|pull request) ?([\w./-]*#|!)?|[#!])\d",
            r"(\b(PR|MR|pull request) ?[#!]?|#)\d+ ((was|is|got|has|been|now|just|successfully) )*merged\b",
            r#""state"\s*:\s*"merged""#,
            r"^REVIEW_VERDICT: (CLEAN|ISSUES)$",
        ],
    },
    Rule {
        name: "crash",
        released: &[
            "9b1fe6ab952a96ef15c783d4287107174e61c47505b4d8dbb31b79f30617ec49",
            "267b371a9de546b694ddf195109df700ecccd2bd8d9612d473da1d0acf005330",
        ],
        alternatives: &[
            r"(?i)(?<unless>\b(non-?|no )fatal|^crash: (none|no|0)($|[,;.])|(\b(not|never|nothing|none|no \w+|0)|n['’]t) crashed",
            r"\b(fix(ed|es|ing)?|handled|caught|expect(ed|s)|except|raises|no|not) (the |an? )?(?-i:[\w.]*(Error|Exception)|E[A-Z]{4,})\b(: E[A-Z]+)?)",
            r"\btraceback \(most recent call",
            // Two colons make a path, as in `std::panic::catch_unwind`.
            r"panic:([^:]|$)|\bpanicked at\b",
            r"\bfatal( error|:)",
            r"\bsegmentation fault\b|\bsegfault\b|\bSIG(SEGV|ABRT)\b|\bcore dumped\b|^crash:|\bcrashed\b",
            r"(?-i:\b[A-Z]\w*(Error|Exception)( \[\w+\])?: |\bError \[ERR_\w+\])",
            r"(?-i:\bE(NOENT|ACCES|NOSPC|MFILE|ADDRINUSE|CONNREFUSED|CONNRESET|NOTFOUND|TIMEDOUT|PIPE)\b)",
            r"\b(uncaught|unhandled) ?(exception|(promise ?)?rejection)",
        ],
    },
    Rule {
        name: "ci_red",
        released: &["bcf08f1ab506a9251959f95bbf15f037dfc1766ead419e8a79bff7343efd1141"],
        alternatives: &[
            r"(?i)(?<unless>\b(no|0|fixed( the)?) (fail(ed|ing) (CI|(required )?checks?)\b|(CI|(required )?checks?) (\w+ ){0,2}(fail|red\b)))",
            // A count of failures outweighs a zero elsewhere in the statement.
            r"\bCI\b.*\b[1-9]\d* ((tests?|jobs?|checks?) )?fail(ed|ing|ure)",
            // Otherwise the first word of failure after the subject decides.
            r"\b(CI|required (status )?checks?)\b.*?((?<unless_zero>\b(0|no|zero|without) ((tests?|jobs?|checks?) )?fail|fail(ed|ures) ?[=:] ?0\b)|fail(ed|ing|s|ure|\b)|\bred\b)",
            r"\bfail(ed|ing):? (CI|required (status )?checks?)\b",
            r"\bchecks (have |are )?fail(ed|ing)\b",
        ],
    },
    Rule {
        name: "blocked",
        released: &["a6c2f31785f5aebb835dae4fe7210d64090ef1c41575519791a435a214e34703"],
        alternatives: &[
            r"(?<unless>(?i:(\b(no longer|not|never)|n['’]t) blocked",
            // `blocked: no` is a denial, but `BLOCKED: no token` is a reason.
            r"\bblocked( ?= ?(0|none|no|false)\b| ?: ?((0|false)\b|(none|no) ?($|[,;.)]))))",
            // One piece of news, which needs_operator reports.
            r"\bAGENT_STATUS state=blocked needs operator)",
            r"\bBLOCKED\b",
            r"(?i:^blocked\b|\b(stat(us|e) ?[=:]|I am|I['’]m|still) ?blocked\b)",
        ],
    },
    Rule {
        name: "rate_limit",
        released: &[
            "da103f4bc4f256fd98cece4419a8670bbd82463f5225a33a4d55f1fab5d63636",
            "64b7d724cd337a8b760b81cac53cc86f537005d232be9fd4044ca24177c37367",
        ],
        alternatives: &[
            r"(?i)(?<unless>\b(not|no longer) rate.?limited)",
            // A share of 85% or more, before or after the name of the limit. What remains of a limit is no news.
            r"(^|[^\d.])(8[5-9]|9\d)(\.\d+)? *%((?<unless_left> (remaining|left))|.*(usage|\blimit|rate.?limit|quota))",
            r"(^|[^\d.])[1-9]\d\d(\.\d+)? *%((?<unless_all_left> (remaining|left))|[^%,;]{0,40}\b((rate|usage|weekly|daily|session).?limit|quota))",
            r"(rate.?limit|\busage limit|\bquota)(.*?[^\d.])??(8[5-9]|9\d|[1-9]\d\d)(\.\d+)? *%(?<unless_then_left> (remaining|left))?",
            r"\b(rate.?limit|usage limit|quota) (exceeded|reached|exhausted)\b",
            r"\brate.?limited\b|\bRateLimitError: |\bhit (the|a|my) (rate|usage).?limit",
        ],
    },
    Rule { name: "rate_limited_hard", released: &[], alternatives: &[r"\bAGENT_STATUS state=rate_limited_hard\b"] },
    Rule { name: "transcript_pipe_stale", released: &[], alternatives: &[r"\bTRANSCRIPT_PIPE_STALE\b"] },
];

impl Rule {
    /// A rule of the user's with the same name stays.
    fn add(&self, db: &Db) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO main.triage_rules (name, pattern) VALUES (?, ?)";
        db.run(sql, [self.name.into(), self.alternatives.join("|").as_str().into()]).map(drop)
    }
}

pub fn install(db: &Db) -> Result<()> {
    RULES.iter().try_for_each(|rule| rule.add(db))
}

/// Adds the rules that the old format lacked, and renews its patterns. One that was edited, deleted or disabled stays so.
pub fn renew(db: &Db, old_format: i64) -> Result<()> {
    for rule in &RULES {
        if rule.released.is_empty() && old_format < 2 {
            rule.add(db)?;
        }
        let stored = db.first("SELECT pattern FROM main.triage_rules WHERE name = ?", [rule.name.into()])?;
        if stored.is_some_and(|row| rule.released.contains(&&*super::digest(&row.string(0)))) {
            let sql = "UPDATE main.triage_rules SET pattern = ? WHERE name = ?";
            db.run(sql, [rule.alternatives.join("|").as_str().into(), rule.name.into()])?;
        }
    }
    Ok(())
}

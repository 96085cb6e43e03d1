//! The words that holds and templates know, as folded text has them.

pub const THAI_NOT: &str = "ไม่";

#[rustfmt::skip]
pub fn is_filler(word: &str) -> bool {
    matches!(word, "an" | "the" | "please" | "actually" | "basically" | "also" | "um" | "uh" | "的" | "啊" | "呀")
}

/// Words that often add nothing, but can: `just piano`, `not very good`.
pub fn is_emphasis(word: &str) -> bool {
    matches!(word, "just" | "really" | "very" | "simply" | "了" | "吧" | "呢")
}

/// With the words that reverse a statement as surely as `not` does.
#[rustfmt::skip]
pub fn is_negation(word: &str) -> bool {
    matches!(word,
        "no" | "not" | "never" | "none" | "nor" | "neither" | "nothing" | "nobody" | "nowhere" | "without" | "non"
        | "cannot" | "cant" | "dont" | "doesnt" | "didnt" | "isnt" | "wont" | "unless" | "except" | "hardly"
        | "rarely" | "seldom" | "barely" | "avoid" | "avoids" | "former" | "formerly" | "ex" | "stopped" | "quit"
        | "refuses" | "nicht" | "nichts" | "nie" | "niemals" | "kein" | "keine" | "keinen" | "keinem" | "keiner"
        | "keines" | "ohne" | "ne" | "pas" | "jamais" | "sans" | "aucun" | "aucune" | "nunca" | "jamás" | "sin"
        | "ningún" | "ninguna" | "não" | "sem" | "mai" | "senza" | "niet" | "geen" | "nooit" | "zonder" | "inte"
        | "ikke" | "aldrig" | "aldri" | "ei" | "nem" | "nu" | "bez" | "nigdy" | "değil" | "yok" | "не" | "нет"
        | "ни" | "никогда" | "без" | "ні" | "ніколи" | "δεν" | "μην" | "لا" | "لم" | "لن" | "ليس" | "לא" | "אין"
        | "नहीं" | "không" | "chưa" | "tidak" | "bukan" | "belum" | THAI_NOT | "不" | "没" | "沒" | "无" | "無" | "未"
        | "非" | "别" | "勿" | "莫" | "否" | "禁" | "な" | "ず" | "ん" | "안" | "못" | "≠" | "¬" | "!")
        || word.ends_with("n't")
        || word.strip_suffix("yor").is_some_and(|stem| ["mi", "mı", "mu", "mü"].iter().any(|part| stem.ends_with(part)))
        || word.starts_with(['않', '없'])
}

#[rustfmt::skip]
pub fn is_number_word(word: &str) -> bool {
    matches!(word,
        "zero" | "one" | "two" | "three" | "four" | "five" | "six" | "seven" | "eight" | "nine" | "ten" | "eleven"
        | "twelve" | "twenty" | "thirty" | "forty" | "fifty" | "sixty" | "seventy" | "eighty" | "ninety" | "hundred"
        | "thousand" | "million" | "billion" | "trillion" | "零" | "一" | "二" | "两" | "三" | "四" | "五" | "六"
        | "七" | "八" | "九" | "十" | "百" | "千" | "万" | "亿")
}

/// Words that say how something ended or what state it is in. They stay even inside an id or a path.
#[rustfmt::skip]
pub fn is_outcome(word: &str) -> bool {
    matches!(word,
        "succeeded" | "succeed" | "succeeds" | "success" | "successful" | "successfully" | "unsuccessful" | "failed"
        | "fail" | "fails" | "failing" | "failure" | "ok" | "passed" | "pass" | "error" | "errored" | "denied"
        | "deny" | "allowed" | "allow" | "accepted" | "rejected" | "refused" | "aborted" | "cancelled" | "canceled"
        | "crashed" | "killed" | "skipped" | "expired" | "timeout" | "done" | "completed" | "finished" | "started"
        | "stopped" | "enabled" | "disabled" | "healthy" | "unhealthy" | "reachable" | "unreachable" | "available"
        | "unavailable" | "valid" | "invalid" | "online" | "offline" | "up" | "down" | "true" | "false" | "not")
}

/// Words that are never the name of something, though they may be part of one.
#[rustfmt::skip]
pub fn is_action_or_state(word: &str) -> bool {
    matches!(word,
        "start" | "stop" | "begin" | "end" | "open" | "close" | "read" | "write" | "create" | "update" | "delete"
        | "add" | "remove" | "connect" | "disconnect" | "lock" | "unlock" | "login" | "logout" | "commit"
        | "rollback" | "abort" | "accept" | "reject" | "drop" | "block" | "on" | "off" | "yes" | "ready" | "busy"
        | "idle" | "lost" | "dead" | "alive" | "active" | "inactive" | "good" | "bad" | "green" | "yellow" | "red"
        | "high" | "low" | "trace" | "debug" | "info" | "notice" | "warn" | "err" | "alert" | "fatal" | "crit"
        | "critical" | "panic")
}

/// Nouns that are followed by a name.
#[rustfmt::skip]
pub fn takes_a_name(word: &str) -> bool {
    matches!(word,
        "user" | "username" | "account" | "host" | "hostname" | "node" | "table" | "queue" | "topic" | "device"
        | "interface")
}

/// Labels that are followed by a state.
#[rustfmt::skip]
pub fn names_a_state(label: &str) -> bool {
    const ENDINGS: [&str; 16] = [
        "status", "state", "result", "outcome", "level", "severity", "verdict", "reason", "error", "action", "health",
        "code", "conclusion", "decision", "event", "phase",
    ];
    ENDINGS.iter().any(|ending| label.ends_with(ending)) || matches!(label, "is" | "was" | "are" | "were" | "now")
}

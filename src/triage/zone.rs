//! The words by which a log names its time zone: `+01:00`, `UTC+2`, `CET`.

/// Seconds east of UTC.
pub type East = i32;

/// The offset in `+01:00`, `-0500`, `+2`, `UTC+2` or `GMT-05:30`.
pub fn offset(word: &str) -> Option<East> {
    let signed = word.strip_prefix("UTC").or_else(|| word.strip_prefix("GMT")).unwrap_or(word);
    let digits = signed.strip_prefix(['+', '-'])?;
    if !digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b':') {
        return None;
    }
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() > 2 => digits.split_at(digits.len() - 2),
        None => (digits, "0"),
    };
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let seconds = East::from(hours) * 3_600 + East::from(minutes) * 60;
    (hours < 24 && minutes < 60).then_some(if signed.starts_with('-') { -seconds } else { seconds })
}

/// Each offset that a zone's name stands for. Most names have one, and any other word has none.
pub fn offsets_named(name: &str) -> &'static [&'static str] {
    match name.trim_matches(['(', ')']) {
        "UTC" | "utc" | "GMT" | "gmt" | "UT" | "Z" | "WET" => &["+0"],
        "CET" | "MET" | "MEZ" | "WAT" | "WEST" => &["+1"],
        "CEST" | "MEST" | "MESZ" | "EET" | "CAT" | "SAST" => &["+2"],
        "EEST" | "MSK" | "EAT" | "IDT" | "TRT" => &["+3"],
        "IRST" => &["+3:30"],
        "GST" => &["+4", "-2"],
        "PKT" => &["+5"],
        "IST" => &["+5:30", "+1", "+2"],
        "NPT" => &["+5:45"],
        "BST" => &["+1", "+6"],
        "ICT" | "WIB" => &["+7"],
        "HKT" | "SGT" | "MYT" | "PHT" | "AWST" | "WITA" => &["+8"],
        "JST" | "KST" | "WIT" => &["+9"],
        "ACST" => &["+9:30"],
        "AEST" | "ChST" => &["+10"],
        "ACDT" => &["+10:30"],
        "AEDT" => &["+11"],
        "NZST" => &["+12"],
        "NZDT" => &["+13"],
        "NDT" => &["-2:30"],
        "BRT" | "ART" | "ADT" | "CLST" => &["-3"],
        "NST" => &["-3:30"],
        "EDT" | "CLT" => &["-4"],
        "AST" => &["-4", "+3"],
        "EST" | "CDT" | "COT" => &["-5"],
        "MDT" => &["-6"],
        "CST" => &["-6", "-5", "+8"],
        "MST" | "PDT" => &["-7"],
        "PST" | "AKDT" => &["-8"],
        "AKST" | "HDT" => &["-9"],
        "HST" => &["-10"],
        "SST" => &["-11", "+8"],
        _ => &[],
    }
}

/// Like `Europe/Berlin`. Its offset depends on the date, by rules that we do not carry.
pub fn is_region(word: &str) -> bool {
    const AREAS: [&str; 11] = [
        "Africa",
        "America",
        "Antarctica",
        "Arctic",
        "Asia",
        "Atlantic",
        "Australia",
        "Etc",
        "Europe",
        "Indian",
        "Pacific",
    ];
    word.split_once('/').is_some_and(|(area, _)| AREAS.contains(&area))
}

/// True if the word only says again that the offset is `east`, as `CET` does after `+01:00`.
pub fn restates(word: &str, east: East) -> bool {
    offset(word) == Some(east) || offsets_named(word).iter().any(|named| offset(named) == Some(east)) || is_region(word)
}

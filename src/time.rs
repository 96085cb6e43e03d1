//! Instants and durations, both as microseconds.
//!
//! `2026-01-01T01:00:00+01:00`, `2026-01-01 00:00:00`, `1767225600` and `1767225600000` are one instant.

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use rusqlite::types::{Value, ValueRef};

pub type Micros = i64;
pub const SECOND: Micros = 1_000_000;
pub const DAY: Micros = 86_400 * SECOND;
/// As seconds this is the year 5138, as milliseconds 1973.
const FIRST_MILLISECOND_COUNT: f64 = 1e11;

pub fn now() -> Micros {
    Timestamp::now().as_microsecond()
}

pub fn read(value: ValueRef) -> Option<Micros> {
    match value {
        ValueRef::Integer(count) => from_unix(count as f64),
        ValueRef::Real(count) => from_unix(count),
        ValueRef::Text(text) => parse(str::from_utf8(text).ok()?),
        ValueRef::Null | ValueRef::Blob(_) => None,
    }
}

fn from_unix(count: f64) -> Option<Micros> {
    let micros = count * if count.abs() >= FIRST_MILLISECOND_COUNT { 1e3 } else { 1e6 };
    let micros = micros.is_finite().then_some(micros.round() as Micros)?;
    Timestamp::from_microsecond(micros).is_ok().then_some(micros)
}

pub fn parse(text: &str) -> Option<Micros> {
    let text = text.trim();
    if let Ok(count) = text.parse() {
        return from_unix(count);
    }
    parse_iso(text).or_else(|| {
        // A zone after a space, as in `10:00:00 +0100` and `10:00:00 UTC`.
        let (stamp, zone) = text.rsplit_once(' ')?;
        let is_utc = ["utc", "gmt", "z"].iter().any(|name| zone.eq_ignore_ascii_case(name));
        let zone = if is_utc { "Z" } else { zone.starts_with(['+', '-']).then_some(zone)? };
        parse_iso(&format!("{}{zone}", stamp.trim_end()))
    })
}

fn parse_iso(text: &str) -> Option<Micros> {
    let pieces = Pieces::parse(text).ok()?;
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    Some(pieces.to_numeric_offset().unwrap_or(Offset::UTC).to_timestamp(civil).ok()?.as_microsecond())
}

fn timestamp(at: Micros) -> Timestamp {
    Timestamp::from_microsecond(at).unwrap_or_default()
}

/// Like `2026-01-01T00:00:00Z`, with a fraction only where there is one.
pub fn iso(at: Micros) -> String {
    timestamp(at).to_string()
}

pub fn iso_now() -> String {
    iso(now() / SECOND * SECOND)
}

/// Like `20260101T000000Z`, which is safe in a file name.
pub fn compact(at: Micros) -> String {
    timestamp(at).strftime("%Y%m%dT%H%M%SZ").to_string()
}

/// Reads `30 days`, `1 hour 30 minutes`, `2w` or a bare count of seconds. A month is 30 days, a year 365.
pub fn parse_duration(text: &str) -> Option<Micros> {
    let seconds = text.trim().parse::<f64>().ok().or_else(|| seconds_in(&text.to_lowercase()))?;
    (seconds >= 0.0 && seconds.is_finite()).then_some((seconds * 1e6).round() as Micros)
}

fn seconds_in(text: &str) -> Option<f64> {
    let mut rest = text.trim();
    let mut total = None;
    while !rest.is_empty() {
        let (count, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let after = after.trim_start();
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(after.len()));
        let unit = match unit {
            "s" | "sec" | "secs" | "second" | "seconds" => 1,
            "m" | "min" | "mins" | "minute" | "minutes" => 60,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3_600,
            "d" | "day" | "days" => 86_400,
            "w" | "week" | "weeks" => 7 * 86_400,
            "month" | "months" => 30 * 86_400,
            "y" | "year" | "years" => 365 * 86_400,
            _ => return None,
        };
        total = Some(total.unwrap_or(0.0) + count.parse::<f64>().ok()? * f64::from(unit));
        rest = after.trim_start_matches([' ', ',']);
    }
    total
}

/// How a table spells its times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    Seconds,
    RealSeconds,
    Milliseconds,
    Iso { separator: char, decimals: usize, zone: &'static str },
}

impl Spelling {
    pub const ISO: Self = Self::Iso { separator: 'T', decimals: 0, zone: "Z" };

    pub fn of(sample: ValueRef) -> Option<Self> {
        read(sample)?;
        let counted =
            |count: f64, small| if count.abs() >= FIRST_MILLISECOND_COUNT { Self::Milliseconds } else { small };
        Some(match sample {
            ValueRef::Integer(count) => counted(count as f64, Self::Seconds),
            ValueRef::Real(count) => counted(count, Self::RealSeconds),
            _ => {
                let text = sample.as_str().ok()?.trim();
                if let Ok(count) = text.parse() {
                    return Some(counted(count, Self::Seconds));
                }
                let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
                let has_offset = text.get(11..).is_some_and(|clock| clock.contains(['+', '-']));
                Self::Iso {
                    separator: if text.as_bytes().get(10) == Some(&b' ') { ' ' } else { 'T' },
                    decimals: fraction.bytes().take_while(u8::is_ascii_digit).count().min(6),
                    zone: match (text.ends_with(['Z', 'z']), has_offset) {
                        (true, _) => "Z",
                        (false, true) => "+00:00",
                        (false, false) => "",
                    },
                }
            }
        })
    }

    pub fn write(self, at: Micros) -> Value {
        match self {
            Self::Seconds => Value::Integer(at / SECOND),
            Self::RealSeconds => Value::Real(at as f64 / 1e6),
            Self::Milliseconds => Value::Integer(at / 1_000),
            Self::Iso { separator, decimals, zone } => {
                let whole = timestamp(at).strftime(&format!("%Y-%m-%d{separator}%H:%M:%S")).to_string();
                let fraction = format!(".{:06}", at.rem_euclid(SECOND));
                Value::Text(format!("{whole}{}{zone}", if decimals == 0 { "" } else { &fraction[..=decimals] }))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW_YEAR: Micros = 1_767_225_600 * SECOND;

    #[test]
    fn spellings_of_one_instant_agree() {
        for text in [
            "2026-01-01T00:00:00Z",
            "2026-01-01t00:00:00z",
            "2026-01-01 00:00:00",
            "2026-01-01T01:00:00+01:00",
            "2025-12-31 19:00:00 -0500",
            "2026-01-01 00:00:00,000 UTC",
            "20260101T000000Z",
            "2026-01-01",
            " 1767225600 ",
            "1767225600000",
        ] {
            assert_eq!(parse(text), Some(NEW_YEAR), "{text}");
        }
        for text in ["", "yesterday", "2026-13-01", "01/02/2026", "nan", "1e300"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn durations() {
        assert_eq!(parse_duration("30 Days"), Some(30 * DAY));
        assert_eq!(parse_duration("1h 30m"), Some(5_400 * SECOND));
        assert_eq!(parse_duration("90"), Some(90 * SECOND));
        for text in ["", "-1 day", "days", "3 fortnights", "inf"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }

    #[test]
    fn a_spelling_writes_what_it_read() {
        for text in ["2026-01-01 00:00:00", "2026-01-01T00:00:00.000Z", "2026-01-01T00:00:00.000000+00:00"] {
            assert_eq!(Spelling::of(text.into()).unwrap().write(NEW_YEAR), Value::Text(text.into()));
        }
    }
}

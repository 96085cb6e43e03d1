//! Reads the time at the start of a line, with every word that belongs to it, so that none is taken for the lane.
//!
//! ```text
//! 2026-03-02 09:00:00   PM        +0100 CET   m=+0.01         builder …
//! date and clock        half day  zone        Go's own clock  the rest
//! ```
//!
//! All but the first part are optional. A word that may belong to the time but cannot be read makes the line malformed.

use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use regex::Regex;
use serde::{Deserialize, Deserializer};

use super::zone::{self, East};
use crate::json;
use crate::time::{self, DAY, Micros};

/// Fewer digits than this at the start of a line are a counter, not Unix seconds.
const SHORTEST_UNIX_TIME: usize = 9;
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

const NO_TIME: &str = "it does not start with an ISO 8601 time";
const NO_YEAR: &str = "its time has no year; give the option year, such as 2026 or \"auto\"";
const NO_SUCH_DAY: &str = "its date or clock does not exist in the given year";
const BAD_CLOCK: &str = "its clock cannot be read; write it like 21:00:00";
const BAD_ZONE: &str = "its zone cannot be read; write the offset, like +01:00";
const SEVERAL_ZONES: &str = "its zone's name stands for several zones; write the offset, like +01:00";

/// A clock in a spelling that we do not read: `09.00.00`, `9am`, `at 09:00`, `Mon 09:00`, `090000`.
static ODD_CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(at |- |T|[A-Z][a-z]{2} )?[0-9]{1,2}([:.h-][0-9]{2}| ?[aApP][mM] )|^[0-9]{6} ")
        .expect("the pattern is valid")
});

/// The year of a syslog time, which states none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Year {
    Given(i16),
    /// The latest that does not put the time in the future.
    Auto,
}

impl<'de> Deserialize<'de> for Year {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        json::convert(deserializer, "a year like 2026, or \"auto\"", |json| {
            let spelled = json.as_str().map_or_else(|| json.to_string(), str::to_lowercase);
            if spelled == "auto" {
                return Some(Ok(Self::Auto));
            }
            spelled.parse().ok().filter(|year| (1970..9999).contains(year)).map(|year| Ok(Self::Given(year)))
        })
    }
}

pub fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// The words that are still to be read, without the brackets that may stand around a time.
struct Words<'a> {
    next: &'a str,
    after: &'a str,
    /// From the start of the next word.
    rest: &'a str,
}

impl<'a> Words<'a> {
    fn of(rest: &'a str) -> Self {
        let (next, after) = first_word(rest);
        Self { next: next.trim_matches(['[', ']']), after, rest }
    }

    fn take(&mut self) -> &'a str {
        std::mem::replace(self, Self::of(self.after)).next
    }
}

/// The instant, and the rest of the line.
pub fn read(line: &str, year: Option<Year>) -> Result<(Micros, &str), &'static str> {
    let mut words = Words::of(line);
    let first = words.take();
    let whole = first.split('.').next().unwrap_or_default();
    let (civil, own_offset) = if whole.bytes().all(|byte| byte.is_ascii_digit()) {
        // As Unix times, these counts of digits would lie before 2001 or after 2286.
        if !matches!(whole.len(), 12 | 14 | 17) {
            let at = time::parse(first).filter(|_| whole.len() >= SHORTEST_UNIX_TIME).ok_or(NO_TIME)?;
            return Ok((at, words.rest));
        }
        run_together(first, whole.len())?
    } else if let Some(month) = MONTHS.iter().position(|name| name.eq_ignore_ascii_case(first)) {
        syslog(month + 1, &mut words, year)?
    } else if first.len() != "2026-01-01".len() {
        iso(first)?
    } else if let Some(clock) = clock(words.next) {
        words.take();
        iso(&format!("{first}T{clock}"))?
    } else if ODD_CLOCK.is_match(words.rest) {
        return Err(iso(first).err().unwrap_or(BAD_CLOCK));
    } else {
        iso(first)?
    };
    let (civil, east) = match own_offset {
        Some(east) => {
            // After a time that has its own offset, a word like `CET` is the lane unless it agrees with that offset.
            if zone::restates(words.next, east) {
                words.take();
            }
            (civil, east)
        }
        None => (in_half_day(civil, &mut words)?, separate_zone(&mut words)?),
    };
    if words.next.starts_with("m=+") || words.next.starts_with("m=-") {
        words.take();
    }
    Ok((instant(civil, east).ok_or(NO_TIME)?, words.rest))
}

fn instant(civil: DateTime, east: East) -> Option<Micros> {
    Some(Offset::from_seconds(east).ok()?.to_timestamp(civil).ok()?.as_microsecond())
}

/// The date and the clock, and the offset if it is in the same word.
type Reading = Result<(DateTime, Option<East>), &'static str>;

fn iso(text: &str) -> Reading {
    let pieces = Pieces::parse(text).map_err(|_| NO_TIME)?;
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    Ok((civil, pieces.to_numeric_offset().map(Offset::seconds)))
}

/// `202603020900`, `20260302090000`, or `20260302090000123` with milliseconds.
fn run_together(word: &str, digits: usize) -> Reading {
    let (date, clock) = word.split_at("20260302".len());
    if digits == "20260302090000123".len() {
        let (clock, milliseconds) = clock.split_at("090000".len());
        return iso(&format!("{date}T{clock}.{milliseconds}"));
    }
    iso(&format!("{date}T{clock}"))
}

/// The word with two digits for its hour, if it starts like a clock.
fn clock(word: &str) -> Option<String> {
    let (hour, rest) = word.split_once(':')?;
    let hour = hour.parse::<u8>().ok().filter(|_| hour.len() <= 2)?;
    Some(format!("{hour:02}:{rest}"))
}

/// `Mar  2 09:00:00`, from its day on.
fn syslog(month: usize, words: &mut Words, year: Option<Year>) -> Reading {
    let day: u8 = words.take().parse().map_err(|_| NO_TIME)?;
    let clock = clock(words.take()).ok_or(NO_TIME)?;
    let in_year = |year: i16| iso(&format!("{year}-{month:02}-{day:02}T{clock}")).map_err(|_| NO_SUCH_DAY);
    // Some devices do write the year, after the clock.
    if let Ok(stated @ 1970..2100) = words.next.parse() {
        words.take();
        return in_year(stated);
    }
    match year.ok_or(NO_YEAR)? {
        Year::Given(year) => in_year(year),
        Year::Auto => {
            // A day's grace, for a writer whose zone is ahead of UTC.
            let tomorrow = jiff::Timestamp::from_microsecond(time::now() + DAY).unwrap_or_default();
            let latest = Offset::UTC.to_datetime(tomorrow);
            // Four years back is far enough to reach a 29 February.
            let mut readings = (0..=4).filter_map(|back| in_year(latest.year() - back).ok());
            readings.find(|(civil, _)| *civil <= latest).ok_or(NO_SUCH_DAY)
        }
    }
}

/// Applies an `AM` or a `PM` that follows. 12 AM is midnight, and 12 PM is noon.
fn in_half_day(civil: DateTime, words: &mut Words) -> Result<DateTime, &'static str> {
    // `[pm]` is a lane.
    let is = |names: [&str; 2]| {
        !words.rest.starts_with('[') && names.iter().any(|name| name.eq_ignore_ascii_case(words.next))
    };
    let hour = if is(["pm", "p.m."]) {
        civil.hour() % 12 + 12
    } else if !is(["am", "a.m."]) {
        return Ok(civil);
    } else if civil.hour() <= 12 {
        civil.hour() % 12
    } else {
        return Err(BAD_CLOCK);
    };
    words.take();
    civil.with().hour(hour).build().map_err(|_| BAD_CLOCK)
}

/// Reads a zone that follows in words of its own: `CET`, `UTC+2`, `UTC +2` or `+0100 CET`. With none, it is UTC.
fn separate_zone(words: &mut Words) -> Result<East, &'static str> {
    let named = zone::offsets_named(words.next);
    if !named.is_empty() {
        words.take();
    }
    if let Some(east) = zone::offset(words.next) {
        words.take();
        let is_name = !zone::offsets_named(words.next).is_empty() || zone::restates(words.next, east);
        if named.is_empty() && is_name {
            words.take();
        }
        return Ok(east);
    }
    let signed = words.next.trim_start_matches("UTC").trim_start_matches("GMT").strip_prefix(['+', '-']);
    let is_bad_offset = signed.is_some_and(|digits| digits.starts_with(|c: char| c.is_ascii_digit()));
    match named {
        [] if is_bad_offset || zone::is_region(words.next) => Err(BAD_ZONE),
        [] => Ok(0),
        [only] => zone::offset(only).ok_or(BAD_ZONE),
        _ => Err(SEVERAL_ZONES),
    }
}

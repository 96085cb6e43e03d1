//! The ways in which applications count time, and writing a time as they would.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use rusqlite::types::{Value, ValueRef};
use serde::{Deserialize, Serialize};

use super::{DAY, Micros, SECOND, timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeFormat {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
    Julian,
    Yyyymmdd,
    Excel,
    Apple,
    Chrome,
}

/// A number, or text that spells one.
pub fn number_in(value: ValueRef) -> Option<f64> {
    match value {
        ValueRef::Integer(count) => Some(count as f64),
        ValueRef::Real(count) => Some(count),
        ValueRef::Text(text) => str::from_utf8(text).ok()?.trim().parse().ok(),
        ValueRef::Null | ValueRef::Blob(_) => None,
    }
}

impl TimeFormat {
    /// The numbers that each format other than Unix time gives to the years from about 1990 to 2100. Apple's end in
    /// 2032, where Unix time's 2001 begins.
    pub const LOOKALIKES: [(Self, Range<f64>); 5] = [
        (Self::Excel, 30_000.0..75_000.0),
        (Self::Julian, 2_440_000.0..2_490_000.0),
        (Self::Yyyymmdd, 19_700_101.0..21_000_101.0),
        (Self::Apple, 1e8..1e9),
        (Self::Chrome, 1.2e16..1.6e16),
    ];

    /// The unit of a Unix time. 1e11 is the year 5138 as seconds and 1973 as milliseconds, and so on up.
    pub fn unix(count: f64) -> Self {
        match count.abs() {
            ..1e11 => Self::Seconds,
            ..1e14 => Self::Milliseconds,
            ..1e17 => Self::Microseconds,
            _ => Self::Nanoseconds,
        }
    }

    /// The format other than Unix time in which this number is a recent time.
    pub fn lookalike(count: f64) -> Option<Self> {
        Self::LOOKALIKES.iter().find(|(_, range)| range.contains(&count)).map(|(format, _)| *format)
    }

    /// Microseconds in one step of the count, and the count at the start of 1970. A date's digits have neither.
    pub fn scale(self) -> Option<(f64, f64)> {
        Some(match self {
            Self::Seconds => (1e6, 0.0),
            Self::Milliseconds => (1e3, 0.0),
            Self::Microseconds => (1.0, 0.0),
            Self::Nanoseconds => (1e-3, 0.0),
            Self::Julian => (DAY as f64, 2_440_587.5),
            Self::Excel => (DAY as f64, 25_569.0),
            Self::Apple => (1e6, -978_307_200.0),
            Self::Chrome => (1.0, 11_644_473_600e6),
            Self::Yyyymmdd => return None,
        })
    }

    pub fn read(self, count: f64) -> Option<Micros> {
        let Some((step, epoch)) = self.scale() else {
            let digits = count as i32;
            let date = Date::new((digits / 10_000).try_into().ok()?, (digits / 100 % 100) as i8, (digits % 100) as i8);
            return Some(Offset::UTC.to_timestamp(date.ok()?.into()).ok()?.as_microsecond());
        };
        let micros = ((count - epoch) * step).round();
        (micros.is_finite() && Timestamp::from_microsecond(micros as Micros).is_ok()).then_some(micros as Micros)
    }

    fn count(self, at: Micros) -> f64 {
        match self.scale() {
            Some((step, epoch)) => at as f64 / step + epoch,
            None => timestamp(at).strftime("%Y%m%d").to_string().parse().unwrap_or_default(),
        }
    }
}

/// How a column spells its times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    Count { format: TimeFormat, is_real: bool },
    Iso { separator: char, decimals: usize, zone: &'static str },
    Mail,
}

impl Spelling {
    pub const ISO: Self = Self::Iso { separator: 'T', decimals: 0, zone: "Z" };

    /// Without a `format`, a number is Unix time.
    pub fn of(sample: ValueRef, format: Option<TimeFormat>) -> Option<Self> {
        if let Some(count) = number_in(sample) {
            let format = format.unwrap_or(TimeFormat::unix(count));
            return Some(Self::Count { format, is_real: matches!(sample, ValueRef::Real(_)) });
        }
        super::read(sample)?;
        let text = sample.as_str().ok()?.trim();
        if !text.bytes().take(4).all(|byte| byte.is_ascii_digit()) {
            return Some(Self::Mail);
        }
        let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
        let zone = if text.matches(' ').count() > 2 {
            " +0000 UTC"
        } else if text.ends_with(['Z', 'z']) {
            "Z"
        } else if text.get(11..).is_some_and(|clock| clock.contains(['+', '-'])) {
            "+00:00"
        } else {
            ""
        };
        Some(Self::Iso {
            separator: if text.as_bytes().get(10) == Some(&b' ') { ' ' } else { 'T' },
            decimals: fraction.bytes().take_while(u8::is_ascii_digit).count().min(6),
            zone,
        })
    }

    pub fn write(self, at: Micros) -> Value {
        match self {
            Self::Count { format, is_real: true } => Value::Real(format.count(at)),
            Self::Count { format, is_real: false } => Value::Integer(format.count(at) as i64),
            Self::Mail => Value::Text(timestamp(at).strftime("%a, %d %b %Y %H:%M:%S +0000").to_string()),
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
    use super::TimeFormat::*;
    use super::*;

    #[test]
    fn each_format_counts_new_year_2026() {
        let counts = [
            (Julian, 2_461_041.5),
            (Excel, 46_023.0),
            (Yyyymmdd, 20_260_101.0),
            (Apple, 788_918_400.0),
            (Chrome, 13_411_699_200e6),
        ];
        for (format, count) in counts {
            assert_eq!(TimeFormat::lookalike(count), Some(format));
            assert_eq!(format.read(count), Some(1_767_225_600 * SECOND));
            assert_eq!(format.count(1_767_225_600 * SECOND), count);
        }
    }
}

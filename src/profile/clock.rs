//! How a table's time column is read.
//!
//! Text says what it is, and a number's size tells Unix seconds from milliseconds. But 46023 is a day in 2026 to Excel
//! and an hour in 1970 to Unix. Where a column could be either, an option that depends on it refuses.

use rusqlite::types::ValueRef;

use crate::db::value::to_json;
use crate::db::{Db, NO_PARAMS, Record};
use crate::error::{Result, excerpt, fail};
use crate::json;
use crate::schema::Table;
use crate::time::{self, DAY, Micros, SECOND, TimeFormat};

const SAMPLED_FROM_EACH_END: usize = 16;
/// A Unix time before 2001 is likelier to be another kind of count.
const EARLIEST_UNIX_TIME: Micros = 1_000_000_000 * SECOND;
const FURTHEST_AHEAD: Micros = 80 * 365 * DAY;

/// How much of the times an option relies on.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Order,
    Intervals,
    Dates,
}

#[derive(Clone)]
pub struct Clock {
    label: String,
    /// Stated, or plain from the values. `None` reads numbers as Unix time.
    pub format: Option<TimeFormat>,
    pub sample: Vec<Record>,
}

impl Clock {
    pub fn of(db: &Db, table: &Table, column: usize, stated: Option<TimeFormat>) -> Result<Self> {
        let (name, mut sample) = (table.list(&[column]), Vec::new());
        for direction in ["DESC", "ASC"] {
            let order = if table.module.is_some() {
                String::new()
            } else {
                format!("ORDER BY {} {direction}", table.list(&table.locator[..1]))
            };
            let sql = format!(
                "SELECT {name} FROM {} WHERE +{name} NOT IN (0, '0', '') {order} LIMIT {SAMPLED_FROM_EACH_END}",
                table.sql_name
            );
            let rows = db.all(&sql, NO_PARAMS)?;
            let is_all = rows.len() < SAMPLED_FROM_EACH_END;
            sample.extend(rows);
            if is_all {
                break;
            }
        }
        let mut clock =
            Self { label: format!("{}.{}", table.name, table.columns[column].name), format: stated, sample };
        // As Unix time these fall in 1970 or after 2350, which no application means.
        let is_plain =
            |format: &TimeFormat| matches!(format, TimeFormat::Julian | TimeFormat::Yyyymmdd | TimeFormat::Chrome);
        let fits_all = |format: &TimeFormat| {
            clock.numbers().all(|count| TimeFormat::lookalike(count) == Some(*format) && format.read(count).is_some())
        };
        clock.format = stated.or(clock.largest().and_then(TimeFormat::lookalike).filter(is_plain).filter(fits_all));
        Ok(clock)
    }

    fn numbers(&self) -> impl Iterator<Item = f64> {
        self.sample.iter().filter_map(|value| time::number_in(value.get(0)))
    }

    fn largest(&self) -> Option<f64> {
        self.numbers().reduce(f64::max)
    }

    #[inline]
    pub fn read(&self, value: ValueRef) -> Option<Micros> {
        match self.format.and_then(|format| Some((format, time::number_in(value)?))) {
            Some((format, count)) => format.read(count),
            None => time::read(value),
        }
    }

    /// As [`Self::read`], but not a stray number that looks like another format's, among Unix times or texts.
    pub fn read_date(&self, value: ValueRef) -> Option<Micros> {
        let lookalike = time::number_in(value).filter(|_| self.format.is_none()).and_then(TimeFormat::lookalike);
        // Apple's range is also Unix time before 2001, which is what it is in a column that has later ones.
        self.read(value).filter(|_| matches!(lookalike, None | Some(TimeFormat::Apple)))
    }

    /// Fails unless the column gives `option` what it needs.
    pub fn require(&self, option: &str, need: Need) -> Result<()> {
        let label = &self.label;
        if let Some(first) =
            self.sample.first().filter(|_| self.sample.iter().all(|time| self.read(time.get(0)).is_none()))
        {
            fail!(
                Ambiguous,
                "\"{option}\" cannot read {label}, which holds values like {}; name another column in \"time\", give \
                 \"time_format\" for numbers, or use SQL of your own in \"where\" or \"order_by\"",
                excerpt(&to_json(first.get(0)).to_string())
            );
        }
        let Some(largest) = self.largest().filter(|_| self.format.is_none()) else { return Ok(()) };
        let lookalike = TimeFormat::lookalike(largest);
        let as_unix = TimeFormat::unix(largest).read(largest).unwrap_or(Micros::MAX);
        let is_doubtful = match need {
            Need::Order => false,
            // Apple counts seconds too, and small numbers are seconds since some start.
            Need::Intervals => {
                lookalike.is_some_and(|format| format != TimeFormat::Apple) || as_unix > time::now() + FURTHEST_AHEAD
            }
            // 2026030209, an hour of a day, would be in 2034.
            Need::Dates => {
                let is_ahead = |count| TimeFormat::unix(count).read(count) > Some(time::now() + 365 * DAY);
                !(EARLIEST_UNIX_TIME..time::now() + FURTHEST_AHEAD).contains(&as_unix) || self.numbers().all(is_ahead)
            }
        };
        if is_doubtful {
            let guess =
                lookalike.map_or(String::new(), |format| format!(", but looks like {} time", json::name_of(format)));
            fail!(
                Ambiguous,
                "\"{option}\" cannot tell how {label} counts time: {largest} is no recent Unix time{guess}; say which in \
                 \"time_format\": seconds, milliseconds, microseconds, nanoseconds, julian, yyyymmdd, excel, apple or chrome"
            );
        }
        Ok(())
    }
}

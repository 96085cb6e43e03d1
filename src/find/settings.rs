//! The finders' options.

use serde_json::Value as Json;

use crate::error::{Result, fail};
use crate::limits;
use crate::options::Options;
use crate::text::tokens::Tokens;
use crate::time::Micros;

pub const OPTIONS: &[&str] = &[
    "mode",
    "keep",
    "min_group",
    "gap",
    "consecutive",
    "where",
    "threshold",
    "tokens",
    "min_length",
    "hold",
    "threads",
    "max_pairs",
];
/// Below this many rows, starting threads costs more than it saves.
const ROWS_PER_THREAD: usize = 2_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Exact,
    Normalized,
    Template,
    Similar,
}

const MODES: &[(&str, Mode)] = &[
    ("exact", Mode::Exact),
    ("normalized", Mode::Normalized),
    ("template", Mode::Template),
    ("similar", Mode::Similar),
];

#[derive(Clone, PartialEq)]
pub enum Keep {
    First,
    Last,
    OrderBy(String),
}

pub struct Settings {
    pub mode: Mode,
    pub keep: Keep,
    pub min_group: usize,
    pub gap: Option<Micros>,
    pub consecutive: bool,
    pub threshold: f64,
    pub tokens: Tokens,
    /// As given. Its default depends on the finder.
    pub min_length: Option<usize>,
    pub hold: bool,
    pub max_pairs: usize,
    threads: Option<usize>,
}

impl Settings {
    pub fn parse(options: &Options) -> Result<Self> {
        let keep = match options.get("keep") {
            Some(object @ Json::Object(_)) => {
                match Options::from_json("\"keep\"", object, &[&["order_by"]])?.text("order_by")? {
                    Some(order) => Keep::OrderBy(order.to_owned()),
                    None => fail!("\"keep\" needs an order, like {{\"order_by\":\"importance DESC\"}}"),
                }
            }
            _ if options.choice("keep", &[("first", false), ("last", true)])? == Some(true) => Keep::Last,
            _ => Keep::First,
        };
        let in_range = |json: &Json| json.as_f64().filter(|threshold| *threshold > 0.0 && *threshold <= 1.0);
        Ok(Self {
            mode: options.choice("mode", MODES)?.unwrap_or(Mode::Exact),
            keep,
            min_group: options.count("min_group", 1)?.unwrap_or(2),
            gap: options.duration("gap")?,
            consecutive: options.flag("consecutive")?.unwrap_or(false),
            threshold: options.typed("threshold", "a number above 0 and at most 1", in_range)?.unwrap_or(0.8),
            tokens: options.choice("tokens", Tokens::NAMES)?.unwrap_or_default(),
            min_length: options.count("min_length", 0)?,
            hold: options.flag("hold")?.unwrap_or(true),
            max_pairs: options.count("max_pairs", 1)?.unwrap_or(limits::PAIRS),
            threads: options.count("threads", 1)?,
        })
    }

    pub fn mode_name(&self) -> &'static str {
        MODES.iter().find(|(_, mode)| *mode == self.mode).map_or("", |(name, _)| name)
    }

    pub fn threads_for(&self, rows: usize) -> usize {
        let most = (rows / ROWS_PER_THREAD).clamp(1, limits::THREADS);
        let available =
            || if most == 1 { 1 } else { std::thread::available_parallelism().map_or(1, usize::from).min(8) };
        self.threads.unwrap_or_else(available).min(most)
    }
}

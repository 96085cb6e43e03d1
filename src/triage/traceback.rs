//! Joins the lines of a Python traceback or a JavaScript stack into one line, which names the error.
//!
//! ```text
//! 09:00:00 api Traceback (most recent call last):
//!   File "app.py", line 3, in <module>          →      09:00:00 api KeyError: 'name'
//! KeyError: 'name'
//! ```
//!
//! Its lines may be bare, or each have a time and a lane. Other lanes' lines wait behind an open traceback, so that the
//! log's order is kept. A heading that no traceback follows stays as it is.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;

use super::line::Line;

pub const HEADING: &str = "Traceback (most recent call last):";
const MOST_WAITING: usize = 1_000;
const MOST_WAITING_BYTES: usize = 1 << 20;

fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// After frames, any dotted or capitalised name can be an exception's.
static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| compiled(r"^(([\w<>]+\.)+\w+: |([\w<>]+\.)*_?\p{Lu}\w*(: |:?$))"));
static ERROR: LazyLock<Regex> = LazyLock::new(|| compiled(r"^(Uncaught )?[\w.]*(Error|Exception)( \[\w+\])?(: |:?$)"));
static STACK_FRAME: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"^at \S.*(:\d+:\d+\)?|\((<anonymous>|native|index \d+)\))( \{)?$"));

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Heading,
    /// A frame's source may follow.
    Frame,
    Source,
    /// The exception is named, but another may have been raised while it was handled.
    Named,
    Chained,
    /// An error that a JavaScript stack may follow.
    Error,
    Closed,
}

struct Waiting {
    line: Line<'static>,
    stage: Stage,
    /// What the logger writes before each line, such as a level.
    prefix: String,
}

impl Waiting {
    /// Takes in the lane's next line if it is part of the traceback, and else closes.
    fn absorb(&mut self, text: &str, indent: usize) -> bool {
        use Stage::*;
        let (text, indent) = match text.strip_prefix(&self.prefix).filter(|_| !self.prefix.is_empty()) {
            Some(rest) => (rest.trim_start(), rest.len().saturating_sub(rest.trim_start().len() + 1)),
            None => (text, indent),
        };
        // An exception group draws its traceback in a box.
        let (is_boxed, text) = (text.starts_with(['|', '+']), text.trim_start_matches(['|', '+', '-', ' ']));
        let is_nested = indent > self.line.indent;
        let is_error = ERROR.is_match(text);
        self.stage = match self.stage {
            Error if STACK_FRAME.is_match(text) => {
                self.line.is_crash = true;
                Error
            }
            Error | Closed => Closed,
            Chained if text.ends_with(HEADING) => Heading,
            Named if text.starts_with("During handling of the above") || text.starts_with("The above exception") => {
                Chained
            }
            Named if is_boxed => Named,
            Named | Chained => Closed,
            _ if text.starts_with("File \"") => Frame,
            Frame | Source if is_nested && !(is_boxed && is_error) => Source,
            stage if is_error || (stage != Heading && EXCEPTION.is_match(text)) => {
                (self.line.text, self.line.is_crash) = (text.to_owned().into(), true);
                Named
            }
            Heading if is_nested => Source,
            // Some loggers trim each line.
            Frame => Source,
            Source if text.chars().all(|c| matches!(c, '^' | '~')) => Source,
            _ => Closed,
        };
        self.stage != Closed
    }
}

fn opening(text: &str) -> Stage {
    if text.ends_with(HEADING) {
        Stage::Heading
    } else if (text.contains("Error") || text.contains("Exception")) && ERROR.is_match(text) {
        Stage::Error
    } else {
        Stage::Closed
    }
}

#[derive(Default)]
pub struct Joiner {
    waiting: VecDeque<Waiting>,
    bytes: usize,
}

impl Joiner {
    fn open_in(&mut self, lane: &str) -> Option<&mut Waiting> {
        self.waiting.iter_mut().rfind(|earlier| earlier.line.lane == lane).filter(|last| last.stage != Stage::Closed)
    }

    /// Returns the line if nothing keeps it waiting.
    pub fn push<'a>(&mut self, line: Line<'a>) -> Option<Line<'a>> {
        if self.open_in(&line.lane).is_some_and(|open| open.absorb(&line.text, line.indent)) {
            return None;
        }
        let stage = opening(&line.text);
        if stage == Stage::Closed && self.waiting.is_empty() {
            return Some(line);
        }
        let prefix = line.text.strip_suffix(HEADING).filter(|prefix| !prefix.contains('|')).unwrap_or_default();
        let prefix = prefix.trim().to_owned();
        self.bytes += line.text.len();
        self.waiting.push_back(Waiting { line: line.into_owned(), stage, prefix });
        None
    }

    /// Takes a line that has no time and lane of its own, and is given those of the line before. False if it belongs to
    /// no crash.
    pub fn push_bare(&mut self, line: Line) -> bool {
        // Another lane may have written in between.
        let open = self.waiting.iter_mut().rfind(|earlier| earlier.stage != Stage::Closed);
        if open.is_some_and(|open| open.absorb(&line.text, open.line.indent + line.indent)) {
            return true;
        }
        if opening(&line.text) == Stage::Closed {
            return line.indent > 0 && STACK_FRAME.is_match(&line.text);
        }
        self.push(line).is_none()
    }

    /// The next line that is complete, or at the end of the input any that is left.
    pub fn pop(&mut self, is_at_end: bool) -> Option<Line<'static>> {
        let is_overdue = is_at_end || self.waiting.len() > MOST_WAITING || self.bytes > MOST_WAITING_BYTES;
        if !is_overdue && self.waiting.front()?.stage != Stage::Closed {
            return None;
        }
        let line = self.waiting.pop_front()?.line;
        self.bytes = if self.waiting.is_empty() { 0 } else { self.bytes.saturating_sub(line.text.len()) };
        Some(line)
    }
}

/// Where a traceback starts that has frames but no last line yet, if these lines end in one.
pub fn unfinished(bytes: &[u8], parse: impl Fn(&[u8]) -> Option<Line>) -> Option<usize> {
    let heading = memchr::memmem::rfind(bytes, HEADING.as_bytes())?;
    let start = memchr::memrchr(b'\n', &bytes[..heading]).map_or(0, |end| end + 1);
    let mut lines =
        bytes[start..].split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")).filter_map(parse);
    let mut joiner = Joiner::default();
    joiner.push(lines.next()?);
    let open = joiner.waiting.front_mut()?;
    let is_whole = lines.all(|line| open.absorb(&line.text, line.indent));
    (is_whole && matches!(open.stage, Stage::Frame | Stage::Source)).then_some(start)
}

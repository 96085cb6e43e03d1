//! Users' regular expressions. Matching takes time linear in the text, whatever the pattern.

use std::cell::RefCell;
use std::rc::Rc;

pub use regex::bytes::Regex as Pattern;

use crate::error::{Error, Result, excerpt};

const MOST_REMEMBERED: usize = 16;

pub fn compile(pattern: &str) -> Result<Pattern> {
    Pattern::new(pattern).map_err(|error| {
        let cause = error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
        Error::Invalid(format!(
            "the pattern \"{}\" is bad: {cause}; write it in the syntax of Rust's regex crate, which has no look-around or back-references",
            excerpt(pattern)
        ))
    })
}

/// For a function that is called once for each row.
pub fn remembered(pattern: &str) -> Result<Rc<Pattern>> {
    thread_local!(static RECENT: RefCell<Vec<Rc<Pattern>>> = RefCell::default());
    RECENT.with_borrow_mut(|recent| {
        if let Some(known) = recent.iter().find(|known| known.as_str() == pattern) {
            return Ok(known.clone());
        }
        recent.insert(0, Rc::new(compile(pattern)?));
        recent.truncate(MOST_REMEMBERED);
        Ok(recent[0].clone())
    })
}

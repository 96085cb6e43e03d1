//! What can go wrong here. A message gives the cause and the way out.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub enum Error {
    Invalid(String),
    Limit(String),
    OutOfMemory,
    /// What the caller's own [`crate::parallel::Watch`] failed with.
    Stopped(Box<dyn std::any::Any + Send>),
}

/// Returns from the function with an [`Error`] that has a formatted message.
macro_rules! fail {
    ($kind:ident, $($format:tt)*) => {
        return Err($crate::error::Error::$kind(format!($($format)*)))
    };
}
pub(crate) use fail;

/// The start of a text, short enough for a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

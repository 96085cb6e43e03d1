//! Candidates that share most of their tokens. Nothing here knows of SQLite.

pub mod corpus;
pub mod join;
mod numbering;
pub mod survivors;

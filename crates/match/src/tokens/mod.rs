//! Candidates that share most of their tokens. Nothing here knows of SQLite.

pub mod corpus;
pub mod join;
mod kernel;
mod lists;
mod numbering;
mod partners;
pub mod survivors;
pub mod threshold;

//! Keeps a store small: retention, compaction, erasing, and the policies that do these unattended.

pub mod compact;
pub mod erase;
mod needle;
pub mod policy;
pub mod prune;
pub mod run;
pub mod traces;
mod vacuum;

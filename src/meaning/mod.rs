//! What texts mean to each other, as far as their wording and the host's own SQL functions can tell.
//!
//! The extension holds no model. `embed` and `judge` name functions, which [`Answers`] calls and remembers. [`relate`]
//! weighs the verdicts against the wording, and knows nothing of the database.

mod answers;
mod counsel;
mod relations;

use serde::{Deserialize, Serialize};

pub use self::answers::Answers;
pub use self::counsel::{Counsel, Docket};
pub use self::relations::{Doubt, Relations, Replaced, relate};

/// The names of SQL functions.
#[derive(Clone, Default, Deserialize)]
pub struct Functions {
    pub embed: Option<String>,
    pub judge: Option<String>,
}

/// What a judge says of an older text and a newer one.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    OlderCovers,
    NewerCovers,
    Replaces,
    Distinct,
}

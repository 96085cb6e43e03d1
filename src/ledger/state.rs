//! The ways in which a row can be out of use.

use rusqlite::types::ValueRef;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Retired,
    Noise,
    Retracted,
    /// Still live, but left out of `orient_events`.
    Suppressed,
    Superseded,
    Duplicate,
}

impl State {
    /// As the ledger stores it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Retired => "retired",
            Self::Noise => "noise",
            Self::Retracted => "retracted",
            Self::Suppressed => "suppressed",
            Self::Superseded => "superseded",
            Self::Duplicate => "duplicate",
        }
    }

    /// `None` for NULL, which is a live row's.
    pub fn read(stored: ValueRef) -> Option<Self> {
        let name = stored.as_str().ok()?;
        let others = [Self::Noise, Self::Retracted, Self::Suppressed, Self::Superseded, Self::Duplicate];
        Some(others.into_iter().find(|state| state.name() == name).unwrap_or(Self::Retired))
    }

    pub fn is_live(state: Option<Self>) -> bool {
        matches!(state, None | Some(Self::Suppressed))
    }
}

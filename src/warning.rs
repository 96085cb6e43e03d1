//! What a call went ahead with, but its caller should hear of.

use serde::ser::{Serialize, SerializeMap, Serializer};

/// The names in a report's `warning_kinds`. Programs match on them, so none is ever renamed.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WarningKind {
    IgnoredOption,
    NothingToDo,
    OutdatedProfile,
    /// Inference holds copies back, or keeps equal texts apart.
    RowsKept,
    /// Rows of a transcript or a derived table go, or rows that the application mirrors elsewhere.
    ApplicationState,
    StillVisible,
    AlreadyRetired,
    LastCopy,
    DanglingReference,
    Unreadable,
    NotChecked,
    TriggerEffect,
    Final,
    SetUp,
    Log,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    pub kind: WarningKind,
    pub message: String,
}

/// In a report, the lists `warnings` and `warning_kinds`, side by side. Both are left out when empty.
#[derive(Clone, Debug, Default)]
pub struct Warnings(pub Vec<Warning>);

impl Warnings {
    /// A repeat is dropped.
    pub fn add(&mut self, kind: WarningKind, message: impl Into<String>) {
        let warning = Warning { kind, message: message.into() };
        if !self.0.contains(&warning) {
            self.0.push(warning);
        }
    }

    pub fn append(&mut self, other: &Self) {
        for warning in &other.0 {
            self.add(warning.kind, &warning.message);
        }
    }
}

impl Serialize for Warnings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut lists = serializer.serialize_map(None)?;
        if !self.0.is_empty() {
            lists.serialize_entry("warnings", &Vec::from_iter(self.0.iter().map(|warning| &warning.message)))?;
            lists.serialize_entry("warning_kinds", &Vec::from_iter(self.0.iter().map(|warning| warning.kind)))?;
        }
        lists.end()
    }
}

/// Adds a formatted warning of a [`WarningKind`].
macro_rules! caution {
    ($warnings:expr, $kind:ident, $($format:tt)*) => {
        $warnings.add($crate::warning::WarningKind::$kind, format!($($format)*))
    };
}
pub(crate) use caution;

//! What a finding offers its reader to do next. It is data, which SQL and the command each spell in their own way.
//!
//! Every step gets run by somebody, so each is a preview.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

use crate::db::quote;
use crate::json::{self, Json};

#[derive(Clone)]
pub enum Step {
    /// With nothing to `take`, the safe findings.
    Clean {
        table: String,
        take: Option<String>,
    },
    PurgeRetired {
        table: String,
    },
    ShowRepeats {
        table: String,
    },
    Review {
        table: String,
    },
    PruneSeries {
        table: String,
        keep_last: usize,
        per: Vec<String>,
    },
    PruneOld {
        table: String,
        older_than: &'static str,
    },
    Relabel {
        column: String,
    },
    ShowFinding {
        id: String,
    },
    EraseFound,
    Compact,
    ForgetBatches {
        older_than: &'static str,
    },
    DeleteBackups {
        keep: usize,
    },
}

/// The statement that calls a writer.
pub fn call(function: &str, table: Option<&str>, options: &Json) -> String {
    let arguments = table.map(quote::string).into_iter().chain([quote::string(&options.to_string())]);
    format!("SELECT {function}({});", quote::join(arguments, ", "))
}

impl Step {
    pub fn sql(&self) -> String {
        let listing =
            |function: &str, argument: &str| format!("SELECT * FROM {function}({});", quote::string(argument));
        match self {
            Self::Clean { table, take: None } => call("tidy_clean", None, &json!({"table": table})),
            Self::Clean { table, take } => call("tidy_clean", None, &json!({"table": table, "take": take})),
            Self::PurgeRetired { table } => call("tidy_purge", Some(table), &json!({"retired": true})),
            Self::ShowRepeats { table } => listing("dup_rows", table),
            Self::Review { table } => listing("dup_review", table),
            Self::PruneSeries { table, keep_last, per } => {
                call("tidy_prune", Some(table), &json!({"keep_last": keep_last, "per": per}))
            }
            Self::PruneOld { table, older_than } => call("tidy_prune", Some(table), &json!({"older_than": older_than})),
            Self::Relabel { column } => listing("dup_labels", column),
            Self::ShowFinding { id } => listing("tidy_finding_rows", id),
            Self::EraseFound => r#"SELECT tidy_erase(NULL, '{"found":true}');"#.to_owned(),
            Self::Compact => call("tidy_compact", None, &json!({})),
            Self::ForgetBatches { older_than } => call("tidy_compact", None, &json!({"older_than": older_than})),
            Self::DeleteBackups { keep } => call("tidy_compact", None, &json!({"keep_backups": keep})),
        }
    }

    /// The command's name, and the arguments that follow the database.
    pub fn command(&self) -> Option<Vec<String>> {
        let words = |words: &[&str]| Some(words.iter().map(|&word| word.to_owned()).collect());
        match self {
            Self::Clean { table, take: None } => words(&["clean", "--table", table, "--take", "safe"]),
            Self::Clean { table, take: Some(take) } => words(&["clean", "--table", table, "--take", take]),
            Self::PurgeRetired { table } => {
                words(&["clean", "--table", table, "--ids", &json::write(&json!({"retired": true}))])
            }
            Self::ShowRepeats { .. } | Self::ShowFinding { .. } => None,
            Self::EraseFound => words(&["erase", "--found"]),
            Self::Review { .. } => words(&["review"]),
            Self::PruneSeries { table, keep_last, per } => {
                words(&["prune", "--table", table, "--keep-last", &keep_last.to_string(), "--per", &per.join(",")])
            }
            Self::PruneOld { table, older_than } => words(&["prune", "--table", table, "--older-than", older_than]),
            Self::Relabel { column } => words(&["relabel", column]),
            Self::Compact => words(&["compact"]),
            Self::ForgetBatches { older_than } => words(&["compact", "--older-than", older_than]),
            Self::DeleteBackups { keep } => words(&["compact", "--keep-backups", &keep.to_string()]),
        }
    }
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut spellings = serializer.serialize_map(None)?;
        spellings.serialize_entry("sql", &self.sql())?;
        spellings.serialize_entry("command", &self.command())?;
        spellings.end()
    }
}

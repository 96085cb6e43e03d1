//! The options that describe a table. A preset, a stored profile and a call each give one layer of them.

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::mark::MarkOption;
use crate::json::{self, Json, Nullable};
use crate::schema::predicate::{HoldsSql, Sql, holds_sql};
use crate::time::TimeFormat;

#[derive(Clone, Default, Deserialize)]
pub struct Layer {
    pub text: Option<Vec<TermOption>>,
    pub scope: Option<Vec<TermOption>>,
    /// An empty list says that there is none.
    pub time: Option<Vec<String>>,
    pub time_format: Option<TimeFormat>,
    pub exclude: Option<Sql>,
    pub include_types: Option<Vec<String>>,
    pub protect: Option<Sql>,
    #[serde(default)]
    pub soft_delete: Nullable<MarkOption>,
    pub references: Option<Vec<NamedReference>>,
    pub kind: Option<Kind>,
    pub roles: Option<IndexMap<String, Role>>,
    pub prefer: Option<Sql>,
    pub combine: Option<IndexMap<String, Combine>>,
    pub vectors: Option<VectorsOption>,
    pub follow: Option<Follow>,
    /// The table that the caller named, where a prune works on another. The options are still about this one.
    #[serde(skip)]
    pub named_table: Option<String>,
    /// True where a finding gave `text`, which then says what to look at, and not that the other columns can be lost.
    #[serde(skip)]
    pub has_guessed_text: bool,
}

holds_sql!(Layer: text, scope, exclude, protect, references, prefer);

/// Which of the references that nothing declares a batch follows.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Follow {
    Proved,
    Likely,
}

/// What a table's rows are, and so whether a repeat is noise.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Facts,
    Records,
    Transcript,
    Derived,
}

/// What it means when two rows with equal text differ in a column.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// They are not copies.
    Owner,
    /// The copy is held.
    Payload,
    /// As for a payload. It says where the row came from.
    Label,
    Bookkeeping,
    Key,
    Text,
    Time,
    Mark,
}

/// How a survivor takes in its copies' values.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Combine {
    Sum,
    Max,
    Min,
    Union,
    Fill,
}

/// An item of `text` or `scope`.
#[derive(Clone, PartialEq)]
pub enum TermOption {
    Column(String),
    Expression(Sql),
}

#[derive(Deserialize, Serialize)]
struct Expression {
    sql: Sql,
}

impl<'de> Deserialize<'de> for TermOption {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        json::convert(deserializer, "a name or a list of names, each of which may be {\"sql\":\"…\"}", |json| {
            match json {
                Json::String(name) => Some(Ok(Self::Column(name.clone()))),
                Json::Object(_) => {
                    Some(json::read("an expression", json).map(|Expression { sql }| Self::Expression(sql)))
                }
                _ => None,
            }
        })
    }
}

impl Serialize for TermOption {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Column(name) => name.serialize(serializer),
            Self::Expression(sql) => Expression { sql: sql.clone() }.serialize(serializer),
        }
    }
}

impl HoldsSql for TermOption {
    fn trust(&mut self) {
        if let Self::Expression(sql) = self {
            sql.trust();
        }
    }
}

/// Where the application keeps its embeddings.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum VectorsOption {
    /// False, for words alone.
    Off(bool),
    Column(String),
    Elsewhere(VectorTable),
}

#[derive(Clone, Deserialize, Serialize)]
pub struct VectorTable {
    pub table: String,
    pub column: String,
    /// That table's columns that hold a row's key.
    pub key: Option<Vec<String>>,
    /// The columns that they point at, if not the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Vec<String>>,
}

impl<'de> Deserialize<'de> for VectorsOption {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        json::convert(deserializer, "a column, false, or {\"table\":…,\"column\":…,\"key\":…}", |json| match json
        {
            Json::String(name) => Some(Ok(Self::Column(name.clone()))),
            Json::Object(_) => Some(json::read("vectors", json).map(Self::Elsewhere)),
            other => (json::as_flag(other) == Some(false)).then_some(Ok(Self::Off(false))),
        })
    }
}

/// What becomes of a row that points at one that goes.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Null,
    Delete,
    Refuse,
    Ignore,
    /// It moves to the survivor, whatever rows that one has already.
    Repoint,
}

/// An item of `references`. docs/reference/purge.md says what each key means.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct NamedReference {
    pub table: String,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "one_or_list")]
    pub column: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "one_or_list")]
    pub to: Option<Vec<String>>,
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub condition: Option<Sql>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unique: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub orphan: Option<Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edge: Option<bool>,
}

holds_sql!(NamedReference: condition);

fn one_or_list<S: Serializer>(names: &Option<Vec<String>>, serializer: S) -> Result<S::Ok, S::Error> {
    match names.as_deref() {
        Some([only]) => only.serialize(serializer),
        list => list.serialize(serializer),
    }
}

impl NamedReference {
    pub fn columns(&self) -> &[String] {
        self.column.as_deref().unwrap_or_default()
    }

    /// True for the item that says to leave a table out of account.
    pub fn is_whole_table(&self) -> bool {
        self.column.is_none() && self.action == Some(Action::Ignore)
    }

    /// True for one reference, however each spells it.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let folded =
            |reference: &Self| Vec::from_iter(reference.columns().iter().map(|name| name.to_ascii_lowercase()));
        self.table.eq_ignore_ascii_case(&other.table)
            && folded(self) == folded(other)
            && self.condition == other.condition
            && self.json.as_deref().map(str::trim) == other.json.as_deref().map(str::trim)
    }

    /// This one, with what it leaves out taken from `earlier`. An `orphan` would count for nothing under an `action`.
    pub fn over(self, earlier: Self) -> Self {
        Self {
            to: self.to.or(earlier.to),
            unique: self.unique.or(earlier.unique),
            action: self.action.or(earlier.action.filter(|_| self.orphan.is_none())),
            orphan: self.orphan.or(earlier.orphan),
            edge: self.edge.or(earlier.edge),
            ..self
        }
    }
}

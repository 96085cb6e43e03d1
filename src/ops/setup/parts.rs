//! The options that say what a set-up installs, and how a call's options combine with those of the last set-up.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::guard::GuardOption;
use crate::error::{Result, fail};
use crate::json;
use crate::profile::preset;
use crate::schema::Catalog;

#[derive(Clone, Copy, PartialEq)]
pub enum Views {
    Stored,
    Temporary,
    None,
}

impl<'de> Deserialize<'de> for Views {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        json::convert(deserializer, "true, false or \"temp\"", |json| match json::as_flag(json) {
            Some(is_on) => Some(Ok(if is_on { Self::Stored } else { Self::None })),
            None => (json == "temp").then_some(Ok(Self::Temporary)),
        })
    }
}

impl Serialize for Views {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        match self {
            Self::Stored => serializer.serialize_bool(true),
            Self::Temporary => serializer.serialize_str("temp"),
            Self::None => serializer.serialize_bool(false),
        }
    }
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Indexes {
    /// True for `<table>_fts`.
    Usual(bool),
    Named(Vec<String>),
}

impl<'de> Deserialize<'de> for Indexes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        json::convert(deserializer, "", |json| match json::as_flag(json) {
            Some(is_on) => Some(Ok(Self::Usual(is_on))),
            None => Some(json::read("fts", json).map(Self::Named)),
        })
    }
}

/// What is to be installed. Each lasts through later set-ups, until it is given again.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Parts {
    pub views: Option<Views>,
    pub triggers: Option<bool>,
    pub fts: Option<Indexes>,
    pub guard: Option<GuardOption>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub match_index: Option<bool>,
}

impl Parts {
    /// Fills in what a call left out, from the `earlier` set-up or else the defaults.
    pub fn settle(&self, catalog: &Catalog, table: &str, earlier: Parts) -> Result<Parts> {
        let needs_triggers = self.guard.as_ref().is_some_and(|guard| guard.0.is_some())
            || !index_names(self.fts.as_ref(), table).is_empty()
            || self.match_index == Some(true);
        let strict_application = preset::keeping_schema(catalog)?;
        if let Some(application) = strict_application
            && (needs_triggers || self.triggers == Some(true))
        {
            fail!(
                Refused,
                "{application} fails its own schema check on any added trigger; leave out \"triggers\", \"guard\", \"fts\" and \"match_index\""
            );
        }
        let triggers_by_default = strict_application.is_none() && (needs_triggers || earlier.triggers != Some(false));
        let has_triggers = self.triggers.unwrap_or(triggers_by_default);
        if needs_triggers && !has_triggers {
            fail!(
                Invalid,
                "\"match_index\", \"guard\" and \"fts\" work through triggers; drop them, or drop \"triggers\":false"
            );
        }
        Ok(Parts {
            views: self.views.or(earlier.views).or(Some(Views::Stored)),
            triggers: Some(has_triggers),
            fts: Some(Indexes::Named(index_names(self.fts.as_ref().or(earlier.fts.as_ref()), table))),
            guard: self.guard.clone().or(earlier.guard),
            match_index: self.match_index.or(earlier.match_index),
        })
    }

    /// The search indexes that our triggers are to keep.
    pub fn kept_indexes(&self, table: &str) -> Vec<String> {
        if self.triggers == Some(true) { index_names(self.fts.as_ref(), table) } else { Vec::new() }
    }
}

fn index_names(indexes: Option<&Indexes>, table: &str) -> Vec<String> {
    match indexes {
        Some(Indexes::Usual(true)) => vec![format!("{table}_fts")],
        Some(Indexes::Named(names)) => names.clone(),
        Some(Indexes::Usual(false)) | None => Vec::new(),
    }
}

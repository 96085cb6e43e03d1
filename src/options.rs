//! The JSON object that every function takes last. An unknown key is an error, so a typo never falls back on a default.

use serde_json::{Map, Value as Json};

use crate::error::{Error, Result, excerpt, fail, unknown};
use crate::time::{self, Micros};

#[derive(Clone, Default)]
pub struct Options(pub Map<String, Json>);

pub fn parse_json(what: &str, text: &str) -> Result<Json> {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| {
        Error::new(format!("{what} is not valid JSON ({cause}): {}", excerpt(text)))
            .advise("check the quotes and commas, or build it with json_object()")
    })
}

impl Options {
    pub fn parse(text: &str, known: &[&[&str]]) -> Result<Self> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        Self::from_json("options", &parse_json("the options argument", text)?, known)
    }

    pub fn from_json(what: &str, json: &Json, known: &[&[&str]]) -> Result<Self> {
        let Json::Object(map) = json else {
            fail!("{what} must be a JSON object like {{\"key\":\"value\"}}, not {}", excerpt(&json.to_string()))
        };
        let known = known.concat();
        match map.keys().find(|key| !known.contains(&key.as_str())) {
            Some(key) => Err(unknown("option", key, if what == "options" { "" } else { what }, known)),
            None => Ok(Self(map.clone())),
        }
    }

    /// A null counts as left out.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    pub fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    pub fn typed<'a, T>(
        &'a self,
        key: &str,
        wanted: &str,
        read: impl FnOnce(&'a Json) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        match read(value) {
            None => fail!("\"{key}\" must be {wanted}, not {}", excerpt(&value.to_string())),
            typed => Ok(typed),
        }
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.typed(key, "true or false", as_flag)
    }

    pub fn text(&self, key: &str) -> Result<Option<&str>> {
        self.typed(key, "text", Json::as_str)
    }

    pub fn count(&self, key: &str, least: usize) -> Result<Option<usize>> {
        self.typed(key, &format!("a whole number from {least} up"), |value| {
            value.as_f64().filter(|number| number.fract() == 0.0 && *number >= least as f64).map(|n| n as usize)
        })
    }

    pub fn duration(&self, key: &str) -> Result<Option<Micros>> {
        self.typed(key, "a number of seconds or a span like \"30 days\"", |value| match value {
            Json::String(text) => time::parse_duration(text),
            number => time::parse_duration(&number.as_f64()?.to_string()),
        })
    }

    pub fn list(&self, key: &str) -> Result<Option<Vec<&str>>> {
        self.typed(key, "a name or a list of names", |value| match value {
            Json::Array(items) => items.iter().map(Json::as_str).collect(),
            one => Some(vec![one.as_str()?]),
        })
    }

    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.text(key)?.map(|name| choose(key, name, choices)).transpose()
    }
}

pub fn as_flag(value: &Json) -> Option<bool> {
    value.as_bool().or_else(|| value.as_f64().filter(|n| *n == 0.0 || *n == 1.0).map(|n| n == 1.0))
}

pub fn choose<T: Copy>(what: &str, name: &str, choices: &[(&str, T)]) -> Result<T> {
    if let Some((_, value)) = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim())) {
        return Ok(*value);
    }
    let names: Vec<&str> = choices.iter().map(|(known, _)| *known).collect();
    fail!("unknown {what} \"{}\"; choose from {}", excerpt(name), names.join(", "))
}

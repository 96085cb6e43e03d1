//! Reads JSON into typed options. An option is declared once, as a field of a struct that derives `Deserialize`.
//!
//! ```text
//! struct Purge { repoint: Option<bool>, #[serde(rename = "+batch")] batch: BatchOptions }
//! {"repoint": 0, "apply": true}   gives   repoint: Some(false), and batch.apply: Some(true)
//! {"repiont": 0}                  gives   no option "repiont"; did you mean "repoint"?
//! ```
//!
//! A field whose name starts with `+` is a group of options that stand in the same object. Beyond what serde_json
//! would accept, 1 is true, `"a"` is `["a"]`, 3.0 is 3, and the name of a choice may be in any letter case.

use std::cell::RefCell;
use std::fmt;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Expected, IntoDeserializer, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
pub use serde_json::Value as Json;

use crate::error::{Error, ErrorKind, Result, excerpt, unknown};

pub fn parse(what: &str, text: &str) -> Result<Json> {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| {
        Error::new(ErrorKind::Invalid, format!("{what} is not valid JSON ({cause}): {}", excerpt(text)))
            .advise("check the quotes and commas, or build it with json_object()")
    })
}

/// A call's options. An unknown key is an error, so a typo never falls back on a default.
pub fn options<T: DeserializeOwned>(text: &str) -> Result<T> {
    read(OPTIONS, &parse("the options argument", if text.trim().is_empty() { "{}" } else { text })?)
}

/// `what` names the value in messages.
pub fn read<T: DeserializeOwned>(what: &str, json: &Json) -> Result<T> {
    Reader { json, what, group: None, is_strict: true }.read()
}

/// What we stored in a database. Keys that the type lacks are passed over, so nothing planted there has an effect.
pub fn stored<T: DeserializeOwned>(what: &str, text: &str) -> Result<T> {
    Reader { json: &parse(what, text)?, what, group: None, is_strict: false }.read()
}

/// For `skip_serializing_if`.
pub fn is_zero(count: &usize) -> bool {
    *count == 0
}

pub fn write(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types have only text for keys")
}

/// The name by which a choice is given and shown.
pub fn name_of(choice: impl Serialize) -> String {
    write(&choice).trim_matches('"').to_owned()
}

pub fn as_flag(value: &Json) -> Option<bool> {
    value.as_bool().or_else(|| value.as_f64().filter(|n| *n == 0.0 || *n == 1.0).map(|n| n == 1.0))
}

/// For a type's own `Deserialize`: `convert` gives `None` for a value that is not what is `wanted`.
pub fn convert<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    wanted: &str,
    convert: impl FnOnce(&Json) -> Option<Result<T>>,
) -> std::result::Result<T, D::Error> {
    match convert(&Json::deserialize(deserializer)?) {
        Some(converted) => converted.map_err(de::Error::custom),
        None => Err(de::Error::invalid_value(Unexpected::Unit, &wanted)),
    }
}

/// An option for which null means something. For all others, it counts as left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Nullable<T> {
    #[default]
    Absent,
    Null,
    Given(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Nullable<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map_or(Self::Null, Self::Given))
    }
}

const OPTIONS: &str = "options";

#[derive(Debug)]
enum Fault {
    /// What the value should have been. The reader of that value makes a sentence of it.
    Wanted(String),
    Missing(&'static str),
    Described(Error),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wanted(wanted) => write!(f, "a value must be {wanted}"),
            Self::Missing(key) => write!(f, "\"{key}\" is missing"),
            Self::Described(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::Described(Error::new(ErrorKind::Invalid, message.to_string()))
    }

    fn invalid_value(_: Unexpected, wanted: &dyn Expected) -> Self {
        Self::Wanted(wanted.to_string())
    }

    fn invalid_type(_: Unexpected, wanted: &dyn Expected) -> Self {
        Self::Wanted(wanted.to_string())
    }

    fn missing_field(key: &'static str) -> Self {
        Self::Missing(key)
    }
}

type Outcome<T> = std::result::Result<T, Fault>;

#[derive(Clone, Copy)]
struct Reader<'a> {
    json: &'a Json,
    /// A key, or a phrase such as "the selection".
    what: &'a str,
    /// In a group: the keys that the whole object may have.
    group: Option<&'a RefCell<Vec<&'static str>>>,
    is_strict: bool,
}

impl<'a> Reader<'a> {
    fn read<T: DeserializeOwned>(self) -> Result<T> {
        T::deserialize(self).map_err(|fault| self.describe(fault))
    }

    fn subject(self) -> String {
        if self.what == OPTIONS || self.what.contains(' ') {
            self.what.to_owned()
        } else {
            format!("\"{}\"", self.what)
        }
    }

    fn describe(self, fault: Fault) -> Error {
        let (subject, value) = (self.subject(), excerpt(&self.json.to_string()));
        match fault {
            Fault::Wanted(wanted) => Error::new(ErrorKind::Invalid, format!("{subject} must be {wanted}, not {value}")),
            Fault::Missing(key) => Error::new(ErrorKind::Invalid, format!("{subject} needs a \"{key}\": {value}")),
            Fault::Described(error) => error,
        }
    }

    fn settle<T>(self, outcome: Outcome<T>) -> Outcome<T> {
        outcome.map_err(|fault| Fault::Described(self.describe(fault)))
    }

    fn wanted<T>(self, wanted: &str) -> Outcome<T> {
        self.settle(Err(Fault::Wanted(wanted.to_owned())))
    }

    fn inner(self, what: &'a str, json: &'a Json) -> Self {
        Self { json, what, group: None, ..self }
    }

    /// This and the next are not generic, so that they are compiled once and not for each struct.
    fn entries(self, keys: &[&'static str], known: &'a RefCell<Vec<&'static str>>) -> Outcome<Vec<(&'a str, Self)>> {
        let Json::Object(fields) = self.json else { return self.wanted(AN_OBJECT) };
        let mut entries = Vec::new();
        for &key in keys {
            if key.starts_with('+') {
                entries.push((key, Reader { group: Some(known), ..self }));
            } else {
                known.borrow_mut().push(key);
                entries.extend(fields.get(key).map(|value| (key, self.inner(key, value))));
            }
        }
        Ok(entries)
    }

    fn refuse_unknown(self, known: &[&str]) -> Outcome<()> {
        let mut keys = self.json.as_object().into_iter().flat_map(|fields| fields.keys());
        let Some(key) = keys.find(|key| !known.contains(&key.as_str())) else { return Ok(()) };
        let place = if self.what == OPTIONS { String::new() } else { self.subject() };
        Err(Fault::Described(unknown("option", key, &place, known.iter().copied())))
    }
}

impl<'de> IntoDeserializer<'de, Fault> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.json.clone().deserialize_any(visitor).map_err(de::Error::custom)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.settle(if self.json.is_null() { visitor.visit_none() } else { visitor.visit_some(self) })
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        as_flag(self.json).map_or_else(|| self.wanted("true or false"), |flag| visitor.visit_bool(flag))
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        match self.json.as_f64() {
            Some(number) if number.fract() == 0.0 && number >= 0.0 => {
                let number = self.json.as_u64().unwrap_or(number as u64);
                // Only a count that starts at 1 turns a whole number down.
                visitor.visit_u64(number).or_else(|_: Fault| self.wanted("a whole number from 1 up"))
            }
            _ => self.wanted("a whole number from 0 up"),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.json.as_str().map_or_else(|| self.wanted("text"), |text| visitor.visit_str(text))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        let items = self.json.as_array().map_or(std::slice::from_ref(self.json), Vec::as_slice);
        self.settle(visitor.visit_seq(SeqDeserializer::new(items.iter().map(|item| self.inner(self.what, item)))))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        let Json::Object(fields) = self.json else { return self.wanted(AN_OBJECT) };
        let entries = fields.iter().map(|(key, value)| (key.as_str(), self.inner(self.what, value)));
        self.settle(visitor.visit_map(MapDeserializer::new(entries)))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        let Some(name) = self.json.as_str() else { return self.wanted("text") };
        match choices.iter().find(|choice| choice.eq_ignore_ascii_case(name.trim())) {
            Some(choice) => visitor.visit_enum(choice.into_deserializer()),
            None => Err(de::Error::custom(format!(
                "unknown {} \"{}\"; choose from {}",
                self.what,
                excerpt(name),
                choices.join(", ")
            ))),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        let own_keys = RefCell::default();
        let known = self.group.unwrap_or(&own_keys);
        let outcome = visitor.visit_map(MapDeserializer::new(self.entries(keys, known)?.into_iter()));
        if self.is_strict && self.group.is_none() && matches!(outcome, Ok(_) | Err(Fault::Missing(_))) {
            self.refuse_unknown(&known.borrow())?;
        }
        self.settle(outcome)
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct
        identifier ignored_any
    }
}

const AN_OBJECT: &str = "a JSON object like {\"key\":\"value\"}";

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Deserialize, PartialEq)]
    struct Inner {
        apply: Option<bool>,
    }

    #[derive(Debug, Deserialize, PartialEq)]
    struct Outer {
        text: Option<Vec<String>>,
        expect: Option<usize>,
        #[serde(rename = "+inner")]
        inner: Inner,
    }

    #[test]
    fn ordinary_spellings_agree() {
        let wanted = Outer { text: Some(vec!["a".into()]), expect: Some(3), inner: Inner { apply: Some(true) } };
        assert_eq!(options::<Outer>(r#"{"text":"a","expect":3.0,"apply":1}"#).unwrap(), wanted);
        assert_eq!(options::<Outer>(r#"{"text":null}"#).unwrap(), options::<Outer>("").unwrap());
    }

    #[test]
    fn a_message_names_the_option() {
        let message = |text| options::<Outer>(text).unwrap_err().to_string();
        assert_eq!(message(r#"{"aply":1}"#), r#"no option "aply"; did you mean "apply"?"#);
        assert_eq!(message(r#"{"apply":"yes"}"#), r#""apply" must be true or false, not "yes""#);
    }
}

//! Reads a line of a JSON log, by the keys that pino, structlog and their like write.
//!
//! `{"level":50,"time":1772485200000,"name":"api","msg":"failed","err":{"type":"TypeError","message":"x is null"}}` is
//! the text `failed | TypeError: x is null` in the lane `api`.

use super::line::{Line, NO_LANE, plain};
use super::stamp;
use crate::json::Json;
use crate::time;

const TIME: &[&str] = &["time", "timestamp", "ts", "@timestamp", "asctime"];
const LANE: &[&str] = &["lane", "lane_id", "agent", "agent_id", "name", "logger", "logger_name", "service", "hostname"];
const TEXT: &[&str] = &["msg", "message", "event", "text"];
const LEVEL: &[&str] = &["level", "levelname", "severity"];
const ERROR: &[&str] = &["err", "error", "exception", "exc_info", "stack"];
/// pino counts its levels.
const FATAL: &[&str] = &["60", "fatal", "critical"];

/// The first of these keys that holds a text or a number.
fn field(record: &Json, keys: &[&str]) -> Option<String> {
    let spelled = |value: &Json| value.as_str().map(str::to_owned).or(value.as_number().map(ToString::to_string));
    keys.iter().filter_map(|key| spelled(&record[key])).find(|text| !text.trim().is_empty())
}

/// An error's name and message, and whether it came with a stack.
fn error(value: &Json) -> Option<(String, bool)> {
    match value {
        Json::String(text) => {
            let mut lines = text.lines().filter(|line| !line.trim().is_empty());
            // Python names the error last, and JavaScript first.
            let named =
                if text.contains("Traceback (") { lines.rfind(|line| !line.starts_with(' ')) } else { lines.next() };
            Some((
                named.or(text.lines().last())?.to_owned(),
                text.contains("Traceback (") || text.contains("\n    at "),
            ))
        }
        // structlog lists the error first, and then its causes.
        Json::Array(chain) => error(chain.first()?),
        _ => {
            let parts = [field(value, &["type", "exc_type", "name"]), field(value, &["message", "exc_value"])];
            let named = parts.into_iter().flatten().reduce(|name, message| format!("{name}: {message}"))?;
            Some((named, !value["stack"].is_null() || !value["frames"].is_null()))
        }
    }
}

pub fn parse(line: &str) -> Result<Line<'static>, &'static str> {
    let record: Json = serde_json::from_str(line).map_err(|_| "it starts like JSON, but is not")?;
    let at = match field(&record, TIME) {
        Some(time) => stamp::read(&time, None).map_err(|_| "its time cannot be read; write it in ISO 8601")?.0,
        None => time::now(),
    };
    let (error, has_stack) = ERROR.iter().find_map(|key| error(&record[key])).unzip();
    // pino repeats an error's message as the line's own.
    let message = field(&record, TEXT).filter(|text| !error.as_ref().is_some_and(|error| error.ends_with(text)));
    let text = message.into_iter().chain(error).reduce(|message, error| format!("{message} | {error}"));
    let text = text.ok_or("it has no msg, message or event")?;
    let is_fatal = field(&record, LEVEL).is_some_and(|level| FATAL.contains(&&*level.to_ascii_lowercase()));
    let lane = field(&record, LANE).map_or(NO_LANE.to_owned(), |lane| plain(&lane).trim().to_owned());
    let text = plain(&text).trim().to_owned();
    Ok(Line { at, lane: lane.into(), text: text.into(), indent: 0, is_crash: is_fatal || has_stack == Some(true) })
}

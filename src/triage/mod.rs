//! Triage of an events log: each change of a lane's state becomes one event, exactly once.
//!
//! The read position, the lanes, the events and the alerts are written in one transaction, and the position is read
//! again once the write lock is held. So neither a crash nor a second poller loses or repeats a line.

mod engine;
pub mod line;
mod rules;
pub mod tail;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rusqlite::types::ValueRef;
use serde_json::{Value as Json, json};

use self::engine::{Counts, Engine, Settings};
use self::tail::{Log, Position, unreadable};
use crate::db::Db;
use crate::db::store::Part;
use crate::error::{Result, fail};
use crate::options::Options;
use crate::time::{DAY, SECOND};

pub const OPTIONS: &[&str] = &["window", "evict_after", "operators"];
const STORE: Part = Part { name: "triage", sql: include_str!("../../sql/triage.sql") };

fn settings(options: &Options) -> Result<Settings<'_>> {
    Ok(Settings {
        window: options.duration("window")?.unwrap_or(900 * SECOND),
        evict_after: options.duration("evict_after")?.unwrap_or(30 * DAY),
        operators: options.list("operators")?.unwrap_or_default(),
    })
}

fn report(counts: Counts, rotated: bool, warning: Option<String>) -> Json {
    let Counts { lines, emitted, alerts, malformed, samples, .. } = counts;
    let mut report =
        json!({"lines": lines, "emitted": emitted, "alerts": alerts, "malformed": malformed, "rotated": rotated});
    if !samples.is_empty() {
        report["malformed_sample"] = samples.into();
    }
    if let Some(warning) = warning {
        report["warnings"] = json!([warning]);
    }
    report
}

pub fn feed(db: &Db, text: &[u8], options: &Options) -> Result<Json> {
    let settings = settings(options)?;
    db.write(|| {
        STORE.install(db)?;
        let mut engine = Engine::new(db, &settings, "")?;
        tail::each_line(text, true, &mut |line| engine.take(line))?;
        Ok(report(engine.finish()?, false, None))
    })
}

pub fn poll(db: &Db, path: &str, options: &Options) -> Result<Json> {
    let settings = settings(options)?;
    let path = resolved(path)?;
    let source = &*path.to_string_lossy();
    let database = db.path()?;
    let own_files = database
        .iter()
        .flat_map(|path| ["", "-wal", "-shm", "-journal"].map(|suffix| format!("{}{suffix}", path.display())));
    let own_files: Vec<_> = own_files.filter_map(|path| file_id::get_file_id(path).ok()).collect();
    let is_off_limits = |path: &Path| file_id::get_file_id(path).is_ok_and(|id| own_files.contains(&id));
    if is_off_limits(&path) {
        fail!("{source} is the database itself; give the path of the log");
    }
    let open = || match Log::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(log) if log.is_utf16().unwrap_or(false) => fail!("{source} is UTF-16; write the log as UTF-8"),
        other => other.map(Some).map_err(|error| unreadable(error).within(source)),
    };
    let missing = || report(Counts::default(), false, Some(format!("{source} does not exist; nothing was read")));

    let idle_report = db.read("main", || {
        if !STORE.is_installed(db, "main")? {
            return Ok(None);
        }
        let Some(log) = open()? else { return Ok(Some(missing())) };
        let Some(position) = stored_position(db, source)? else { return Ok(None) };
        let is_idle =
            log.continues(&position).and_then(|continues| Ok(continues && !log.has_line_after(position.offset)?));
        Ok(is_idle.map_err(unreadable)?.then(|| report(Counts::default(), false, None)))
    })?;
    if let Some(report) = idle_report {
        return Ok(report);
    }
    db.write(|| {
        STORE.install(db)?;
        let Some(log) = open()? else { return Ok(missing()) };
        let mut engine = Engine::new(db, &settings, source)?;
        let (mut start, mut rotated, mut warning) = (0, false, None);
        match stored_position(db, source)? {
            Some(position) if log.continues(&position).map_err(unreadable)? => start = position.offset,
            Some(position) => {
                rotated = true;
                let predecessors = tail::predecessors(&path, &position, is_off_limits);
                if predecessors.is_empty() {
                    warning = Some(format!(
                        "{source} was rotated and the old file is not beside it, so any unread lines of that are lost"
                    ));
                }
                for (old, offset) in predecessors {
                    old.read_lines(offset, true, &mut |line| engine.take(line))?;
                }
            }
            None => {}
        }
        let before = log.position(start).map_err(unreadable)?;
        let end = log.read_lines(start, false, &mut |line| engine.take(line))?;
        let position = log.position(end).map_err(unreadable)?;
        // A truncation during the read leaves nothing to recognise the file by, so the next poll must see it afresh.
        if log.position(start).map_err(unreadable)? != before {
            fail!("{source} was truncated while it was being read; poll again");
        }
        let counts = engine.finish()?;
        db.run(
            "UPDATE main.triage_sources SET file_id = ?, fingerprint = ?, position = ? WHERE source = ?",
            [
                position.file_id.as_str().into(),
                position.fingerprint.as_str().into(),
                ValueRef::Integer(end as i64),
                source.into(),
            ],
        )?;
        Ok(report(counts, rotated, warning))
    })
}

/// One name for a log however its path is written. The last part stays, since a link there may be what rotates.
fn resolved(path: &str) -> Result<PathBuf> {
    let path = std::path::absolute(path).map_err(unreadable)?;
    Ok(match (path.parent().and_then(|folder| folder.canonicalize().ok()), path.file_name()) {
        (Some(folder), Some(name)) => folder.join(name),
        _ => path,
    })
}

fn stored_position(db: &Db, source: &str) -> Result<Option<Position>> {
    let sql = "SELECT file_id, position, fingerprint FROM main.triage_sources WHERE source = ? AND file_id IS NOT NULL";
    Ok(db.first(sql, [source.into()])?.map(|row| Position {
        file_id: row.string(0),
        offset: row.integer(1).unwrap_or(0).max(0) as u64,
        fingerprint: row.string(2),
    }))
}

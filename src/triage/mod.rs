//! Triage of an events log: each change of a lane's state becomes one event, exactly once.
//!
//! The read position, the lanes, the events and the alerts are written in one transaction, and the position is read
//! again once the write lock is held. So neither a crash nor a second poller loses or repeats a line.

mod built_in;
mod engine;
mod json_line;
pub mod line;
mod mask;
mod rotation;
mod rules;
mod stamp;
pub mod statements;
pub mod tail;
mod traceback;
mod zone;

use std::io::ErrorKind;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use self::engine::{Counts, Engine, MalformedLine, Settings};
use self::rotation::{Bookmark, Unread};
use self::stamp::Year;
use self::tail::{Log, Position, unreadable};
use crate::db::Db;
use crate::db::value::optional_text;
use crate::error::{Result, catch_permanent, fail};
use crate::store::Component;
use crate::text::hex;
use crate::time::{DAY, SECOND, Span};
use crate::warning::{Warnings, caution};

const VIEWS: &str = include_str!("../../sql/views/triage.sql");
const STORE: Component =
    Component { name: "triage", scripts: &[(1, include_str!("../../sql/triage.sql")), (1, VIEWS)] };

#[derive(Deserialize)]
pub struct TriageOptions {
    window: Option<Span>,
    evict_after: Option<Span>,
    operators: Option<Vec<String>>,
    mask: Option<bool>,
    year: Option<Year>,
}

impl TriageOptions {
    fn settings(&self) -> Settings<'_> {
        Settings {
            window: self.window.map_or(900 * SECOND, |span| span.0),
            evict_after: self.evict_after.map_or(30 * DAY, |span| span.0),
            operators: self.operators.as_deref().unwrap_or_default(),
            mask: self.mask.unwrap_or(false),
            year: self.year,
        }
    }
}

#[derive(Default, Serialize)]
pub struct TriageReport {
    lines: i64,
    emitted: i64,
    alerts: i64,
    malformed: i64,
    rotated: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    malformed_sample: Vec<MalformedLine>,
    /// The size of a last line that has no line end yet, or of an unfinished traceback. It waits for a later poll.
    #[serde(skip_serializing_if = "Option::is_none")]
    unfinished_bytes: Option<NonZeroU64>,
    #[serde(flatten)]
    warnings: Warnings,
}

impl From<Counts> for TriageReport {
    fn from(Counts { lines, emitted, alerts, malformed, samples, .. }: Counts) -> Self {
        Self { lines, emitted, alerts, malformed, malformed_sample: samples, ..Self::default() }
    }
}

/// Opens the transaction of a write, once what we store is in the current format.
pub type Writing<'a> = &'a dyn Fn(&dyn Fn() -> Result<TriageReport>) -> Result<TriageReport>;

fn digest(text: &str) -> String {
    hex(&Sha256::digest(text))
}

fn install(db: &Db) -> Result<()> {
    if STORE.is_installed(db, "main")? {
        return Ok(());
    }
    STORE.install(db)?;
    built_in::install(db)
}

/// When a database migrates: brings the built-in rules that the user has not edited up to date.
pub fn renew_rules(db: &Db, old_format: i64) -> Result<()> {
    let renew = || if STORE.is_installed(db, "main")? { built_in::renew(db, old_format) } else { Ok(()) };
    // Damage to triage's tables must not stop a write that has nothing to do with them. The next poll reports it.
    catch_permanent(db.attempt(&renew)).map(drop)
}

/// Makes the views afresh, unless they are there as we would write them now.
pub fn renew_views(db: &Db) -> Result<()> {
    let renew = || {
        let sql = "SELECT count(*) FROM main.sqlite_master WHERE type = 'view' AND instr(?, substr(sql, 13))";
        if STORE.is_installed(db, "main")? && db.number(sql, [VIEWS.into()])? < 2 {
            db.run_script("DROP VIEW IF EXISTS main.triage_jsonl; DROP VIEW IF EXISTS main.triage_stats")?;
            db.run_script(VIEWS)?;
        }
        Ok(())
    };
    catch_permanent(db.attempt(&renew)).map(drop)
}

pub fn feed(db: &Db, text: &[u8], options: &TriageOptions, writing: Writing) -> Result<TriageReport> {
    let settings = options.settings();
    writing(&|| {
        install(db)?;
        let mut engine = Engine::new(db, &settings, "")?;
        tail::each_line(text, true, &mut |line| engine.take(line))?;
        Ok(engine.finish()?.into())
    })
}

pub fn poll(db: &Db, path: &str, options: &TriageOptions, writing: Writing) -> Result<TriageReport> {
    let settings = options.settings();
    let path = resolved(path)?;
    let source = &*path.to_string_lossy();
    let database = db.path()?;
    let own_files = database
        .iter()
        .flat_map(|path| ["", "-wal", "-shm", "-journal"].map(|suffix| format!("{}{suffix}", path.display())));
    let own_files: Vec<_> = own_files.filter_map(|path| file_id::get_file_id(path).ok()).collect();
    let is_off_limits = |path: &Path| file_id::get_file_id(path).is_ok_and(|id| own_files.contains(&id));
    if is_off_limits(&path) {
        fail!(Invalid, "{source} is the database itself; give the path of the log");
    }
    let open = || match Log::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(log) if log.is_utf16().unwrap_or(false) => fail!(Invalid, "{source} is UTF-16; write the log as UTF-8"),
        other => other.map(Some).map_err(|error| unreadable(error).within(source)),
    };
    let missing = || {
        let mut report = TriageReport::default();
        caution!(report.warnings, Log, "{source} does not exist; nothing was read");
        report
    };
    let unfinished = |length: u64, read_to: u64| NonZeroU64::new(length.saturating_sub(read_to));

    // With the length that the log had.
    let unread = |log: &mut Log, bookmark: Option<&Bookmark>| -> Result<(Unread, u64)> {
        let unread = bookmark.map_or(Ok(Unread::default()), |bookmark| rotation::unread(log, bookmark, is_off_limits));
        let (unread, length) = (unread.map_err(unreadable)?, log.length);
        log.hold_back_traceback(unread.start, settings.year).map_err(unreadable)?;
        Ok((unread, length))
    };

    let idle_report = db.read("main", || {
        if !STORE.is_installed(db, "main")? {
            return Ok(None);
        }
        let Some(mut log) = open()? else { return Ok(Some(missing())) };
        let Some(bookmark) = bookmark(db, source)? else { return Ok(None) };
        let (unread, length) = unread(&mut log, Some(&bookmark))?;
        let has_work =
            unread.is_rotation() || unread.late.is_some() || log.has_line_after(unread.start).map_err(unreadable)?;
        let report = TriageReport { unfinished_bytes: unfinished(length, unread.start), ..TriageReport::default() };
        Ok((!has_work).then_some(report))
    })?;
    if let Some(report) = idle_report {
        return Ok(report);
    }
    writing(&|| {
        install(db)?;
        let Some(mut log) = open()? else { return Ok(missing()) };
        adopt_if_moved(db, source, &log)?;
        let bookmark = bookmark(db, source)?;
        let (unread, length) = unread(&mut log, bookmark.as_ref())?;
        let mut engine = Engine::new(db, &settings, source)?;
        let mut read = |log: &Log, start: u64, is_final: bool| {
            let before = log.position(start).map_err(unreadable)?;
            let position =
                log.position(log.read_lines(start, is_final, &mut |line| engine.take(line))?).map_err(unreadable)?;
            // A truncation during the read leaves nothing to recognise the file by, so the next poll must see it afresh.
            if log.position(start).map_err(unreadable)? != before {
                fail!(Io, "{source} was truncated while it was being read; poll again");
            }
            Ok(position)
        };
        let mut previous = bookmark.and_then(|bookmark| bookmark.previous);
        for (old, start) in unread.late.iter().chain(&unread.rotated) {
            previous = Some(read(old, *start, unread.is_rotation())?);
        }
        let position = read(&log, unread.start, false)?;
        let mut report = TriageReport {
            rotated: unread.is_rotation(),
            unfinished_bytes: unfinished(length, position.offset),
            ..engine.finish()?.into()
        };
        let (position, previous) = (position.to_json(), previous.as_ref().map(Position::to_json));
        db.run(
            "UPDATE main.triage_sources SET position = ?, previous = ? WHERE source = ?",
            [position.as_str().into(), optional_text(previous.as_deref()), source.into()],
        )?;
        if unread.is_lost {
            caution!(
                report.warnings,
                Log,
                "{source} was rotated and the old file is not beside it, so any unread lines of that are lost"
            );
        }
        Ok(report)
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

fn bookmark(db: &Db, source: &str) -> Result<Option<Bookmark>> {
    let row = db.first("SELECT position, previous FROM main.triage_sources WHERE source = ?", [source.into()])?;
    Ok(row.and_then(|row| {
        Some(Bookmark { position: Position::parse(&row.string(0))?, previous: Position::parse(&row.string(1)) })
    }))
}

/// A log that was moved to another folder keeps its position.
fn adopt_if_moved(db: &Db, source: &str, log: &Log) -> Result<()> {
    let sql =
        "SELECT source, position FROM main.triage_sources WHERE ?1 NOT IN (SELECT source FROM main.triage_sources)";
    let has_moved = |old: Position| {
        old.offset > 0
            && old.path().file_name() == log.path.file_name()
            && log.continues(&old).unwrap_or(false)
            && !old.path().exists()
    };
    if let Some(old) =
        db.all(sql, [source.into()])?.iter().find(|row| Position::parse(&row.string(1)).is_some_and(has_moved))
    {
        db.run("UPDATE main.triage_sources SET source = ? WHERE source = ?", [source.into(), old.get(0)])?;
    }
    Ok(())
}

//! One call is one atomic step: its own transaction in autocommit mode, a savepoint in the caller's.
#![allow(unsafe_code)]

use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use rusqlite::{ErrorCode, ffi};

use super::{Db, quote};
use crate::error::{Error, Result, fail};

/// The way to roll back after an interrupt, when SQLite refuses to prepare or run even `ROLLBACK`.
///
/// Interrupting a statement that may write rolls the transaction back, and `PRAGMA journal_mode` is such a statement
/// although it writes nothing. It is left half run, because an unstarted one expires when the schema changes.
pub(super) struct Tripwire(HalfRun);

impl Tripwire {
    fn prepare(db: &Db) -> Result<Self> {
        HalfRun::prepare(db, "PRAGMA main.journal_mode").map(Self)
    }

    fn step(&self) -> Result<()> {
        self.0.step()
    }
}

/// A statement that is stepped but not finished, for what SQLite holds on to meanwhile.
pub struct HalfRun(*mut ffi::sqlite3_stmt);

impl HalfRun {
    fn prepare(db: &Db, sql: &str) -> Result<Self> {
        let mut statement = ptr::null_mut();
        // SAFETY: the handle is open, and the length is the text's.
        checked(unsafe {
            ffi::sqlite3_prepare_v2(db.handle, sql.as_ptr().cast(), sql.len() as i32, &mut statement, ptr::null_mut())
        })?;
        Ok(Self(statement))
    }

    fn step(&self) -> Result<()> {
        // SAFETY: the statement lives until drop.
        checked(unsafe { ffi::sqlite3_step(self.0) })
    }
}

impl Drop for HalfRun {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the statement.
        unsafe { ffi::sqlite3_finalize(self.0) };
    }
}

enum Rollback {
    Transaction,
    Savepoint,
}

fn checked(code: i32) -> Result<()> {
    match code {
        ffi::SQLITE_OK | ffi::SQLITE_ROW | ffi::SQLITE_DONE => Ok(()),
        _ => {
            // SAFETY: SQLite returns a static text for any code.
            let message = unsafe { std::ffi::CStr::from_ptr(ffi::sqlite3_errstr(code)) }.to_string_lossy().into_owned();
            Err(rusqlite::Error::SqliteFailure(ffi::Error::new(code), Some(message)).into())
        }
    }
}

impl Db {
    /// Keeps the connection on one snapshot of a schema until the result is dropped. It takes no write lock.
    pub fn snapshot(&self, schema: &str) -> Result<HalfRun> {
        // The aggregate gives a row even for an empty schema, so the statement stays open.
        let statement =
            HalfRun::prepare(self, &format!("SELECT max(rowid) FROM {}.sqlite_master", quote::name(schema)))?;
        statement.step()?;
        Ok(statement)
    }

    pub fn read<T>(&self, schema: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _snapshot = self.snapshot(schema)?;
        work()
    }

    /// Runs `work` with the write lock, and keeps all of its changes or none.
    pub fn write<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut result = None;
        self.transact(Box::new(|| work().map(|done| result = Some(done))))?;
        Ok(result.expect("the work has run"))
    }

    /// Not generic, so that it is compiled once.
    fn transact(&self, work: Box<dyn FnOnce() -> Result<()> + '_>) -> Result<()> {
        self.require_plain_select()?;
        let is_own = self.connection.is_autocommit();
        let last_rowid = self.last_rowid();
        self.tripwire.replace(Some(Tripwire::prepare(self)?));
        let mut on_failure = is_own.then_some(Rollback::Transaction);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            // Inside a transaction this fails, but only after it has waited for the write lock, which a savepoint
            // that reads first would not do.
            match self.define("BEGIN IMMEDIATE") {
                Err(error) if !is_own && error.code == Some(ErrorCode::Unknown) => {
                    // Prepared apart, because a statement that is refused before it runs leaves nothing to roll back.
                    let mut savepoint = self.connection.prepare("SAVEPOINT tidy_internal")?;
                    // A savepoint makes search indexes write what they hold in memory, and they forget it if that fails.
                    on_failure = Some(Rollback::Transaction);
                    savepoint.execute([])?;
                    on_failure = Some(Rollback::Savepoint);
                }
                other => other?,
            }
            self.load_schemas()?;
            self.disarm()?;
            self.arm()?;
            work()?;
            self.disarm()?;
            if !is_own {
                // Makes them write now: in the release, a failure would come when our savepoint is already gone.
                self.define("SAVEPOINT tidy_internal_flush")?;
            }
            self.define(if is_own { "COMMIT" } else { "RELEASE tidy_internal" })
        }));
        if let Some(extent) = on_failure.filter(|_| !matches!(outcome, Ok(Ok(_)))) {
            self.roll_back(extent);
        }
        self.tripwire.take();
        // SAFETY: the handle is open.
        unsafe { ffi::sqlite3_set_last_insert_rowid(self.handle, last_rowid) };
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)).map_err(|error: Error| {
            let lost_callers = !is_own && self.connection.is_autocommit();
            if lost_callers { error.advise("SQLite rolled back the enclosing transaction too") } else { error }
        })
    }

    /// Inside [`Self::write`]: keeps all of what `work` does or none, and the transaction goes on either way.
    pub fn attempt(&self, work: &dyn Fn() -> Result<()>) -> Result<()> {
        // A savepoint cannot open while the tripwire is half run.
        let between = |sql: &str| self.disarm().and_then(|()| self.define(sql)).and_then(|()| self.arm());
        between("SAVEPOINT tidy_internal_attempt")?;
        let outcome = work();
        if outcome.as_ref().is_err_and(|error| !error.is_permanent()) {
            return outcome;
        } else if outcome.is_err() {
            between("ROLLBACK TO tidy_internal_attempt")?;
        }
        between("RELEASE tidy_internal_attempt").and(outcome)
    }

    pub fn holds_write_lock(&self) -> bool {
        // SAFETY: the handle is open, and the name outlives the call.
        unsafe { ffi::sqlite3_txn_state(self.handle, c"main".as_ptr()) == ffi::SQLITE_TXN_WRITE }
    }

    pub fn require_plain_select(&self) -> Result<()> {
        if self.is_inside_write_statement() {
            fail!(
                Invalid,
                "cannot write from inside INSERT, UPDATE, DELETE or CREATE TABLE AS; call it from a plain SELECT"
            );
        }
        Ok(())
    }

    /// True in the caller's transaction, where a virtual table may hold writes in memory. Our savepoint flushes them.
    pub fn may_have_unsaved_writes(&self) -> bool {
        !self.connection.is_autocommit() && self.tripwire.borrow().is_none()
    }

    /// Runs a `DROP INDEX`, which SQLite refuses while any statement is half run.
    pub fn drop_index(&self, sql: &str) -> Result<()> {
        self.disarm()?;
        self.define(sql)?;
        self.arm()
    }

    /// Catches up with other connections' DDL, which a current SQLite fails to do once the tripwire is half run.
    fn load_schemas(&self) -> Result<()> {
        self.schemas()?.iter().try_for_each(|schema| self.read(schema, || Ok(())))
    }

    fn arm(&self) -> Result<()> {
        self.tripwire.borrow().as_ref().map_or(Ok(()), Tripwire::step)
    }

    /// Swaps in an unstarted tripwire, so that there is no moment without one.
    fn disarm(&self) -> Result<()> {
        self.tripwire.replace(Some(Tripwire::prepare(self)?));
        Ok(())
    }

    /// Errors here are dropped: the one that caused the rollback is the one to report.
    fn roll_back(&self, extent: Rollback) {
        let is_whole = matches!(extent, Rollback::Transaction);
        // A progress handler can stop any one statement without stopping the next.
        const ATTEMPTS: usize = 4;
        for _ in 0..ATTEMPTS {
            if self.connection.is_autocommit() {
                return;
            }
            if self.define(if is_whole { "ROLLBACK" } else { "ROLLBACK TO tidy_internal" }).is_ok() {
                self.tripwire.take();
                if !is_whole {
                    let _ = self.define("RELEASE tidy_internal");
                }
                return;
            }
            let _ = self.arm();
        }
    }

    fn is_inside_write_statement(&self) -> bool {
        let mut statement = ptr::null_mut();
        loop {
            // SAFETY: the host holds the connection's mutex during our call, so its list of statements is stable.
            unsafe {
                statement = ffi::sqlite3_next_stmt(self.handle, statement);
                if statement.is_null() {
                    return false;
                }
                if ffi::sqlite3_stmt_busy(statement) != 0 && ffi::sqlite3_stmt_readonly(statement) == 0 {
                    return true;
                }
            }
        }
    }
}

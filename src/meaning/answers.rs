//! Calls the functions that a caller has named, and remembers what they say in `tidy_answers`.
//!
//! Answers are saved as they come, in short transactions of their own, because nothing can be written after an
//! interrupt. Where nothing can be written at all they last for the call, and the work goes on.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;
use tidy_match::vectors::nearest::Sketch;

use super::{Functions, Verdict};
use crate::db::value::{to_json, to_vector};
use crate::db::{Db, Record, quote, record};
use crate::error::{ErrorKind, Result, excerpt, fail};
use crate::{json, store};

const LONGEST_UNSAVED: Duration = Duration::from_secs(2);

/// Runs some work with the write lock, once what we store is in the current format.
pub type Writer = fn(&Db, &dyn Fn() -> Result<()>) -> Result<()>;

/// The digests of an older text and a newer one. For a vector, they are both its text's.
type Question = (i64, i64);

pub(super) fn digest(text: &str) -> i64 {
    record::digest([text.into()])
}

/// One SQL function, with what it has said of one table's texts.
struct Oracle<'a> {
    option: &'static str,
    name: &'a str,
    sql: String,
    known: HashMap<Question, Record>,
    unsaved: Vec<Question>,
    gone: Vec<Question>,
}

impl<'a> Oracle<'a> {
    fn open(db: &Db, table: Option<&str>, option: &'static str, name: &'a str, arguments: usize) -> Result<Self> {
        let sql = format!("SELECT {}({})", quote::name(name), quote::placeholders(arguments));
        if let Err(error) = db.prepare(&sql) {
            let signature = if arguments == 1 { "(text)" } else { "(older, newer)" };
            let advice = format!("register a function {}{signature} on this connection", excerpt(name));
            return Err(error.within(format!("\"{option}\" cannot be called")).advise(advice));
        }
        let mut known = HashMap::default();
        if let (Some(table), Some(3..)) = (table, store::CORE.installed_format(db, "main")?) {
            let stored = "SELECT older, newer, answer FROM main.tidy_answers WHERE table_name = ? AND function = ?";
            db.prepare(stored)?.each([table.into(), name.into()], |row| {
                if let &[ValueRef::Integer(older), ValueRef::Integer(newer), answer] = row {
                    known.insert((older, newer), Record::one(answer));
                }
                Ok(())
            })?;
        }
        Ok(Self { option, name, sql, known, unsaved: Vec::new(), gone: Vec::new() })
    }

    fn call(&self, db: &Db, texts: &[&str]) -> Result<Record> {
        let Self { option, name, .. } = self;
        if db.holds_write_lock() {
            fail!(Invalid, "\"{option}\" is never called under the write lock, since it may be slow; commit first");
        }
        db.pace()?;
        let answer = db.first(&self.sql, texts.iter().map(|&text| text.into()));
        Ok(answer.map_err(|error| error.within(format!("{name} failed, and nothing was changed")))?.unwrap_or_default())
    }

    fn learn(&mut self, question: Question, answer: ValueRef) {
        self.known.insert(question, Record::one(answer));
        self.unsaved.push(question);
    }

    fn write(&self, db: &Db, table: &str) -> Result<()> {
        let key = |(older, newer): Question| {
            [table.into(), self.name.into(), ValueRef::Integer(older), ValueRef::Integer(newer)]
        };
        let mut insert = db.prepare("INSERT OR REPLACE INTO main.tidy_answers VALUES (?, ?, ?, ?, ?)")?;
        for question in &self.unsaved {
            insert.run(key(*question).into_iter().chain(self.known[question].values()))?;
        }
        let delete = "DELETE FROM main.tidy_answers WHERE (table_name, function, older, newer) = (?, ?, ?, ?)";
        self.gone.iter().try_for_each(|question| db.run(delete, key(*question)).map(drop))
    }
}

pub struct Answers<'a> {
    db: &'a Db,
    /// `None` outside `main`, whose answers are not remembered.
    table: Option<&'a str>,
    embed: Option<Oracle<'a>>,
    judge: Option<Oracle<'a>>,
    write: Writer,
    saved: usize,
    /// `None` once saving has failed: it is then tried only at the end, so as not to wait for a lock again and again.
    saved_at: Option<Instant>,
}

impl<'a> Answers<'a> {
    /// What was answered is kept even if `work` fails.
    pub fn with<T>(
        db: &'a Db,
        table: Option<&'a str>,
        functions: &'a Functions,
        write: Writer,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let open = |option, name: &'a Option<String>, arguments| {
            name.as_deref().map(|name| Oracle::open(db, table, option, name, arguments)).transpose()
        };
        let (embed, judge) = (open("embed", &functions.embed, 1)?, open("judge", &functions.judge, 2)?);
        let mut answers = Self { db, table, embed, judge, write, saved: 0, saved_at: Some(Instant::now()) };
        let outcome = work(&mut answers);
        let saved = answers.save();
        outcome.and_then(|result| saved.map(|()| result))
    }

    pub fn can_embed(&self) -> bool {
        self.embed.is_some()
    }

    /// `None` without `embed`, and where it gives NULL.
    pub fn sketch(&mut self, text: &str) -> Result<Option<Sketch>> {
        let Some(oracle) = &mut self.embed else { return Ok(None) };
        let own = digest(text);
        if let Some(known) = oracle.known.get(&(own, own)) {
            return Ok(known.get(0).as_blob().ok().and_then(Sketch::from_bytes));
        }
        let answer = oracle.call(self.db, &[text])?;
        let sketch = match (answer.get(0), to_vector(answer.get(0))) {
            (ValueRef::Null, _) => return Ok(None),
            (_, Some(vector)) => Sketch::of(&vector),
            (_, None) => {
                fail!(Invalid, "{} gave no vector; it must return a blob of float32 values, or NULL", oracle.name)
            }
        };
        oracle.learn((own, own), ValueRef::Blob(&sketch.as_ref().map(Sketch::to_bytes).unwrap_or_default()));
        self.save_if_due().map(|()| sketch)
    }

    /// `None` without a judge, and where it is unsure.
    pub fn verdict(&mut self, older: &str, newer: &str) -> Result<Option<Verdict>> {
        let Some(oracle) = &mut self.judge else { return Ok(None) };
        let read = |answer: &Record| json::read::<Verdict>("the verdict", &answer.string(0).trim().into());
        let question = (digest(older), digest(newer));
        if let Some(known) = oracle.known.get(&question) {
            return Ok(read(known).ok());
        }
        let answer = oracle.call(self.db, &[older, newer])?;
        let verdict = read(&answer).ok();
        if verdict.is_none() && answer.get(0) != ValueRef::Null {
            fail!(
                Invalid,
                "{} answered {}, and nothing was changed; it must return same, older_covers, newer_covers, replaces, distinct or NULL",
                oracle.name,
                excerpt(&to_json(answer.get(0)).to_string())
            );
        }
        oracle.learn(question, answer.get(0));
        self.save_if_due().map(|()| verdict)
    }

    /// Forgets what was said of any other text.
    pub fn keep_only<'t>(&mut self, texts: impl Iterator<Item = &'t str>) {
        let kept: HashSet<i64> = texts.map(digest).collect();
        for oracle in self.embed.iter_mut().chain(&mut self.judge) {
            let is_gone = |(older, newer): &Question| !(kept.contains(older) && kept.contains(newer));
            oracle.gone = oracle.known.keys().copied().filter(is_gone).collect();
        }
    }

    fn oracles(&self) -> impl Iterator<Item = &Oracle<'a>> {
        self.embed.iter().chain(&self.judge)
    }

    /// So an interrupt loses at most two seconds of answers, and never more than it leaves.
    fn save_if_due(&mut self) -> Result<()> {
        let unsaved: usize = self.oracles().map(|oracle| oracle.unsaved.len()).sum();
        let is_due = self.saved_at.is_some_and(|at| unsaved > self.saved || at.elapsed() >= LONGEST_UNSAVED);
        if is_due { self.save() } else { Ok(()) }
    }

    fn save(&mut self) -> Result<()> {
        let (db, is_news) = (self.db, self.oracles().any(|it| !(it.unsaved.is_empty() && it.gone.is_empty())));
        // In the caller's transaction, the lock would be held from here to its end.
        let Some(table) = self.table.filter(|_| is_news && !db.is_in_transaction()) else { return Ok(()) };
        let work = || store::CORE.install(db).and_then(|()| self.oracles().try_for_each(|it| it.write(db, table)));
        match (self.write)(db, &work) {
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            Err(_) => self.saved_at = None,
            Ok(()) => {
                self.saved_at = Some(Instant::now());
                for oracle in self.embed.iter_mut().chain(&mut self.judge) {
                    self.saved += std::mem::take(&mut oracle.unsaved).len();
                    oracle.gone.clear();
                }
            }
        }
        Ok(())
    }
}

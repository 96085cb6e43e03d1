//! The full-text indexes of a table, and what the host means each to hold.
//!
//! The host's triggers are the record of that: its insert trigger says which rows are indexed and with what text, such
//! as only `WHEN new.indexed`, or `substr(new.body, 1, 200)`. Without triggers, the index's columns stand for the
//! table's columns of the same names.

use std::rc::Rc;

use rusqlite::types::ValueRef;

use super::{Catalog, Table, predicate};
use crate::db::{NO_PARAMS, Record, quote};
use crate::error::{Result, fail};
use crate::syntax::definition::Module;
use crate::syntax::lexer::{self, lex};
use crate::syntax::trigger::{Event, Trigger, Write};

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    /// The index keeps its own copy of the text, so an entry can be read and deleted like a row.
    Standalone,
    /// `content=<table>`: deleting an entry takes the very text that was indexed.
    External,
    /// `content=''`
    Contentless,
}

/// One statement of a trigger that writes to the index.
pub struct Effect {
    pub trigger: Trigger,
    /// The trigger's place in the order of creation. Later ones fire first.
    order: usize,
    pub write: Write,
    pub adds: bool,
    pub removes: bool,
}

impl Effect {
    /// When it happens, in terms of `old` and `new`.
    pub fn condition(&self) -> Option<String> {
        let own = match (self.write.event, &self.write.from, &self.write.condition) {
            (Event::Insert, Some(from), condition) => {
                Some(format!("EXISTS (SELECT 1 {from} WHERE {})", condition.as_deref().unwrap_or("1")))
            }
            (Event::Insert, None, condition) => condition.clone(),
            _ => None,
        };
        let parts: Vec<String> = self.trigger.when.iter().chain(&own).map(|part| format!("({part})")).collect();
        (!parts.is_empty()).then(|| parts.join(" AND "))
    }
}

pub struct SearchIndex {
    pub host: Rc<Table>,
    /// An entry is a row of this table.
    pub fts: Rc<Table>,
    pub storage: Storage,
    /// The index's column that holds the value of the host's column `host_link`. Most often both are the rowid.
    pub link: usize,
    pub host_link: usize,
    /// For each column of the index, its value in terms of `new`.
    pub values: Vec<String>,
    pub effects: Vec<Effect>,
    /// False where only the host's triggers can keep it: FTS3 and FTS4, and an index that several tables feed.
    pub is_keepable: bool,
}

pub fn indexes_of(catalog: &Catalog, host: &Rc<Table>, ignored: &[String]) -> Result<Vec<Rc<SearchIndex>>> {
    let mut indexes = Vec::new();
    let is_ignored = |name: &str| ignored.iter().any(|ignored| ignored.eq_ignore_ascii_case(name));
    for (name, module) in catalog.modules().iter().filter(|(name, module)| module.is_full_text() && !is_ignored(name)) {
        let index = SearchIndex::read(catalog, host, name, module, false);
        indexes.extend(index.map_err(|error| error.advise(ignore_advice(name)))?.map(Rc::new));
    }
    Ok(indexes)
}

pub fn ignore_advice(table: &str) -> String {
    let reference = serde_json::json!([{"table": table, "action": "ignore"}]);
    format!("to leave {table} as it is, add \"references\":{reference}")
}

/// The column in `new.<column>` or `old.<column>`, if that is all the expression says.
fn plain_field(expression: &str) -> Option<String> {
    match lex(expression).as_slice() {
        [row, dot, column] if (row.names("new") || row.names("old")) && dot.is(".") => Some(column.name()),
        _ => None,
    }
}

impl SearchIndex {
    /// The index that the user says belongs to this table, which must be one that we can keep.
    pub fn named(catalog: &Catalog, host: &Rc<Table>, name: &str) -> Result<Self> {
        let module = catalog.module(name).filter(|module| module.is_full_text());
        let is_own = |module: &&Module| {
            module.option("content").is_none_or(|c| c.is_empty() || c.eq_ignore_ascii_case(&host.name))
        };
        match module.filter(is_own).map(|module| Self::read(catalog, host, name, module, true)).transpose()?.flatten() {
            Some(index) if index.is_keepable => Ok(index),
            _ => fail!(
                "\"fts\" must name an FTS5 index whose columns are those of {}, or a new one; {name} is neither",
                host.name
            ),
        }
    }

    fn read(catalog: &Catalog, host: &Rc<Table>, name: &str, module: &Module, is_named: bool) -> Result<Option<Self>> {
        let content = module.option("content");
        let writes_index = |write: &&Write| write.target.eq_ignore_ascii_case(name);
        let (own, others): (Vec<_>, Vec<_>) = (catalog.triggers()?.iter().map(|(_, trigger)| trigger).enumerate())
            .filter(|(_, trigger)| trigger.writes().any(|write| writes_index(&write)))
            .partition(|(_, trigger)| trigger.table.eq_ignore_ascii_case(&host.name));
        let reads_host = content.is_some_and(|content| content.eq_ignore_ascii_case(&host.name));
        let named_for_host =
            [format!("{}_fts", host.name), format!("fts_{}", host.name)].iter().any(|n| n.eq_ignore_ascii_case(name));
        if own.is_empty() && !reads_host && !is_named {
            let view = content.and_then(|content| catalog.object(content)).filter(|object| object.kind == "view");
            if others.is_empty() && view.is_some_and(|view| lex(&view.sql).iter().any(|token| token.names(&host.name)))
            {
                fail!(
                    "the search index {name} reads {} through a view, and no trigger shows how to keep it",
                    host.name
                );
            }
            if !(named_for_host && others.is_empty() && content.is_none()) {
                return Ok(None);
            }
        }

        let fts = catalog.table(name)?;
        let mut effects = Vec::new();
        for (order, trigger) in own {
            for write in trigger.writes().filter(writes_index) {
                let command = write.columns.iter().position(|column| column.eq_ignore_ascii_case(name));
                let (adds, removes) = match (write.event, command.and_then(|at| write.values.get(at))) {
                    (Event::Insert, Some(command)) => (false, command.eq_ignore_ascii_case("'delete'")),
                    (Event::Insert, None) => (true, write.replaces && content.is_none()),
                    (Event::Update, _) => (true, true),
                    (Event::Delete, _) => (false, true),
                };
                effects.push(Effect { trigger: trigger.clone(), order, write: write.clone(), adds, removes });
            }
        }
        let rowid = fts.locator[0];
        let storage = content
            .map_or(Storage::Standalone, |c| if c.is_empty() { Storage::Contentless } else { Storage::External });
        let by_name = |column: &str| host.find(column).map(|at| format!("new.{}", quote::name(&host.columns[at].name)));
        let mut values: Vec<Option<String>> = fts.names(&fts.declared()).into_iter().map(by_name).collect();
        values.push(by_name(module.option("content_rowid").unwrap_or("rowid")));

        let is_plain_insert = |effect: &&Effect| effect.adds && effect.write.event == Event::Insert;
        let inserts = || effects.iter().filter(is_plain_insert);
        let model = inserts().find(|effect| effect.trigger.event == Event::Insert).or(inserts().next());
        if let Some(write) = model.map(|effect| &effect.write) {
            let columns = if write.columns.is_empty() { Ok(fts.declared()) } else { columns_of(&fts, &write.columns) }?;
            values.fill(Some("NULL".to_owned()));
            for (slot, &at) in columns.iter().enumerate() {
                values[at] = write.values.get(slot).filter(|_| write.values.len() == columns.len()).map(|value| {
                    let filter = write.condition.as_deref().unwrap_or("1");
                    write.from.as_ref().map_or(value.clone(), |from| format!("(SELECT {value} {from} WHERE {filter})"))
                });
            }
        }

        let deleted_by = effects.iter().filter(|effect| effect.write.event != Event::Insert).find_map(|effect| {
            let (left, right) = effect.write.condition.as_ref()?.split_once('=')?;
            let column = lex(left).last()?.name();
            Some((columns_of(&fts, &[column]).ok()?[0], host.find(&plain_field(right)?)?))
        });
        let copied_from = |at: usize| {
            let mut fields = lexer::columns_of("new", values[at].as_ref()?);
            fields.dedup();
            (fields.len() == 1).then(|| host.find(&fields[0]))?
        };
        let holds_key =
            || fts.declared().into_iter().find(|&at| copied_from(at).is_some_and(|from| host.key == [from]));
        let by_key = || holds_key().filter(|_| storage == Storage::Standalone).map(|at| (at, host.key[0]));
        let by_rowid = || Some((rowid, copied_from(rowid)?));
        let link = deleted_by
            .or_else(|| if model.is_some() { by_rowid().or_else(by_key) } else { by_key().or_else(by_rowid) });

        let is_understood = values.iter().all(Option::is_some)
            && link.is_some_and(|(link, from)| {
                let is_sole = host.key == [from] || host.locator == [from];
                if link == rowid { true } else { is_sole && storage == Storage::Standalone }
            });
        let (link, host_link) = link.unwrap_or((rowid, host.locator[0]));
        let mut values: Vec<String> =
            values.into_iter().map(|value| value.unwrap_or_else(|| "NULL".to_owned())).collect();
        if link != rowid {
            values[rowid] = "NULL".to_owned();
        }
        if is_understood {
            values[link] = format!("new.{}", quote::name(&host.columns[host_link].name));
        }
        let has_sizes = storage == Storage::Standalone || module.option("columnsize") != Some("0");
        let is_keepable = is_understood && module.name == "fts5" && others.is_empty() && has_sizes;
        let index = Self { host: host.clone(), fts, storage, link, host_link, values, effects, is_keepable };
        let is_tied = !index.effects.is_empty() || reads_host || is_named;
        if !(is_tied || is_keepable && index.mirrors_host(catalog)?) {
            return Ok(None);
        }
        let expressions = index.values.iter().cloned().chain(index.effects.iter().filter_map(Effect::condition));
        predicate::vet(catalog, &format!("a trigger of {name}"), &quote::join(expressions, " + "))?;
        Ok(Some(index))
    }

    /// A name alone is no proof that a standalone index copies the table, so a sample of entries must equal their rows.
    fn mirrors_host(&self, catalog: &Catalog) -> Result<bool> {
        let declared = self.fts.declared();
        let same =
            self.fts.fields("entry", &declared).into_iter().zip(&self.values).map(|(a, b)| format!("{a} IS {b}"));
        let sql = format!(
            "SELECT avg(same) > 0.5 FROM (SELECT {} AS same FROM {} AS entry CROSS JOIN {} AS new ON {} LIMIT 100)",
            quote::join(same, " AND "),
            self.fts.sql_name,
            self.host.sql_name,
            self.joined("entry", "new")
        );
        Ok(catalog.db.number(&sql, NO_PARAMS)? != 0)
    }

    /// The condition that joins an entry to its row.
    pub fn joined(&self, entry: &str, row: &str) -> String {
        format!("{} = {}", self.host.fields(row, &[self.host_link])[0], self.fts.fields(entry, &[self.link])[0])
    }

    /// Stands in for a trigger's `old` and `new`, filled from two rows' worth of parameters.
    pub fn row_pair(&self) -> String {
        format!("{}, {}", self.host.stand_in("old", 1), self.host.stand_in("new", 1 + self.host.columns.len()))
    }

    pub fn comparable_link(&self, link: ValueRef) -> Record {
        self.host.comparable(&[self.host_link], [link])
    }

    /// True where a plain DELETE removes an entry. Otherwise that takes the `delete` command and the entry's text.
    pub fn deletes_by_link(&self) -> bool {
        self.storage == Storage::Standalone
            || self.fts.module.as_ref().and_then(|m| m.option("contentless_delete")) == Some("1")
    }

    pub fn is_linked_by_rowid(&self) -> bool {
        self.fts.rowid == Some(self.link)
    }

    /// One of the tables in which the index keeps its data.
    pub fn shadow(&self, suffix: &str) -> String {
        quote::qualified("main", &format!("{}_{suffix}", self.fts.name))
    }

    /// The host's columns that the entries copy, if none of them is computed.
    pub fn copied_columns(&self) -> Option<Vec<Option<usize>>> {
        let source =
            |value: &String| if value == "NULL" { Some(None) } else { self.host.find(&plain_field(value)?).map(Some) };
        self.values.iter().map(source).collect()
    }

    pub fn on(&self, event: Event) -> impl Iterator<Item = &Effect> {
        self.effects.iter().filter(move |effect| effect.trigger.event == event)
    }

    /// The rows that the host's insert trigger indexes, in terms of `new`.
    pub fn wanted(&self) -> String {
        let conditions: Vec<String> =
            self.on(Event::Insert).filter(|effect| effect.adds).map(|e| e.condition().unwrap_or("1".into())).collect();
        if conditions.is_empty() { "1".to_owned() } else { format!("({})", conditions.join(" OR ")) }
    }

    /// The events at which no trigger writes to the index.
    pub fn unhandled(&self) -> Vec<Event> {
        Event::ALL.into_iter().filter(|&event| self.on(event).next().is_none()).collect()
    }

    /// True when the host's triggers for an event take the old entry out and put the new one in, in that order.
    pub fn handles(&self, event: Event) -> bool {
        let mut effects: Vec<&Effect> = self.on(event).collect();
        effects.sort_by_key(|effect| (effect.trigger.is_after, std::cmp::Reverse(effect.order)));
        // A DELETE or UPDATE finds the text to unindex in the content table, which by then has lost it.
        let is_too_late =
            |e: &&Effect| self.storage == Storage::External && e.write.event != Event::Insert && e.trigger.is_after;
        let removes_new = |e: &&Effect| {
            let reads_new = |value: &String| !lexer::columns_of("new", value).is_empty();
            e.removes && !e.adds && e.write.values.iter().any(reads_new)
        };
        let removal = effects.iter().rposition(|effect| effect.removes);
        let addition = effects.iter().position(|effect| effect.adds);
        !effects.iter().any(|effect| is_too_late(effect) || removes_new(effect))
            && match event {
                Event::Insert => addition.is_some(),
                Event::Delete => removal.is_some(),
                Event::Update => removal.zip(addition).is_some_and(|(removal, addition)| removal <= addition),
            }
    }

    /// True when the host's triggers are the textbook ones for this event: right, unconditional and not repeated.
    pub fn is_textbook(&self, event: Event) -> bool {
        let sources = self.values.iter().flat_map(|value| lexer::columns_of("new", value));
        let is_link = |column: &String| self.host.find(column) == Some(self.host_link);
        let sources: Vec<String> = sources.filter(|column| !is_link(column)).collect();
        let agrees = |write: &Write| {
            let pairs =
                write.columns.iter().zip(&write.values).filter_map(|(c, value)| Some((self.fts.find(c)?, value)));
            let source = |value: &str| plain_field(value).and_then(|field| self.host.find(&field));
            let filled = self.values.iter().filter(|value| *value != "NULL").count();
            write.event != Event::Insert
                || pairs.filter(|(at, value)| source(value) == source(&self.values[*at])).count() == filled
        };
        self.handles(event)
            && self.copied_columns().is_some()
            && self.on(event).filter(|effect| effect.adds).count() <= 1
            && self.on(event).filter(|effect| effect.removes).count() <= 1
            && self.on(event).all(|effect| {
                effect.condition().is_none()
                    && agrees(&effect.write)
                    && sources.iter().all(|column| effect.trigger.fires_for(column))
            })
    }
}

/// FTS3 and FTS4 also call the rowid `docid`.
fn columns_of(fts: &Table, names: &[String]) -> Result<Vec<usize>> {
    names
        .iter()
        .map(|name| {
            fts.column(if name.eq_ignore_ascii_case("docid") && fts.find(name).is_none() { "rowid" } else { name })
        })
        .collect()
}

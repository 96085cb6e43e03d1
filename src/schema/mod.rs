//! The user's schema, as found. A [`Catalog`] lives for one call and reads each part when it is first asked for.

pub mod predicate;
pub mod search;
mod table;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;

pub use self::table::{Affinity, Table, Unique};
use crate::db::{Db, NO_PARAMS, quote, store};
use crate::error::{Result, fail, unknown};
use crate::syntax::definition::Module;
use crate::syntax::lexer::lex;
use crate::syntax::trigger::Trigger;

/// A row of `sqlite_master`.
#[derive(Clone, PartialEq)]
pub struct Object {
    pub kind: String,
    pub name: String,
    pub table: String,
    pub sql: String,
    pub is_temp: bool,
}

impl Object {
    pub fn is_ours(&self) -> bool {
        self.sql.contains(store::MARK)
    }

    pub fn schema(&self) -> &'static str {
        if self.is_temp { "temp" } else { "main" }
    }

    pub fn drop_sql(&self) -> String {
        format!("DROP {} {}", self.kind, quote::qualified(self.schema(), &self.name))
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

pub struct ForeignKey {
    pub child: String,
    pub columns: Vec<String>,
    pub parent: String,
    /// Empty for the parent's primary key.
    pub targets: Vec<String>,
    /// As SQLite spells them: `CASCADE`, `SET NULL`, `NO ACTION` and so on.
    pub on_delete: String,
    pub on_update: String,
}

pub struct Catalog<'db> {
    pub db: &'db Db,
    pub schema: String,
    /// In the order of creation. For `main`, this connection's temporary objects follow.
    pub objects: Vec<Object>,
    tables: RefCell<HashMap<String, Rc<Table>>>,
    foreign_keys: OnceCell<Vec<ForeignKey>>,
    triggers: OnceCell<Vec<(Object, Trigger)>>,
    modules: OnceCell<Vec<(String, Module)>>,
    has_store: Cell<bool>,
}

impl<'db> Catalog<'db> {
    pub fn open(db: &'db Db, schema: &str) -> Result<Self> {
        let mut objects = Vec::new();
        for (source, is_temp) in [(schema, false), ("temp", true)] {
            if is_temp && schema != "main" {
                continue;
            }
            let sql = format!("SELECT type, name, tbl_name, sql FROM {}.sqlite_master", quote::name(source));
            objects.extend(db.all(&sql, NO_PARAMS)?.iter().map(|row| Object {
                kind: row.string(0),
                name: row.string(1),
                table: row.string(2),
                sql: row.string(3),
                is_temp,
            }));
        }
        Ok(Self {
            db,
            schema: schema.to_owned(),
            objects,
            tables: RefCell::default(),
            foreign_keys: OnceCell::new(),
            triggers: OnceCell::new(),
            modules: OnceCell::new(),
            has_store: Cell::new(false),
        })
    }

    /// True when our tables are installed in this schema. Fails on a newer format.
    pub fn has_store(&self) -> Result<bool> {
        // Only a yes is remembered: the call may install them as it goes.
        self.has_store.set(self.has_store.get() || store::CORE.is_installed(self.db, &self.schema)?);
        Ok(self.has_store.get())
    }

    /// Splits `schema.table`. A bare name is looked for in `main`, then in the other schemas.
    pub fn locate(db: &Db, name: &str) -> Result<(String, String)> {
        let schemas = db.schemas()?;
        let unquoted = |part: &str| match lex(part).as_slice() {
            [only] => only.name(),
            _ => part.trim().to_owned(),
        };
        for candidate in [name.to_owned(), unquoted(name)] {
            for schema in &schemas {
                let sql = format!(
                    "SELECT 1 FROM {}.sqlite_master WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE",
                    quote::name(schema)
                );
                if db.first(&sql, [candidate.as_str().into()])?.is_some() {
                    return Ok((schema.clone(), candidate));
                }
            }
        }
        let qualified = name.split_once('.').and_then(|(schema, table)| {
            Some((schemas.iter().find(|known| known.eq_ignore_ascii_case(&unquoted(schema)))?.clone(), unquoted(table)))
        });
        Ok(qualified.unwrap_or_else(|| ("main".to_owned(), name.to_owned())))
    }

    /// The stored table or view with this name.
    pub fn object(&self, name: &str) -> Option<&Object> {
        self.objects.iter().find(|o| o.is_named(name) && !o.is_temp && (o.kind == "table" || o.kind == "view"))
    }

    pub fn has_table(&self, name: &str) -> bool {
        self.object(name).is_some_and(|object| object.kind == "table")
    }

    pub fn table(&self, name: &str) -> Result<Rc<Table>> {
        if let Some(table) = self.tables.borrow().get(&name.to_ascii_lowercase()) {
            return Ok(table.clone());
        }
        let Some(object) = self.object(name) else {
            let place = if self.schema == "main" { "" } else { &self.schema };
            return Err(unknown("table", name, place, self.user_tables().map(|table| table.name.as_str())));
        };
        if object.kind == "view" {
            fail!("\"{name}\" is a view; name the table that it reads, and narrow it with \"where\"");
        }
        let table = Rc::new(Table::read(self.db, &self.schema, object)?);
        self.tables.borrow_mut().insert(name.to_ascii_lowercase(), table.clone());
        Ok(table)
    }

    /// A table whose rows a call may retire or remove.
    pub fn writable_table(&self, name: &str) -> Result<Rc<Table>> {
        let table = self.table(name)?;
        if table.module.is_some() || !self.user_tables().any(|object| object.name == table.name) {
            fail!("{} is a virtual or internal table; name one of the application's ordinary tables", table.name);
        }
        Ok(table)
    }

    /// Ordinary tables, less SQLite's, our bookkeeping, and those in which virtual tables keep their data.
    pub fn user_tables(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(|object| {
            let is_internal =
                object.name.starts_with("sqlite_") || (object.name.starts_with("tidy_") && object.is_ours());
            object.kind == "table" && !object.is_temp && !is_internal && !self.serves_a_module(&object.name)
        })
    }

    fn serves_a_module(&self, name: &str) -> bool {
        const SHADOWS: &str = "data idx content docsize config segments segdir stat node parent rowid rowids chunks \
                               info auxiliary vector_chunks metadatachunks metadatatext";
        let is_shadow = |suffix: &str| SHADOWS.split(' ').any(|s| s == suffix.trim_end_matches(char::is_numeric));
        self.modules().iter().any(|(owner, _)| {
            name.strip_prefix(owner)
                .is_some_and(|rest| rest.is_empty() || rest.strip_prefix('_').is_some_and(is_shadow))
        })
    }

    /// The virtual tables, by name.
    pub fn modules(&self) -> &[(String, Module)] {
        self.modules.get_or_init(|| {
            let tables = self.objects.iter().filter(|object| object.kind == "table" && !object.is_temp);
            tables.filter_map(|table| Some((table.name.clone(), Module::parse(&table.sql)?))).collect()
        })
    }

    pub fn module(&self, table: &str) -> Option<&Module> {
        self.modules().iter().find(|(name, _)| name.eq_ignore_ascii_case(table)).map(|(_, module)| module)
    }

    pub fn foreign_keys(&self) -> Result<&[ForeignKey]> {
        if let Some(keys) = self.foreign_keys.get() {
            return Ok(keys);
        }
        let mut keys: Vec<ForeignKey> = Vec::new();
        for child in self.user_tables().filter(|table| table.sql.to_ascii_lowercase().contains("references")) {
            let rows = self.db.pragma(&self.schema, "foreign_key_list", &child.name)?;
            for parts in rows.chunk_by(|a, b| a.get(0) == b.get(0)).rev() {
                keys.push(ForeignKey {
                    child: child.name.clone(),
                    columns: parts.iter().map(|part| part.string(3)).collect(),
                    parent: parts[0].string(2),
                    targets: parts.iter().filter_map(|part| part.text(4)).collect(),
                    on_update: parts[0].string(5),
                    on_delete: parts[0].string(6),
                });
            }
        }
        Ok(self.foreign_keys.get_or_init(|| keys))
    }

    /// Every trigger, in the order of creation.
    pub fn triggers(&self) -> Result<&[(Object, Trigger)]> {
        if let Some(triggers) = self.triggers.get() {
            return Ok(triggers);
        }
        let mut triggers = Vec::new();
        for object in self.objects.iter().filter(|object| object.kind == "trigger") {
            let Some(trigger) = Trigger::parse(&object.sql) else {
                fail!("cannot tell what the trigger {} does; write it as CREATE TRIGGER … BEGIN …; END", object.name)
            };
            triggers.push((object.clone(), trigger));
        }
        Ok(self.triggers.get_or_init(|| triggers))
    }

    pub fn triggers_on<'a>(&'a self, table: &str) -> Result<Vec<&'a (Object, Trigger)>> {
        Ok(self.triggers()?.iter().filter(|(_, trigger)| trigger.table.eq_ignore_ascii_case(table)).collect())
    }

    /// True when the index reads the table, or a trigger on the table writes to it.
    pub fn feeds_index(&self, table: &Table, index: &str) -> Result<bool> {
        let content = self.module(index).and_then(|module| module.option("content"));
        let triggers = self.triggers_on(&table.name)?;
        Ok(content.is_some_and(|content| content.eq_ignore_ascii_case(&table.name))
            || triggers.iter().flat_map(|(_, trigger)| trigger.writes()).any(|w| w.target.eq_ignore_ascii_case(index)))
    }
}

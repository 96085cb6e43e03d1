//! SQL expressions that come from a caller, or from the database itself.
//!
//! We run them in statements of our own, where SQLite would let them call anything. So one that the database supplied
//! is first held to the rules for its views. A [`Sql`] gives up its text only through methods that do so.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Catalog, Table};
use crate::db::{NO_PARAMS, quote};
use crate::error::{Result, excerpt, fail};
use crate::syntax::lexer::{Kind, Token, lex};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Origin {
    /// The call's own arguments, or this library.
    Caller,
    Database,
}

#[derive(Clone, Debug)]
pub struct Sql {
    text: String,
    origin: Origin,
}

/// Options that hold SQL. What is read from JSON counts as the database's until `api` says that the caller wrote it, so
/// forgetting to say so can only refuse too much.
pub trait HoldsSql {
    fn trust(&mut self);
}

impl HoldsSql for Sql {
    fn trust(&mut self) {
        self.origin = Origin::Caller;
    }
}

impl<T: HoldsSql> HoldsSql for Option<T> {
    fn trust(&mut self) {
        self.iter_mut().for_each(T::trust);
    }
}

impl<T: HoldsSql> HoldsSql for Vec<T> {
    fn trust(&mut self) {
        self.iter_mut().for_each(T::trust);
    }
}

/// Implements [`HoldsSql`] for a struct, given its fields that hold SQL.
macro_rules! holds_sql {
    ($type:ty: $($field:ident),*) => {
        impl $crate::schema::predicate::HoldsSql for $type {
            fn trust(&mut self) {
                $($crate::schema::predicate::HoldsSql::trust(&mut self.$field);)*
            }
        }
    };
}
pub(crate) use holds_sql;

impl<'de> Deserialize<'de> for Sql {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Ok(Self { text: String::deserialize(deserializer)?, origin: Origin::Database })
    }
}

impl Serialize for Sql {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

/// Equal but for spacing, quoting and the letter case of names.
impl PartialEq for Sql {
    fn eq(&self, other: &Self) -> bool {
        let spelled = |token: &Token| {
            if token.kind == Kind::String { token.text.to_owned() } else { token.name().to_ascii_lowercase() }
        };
        lex(&self.text).iter().map(spelled).eq(lex(&other.text).iter().map(spelled))
    }
}

impl Sql {
    /// This condition or one of ours. It stays as trusted as it was.
    pub fn or(&self, ours: &str) -> Self {
        let text = match self.text.contains(ours) {
            true => self.text.clone(),
            false if self.is_blank() => ours.to_owned(),
            false => format!("({}\n) OR {ours}", self.text),
        };
        Self { text, origin: self.origin }
    }
    /// SQL that this library wrote.
    pub fn ours(text: impl Into<String>) -> Self {
        Self { text: text.into(), origin: Origin::Caller }
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// An expression over a table's columns, compiled once to check it, in parentheses. `option` names it in messages.
    pub fn expression(&self, catalog: &Catalog, table: &Table, option: &str) -> Result<String> {
        let expression = format!("({})", self.admitted(catalog, table, option)?);
        compiles(catalog, table, option, &format!("WHERE {expression}"))?;
        Ok(expression)
    }

    /// The same for the terms of an `ORDER BY`.
    pub fn ordering(&self, catalog: &Catalog, table: &Table, option: &str) -> Result<String> {
        let order = self.admitted(catalog, table, option)?;
        compiles(catalog, table, option, &format!("WINDOW w AS (ORDER BY {order}) ORDER BY rank() OVER w"))?;
        Ok(order)
    }

    fn admitted(&self, catalog: &Catalog, table: &Table, option: &str) -> Result<String> {
        if self.origin == Origin::Database {
            vet(catalog, &format!("the stored \"{option}\" of {}", table.name), &self.text)?;
        }
        contain(option, &self.text)
    }
}

/// The table's columns that an expression names.
pub fn columns_in(table: &Table, sql: &str) -> Vec<usize> {
    let tokens = lex(sql);
    table.all().into_iter().filter(|&at| tokens.iter().any(|token| token.names(&table.columns[at].name))).collect()
}

/// The first of this extension's functions that some SQL calls.
pub fn own_function_in(sql: &str) -> Option<String> {
    let is_ours = |name: &String| name == "jaccard" || name.starts_with("tidy_");
    let tokens = lex(sql);
    // After ON or INTO, a name before a parenthesis is a table's.
    let calls = tokens.windows(3).filter(|three| three[2].is("(") && !three[0].is_any(&["on", "into"]));
    calls.map(|three| three[1].name().to_ascii_lowercase()).find(is_ours)
}

pub fn has_subquery(sql: &str) -> bool {
    lex(sql).iter().any(|token| token.is("select"))
}

/// True for SQL that reads JSON without first asking whether it is any.
pub fn may_fail(sql: &str) -> bool {
    let tokens = lex(sql);
    let is_arrow = |pair: &[Token]| pair[0].is("-") && pair[1].is(">");
    let reads_json = tokens.windows(2).any(is_arrow)
        || tokens.iter().any(|token| token.text.to_ascii_lowercase().starts_with("json"));
    reads_json && !tokens.iter().any(|token| token.is("json_valid"))
}

const DIRECT_ONLY: i64 = 0x8_0000;
const INNOCUOUS: i64 = 0x20_0000;

/// Returns the text without comments and with names strictly quoted, once sure that it cannot leave its parentheses.
pub fn contain(what: &str, sql: &str) -> Result<String> {
    let tokens = lex(sql);
    let count = |symbol| tokens.iter().filter(|token| token.is(symbol)).count();
    let escapes =
        |token: &Token| token.depth < 0 || token.is(";") || matches!(token.kind, Kind::Unclosed | Kind::Parameter);
    if tokens.is_empty() || sql.contains('\0') || count("(") != count(")") || tokens.iter().any(escapes) {
        fail!(
            Invalid,
            "\"{what}\" must be one SQL expression, with balanced quotes and parentheses and no parameters, not: {}",
            excerpt(sql)
        );
    }
    let mut contained = String::new();
    let mut end = tokens[0].start;
    for token in &tokens {
        if token.start > end {
            contained.push(' ');
        }
        if token.kind == Kind::QuotedName {
            contained.push_str(&quote::strict_name(&token.name()));
        } else {
            contained.push_str(token.text);
        }
        end = token.end();
    }
    Ok(contained)
}

fn compiles(catalog: &Catalog, table: &Table, what: &str, clause: &str) -> Result<()> {
    let Err(error) = catalog.db.prepare(&format!("SELECT 1 FROM {} {clause}", table.sql_name)) else { return Ok(()) };
    let message = error.to_string();
    let column = message.strip_prefix("no such column: ").and_then(|name| table.column(name).err());
    Err(column.unwrap_or(error).within(format!("in \"{what}\"")))
}

/// Refuses what a stored view could not do: call a function that is not for schemas, read a virtual table that can
/// reach outside the database, or read another database. It judges by names, so it errs towards refusing.
pub fn vet(catalog: &Catalog, what: &str, sql: &str) -> Result<()> {
    let tokens = lex(sql);
    let is_name = |token: &&Token| matches!(token.kind, Kind::Word | Kind::QuotedName | Kind::String);
    let has_query = tokens.iter().any(|token| token.is("select"));
    let mut calls = Vec::new();
    let mut sources = Vec::new();
    for (at, token) in tokens.iter().enumerate().filter(|(_, token)| is_name(token)) {
        let before = at.checked_sub(1).map(|before| &tokens[before]);
        let is_call = tokens.get(at + 1).is_some_and(|next| next.is("("));
        let is_operator = token.is_any(&["like", "glob", "regexp", "match"]);
        if is_call || is_operator {
            calls.push(token.name().to_ascii_lowercase());
        }
        let may_be_table = before
            .is_some_and(|before| before.is("in") || (has_query && before.is_any(&["from", "join", ",", "(", "."])));
        if may_be_table {
            sources.push(token.name().to_ascii_lowercase());
        }
    }
    let refuse = |name: &str| -> Result<()> {
        fail!(
            UntrustedSql,
            "{what} uses {name}, which SQL stored in a database may not; change it, or pass it as an option of the call"
        )
    };
    let db = catalog.db;
    if !calls.is_empty() {
        let is_trusted = db.number("PRAGMA trusted_schema", NO_PARAMS)? != 0;
        let functions = db.all("PRAGMA function_list", NO_PARAMS)?;
        if functions.is_empty() {
            fail!(
                UntrustedSql,
                "cannot check {what}, because this SQLite lacks PRAGMA function_list; pass it as an option of the call"
            );
        }
        for function in functions.iter().filter(|function| calls.contains(&function.string(0).to_ascii_lowercase())) {
            let flags = function.integer(5).unwrap_or(DIRECT_ONLY);
            // FTS registers `match` as a plain function, though only its own tables run it.
            if flags & DIRECT_ONLY != 0 || !(is_trusted || flags & INNOCUOUS != 0 || function.string(0) == "match") {
                return refuse(&format!("{}()", function.string(0)));
            }
        }
    }
    if !sources.is_empty() {
        let mut outside: Vec<String> =
            db.all("PRAGMA module_list", NO_PARAMS)?.iter().map(|row| row.string(0)).collect();
        outside.retain(|module| module != "json_each" && module != "json_tree");
        outside.extend(catalog.modules().iter().filter(|(_, module)| !module.is_known()).map(|(name, _)| name.clone()));
        for schema in db.schemas()? {
            if schema != catalog.schema {
                let sql =
                    format!("SELECT name FROM {}.sqlite_master WHERE type IN ('table', 'view')", quote::name(&schema));
                let names = db.all(&sql, NO_PARAMS)?.into_iter().map(|row| row.string(0));
                // Only a name that is looked up before ours, or that we lack, leads there.
                outside.extend(
                    names.filter(|name| schema == "temp" || schema == "main" || catalog.object(name).is_none()),
                );
                outside.push(schema);
            }
        }
        let leads_out =
            |name: &&String| name.starts_with("pragma_") || outside.iter().any(|o| o.eq_ignore_ascii_case(name));
        if let Some(name) = sources.iter().find(leads_out) {
            return refuse(name);
        }
    }
    Ok(())
}

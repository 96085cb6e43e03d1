//! SQL expressions that come from a caller, or from the database itself.
//!
//! We run them in statements of our own, where SQLite would let them call anything. So one that the database supplied
//! is first held to the rules for its views.

use super::{Catalog, Table};
use crate::db::{NO_PARAMS, quote};
use crate::error::{Result, excerpt, fail};
use crate::syntax::lexer::{Kind, Token, lex};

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
            "\"{what}\" must be one SQL expression, with balanced quotes and parentheses and no parameters, not: {}",
            excerpt(sql)
        );
    }
    let mut contained = String::new();
    let mut end = tokens[0].start;
    for token in &tokens {
        contained.push_str(if token.start > end { " " } else { "" });
        if token.kind == Kind::QuotedName {
            contained.push_str(&quote::strict_name(&token.name()));
        } else {
            contained.push_str(token.text);
        }
        end = token.end();
    }
    Ok(contained)
}

/// A predicate on a table's rows, compiled once to check it, in parentheses.
pub fn checked(catalog: &Catalog, table: &Table, what: &str, sql: &str) -> Result<String> {
    let predicate = format!("({})", contain(what, sql)?);
    compiles(catalog, table, what, &format!("WHERE {predicate}"))?;
    Ok(predicate)
}

pub fn compiles(catalog: &Catalog, table: &Table, what: &str, clause: &str) -> Result<()> {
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
        calls.extend((is_call || is_operator).then(|| token.name().to_ascii_lowercase()));
        let may_be_table = before
            .is_some_and(|before| before.is("in") || (has_query && before.is_any(&["from", "join", ",", "(", "."])));
        sources.extend(may_be_table.then(|| token.name().to_ascii_lowercase()));
    }
    let refuse = |name: &str| -> Result<()> {
        fail!(
            "{what} uses {name}, which SQL stored in a database may not; change it, or pass it as an option of the call"
        )
    };
    let db = catalog.db;
    if !calls.is_empty() {
        let is_trusted = db.number("PRAGMA trusted_schema", NO_PARAMS)? != 0;
        let functions = db.all("PRAGMA function_list", NO_PARAMS)?;
        if functions.is_empty() {
            fail!(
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

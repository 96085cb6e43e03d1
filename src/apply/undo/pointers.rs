//! The columns that must follow a row which returns under a new key.
//!
//! A batch notes them while its rows can still be sampled and its options are at hand. An undo adds what the schema shows.

use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::error::{Result, catch_permanent};
use crate::references::Reference;
use crate::schema::predicate::Sql;
use crate::schema::{Change, Table};
use crate::survey::Survey;
use crate::syntax::lexer::{self, Token, lex};

/// One column of a reference, by names.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Pointer {
    pub child: String,
    pub column: String,
    pub parent: String,
    pub target: String,
    pub condition: Option<Sql>,
    pub json: Option<String>,
}

fn add(pointers: &mut Vec<Pointer>, reference: &Reference) {
    let Reference { child, columns, parent, targets, .. } = reference;
    for (column, target) in child.names(columns).into_iter().zip(parent.names(targets)) {
        let pointer = Pointer {
            child: child.name.clone(),
            column: column.to_owned(),
            parent: parent.name.clone(),
            target: target.to_owned(),
            condition: reference.to_option().condition,
            json: reference.json.as_ref().map(|path| path.text.clone()),
        };
        if !pointers.contains(&pointer) {
            pointers.push(pointer);
        }
    }
}

fn incoming(survey: &Survey, table: &Rc<Table>) -> Result<Vec<Rc<Reference>>> {
    let known = catch_permanent(survey.known(table))?.map(|known| known.references.clone()).unwrap_or_default();
    Ok([known, catch_permanent(survey.likely(table))?.unwrap_or_default().to_vec()].concat())
}

/// The pointers in these rows that no foreign key declares.
pub fn note(survey: &Survey, changes: &[Change]) -> Result<Vec<Pointer>> {
    let mut tables: IndexMap<&str, (&Rc<Table>, bool)> = IndexMap::new();
    for run in changes.chunk_by(|a, b| Rc::ptr_eq(&a.table, &b.table)) {
        let (_, loses_rows) = tables.entry(&run[0].table.name).or_insert((&run[0].table, false));
        *loses_rows |= run.iter().any(|change| change.after.is_none());
    }
    let mut pointers = Vec::new();
    for &(table, loses_rows) in tables.values() {
        let mut references = survey.outgoing(table)?.to_vec();
        if loses_rows && table.module.is_none() && !table.autoincrements {
            references.extend(incoming(survey, table)?);
        }
        references.retain(|reference| !reference.is_declared() && tables.contains_key(reference.child.name.as_str()));
        references.iter().for_each(|reference| add(&mut pointers, reference));
    }
    Ok(pointers)
}

/// All that points at a table.
pub fn to(survey: &Survey, table: &Rc<Table>, noted: &[Pointer]) -> Result<Vec<Pointer>> {
    let mut pointers = Vec::from_iter(noted.iter().filter(|pointer| pointer.parent == table.name).cloned());
    if table.module.is_none() {
        incoming(survey, table)?.iter().for_each(|reference| add(&mut pointers, reference));
        for shown in shown_by_triggers(survey, table)? {
            if !pointers.iter().any(|known| known.child == shown.child && known.column == shown.column) {
                pointers.push(shown);
            }
        }
    }
    Ok(pointers)
}

/// `DELETE FROM tags WHERE kind = 'note' AND ref = old.id` shows that `ref` points at `id`, in the rows of that kind.
fn shown_by_triggers(survey: &Survey, table: &Table) -> Result<Vec<Pointer>> {
    let mut pointers = Vec::new();
    for write in survey.catalog.triggers_on(&table.name)?.into_iter().flat_map(|(_, trigger)| trigger.writes()) {
        let Some(condition) = &write.condition else { continue };
        let Ok(child) = catch_permanent(survey.catalog.table(&write.target))? else { continue };
        let tokens = lex(condition);
        for branch in lexer::split(&tokens, "or") {
            for (equation, column, target) in branch.windows(5).filter_map(as_equation) {
                let Some((column, target)) = child.find(&column).zip(table.find(&target)) else { continue };
                let (before, after) = (branch[0].start..equation.start, equation.end..branch[branch.len() - 1].end());
                let rest = Sql::ours(format!("{} 1 {}", &condition[before], &condition[after]));
                let stands_alone = catch_permanent(rest.expression(survey.catalog, &child, "where"))?.is_ok();
                pointers.push(Pointer {
                    child: child.name.clone(),
                    column: child.columns[column].name.clone(),
                    parent: table.name.clone(),
                    target: table.columns[target].name.clone(),
                    condition: (branch.len() > 5 && stands_alone).then_some(rest),
                    json: None,
                });
            }
        }
    }
    Ok(pointers)
}

/// For `a = old.b`, either way round: where it stands, `a` and `b`.
fn as_equation(tokens: &[Token]) -> Option<(Range<usize>, String, String)> {
    let is_old = |field: &[Token]| field[0].names("old") && field[1].is(".");
    let (column, field) = match tokens {
        [column, equals, field @ ..] if equals.is("=") && is_old(field) => (column, field),
        [field @ .., equals, column] if equals.is("=") && is_old(field) => (column, field),
        _ => return None,
    };
    Some((tokens[0].start..tokens[4].end(), column.name(), field[2].name()))
}

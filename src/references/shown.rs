//! The references that a trigger's body shows.
//!
//! `DELETE FROM files WHERE owner = old.id` says that `files.owner` points at the trigger's table. So does an insert of
//! `new.id` as the key of a vector table.

use std::rc::Rc;

use super::Reference;
use crate::error::{Result, catch_permanent};
use crate::profile::{Action, Basis};
use crate::schema::{Catalog, Table};
use crate::syntax::lexer::{self, Token, lex};
use crate::syntax::trigger::Event;

pub fn by_triggers(catalog: &Catalog, parent: &Rc<Table>) -> Result<Vec<Reference>> {
    let triggers = catalog.triggers_on(&parent.name)?;
    let mut found: Vec<Reference> = Vec::new();
    if triggers.is_empty() {
        return Ok(found);
    }
    let targets = [&parent.key[..], &parent.locator, &parent.unique_columns(catalog)?].concat();
    let target = |tokens: &[Token], row: &str| match tokens {
        [own, dot, column] if own.is(row) && dot.is(".") => {
            parent.find(&column.name()).filter(|at| targets.contains(at))
        }
        _ => None,
    };
    for event in [Event::Delete, Event::Insert] {
        let triggers =
            triggers.iter().filter(|(object, it)| it.event == event && it.when.is_none() && !object.is_ours());
        for write in triggers.flat_map(|(_, trigger)| trigger.writes()).filter(|write| write.event == event) {
            // A search index is kept as an index, and not as rows.
            let is_index = catalog.module(&write.target).is_some_and(|module| module.is_full_text());
            let (false, Ok(child)) = (is_index, catch_permanent(catalog.table(&write.target))?) else { continue };
            let mut pairs = Vec::new();
            if event == Event::Delete {
                for test in lexer::split(&lex(write.condition.as_deref().unwrap_or_default()), "or") {
                    if let [left, right] = lexer::split(test, "=")[..] {
                        for (column, value) in [(left, right), (right, left)] {
                            let column = column.last().filter(|_| column.len() == 1 || column[0].names(&child.name));
                            pairs.extend(column.and_then(|name| child.find(&name.name())).zip(target(value, "old")));
                        }
                    }
                }
            } else if child.module.is_some() {
                let pair = |(name, value): (&String, &String)| child.find(name).zip(target(&lex(value), "new"));
                pairs.extend(
                    write.columns.iter().zip(&write.values).filter_map(pair).filter(|(at, _)| child.locator == [*at]),
                );
            }
            for (column, target) in
                pairs.into_iter().filter(|(_, target)| parent.key.len() == 1 || !parent.key.contains(target))
            {
                let reference = Reference {
                    is_kept_by_trigger: event == Event::Delete,
                    action: (event == Event::Insert).then_some(Action::Delete),
                    ..Reference::plain(parent, vec![target], child.clone(), vec![column], Basis::Proved)
                };
                if !found.iter().any(|known| known.is_same_as(&reference)) {
                    found.push(reference);
                }
            }
        }
    }
    Ok(found)
}

//! Tells which tables hold conversations, and which hold their lines.

use std::rc::Rc;

use crate::error::{Result, catch_permanent};
use crate::profile::{Action, Kind};
use crate::references::Reference;
use crate::schema::Table;
use crate::survey::Survey;
use crate::text::identifier::{is_among, stems};

/// A cascade from anything else, such as a user, defines no conversation.
const CONVERSATION_TABLE: &str = "session thread conversation chat dialog run";

pub fn defines_conversations(survey: &Survey, reference: &Reference) -> Result<bool> {
    let Ok(lines) = catch_permanent(survey.profile(&reference.child))? else { return Ok(false) };
    let parent = &reference.parent.name;
    Ok(match lines.known().and_then(|known| known.conversation.as_ref()) {
        Some(conversation) => conversation.table.eq_ignore_ascii_case(parent),
        None => {
            lines.kind.value == Kind::Transcript
                && reference.orphan_action() == Action::Delete
                && reference.child.name != *parent
                && reference.json.is_none()
                && stems(parent).last().is_some_and(|noun| is_among(noun, CONVERSATION_TABLE))
        }
    })
}

/// The references from the lines of the conversations that this table holds, if it holds any.
pub fn lines_of(survey: &Survey, table: &Rc<Table>) -> Result<Vec<Rc<Reference>>> {
    let mut lines = Vec::new();
    for reference in &survey.known(table)?.references {
        if reference.child.module.is_none() && defines_conversations(survey, reference)? {
            lines.push(reference.clone());
        }
    }
    Ok(lines)
}

//! The rule `secrets`: rows with a credential in any cell. They are only reported, and no value is shown.

use rusqlite::types::ValueRef;

use super::sheet::{Line, LineId, Sheet};
use super::{Certainty, Examine, Listed, Proposal, Reader, Rule, Subject, Work};
use crate::error::Result;
use crate::step::Step;
use crate::text::secrets;

pub const SECRETS: Rule = Rule {
    name: "secrets",
    needs_facts: false,
    examine: Examine::Rows(|subject| {
        let table = &subject.profile.table;
        let is_read = |at: &usize| !crate::verify::names::is_vector(&table.columns[*at].name);
        Ok(Some(Box::new(Leaks {
            subject,
            columns: table.declared().into_iter().filter(is_read).collect(),
            found: Vec::new(),
        })))
    }),
};

/// No credential that is told by its shape, with what marks it, is shorter.
const SHORTEST: usize = 10;

struct Leaks<'a> {
    subject: &'a Subject<'a>,
    columns: Vec<usize>,
    /// A row, and the first column in which it has one.
    found: Vec<(LineId, usize)>,
}

impl<'a> Reader<'a> for Leaks<'a> {
    fn read(&mut self, line: &Line) -> Result<()> {
        let has_secret = |at: &&usize| match line.cells[**at] {
            ValueRef::Blob(bytes) if str::from_utf8(bytes).is_err() => false,
            cell => cell.as_bytes().is_ok_and(|it| it.len() >= SHORTEST && secrets::find_in_bytes(it).next().is_some()),
        };
        self.found.extend(self.columns.iter().find(has_secret).map(|&at| (line.id, at)));
        Ok(())
    }

    fn finish(self: Box<Self>, sheet: &Sheet) -> Result<Vec<Proposal<'a>>> {
        let listed = |&(line, at): &(LineId, usize)| {
            // The credential may be the row's key.
            let key = sheet.key(line).values().enumerate().fold(sheet.key(line).clone(), |key, (slot, value)| {
                value.as_str().map_or(key.clone(), |text| key.with(slot, (&*secrets::masked(text)).into()))
            });
            let why = format!("{} holds a credential", self.subject.profile.table.columns[at].name);
            Listed { key, survivor: None, why: Some(why.into()) }
        };
        let work = Work::Report { step: Some(Step::EraseFound), bytes: 0 };
        let proposal = Proposal::new("", Certainty::Likely, "rows that hold a key, a token or a password", work);
        let rows = Vec::from_iter(self.found.iter().map(listed));
        Ok(Vec::from_iter((!rows.is_empty()).then_some(Proposal { rows, ..proposal })))
    }
}

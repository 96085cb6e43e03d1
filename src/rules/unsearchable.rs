//! The rule `unsearchable`: live rows that a search by vectors cannot find. Only the application can embed them again.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;

use super::sheet::{Line, LineId, Sheet};
use super::{AnyReader, Certainty, Examine, Proposal, Reader, Rule, Subject, Work};
use crate::db::{record, value};
use crate::error::{Result, catch_permanent};
use crate::profile::layer::VectorsOption;
use crate::references::Reference;
use crate::references::children::each_row;
use crate::step::Step;
use crate::text::identifier::is_among;
use crate::verify::names;

pub const UNSEARCHABLE: Rule =
    Rule { name: "unsearchable", needs_facts: false, examine: Examine::Rows(|subject| Vectors::start(subject)) };

struct Vectors<'a> {
    subject: &'a Subject<'a>,
    columns: Vec<usize>,
    /// For each table of vectors, the columns that it points at, and digests of the values that it has.
    elsewhere: Vec<(Rc<Reference>, HashSet<i64>)>,
    /// Each live row with the size of its vector, which is 0 for none that is usable.
    sizes: Vec<(LineId, usize)>,
}

fn size(cell: ValueRef) -> usize {
    match cell {
        // Its bytes may be numbers of any width.
        ValueRef::Blob(bytes) if !(bytes.starts_with(b"[") && bytes.ends_with(b"]") && bytes.is_ascii()) => {
            bytes.iter().find(|byte| **byte != 0).map_or(0, |_| bytes.len())
        }
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) if bytes.iter().any(|byte| matches!(byte, b'1'..=b'9')) => {
            // As many bytes as the same vector has in float32.
            4 * (1 + memchr::memchr_iter(b',', bytes).count())
        }
        _ => 0,
    }
}

impl<'a> Vectors<'a> {
    fn start(subject: &'a Subject<'a>) -> Result<Option<AnyReader<'a>>> {
        let (survey, profile, table) = (subject.survey, &subject.profile, &subject.profile.table);
        if profile.text.is_empty() || matches!(profile.vectors, Some(VectorsOption::Off(_))) {
            return Ok(None);
        }
        let is_vector = |at: &usize| {
            let name = &table.columns[*at].name;
            names::is_vector(name) || matches!(&profile.vectors, Some(VectorsOption::Column(it)) if it == name)
        };
        let (columns, mut elsewhere) = (Vec::from_iter(table.declared().into_iter().filter(is_vector)), Vec::new());
        let catalog = survey.catalog;
        let has_vectors = |name: &String| match catalog.module(name) {
            Some(module) => module.name == "vec0",
            None => names::table_words(name).last().is_some_and(|word| is_among(word, "embedding vector vec")),
        };
        let mut others = catalog.user_tables().map(|it| &it.name).chain(catalog.modules().iter().map(|(name, _)| name));
        if others.any(has_vectors) {
            let references = catch_permanent(
                survey.known(table).and_then(|it| Ok([&it.references[..], &survey.likely(table)?].concat())),
            )?;
            for reference in references.unwrap_or_default().into_iter().filter(|it| has_vectors(&it.child.name)) {
                let mut present = HashSet::default();
                each_row(survey.catalog.db, &reference, |targets| {
                    present.extend(targets.iter().map(|target| record::digest(target.values())));
                    Ok(())
                })?;
                elsewhere.extend((!present.is_empty()).then_some((reference, present)));
            }
        }
        let is_wanted = !(columns.is_empty() && elsewhere.is_empty());
        Ok(is_wanted.then(|| Box::new(Self { subject, columns, elsewhere, sizes: Vec::new() }) as _))
    }
}

impl<'a> Reader<'a> for Vectors<'a> {
    fn read(&mut self, line: &Line) -> Result<()> {
        if !line.is_live || value::is_empty(line.text.into()) {
            return Ok(());
        }
        let is_listed = |(Reference { parent, targets, .. }, present): (&Reference, &HashSet<i64>)| {
            present.contains(&record::digest(
                parent.comparable(targets, targets.iter().map(|&at| line.cells[at])).values(),
            ))
        };
        let size = match self.elsewhere.is_empty() {
            true => self.columns.iter().map(|&at| size(line.cells[at])).max().unwrap_or(0),
            false => self.elsewhere.iter().any(|(reference, present)| is_listed((reference, present))).into(),
        };
        self.sizes.push((line.id, size));
        Ok(())
    }

    fn finish(self: Box<Self>, sheet: &Sheet) -> Result<Vec<Proposal<'a>>> {
        let mut counts: HashMap<usize, usize> = HashMap::default();
        self.sizes.iter().filter(|(_, size)| *size > 0).for_each(|(_, size)| *counts.entry(*size).or_default() += 1);
        // With no vector at all, the application does not search by them.
        let Some((usual, _)) = counts.into_iter().max_by_key(|&(size, rows)| (rows, size)) else {
            return Ok(Vec::new());
        };
        let reasons: [Rc<str>; 2] =
            ["it has no usable vector".into(), "its vector has another length than most".into()];
        let odd = self.sizes.iter().filter(|(_, size)| *size != usual);
        let rows = Vec::from_iter(
            odd.map(|&(line, size)| sheet.listed(line, None, Some(reasons[usize::from(size > 0)].clone()))),
        );
        let step = Step::ShowFinding { id: super::id(UNSEARCHABLE.name, &self.subject.profile.table.name, "") };
        let summary = "rows with no usable vector, which the application has to embed again";
        let proposal = Proposal::new("", Certainty::Likely, summary, Work::Report { step: Some(step), bytes: 0 });
        Ok(Vec::from_iter((!rows.is_empty()).then_some(Proposal { rows, ..proposal })))
    }
}

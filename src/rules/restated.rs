//! The rule `restated`: a row that says nothing which another of its owner does not, as a judge sees it.

use std::cell::RefCell;

use super::sheet::Sheet;
use super::story::{Prose, Stories, Story};
use super::{Certainty, Examine, Proposal, Rule, Work};
use crate::error::{Result, catch_permanent};
use crate::find::Source;
use crate::find::embeddings::Place;
use crate::meaning::{Counsel, Docket};

pub const RESTATED: Rule = Rule {
    name: "restated",
    needs_facts: true,
    examine: Examine::Rows(
        |subject| if let Counsel::None = subject.counsel { Ok(None) } else { Prose::start(subject, propose) },
    ),
};

fn propose<'a>(stories: Stories<'a>, sheet: &Sheet) -> Result<Vec<Proposal<'a>>> {
    let (subject, all, mut pairs) = (stories.subject, stories.all(sheet, false), Vec::new());
    if let Counsel::Wanted(dockets) = subject.counsel {
        return submit(&stories, sheet, &all, dockets).map(|()| Vec::new());
    }
    for story in &all {
        let restated = subject.counsel.relate(subject.survey.catalog.db, &story.texts)?.restated;
        for (text, kept) in restated.into_iter().enumerate().filter_map(|(text, kept)| Some((text, kept?))) {
            if !stories.are_told_apart(sheet, story, text, kept) {
                pairs.extend(
                    story.rows[text].iter().filter(|row| !row.is_protected).map(|&row| (row, story.latest(kept))),
                );
            }
        }
    }
    let summary = "rows that say nothing which another does not, as the judge sees it";
    let proposal = Proposal {
        assumes: stories.assumptions(pairs.iter().copied()),
        rows: pairs.iter().map(|(row, kept)| sheet.listed(row.line, Some(kept.line), None)).collect(),
        ..Proposal::new("", Certainty::Likely, summary, Work::Purge)
    };
    Ok(Vec::from_iter((!pairs.is_empty()).then_some(proposal)))
}

/// Hands over the texts for the judge, each with the application's vector if it has one that can be read.
fn submit(stories: &Stories, sheet: &Sheet, all: &[Story], dockets: &RefCell<Vec<Docket>>) -> Result<()> {
    let (subject, latest) =
        (stories.subject, all.iter().flat_map(|story| (0..story.texts.len()).map(|text| story.latest(text))));
    let (keys, source) = (
        Vec::from_iter(latest.map(|row| sheet.key(row.line))),
        Source::new(subject.survey, &subject.profile, subject.search.settings)?,
    );
    let read =
        Place::of(&source).and_then(|place| place.map(|it| it.read(&source, &keys, &vec![0; keys.len()])).transpose());
    let mut sketches = catch_permanent(read)?.ok().flatten().unwrap_or_default().sketches(keys.len()).into_iter();
    let told = |story: &Story| story.texts.iter().map(|&text| text.to_owned()).zip(&mut sketches).unzip();
    dockets
        .borrow_mut()
        .push(Docket { table: subject.profile.table.name.clone(), stories: all.iter().map(told).collect() });
    Ok(())
}

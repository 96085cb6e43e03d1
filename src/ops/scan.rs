//! A first look at a database: where its bytes and its repeats are, and what to do next. It writes nothing.

use std::rc::Rc;

use foldhash::HashSet;
use serde::Serialize;

use super::findings::Looking;
use super::sizes::{self, Sizes};
use super::{labels, open_main, setup};
use crate::copies::Copies;
use crate::db::{Db, NO_PARAMS, quote};
use crate::error::{Result, catch_permanent, excerpt};
use crate::find::settings::Settings;
use crate::find::{self, Source};
use crate::findings::{self, Outcome};
use crate::ledger::State;
use crate::profile::clock::Need;
use crate::profile::{Kind, Profile, Role};
use crate::rules::{Certainty, copies};
use crate::schema::Table;
use crate::step::Step;
use crate::survey::Survey;
use crate::{conversations, json};

/// A smaller transcript is not worth pruning.
const BIG_BYTES: u64 = 1_000_000;
const PRUNED_AGE: &str = "90 days";
const KEPT_OF_A_SERIES: usize = 5;
const SAMPLED_LABELS: usize = 1_000;
/// Among the sampled values. A column with more, or with longer ones, holds ids or documents.
const MOST_LABELS: usize = 200;
const LONGEST_LABEL: usize = 100;

/// A row of `tidy_scan`.
#[derive(Default, Serialize)]
pub struct Scanned {
    table_name: String,
    /// NULL for a table that could not be examined.
    kind: Option<String>,
    rows: Option<usize>,
    bytes: u64,
    copies: Option<usize>,
    variants: Option<usize>,
    held: Option<usize>,
    note: Option<String>,
    next: Option<String>,
    /// The same step for the command: its name, and the arguments that follow the database.
    command: Option<Vec<String>>,
    estimated: bool,
}

impl Scanned {
    fn remark(&mut self, remark: impl AsRef<str>) {
        self.note = Some(quote::join(
            self.note.as_deref().map(|note| note.trim_end_matches('.')).into_iter().chain([remark.as_ref()]),
            "; ",
        ));
    }

    /// The first step that is proposed stands.
    fn propose(&mut self, step: Step) {
        if self.next.is_none() {
            (self.next, self.command) = (Some(step.sql()), step.command());
        }
    }
}

/// Largest first. Each table is read on a snapshot of its own, so that a writer can get in between them.
pub fn scan(db: &Db) -> Result<Vec<Scanned>> {
    let catalog = db.read("main", || open_main(db))?;
    let (survey, sizes) = (Survey::new(&catalog, None), Sizes::new(&catalog)?);
    let (mut all, mut attached) = (Vec::new(), HashSet::default());
    for name in catalog.user_tables().map(|table| &table.name).chain(catalog.modules().iter().map(|(name, _)| name)) {
        let _snapshot = db.snapshot("main")?;
        if attached.contains(name) {
            continue;
        }
        let mut row = Scanned { table_name: name.clone(), estimated: !sizes.are_measured, ..Scanned::default() };
        let outcome = sizes.of(name).and_then(|bytes| {
            row.bytes = bytes;
            examine(&survey, &sizes, &catalog.table(name)?, &mut row, &mut attached)
        });
        if let Err(error) = catch_permanent(outcome)? {
            row.remark(format!("not examined: {error}"));
        }
        all.push(row);
    }
    point_out_labels(&survey, &mut all)?;
    for overhead in db.read("main", || sizes::overhead(&survey))? {
        let mut row = Scanned {
            table_name: overhead.name.to_owned(),
            kind: Some("overhead".to_owned()),
            rows: overhead.rows,
            bytes: overhead.bytes,
            ..Scanned::default()
        };
        row.propose(overhead.step);
        all.push(Scanned { note: Some(overhead.note), ..row });
    }
    for row in all.iter_mut().filter(|row| row.estimated && row.rows != Some(0)) {
        row.remark("its size is an estimate, as this SQLite lacks dbstat");
    }
    all.sort_by_key(|row| std::cmp::Reverse((row.bytes, row.rows)));
    Ok(all)
}

/// `attached` gains the virtual tables whose bytes are counted with this one.
fn examine(
    survey: &Survey,
    sizes: &Sizes,
    table: &Rc<Table>,
    row: &mut Scanned,
    attached: &mut HashSet<String>,
) -> Result<()> {
    let db = survey.catalog.db;
    let rows = table.count(db)?;
    row.rows = Some(rows);
    if let Some(module) = &table.module {
        row.kind = Some(json::name_of(Kind::Derived));
        row.remark(format!(
            "a {} table that the application keeps itself, and whose rows were not compared",
            module.name
        ));
        return Ok(());
    }
    let profile = survey.profile(table)?;
    row.kind = Some(json::name_of(profile.kind.value));
    let (known, indexes) = (survey.known(table)?, catch_permanent(survey.indexes(table))?.unwrap_or_default());
    let likely = if survey.catalog.modules().is_empty() { Rc::default() } else { survey.likely(table)? };
    let children = known
        .references
        .iter()
        .chain(likely.iter())
        .map(|reference| &reference.child)
        .filter(|child| child.module.is_some());
    let names = indexes.iter().map(|index| &index.fts).chain(children).map(|child| &child.name);
    for name in names.chain(known.unreachable.iter().map(|(name, _)| name)) {
        if attached.insert(name.clone()) {
            row.bytes += sizes.of(name)?;
        }
    }
    (row.copies, row.variants, row.held) = (Some(0), Some(0), Some(0));
    if rows == 0 {
        return Ok(());
    }
    if let Some(note) = profile.known().and_then(|known| known.note.as_ref()) {
        row.remark(note);
    } else if profile.kind.value != Kind::Facts {
        let why = match profile.kind.value {
            Kind::Transcript => "the order and number of its rows matter",
            Kind::Derived => "it is rebuilt from something else",
            Kind::Facts | Kind::Records => "equal rows need not be one thing",
        };
        row.remark(format!("left alone: {why} ({})", profile.kind.reason));
    }
    if profile.kind.value == Kind::Transcript && row.bytes >= BIG_BYTES {
        propose_pruning(survey, &profile, row)?;
    }
    if !profile.text.is_empty() {
        count_repeats(survey, &profile, row)?;
        if profile.kind.value == Kind::Facts {
            note_pairs(survey, &profile, rows, row)?;
        }
    }
    note_retired_copies(survey, &profile, row)?;
    for (name, error) in &known.unreachable {
        row.remark(format!("{name} was not examined: {error}"));
    }
    Ok(())
}

/// Finders pass over retired rows, so without this a table that is still full of copies would look clean.
fn note_retired_copies(survey: &Survey, profile: &Profile, row: &mut Scanned) -> Result<()> {
    let (name, retired) =
        (&profile.table.name, survey.ledger(&profile.table)?.count(survey.catalog.db, State::Duplicate)?);
    if retired > 0 && !setup::hides_retired_rows(survey.catalog, profile)? {
        row.remark(format!("{retired} copies are retired, and the application sees them until they are purged"));
        row.propose(Step::PurgeRetired { table: name.clone() });
    }
    Ok(())
}

fn note_pairs(survey: &Survey, profile: &Profile, rows: usize, row: &mut Scanned) -> Result<()> {
    let settings = Settings::default();
    if catch_permanent(find::review::has_pairs(&mut Source::new(survey, profile, &settings)?, &settings, rows))?
        .unwrap_or(false)
    {
        row.remark("it has pairs to review");
        row.propose(Step::Review { table: profile.table.name.clone() });
    }
    Ok(())
}

/// By count where the application's preset knows its series, else by age where a time can be read.
fn propose_pruning(survey: &Survey, profile: &Profile, row: &mut Scanned) -> Result<()> {
    let table = profile.table.name.clone();
    if let Some(per) = profile.known().and_then(|known| known.per.clone()) {
        row.propose(Step::PruneSeries { table, keep_last: KEPT_OF_A_SERIES, per });
    } else if catch_permanent(profile.require_clock(survey.catalog.db, "older_than", Need::Dates))?.is_ok() {
        // Lines that belong to something would be cut out of it, unless that is a conversation, which goes whole.
        let mut goes_whole = profile.scope.is_empty();
        for reference in survey.outgoing(&profile.table)?.iter() {
            goes_whole |= conversations::defines_conversations(survey, reference)?;
        }
        if !goes_whole {
            row.remark("pruning it by age would take the old rows of a conversation that still goes on");
        }
        row.propose(Step::PruneOld { table, older_than: PRUNED_AGE });
    }
    Ok(())
}

/// Notes each label that has several spellings, on one table that has it: if possible, one with no next step yet.
fn point_out_labels(survey: &Survey, all: &mut [Scanned]) -> Result<()> {
    let (catalog, mut seen) = (survey.catalog, HashSet::default());
    all.sort_by_key(|row| (row.next.is_some(), std::cmp::Reverse((row.bytes, row.rows))));
    for row in all.iter_mut().filter(|row| row.rows > Some(0) && row.copies.is_some()) {
        let _snapshot = catalog.db.snapshot("main")?;
        let columns = catalog.table(&row.table_name).and_then(|table| label_columns(survey, &table));
        for column in catch_permanent(columns)?
            .unwrap_or_default()
            .into_iter()
            .filter(|column| seen.insert(column.to_lowercase()))
        {
            let aliases = labels::sites(catalog, &column, &Default::default())
                .and_then(|sites| labels::aliases(catalog.db, &sites));
            if let Some(split) = catch_permanent(aliases)?.unwrap_or_default().first() {
                let (alias, canonical) = (excerpt(&split.alias), excerpt(&split.canonical));
                row.remark(format!(
                    "{column} is split by spelling, as in \"{alias}\" and \"{canonical}\", which relabel joins"
                ));
                row.propose(Step::Relabel { column });
            }
        }
    }
    Ok(())
}

/// The owners and labels whose first values are a few short texts.
fn label_columns(survey: &Survey, table: &Rc<Table>) -> Result<Vec<String>> {
    let (profile, mut columns) = (survey.profile(table)?, Vec::new());
    for at in table.declared().into_iter().filter(|&at| matches!(profile.role(at), Role::Owner | Role::Label)) {
        let sql = format!(
            "SELECT count(DISTINCT label) BETWEEN 1 AND {MOST_LABELS} AND max(length(label)) <= {LONGEST_LABEL} \
             FROM (SELECT {} AS label FROM {} LIMIT {SAMPLED_LABELS}) WHERE typeof(label) = 'text' AND label NOT GLOB '[[{{]*'",
            table.list(&[at]),
            table.sql_name
        );
        if survey.catalog.db.number(&sql, NO_PARAMS)? == 1 {
            columns.push(table.columns[at].name.clone());
        }
    }
    Ok(columns)
}

/// The safe copies and the variants, by the rules. In a table of another kind, every repeat is held.
fn count_repeats(survey: &Survey, profile: &Profile, row: &mut Scanned) -> Result<()> {
    let table = || profile.table.name.clone();
    if profile.kind.value != Kind::Facts {
        let settings = Settings::unasked();
        let found = Copies::search(&Source::new(survey, profile, &settings)?, &settings)?.found;
        row.held = Some(found.copies() + found.held.len());
        if row.held > Some(0) {
            row.propose(Step::ShowRepeats { table: table() });
        }
        return Ok(());
    }
    let rules = findings::rules_named(|name| [copies::COPIES.name, copies::VARIANTS.name].contains(&name));
    let mut all =
        Looking { table: Some(table()), ..Looking::default() }.examine_plainly(survey, rules, Certainty::Likely)?;
    let rows_of = |is_wanted: fn(&findings::Finding) -> bool| {
        all.findings.iter().filter(|it| is_wanted(it)).map(|it| it.rows.len()).sum()
    };
    row.copies = Some(rows_of(|it| it.certainty == Certainty::Safe));
    row.variants = Some(rows_of(|it| it.rule == copies::VARIANTS.name));
    let plain = match all.tables.pop().map(|examined| examined.outcome) {
        Some(Outcome::Failed(error)) => return Err(error),
        Some(Outcome::Searched(Some(plain))) => plain,
        _ => return Ok(()),
    };
    let reasons = Vec::from_iter(
        plain.searched.held().iter().map(|held| &held.veto.why).chain(plain.choice.held.iter().map(|hold| &hold.why)),
    );
    row.held = Some(reasons.len());
    if let Some(why) = reasons.first() {
        row.remark(format!("held, for example: {why}"));
    }
    if row.copies > Some(0) || (row.variants == Some(0) && !reasons.is_empty()) {
        row.propose(Step::Clean { table: table(), take: None });
    } else if row.variants > Some(0) {
        row.propose(Step::Clean { table: table(), take: Some(copies::VARIANTS.name.to_owned()) });
    }
    Ok(())
}

//! What a removal must refuse, and what it is allowed to do but its caller should hear of.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;

use super::advice;
use super::graph::{Fate, Graph, LinkId, Node, NodeId};
use crate::db::value::{is_empty, key_name};
use crate::db::{NO_PARAMS, Record};
use crate::error::{Result, fail};
use crate::json;
use crate::ledger::Follower;
use crate::profile::{Action, Kind, Role};
use crate::references::Reference;
use crate::references::children::Children;
use crate::schema::{Change, Table};
use crate::survey::Survey;
use crate::warning::{WarningKind, Warnings, caution};

/// Fails on a pointer that can be neither repointed nor nulled, unless it `is_lenient`.
pub fn of_graph(graph: &Graph, is_lenient: bool, warnings: &mut Warnings) -> Result<()> {
    let mut refusals: BTreeMap<LinkId, Vec<NodeId>> = BTreeMap::new();
    for (id, link) in refused(graph)? {
        refusals.entry(link).or_default().push(id);
    }
    for (link, rows) in refusals {
        let (reference, first) = (graph.reference(link), &graph.nodes[rows[0]]);
        let why = if reference.action.or(reference.orphan) == Some(Action::Refuse) {
            "is set to refuse"
        } else {
            "cannot be NULL"
        };
        let message = format!(
            "{} {why}, and would be left pointing at no row of {} in {} row(s), such as {}; to remove those too, {}",
            reference.label(),
            reference.parent.name,
            rows.len(),
            first.table.label(&first.row),
            advice::to_name(graph.survey, &reference.parent, &json::write(&[reference.deleting_orphans()]))?
        );
        if !is_lenient {
            fail!(Refused, "{message}");
        }
        warnings.add(WarningKind::DanglingReference, message);
    }
    for link in graph.links.iter().filter(|link| link.unreadable_rows > 0) {
        caution!(
            warnings,
            Unreadable,
            "{} is not JSON in {} row(s), which were left as they are",
            link.reference.label(),
            link.unreadable_rows
        );
    }
    let mut dropped: BTreeMap<&str, (&Table, usize, BTreeSet<usize>)> = BTreeMap::new();
    for node in graph.nodes.iter().filter(|node| node.survivor.is_some()) {
        graph.survey.catalog.db.tick()?;
        let columns = dropped_columns(graph, node)?;
        if !columns.is_empty() {
            let (_, rows, all) = dropped.entry(&node.table.name).or_insert((&node.table, 0, BTreeSet::new()));
            *rows += 1;
            all.extend(columns);
        }
    }
    for (table, rows, columns) in dropped.into_values() {
        let names = table.names(&Vec::from_iter(columns)).join(", ");
        caution!(
            warnings,
            ValuesDropped,
            "{rows} row(s) of {} differ from their survivors in {names}; only the journal keeps those values",
            table.name
        );
    }
    Ok(())
}

fn refused(graph: &Graph) -> Result<Vec<(NodeId, LinkId)>> {
    let mut refused = Vec::new();
    for (id, _) in
        graph.nodes.iter().enumerate().filter(|(_, node)| node.fate == Fate::Stays && !node.parents.is_empty())
    {
        graph.survey.catalog.db.tick()?;
        refused.extend(graph.edited(id)?.refused.into_iter().map(|link| (id, link)));
    }
    Ok(refused)
}

/// The rows that point at a chosen one and would come to harm, each with how.
pub fn losses(graph: &Graph) -> Result<Vec<(NodeId, String)>> {
    let unmended =
        |(id, link)| (id, format!("{} points at it, and cannot be repointed", graph.reference(link).label()));
    let mut losses: Vec<_> = refused(graph)?.into_iter().map(unmended).collect();
    for (id, node) in graph.nodes.iter().enumerate() {
        if node.fate == Fate::Merged
            && let Some(&at) = dropped_columns(graph, node)?.first()
        {
            losses
                .push((id, format!("{} would lose its {}", node.table.label(&node.row), node.table.columns[at].name)));
        } else if let Fate::Cascaded(link) = node.fate
            && !node
                .parents
                .iter()
                .any(|&(_, parent)| graph.nodes[parent].fate != Fate::Selected || graph.survivor(parent).is_some())
            && graph.reference(link).action.is_none()
            && !graph.reference(link).is_attachment()
        {
            losses.push((id, format!("{} would be deleted with it", node.table.label(&node.row))));
        }
    }
    Ok(losses)
}

/// The columns in which a row that goes holds something that its survivor does not. The text of a row that the call
/// chose is what it chose it by.
fn dropped_columns(graph: &Graph, node: &Node) -> Result<Vec<usize>> {
    let Some(survivor) = node.survivor.map(|id| &graph.nodes[id]) else { return Ok(Vec::new()) };
    let profile = graph.survey.profile(&node.table)?;
    let mut columns = node.current().differences(survivor.current());
    columns.retain(|&at| {
        let is_combined = node.fate == Fate::Selected && profile.combine.iter().any(|(combined, _)| *combined == at);
        let matters = match profile.role(at) {
            Role::Key | Role::Time | Role::Mark | Role::Bookkeeping => false,
            Role::Text => node.fate != Fate::Selected,
            Role::Owner | Role::Payload | Role::Label => !node.table.key.contains(&at),
        };
        matters && !is_combined && !is_empty(node.current().get(at))
    });
    Ok(columns)
}

/// `named` are the tables whose rows the call chose.
pub fn of_changes(survey: &Survey, named: &[&Rc<Table>], changes: &[Change], warnings: &mut Warnings) -> Result<()> {
    let removed: Vec<&Change> = changes.iter().filter(|change| change.after.is_none()).collect();
    for rows in removed.chunk_by(|a, b| Rc::ptr_eq(&a.table, &b.table)).filter(|rows| rows[0].table.module.is_none()) {
        let table = &rows[0].table;
        let is_named = named.iter().any(|named| named.name == table.name);
        if let Some(message) = freed_rowid(survey, table, rows)?.filter(|_| is_named || !table.has_bare_rowid) {
            warnings.add(WarningKind::KeyReuse, message);
        }
        likely_references(survey, table, rows, warnings)?;
        let profile = survey.profile(table)?;
        if let Some(caution) = profile.known().and_then(|known| known.caution.as_ref()) {
            warnings.add(WarningKind::ApplicationState, caution);
        } else if is_named && matches!(profile.kind.value, Kind::Transcript | Kind::Derived) {
            let consequence = match profile.kind.value {
                Kind::Transcript => "is a transcript, so the application may miss these rows, or count on their number",
                _ => "is derived from something else, so the application may write these rows again, or still use them",
            };
            caution!(warnings, ApplicationState, "{} {consequence}", table.name);
        }
    }
    for table in named.iter().filter(|_| !changes.is_empty()) {
        for reference in survey
            .incoming(table)?
            .iter()
            .filter(|r| r.child.name == table.name && r.json.is_none() && r.edge != Some(false))
        {
            if let Some(message) = new_cycle(survey, reference, changes)? {
                warnings.add(WarningKind::Cycle, message);
            }
        }
    }
    Ok(())
}

fn likely_references(survey: &Survey, table: &Rc<Table>, rows: &[&Change], warnings: &mut Warnings) -> Result<()> {
    let db = survey.catalog.db;
    for reference in survey.likely(table)?.iter() {
        let targets: Vec<Record> = rows.iter().map(|change| change.row().pick(&reference.targets)).collect();
        let count = Children::new(db, reference.clone())?.of(db, &targets)?.len();
        if count > 0 {
            let (label, advice) = (reference.label(), advice::to_name(survey, table, &reference.option_to_follow())?);
            caution!(
                warnings,
                LikelyReference,
                "{label} looks like a reference to these rows in {count} row(s), and is left as it is; to follow it, {advice}"
            );
        }
    }
    Ok(())
}

fn freed_rowid(survey: &Survey, table: &Table, rows: &[&Change]) -> Result<Option<String>> {
    let Some(rowid) = table.rowid.filter(|_| table.reuses_keys()) else { return Ok(None) };
    let sql = format!("SELECT max({}) FROM {}", table.list(&[rowid]), table.sql_name);
    let highest = survey.catalog.db.number(&sql, NO_PARAMS)?;
    Ok(rows.iter().any(|change| change.row().integer(rowid) == Some(highest)).then(|| {
        format!(
            "this frees the highest rowid of {} ({highest}), which has no AUTOINCREMENT; reuse of it would block undo",
            table.name
        )
    }))
}

/// Merging a row into one of its own descendants makes the rows between them point round in a circle.
fn new_cycle(survey: &Survey, reference: &Reference, changes: &[Change]) -> Result<Option<String>> {
    let Reference { parent: table, targets, columns, condition, .. } = reference;
    let value = |row: &Record, at: &[usize]| table.comparable(targets, row.pick(at).values());
    let own = changes.iter().filter(|change| change.table.name == table.name);
    let repointed: Vec<&Record> = own
        .filter_map(|change| change.after.as_ref().filter(|row| row.pick(columns) != change.row().pick(columns)))
        .collect();
    let new_links: HashMap<Record, Record> =
        repointed.iter().map(|row| (value(row, targets), value(row, columns))).collect();
    let condition = format!("{} AND {}", table.matching(targets), condition.as_deref().unwrap_or("1"));
    let mut fetch = survey.catalog.db.prepare(&table.select(&condition))?;
    // Each row is walked once, and noted with the number of its walk and its step.
    let mut walked: HashMap<Record, (usize, usize)> = HashMap::default();
    for (walk, row) in repointed.iter().enumerate() {
        let (mut at, mut last_new) = (value(row, targets), None);
        for step in 0.. {
            match walked.get(&at) {
                Some(&(earlier, start)) if earlier == walk && last_new >= Some(start) => {
                    let (label, row) = (reference.label(), table.label(row));
                    return Ok(Some(format!("{label} would lead from {row} into a cycle; choose another survivor")));
                }
                None if !at.has_null() => walked.insert(at.clone(), (walk, step)),
                _ => break,
            };
            at = match new_links.get(&at) {
                Some(next) => {
                    last_new = Some(step);
                    next.clone()
                }
                None => fetch.first(at.values())?.map_or(Record::one(ValueRef::Null), |row| value(&row, columns)),
            };
        }
    }
    Ok(None)
}

/// For duplicates whose survivors no longer hold their text.
pub fn last_copies<'f>(mut stranded: impl Iterator<Item = &'f Follower>) -> Option<String> {
    let Follower { key, by, .. } = stranded.next()?;
    Some(format!(
        "{} retired duplicate(s) may be the last copies, because their survivor has been deleted or edited, such as {} \
         of {}; restore one to keep the text",
        stranded.count() + 1,
        key_name(key),
        key_name(by)
    ))
}

/// Warns when rows that are going are the survivors of copies that stay retired.
pub fn dependants<'k>(
    followers: &[Follower],
    survivors: impl Iterator<Item = &'k Record>,
    going: &HashSet<&Record>,
    warnings: &mut Warnings,
) {
    if followers.is_empty() {
        return;
    }
    let survivors: HashSet<&Record> = survivors.collect();
    let mut dependants =
        followers.iter().filter(|follower| survivors.contains(&follower.by) && !going.contains(&follower.key));
    if let Some(Follower { key, by, .. }) = dependants.next() {
        caution!(
            warnings,
            LastCopy,
            "{} retired copies depend on a survivor that this takes away, such as {} on {}; restore one to keep the text",
            dependants.count() + 1,
            key_name(key),
            key_name(by)
        );
    }
}

//! Retires or purges a table's duplicates.

use foldhash::HashSet;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::batch::{Backup, BackupOption, Batch, BatchOptions, Choices};
use super::report::{With, is_zero};
use super::rows::RemovalOptions;
use crate::db::value::{key_json, to_json};
use crate::db::{Db, Record};
use crate::error::{Result, catch_permanent, excerpt, fail};
use crate::find::settings::{Mode, Settings};
use crate::find::vetoes::{Held, Veto};
use crate::find::{self, Found, Item, Source};
use crate::json::{self, Json};
use crate::ledger::State;
use crate::plan::{self, Choice, Treatment, advice};
use crate::profile::infer::CONVENTIONS;
use crate::profile::layer::TermOption;
use crate::profile::shown::Compared;
use crate::profile::{Kind, Layer, Profile, term};
use crate::schema::predicate::holds_sql;
use crate::selection::{RowReader, Selected};
use crate::warning::{Warnings, caution};

/// A search has found little when it would take less than one row in this many.
const LITTLE: usize = 100;

#[derive(Deserialize)]
pub struct DedupeOptions {
    #[serde(rename = "+batch")]
    batch: BatchOptions,
    #[serde(rename = "+profile")]
    profile: Layer,
    #[serde(rename = "+finding")]
    settings: Settings,
    #[serde(rename = "+removal")]
    removal: RemovalOptions,
    purge: Option<bool>,
    /// The keys of the survivors whose groups are to be left alone.
    except: Option<Vec<Json>>,
    #[serde(rename = "+showing")]
    showing: Showing,
}

holds_sql!(DedupeOptions: profile, settings);

/// What a report is to add, so that a client needs no second search.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Showing {
    details: Option<bool>,
    /// With `details`: how many groups and held rows to list.
    limit: Option<usize>,
    suggest: Option<bool>,
}

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    compared: Compared,
    mode: Mode,
    groups: usize,
    #[serde(skip_serializing_if = "is_zero")]
    held: usize,
    /// Rows that the guessed owners keep from being copies.
    #[serde(skip_serializing_if = "is_zero")]
    kept_apart: usize,
    /// For a purge: the duplicates that it leaves, since they were retired before.
    #[serde(skip_serializing_if = "is_zero")]
    already_retired: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    duplicates: Option<Vec<ShownGroup>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holds: Option<Vec<ShownHold>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    wider: Vec<Wider>,
}

impl Summary {
    pub fn has_news(&self) -> bool {
        self.groups + self.held + self.already_retired + self.wider.len() > 0
    }
}

/// A row of `dup_groups`.
#[derive(Serialize)]
struct ShownGroup {
    keep_id: Json,
    n: usize,
    dup_ids: Vec<Json>,
    min_score: f64,
    text: String,
    scope: IndexMap<String, Json>,
    first_at: Json,
    last_at: Json,
}

#[derive(Serialize)]
struct ShownHold {
    id: Json,
    keep_id: Json,
    score: f64,
    why: String,
    text: String,
}

/// What another comparison would find.
#[derive(Serialize)]
struct Wider {
    rows: usize,
    why: String,
    options: WiderOptions,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum WiderOptions {
    Text(Vec<TermOption>),
    Mode(Mode),
}

pub fn dedupe(db: &Db, table: &str, options: &DedupeOptions) -> Result<With<Summary>> {
    let purges = options.purge == Some(true);
    let treatment = treatment(purges, &options.removal)?;
    let backup = Backup::new(options.removal.backup.as_ref());
    let batch = Batch {
        db,
        operation: "dedupe",
        options: &options.batch,
        backup: &backup,
        focus: Some((table, &options.profile)),
    };
    let (report, found) = batch.run(|survey| {
        let profile = survey.focus_profile()?;
        let table = &profile.table;
        let comparable = |key: &Json| Ok(table.comparable(&table.key, table.key_from_json(key)?.values()));
        let except = options.except.iter().flatten().map(comparable).collect::<Result<_>>()?;
        let search = Search {
            settings: &options.settings,
            treatment: &treatment,
            except,
            showing: options.showing,
            is_preview: !options.batch.applies(),
        };
        let (mut choice, summary) = search.run(&Source::new(survey, &profile, &options.settings)?, &options.profile)?;
        if !purges && options.removal.repoint.is_some() {
            caution!(choice.warnings, IgnoredOption, "\"repoint\" counts only with \"purge\":true");
        }
        Ok(Choices { choices: vec![choice], summary })
    })?;
    Ok(report.with(found.summary))
}

pub fn treatment(purges: bool, removal: &RemovalOptions) -> Result<Treatment> {
    if !purges && matches!(removal.backup, Some(BackupOption::At(_))) {
        fail!(Invalid, "retiring removes nothing, so it writes no backup; drop \"backup\", or add \"purge\":true");
    }
    Ok(if purges { removal.treatment() } else { Treatment::Retire { state: State::Duplicate, by: None } })
}

/// One table's search for duplicates.
pub struct Search<'a> {
    pub settings: &'a Settings,
    pub treatment: &'a Treatment,
    pub except: HashSet<Record>,
    pub showing: Showing,
    pub is_preview: bool,
}

impl Search<'_> {
    /// `call` is what the call says of the table.
    pub fn run(&self, source: &Source, call: &Layer) -> Result<(Choice, Summary)> {
        let (profile, settings) = (source.profile, self.settings);
        let items = find::candidates(source, settings.mode())?;
        let mut found = find::duplicates(source, settings, &items)?;
        if !self.except.is_empty() {
            let table = &profile.table;
            let is_excepted = |id: usize| self.except.contains(&table.comparable(&table.key, items[id].key.values()));
            found
                .groups
                .retain(|group| !is_excepted(group.keep) && !group.copies.iter().any(|(id, _)| is_excepted(*id)));
        }
        let mut choice = choose(source, settings, self.treatment, &items, &found)?;
        found.held.retain(|held| !matches!(held.veto, Veto::Protected));

        let kept_apart = find::kept_apart(source, settings.mode(), &items)?;
        warn_of_kept_rows(source, settings, &found.held, kept_apart, &mut choice.warnings)?;
        warn_of_idle_options(source, settings, call, &mut choice.warnings)?;
        let retired = if matches!(self.treatment, Treatment::Remove { .. }) {
            source.ledger.count(source.db, State::Duplicate)?
        } else {
            0
        };
        if retired > 0 {
            caution!(
                choice.warnings,
                AlreadyRetired,
                "{retired} duplicate(s) that are already retired stay; to remove them, purge the selection {{\"retired\":true}}"
            );
        }

        let (has_details, limit) = (self.showing.details == Some(true), self.showing.limit.unwrap_or(usize::MAX));
        let copies = found.copies();
        let wants_wider = self.showing.suggest == Some(true)
            && (copies == 0 || (self.is_preview && copies * LITTLE < profile.table.count(source.db)?));
        let summary = Summary {
            compared: profile.compared(),
            mode: settings.mode(),
            groups: found.groups.len(),
            held: found.held.len(),
            kept_apart,
            already_retired: retired as usize,
            duplicates: has_details
                .then(|| found.groups.iter().take(limit).map(|group| show_group(profile, &items, group)).collect()),
            holds: has_details
                .then(|| found.held.iter().take(limit).map(|held| show_hold(profile, &items, held)).collect()),
            wider: if wants_wider { wider(source, settings, call, copies)? } else { Vec::new() },
        };
        Ok((choice, summary))
    }
}

/// The copies, each with its survivor.
pub fn choose(
    source: &Source,
    settings: &Settings,
    treatment: &Treatment,
    items: &[Item],
    found: &Found,
) -> Result<Choice> {
    let profile = source.profile;
    let mut choice = Choice::new(
        &profile.table,
        treatment.clone(),
        Selected { condition: source.condition.clone(), ..Selected::default() },
    );
    (choice.combine, choice.is_strict) = (profile.combine.clone(), settings.is_strict());
    let pairs = found
        .groups
        .iter()
        .flat_map(|group| group.copies.iter().map(|(copy, _)| (&items[*copy].key, &items[group.keep].key)));
    choice.add_pairs(&RowReader::new(source.survey, profile)?, pairs.collect())?;
    for held in found.held.iter().filter(|held| matches!(held.veto, Veto::Protected)) {
        choice.skipped.push(&items[held.item].key, "protected");
    }
    Ok(choice)
}

fn show_group(profile: &Profile, items: &[Item], group: &find::Group) -> ShownGroup {
    let keep = &items[group.keep];
    ShownGroup {
        keep_id: key_json(&keep.key),
        n: group.copies.len() + 1,
        dup_ids: group.copies.iter().map(|(copy, _)| key_json(&items[*copy].key)).collect(),
        min_score: group.min_score(),
        text: keep.text(profile.scope.len()),
        scope: profile.scope.iter().map(|term| term.name(&profile.table)).zip(keep.compared().map(to_json)).collect(),
        first_at: to_json(group.first_time(items)),
        last_at: to_json(group.last_time(items)),
    }
}

fn show_hold(profile: &Profile, items: &[Item], held: &Held) -> ShownHold {
    let item = &items[held.item];
    let (id, keep_id) = (key_json(&item.key), key_json(&items[held.against].key));
    ShownHold { id, keep_id, score: held.score, why: held.veto.why(profile), text: item.text(profile.scope.len()) }
}

/// Says how many rows inference keeps, why, and which option would join them.
fn warn_of_kept_rows(
    source: &Source,
    settings: &Settings,
    held: &[Held],
    kept_apart: usize,
    warnings: &mut Warnings,
) -> Result<()> {
    let (profile, table) = (source.profile, source.table());
    let mut reasons: IndexMap<String, (usize, &Veto)> = IndexMap::new();
    for Held { veto, .. } in held.iter().filter(|held| !matches!(held.veto, Veto::Wording(_) | Veto::Decided)) {
        reasons.entry(veto.why(profile)).or_insert((0, veto)).0 += 1;
    }
    for (why, (rows, veto)) in reasons {
        let way_out = match veto {
            Veto::Differs(at) => format!(
                "; if nothing in it matters, give \"roles\":{{{}:\"bookkeeping\"}}",
                json::write(&table.columns[*at].name)
            ),
            Veto::Named(_) if settings.is_strict() => {
                "; if it is only an id, name the table and leave out \"strict\"".to_owned()
            }
            Veto::Named(_) => {
                format!("; if it is only an id, give \"text\":{}", json::write(&term::options_of(table, &profile.text)))
            }
            Veto::PointedAt(reference) => {
                format!("; if it does, {}", advice::to_name(source.survey, table, &reference.option_to_follow())?)
            }
            Veto::Kind => {
                profile.known().and_then(|known| known.note.as_ref()).map_or(String::new(), |note| format!(". {note}"))
            }
            _ => String::new(),
        };
        caution!(warnings, RowsKept, "{rows} repeated row(s) of {} are held: {why}{way_out}", table.name);
    }
    if kept_apart > 0 {
        let (named, guessed) = profile.scope.split_at(profile.scope.len() - profile.guessed_owners);
        caution!(
            warnings,
            RowsKept,
            "{kept_apart} row(s) of {} repeat a text but differ in {}, which says whose they are; if it does not, give \"scope\":{}",
            table.name,
            Vec::from_iter(guessed.iter().map(|term| term.name(table))).join(" or "),
            json::write(&term::options_of(table, named))
        );
    }
    Ok(())
}

/// An option that did nothing was probably a slip.
fn warn_of_idle_options(source: &Source, settings: &Settings, call: &Layer, warnings: &mut Warnings) -> Result<()> {
    for option in settings.idle_options() {
        caution!(warnings, IgnoredOption, "\"{option}\" counts only with \"mode\":\"similar\"");
    }
    if call.vectors.is_some() {
        caution!(warnings, IgnoredOption, "\"vectors\" only ever propose pairs, in dup_review and dup_pairs");
    }
    let (table, type_column) = (source.table(), &CONVENTIONS.type_column);
    for name in call.include_types.iter().flatten() {
        let sql =
            format!("SELECT 1 FROM {} WHERE {} = ? LIMIT 1", table.sql_name, table.list(&[table.column(type_column)?]));
        if source.db.first(&sql, [name.as_str().into()])?.is_none() {
            caution!(warnings, IgnoredOption, "no row of {} has the {type_column} \"{}\"", table.name, excerpt(name));
        }
    }
    Ok(())
}

/// The comparisons that would find more than these `copies`. Of the modes, only the nearest that does is named.
fn wider(source: &Source, settings: &Settings, call: &Layer, copies: usize) -> Result<Vec<Wider>> {
    let (survey, profile, table) = (source.survey, source.profile, &source.profile.table);
    if !profile.chosen.scope && matches!(profile.kind.value, Kind::Transcript | Kind::Derived) {
        return Ok(Vec::new());
    }
    // A text past the limit of a wider mode is no fault of this call's.
    let count = |profile: &Profile, settings: &Settings| {
        let source = Source::new(survey, profile, settings)?;
        let found =
            find::candidates(&source, settings.mode()).and_then(|items| find::duplicates(&source, settings, &items));
        catch_permanent(found).map(|found| found.map_or(0, |found| found.copies()))
    };
    let mut wider = Vec::new();
    for term in profile.text.iter().filter(|_| profile.text.len() > 1 && !profile.chosen.text) {
        let text = vec![term.to_option(table)];
        let narrowed = Profile::of(survey.catalog, table, &Layer { text: Some(text.clone()), ..call.clone() })?;
        let rows = count(&narrowed, &Settings { strict: None, ..settings.clone() })?;
        if rows > copies {
            wider.push(Wider {
                rows,
                why: format!("match on {} alone", term.name(table)),
                options: WiderOptions::Text(text),
            });
            break;
        }
    }
    let modes = [
        (Mode::Normalized, "differ only in case, spacing or closing punctuation"),
        (Mode::Similar, "differ only in a typo or an article"),
    ];
    for (mode, why) in modes
        .into_iter()
        .skip_while(|(mode, _)| *mode == settings.mode())
        .filter(|_| matches!(settings.mode(), Mode::Exact | Mode::Normalized))
    {
        let rows = count(profile, &Settings { mode: Some(mode), ..settings.clone() })?;
        if rows > copies {
            wider.push(Wider { rows, why: why.to_owned(), options: WiderOptions::Mode(mode) });
            break;
        }
    }
    Ok(wider)
}

/// How many of the copies a purge would take. Only a plan tells whether the rows that point at them would collide.
pub fn removable(source: &Source, settings: &Settings, items: &[Item], found: &Found) -> Result<usize> {
    if found.groups.is_empty() || !plan::removal::may_lose_children(source.survey, &source.profile.table)? {
        return Ok(found.copies());
    }
    let choice = choose(source, settings, &Treatment::Remove { repoints: true }, items, found)?;
    Ok(catch_permanent(plan::plan(source.survey, &mut [choice], false))?.map_or(found.copies(), |plan| plan.rows()))
}

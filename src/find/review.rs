//! The pairs that are worth a decision, the likeliest first.
//!
//! Equal rows, and the rows of a flood, are stood for by their oldest. Each of those keeps its few nearest neighbours,
//! by vectors where both have one and else by words. A search starts with a high threshold, which is cheap, and lowers
//! it only while the queue is short, down to where pairs no longer stand out from the store's own background.

use std::ops::ControlFlow;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::embeddings::{Embeddings, Place};
use super::settings::{Mode, Settings};
use super::{Item, Source};
use crate::db::Record;
use crate::db::value::{key_json, to_json};
use crate::error::Result;
use crate::json::Json;
use crate::ledger::decisions::Distinct;
use crate::text::conflict;
use crate::text::normalize::fold;
use tidy_match::tokens::corpus::Corpus;
use tidy_match::tokens::join::{self, Pair};
use tidy_match::tokens::survivors::{Next, Survivors};
use tidy_match::tokens::threshold::Threshold;
use tidy_match::vectors::join::Join;

const NEIGHBOURS: usize = 4;
/// More texts than this with one template are a flood.
const FLOOD: usize = 8;
/// The pairs that one cluster of rows may have in the queue at a time.
const PAIRS_PER_CLUSTER: usize = 12;
const WORDS_FLOOR: f64 = 0.4;
/// The thresholds to try, as shares of the way from the floor to 1.
const STEPS: [f64; 3] = [0.7, 0.35, 0.0];
/// With fewer rows than this, one search at the floor is cheapest.
const FEW_ROWS: usize = 3_000;
const SAMPLED_PAIRS: usize = 4_000;
const GLANCED_ROWS: usize = 500;
const GLANCED_CHARS: usize = 2_000;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Measure {
    Words,
    Vectors,
}

/// A row of `dup_review`.
#[derive(Serialize)]
pub struct Question {
    a: Json,
    b: Json,
    score: f64,
    by: Measure,
    conflict: Option<String>,
    a_text: String,
    b_text: String,
    a_time: Json,
    b_time: Json,
    scope: indexmap::IndexMap<String, Json>,
    passed_over: usize,
}

struct Candidate {
    /// Positions among the items, the older first.
    a: usize,
    b: usize,
    score: f64,
    by: Measure,
    /// From 0 at its measure's floor to 1, so that the two measures can share a queue.
    standing: f64,
}

/// Each row's best pairs so far.
#[derive(Default)]
struct Nearest(HashMap<u32, Vec<(f64, u32)>>);

impl Nearest {
    fn add(&mut self, a: u32, b: u32, score: f64) {
        for (row, other) in [(a, b), (b, a)] {
            let best = self.0.entry(row).or_default();
            let at = best.partition_point(|&(known, id)| known > score || (known == score && id < other));
            if at < NEIGHBOURS && best.get(at) != Some(&(score, other)) {
                best.insert(at, (score, other));
                best.truncate(NEIGHBOURS);
            }
        }
    }

    fn pairs(self) -> impl Iterator<Item = Pair> {
        self.0.into_iter().flat_map(|(row, best)| {
            best.into_iter().map(move |(score, other)| Pair { a: row.min(other), b: row.max(other), score })
        })
    }
}

struct Review<'a> {
    source: &'a Source<'a>,
    settings: &'a Settings,
    /// Oldest first.
    items: Vec<Item>,
    /// For each item, the position of the one that stands for it.
    leaders: Vec<usize>,
    /// The pairs of leaders, and of a leader and its follower, that are decided.
    decided: HashSet<(usize, usize)>,
}

pub fn queue(source: &Source, settings: &Settings, limit: usize) -> Result<Vec<Question>> {
    queue_with(source, settings, Place::of(source)?, limit)
}

/// Whether the latest rows have a pair to review. Its cost does not grow with the table.
pub fn has_pairs(source: &mut Source, settings: &Settings, rows: usize) -> Result<bool> {
    let table = &source.profile.table;
    let place =
        if rows <= GLANCED_ROWS { crate::error::catch_permanent(Place::of(source))?.unwrap_or(None) } else { None };
    let (locator, first) = (table.list(&table.locator), table.list(&table.locator[..1]));
    let latest = format!("SELECT {locator} FROM {} ORDER BY {first} DESC LIMIT {GLANCED_ROWS}", table.sql_name);
    let is_short =
        crate::db::quote::join(source.compared_sql().iter().map(|sql| format!("ifnull(length({sql}), 0)")), " + ");
    source.condition = Some(format!("({locator}) IN ({latest}) AND {is_short} < {GLANCED_CHARS}"));
    Ok(!queue_with(source, settings, place, 1)?.is_empty())
}

fn queue_with(source: &Source, settings: &Settings, place: Option<Place>, limit: usize) -> Result<Vec<Question>> {
    let mut items = source.all()?;
    items.sort_by(|a, b| (a.at.is_none(), a.at, &a.key).cmp(&(b.at.is_none(), b.at, &b.key)));
    let mut review =
        Review { source, settings, leaders: (0..items.len()).collect(), items, decided: HashSet::default() };
    let variants = review.gather_repeats()?;
    review.note_decisions(&Distinct::read(source.survey.catalog, source.table())?);

    let leaders: Vec<usize> = (0..review.items.len()).filter(|&at| review.leaders[at] == at).collect();
    let all_scopes = source.scope_ids(&review.items)?;
    let scopes: Vec<u32> = leaders.iter().map(|&at| all_scopes[at]).collect();
    let rows: Vec<&Item> = leaders.iter().map(|&at| &review.items[at]).collect();
    let embeddings = place.map(|place| place.read(source, &rows, &scopes)).transpose()?.unwrap_or_default();
    let mut has_vector = vec![false; rows.len()];
    embeddings.members.iter().for_each(|member| has_vector[member.id as usize] = true);
    let texts: Vec<String> =
        rows.iter().filter(|_| embeddings.members.len() < rows.len()).map(|row| fold(&review.text(row))).collect();
    let floors = (
        settings.threshold.map_or(WORDS_FLOOR, |given| given.0),
        settings.threshold.map_or_else(|| vector_floor(&embeddings), |given| given.0),
    );

    let mut queue = Vec::new();
    for step in STEPS.into_iter().filter(|step| rows.len() >= FEW_ROWS || *step == 0.0) {
        let raised = |floor: f64| floor + step * (1.0 - floor);
        let candidate = |by, floor: f64, Pair { a, b, score }| Candidate {
            a: leaders[a as usize],
            b: leaders[b as usize],
            score,
            by,
            standing: (score - floor) / (1.0 - floor).max(f64::EPSILON),
        };
        let by_words = review.near_by_words(&texts, &scopes, &has_vector, raised(floors.0))?;
        let mut candidates: Vec<Candidate> =
            by_words.pairs().map(|pair| candidate(Measure::Words, floors.0, pair)).collect();
        candidates.extend(
            review
                .near_by_vectors(&embeddings, raised(floors.1))?
                .pairs()
                .map(|pair| candidate(Measure::Vectors, floors.1, pair)),
        );
        for &(a, b) in &variants {
            let [a_text, b_text] = [a, b].map(|at| review.text(&review.items[at]));
            let score = crate::text::tokens::jaccard(&a_text, &b_text, settings.tokens());
            candidates.push(Candidate {
                a,
                b,
                score,
                by: Measure::Words,
                standing: (score - WORDS_FLOOR) / (1.0 - WORDS_FLOOR),
            });
        }
        candidates.retain(|candidate| candidate.standing >= step - 1e-9);
        queue = review.rank(candidates, limit);
        if queue.len() >= limit {
            break;
        }
    }
    queue.sort_by(|x, y| y.score.total_cmp(&x.score));
    queue.iter().map(|candidate| source.db.tick().map(|()| review.ask(candidate, embeddings.passed_over))).collect()
}

/// Where pairs begin to stand out: halfway from the usual cosine of two rows to 1, and well clear of its spread.
fn vector_floor(Embeddings { matrix, members, .. }: &Embeddings) -> f64 {
    /// So few pairs may all be restatements, and say nothing of the background.
    const FEW_PAIRS: usize = 15;
    /// Unrelated texts score below this with every common model.
    const HIGHEST_BACKGROUND: f64 = 0.85;
    let count = members.len();
    let pairs: Vec<(usize, usize)> = if count * count <= 2 * SAMPLED_PAIRS {
        (0..count).flat_map(|a| (0..a).map(move |b| (a, b))).collect()
    } else {
        (0..SAMPLED_PAIRS)
            .map(|at| (at * 7_919 % count, (at * 104_729 + at / count + 1) % count))
            .filter(|(a, b)| a != b)
            .collect()
    };
    let mut scores: Vec<f64> =
        pairs.iter().map(|&(a, b)| matrix.cosine(members[a].vector, members[b].vector)).collect();
    scores.sort_by(f64::total_cmp);
    if scores.len() < FEW_PAIRS {
        return (1.0 + scores.first().map_or(0.0, |lowest| lowest.clamp(0.0, 0.7))) / 2.0;
    }
    // The lower half has no restatements in it, so the spread is taken from there.
    let (median, low) = (scores[scores.len() / 2], scores[scores.len() / 6]);
    let usual = median.min(HIGHEST_BACKGROUND);
    usual + (3.0 * (median - low)).clamp(0.5 * (1.0 - usual), 0.75 * (1.0 - usual))
}

impl Review<'_> {
    fn text(&self, item: &Item) -> String {
        item.text(self.source.profile.scope.len())
    }

    /// Sets the leaders. Returns each follower that is the first with its text, with its leader.
    fn gather_repeats(&mut self) -> Result<Vec<(usize, usize)>> {
        let mut variants = Vec::new();
        for (mode, fewest) in [(Mode::Exact, 2), (Mode::Normalized, 2), (Mode::Template, FLOOD + 1)] {
            let (mut classes, mut form): (HashMap<i64, Vec<usize>>, Record) = Default::default();
            for at in (0..self.items.len()).filter(|&at| self.leaders[at] == at) {
                self.source.db.tick()?;
                self.source.write_form(mode, self.items[at].compared(), &mut form)?;
                classes.entry(crate::db::record::digest(form.values())).or_default().push(at);
            }
            for class in classes.into_values().filter(|class| class.len() >= fewest) {
                class.iter().for_each(|&at| self.leaders[at] = class[0]);
                variants.extend((mode != Mode::Exact).then_some((class[0], class[1])));
            }
        }
        (0..self.items.len()).for_each(|at| self.leaders[at] = self.leaders[self.leaders[at]]);
        Ok(variants)
    }

    fn note_decisions(&mut self, distinct: &Distinct) {
        let involved = self.items.iter().enumerate().filter(|(_, item)| distinct.involves(&item.key));
        let positions: HashMap<&Record, usize> = involved.map(|(at, item)| (&item.key, at)).collect();
        for (a, b) in distinct.pairs().filter_map(|(a, b)| positions.get(a).zip(positions.get(b))) {
            self.decided.extend([(*a, *b), (self.leaders[*a], self.leaders[*b])]);
        }
    }

    fn near_by_words(&self, texts: &[String], scopes: &[u32], has_vector: &[bool], threshold: f64) -> Result<Nearest> {
        let (watch, texts) = (&|| self.source.db.watch(), Vec::from_iter(texts.iter().map(String::as_str)));
        let threads = self.settings.threads_for(texts.len());
        let corpus = Corpus::build(watch, threads, &texts, self.settings.tokens(), Threshold(threshold))?;
        let accept = |a: u32, b: u32| !(has_vector[a as usize] && has_vector[b as usize]);
        let mut nearest = Nearest::default();
        if let Some(pairs) =
            join::pairs(watch, threads, &corpus, scopes, join::Budget::before_flood(texts.len()), &|_, _| true)?
        {
            pairs
                .into_iter()
                .filter(|pair| accept(pair.a, pair.b))
                .for_each(|pair| nearest.add(pair.a, pair.b, pair.score));
            return Ok(nearest);
        }
        let mut earlier = Survivors::new(&corpus);
        for (text, &scope) in (0..).zip(scopes) {
            self.source.db.tick()?;
            let mut seen = 0;
            earlier.glance(scope.into(), text, &mut |other, score| {
                if accept(other, text) {
                    nearest.add(other, text, score);
                }
                seen += 1;
                if seen < 4 * NEIGHBOURS { Next::Continue } else { Next::Stop }
            });
            earlier.add_for_glances(scope.into(), text);
        }
        Ok(nearest)
    }

    fn near_by_vectors(&self, Embeddings { matrix, members, .. }: &Embeddings, threshold: f64) -> Result<Nearest> {
        let join = Join { matrix, members, threshold, threads: self.settings.threads_for(members.len()) };
        let mut all = Nearest::default();
        let collect = |nearest: &mut Nearest, a, b, score| {
            nearest.add(a, b, score);
            ControlFlow::Continue(())
        };
        join.run(&|| self.source.db.watch(), collect)?
            .into_iter()
            .flat_map(Nearest::pairs)
            .for_each(|pair| all.add(pair.a, pair.b, pair.score));
        Ok(all)
    }

    /// The best undecided pairs, with no cluster taking more than its share.
    fn rank(&self, mut candidates: Vec<Candidate>, limit: usize) -> Vec<Candidate> {
        candidates.sort_by(|x, y| y.standing.total_cmp(&x.standing).then((x.a, x.b).cmp(&(y.a, y.b))));
        candidates.dedup_by_key(|candidate| (candidate.a, candidate.b));
        candidates.retain(|candidate| !self.decided.contains(&(candidate.a, candidate.b)));
        // A flood's pairs would come first in many small clusters, so the clusters are made of all the pairs.
        let mut parents: Vec<usize> = (0..self.items.len()).collect();
        let root = |parents: &mut [usize], mut at: usize| {
            while parents[at] != at {
                parents[at] = parents[parents[at]];
                at = parents[at];
            }
            at
        };
        for candidate in candidates.iter().filter(|candidate| candidate.standing >= STEPS[1]) {
            let (a, b) = (root(&mut parents, candidate.a), root(&mut parents, candidate.b));
            parents[a.max(b)] = a.min(b);
        }
        let mut shown: HashMap<usize, usize> = HashMap::default();
        let has_room = |candidate: &Candidate| {
            let count = shown.entry(root(&mut parents, candidate.a)).or_default();
            *count += 1;
            *count <= PAIRS_PER_CLUSTER
        };
        candidates.into_iter().filter(has_room).take(limit).collect()
    }

    fn ask(&self, candidate: &Candidate, passed_over: usize) -> Question {
        let (a, b, profile) = (&self.items[candidate.a], &self.items[candidate.b], self.source.profile);
        let (a_text, b_text) = (self.text(a), self.text(b));
        Question {
            a: key_json(&a.key),
            b: key_json(&b.key),
            score: candidate.score,
            by: candidate.by,
            conflict: conflict::between(&a_text, &b_text),
            a_text,
            b_text,
            a_time: to_json(a.stored_time()),
            b_time: to_json(b.stored_time()),
            scope: profile.scope.iter().map(|term| term.name(&profile.table)).zip(a.compared().map(to_json)).collect(),
            passed_over,
        }
    }
}

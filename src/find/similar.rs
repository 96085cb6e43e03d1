//! `similar` mode. Rows are taken in `keep` order; each joins the most similar earlier survivor that does not hold it
//! back, or becomes a survivor. So every copy resembles its own survivor, and chains never form.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;

use foldhash::HashMap;

use super::folded::Folded;
use super::runs::Splitter;
use super::settings::Settings;

use super::vetoes::{Held, Veto, VetoKind};
use super::{Group, Item, ItemId, Source};
use crate::db::value::to_bytes;
use crate::error::Result;
use crate::limits::HOLDS_PER_ROW;
use crate::parallel;
use crate::text::hold::{Rule, Wording, cased_words};
use tidy_match::tokens::corpus::Corpus;
use tidy_match::tokens::join;
use tidy_match::tokens::survivors::{Next, Survivors};
use tidy_match::tokens::threshold::Threshold;

const DEFAULT_MIN_LENGTH: usize = 8;

const KEPT_WORDINGS: usize = 256;
const ROWS_PER_TASK: usize = 256;

pub fn is_long_enough(text: &str, min_length: usize) -> bool {
    text.len() >= 4 * min_length.min(usize::MAX / 4) || text.chars().count() >= min_length
}

pub fn groups(
    source: &Source,
    settings: &Settings,
    items: &[Item],
    splitter: &Splitter,
) -> Result<(Vec<Group>, Vec<Held>)> {
    let (folded, scopes) = (Folded::of_items(source, settings, items)?, source.scope_ids(items)?);
    let folded = folded.texts();
    let mut rows: Vec<ItemId> = (0..items.len()).collect();
    splitter.sort_for_keeping(&mut rows);
    let (mut pending, held) = cluster(source, settings, items, &folded, &scopes, &rows)?;
    let mut groups = Vec::new();
    while let Some(group) = pending.pop() {
        let scores: HashMap<ItemId, f64> = group.copies.iter().copied().collect();
        for run in splitter.runs(scores.keys().copied().chain([group.keep]).collect()) {
            if run[0] == group.keep {
                groups
                    .push(Group { keep: run[0], copies: run[1..].iter().map(|copy| (*copy, scores[copy])).collect() });
            } else {
                // These were cut off from their survivor, and need not resemble each other.
                pending.extend(cluster(source, settings, items, &folded, &scopes, &run)?.0);
            }
        }
    }
    Ok((groups, held))
}

/// A survivor's text, and the score against it.
type Match = (u32, f64);

/// Distinct texts, numbered in the order in which their first rows come.
struct Texts<'a> {
    texts: Vec<&'a str>,
    scopes: Vec<u32>,
    /// The first row of each, which has it as it was written.
    rows: Vec<&'a Item>,
    scope_width: usize,
    /// The wordings that were used last, by a text's number. Those of a whole flood would take more room than its rows.
    wordings: RefCell<HashMap<u32, Rc<Wording>>>,
    hold: bool,
    rule: Rule,
}

impl Texts<'_> {
    fn wording(&self, text: u32) -> Rc<Wording> {
        let mut wordings = self.wordings.borrow_mut();
        if wordings.len() > KEPT_WORDINGS {
            wordings.clear();
        }
        let read = || Rc::new(Wording::of(&self.rows[text as usize].text(self.scope_width), self.rule));
        wordings.entry(text).or_insert_with(read).clone()
    }

    fn may_join(&self, text: u32, survivor: u32) -> bool {
        !self.hold || self.wording(text).may_join(&self.wording(survivor))
    }
}

/// The best survivor to join, and the best one that holds the text back. The earlier wins a tie.
#[derive(Default)]
struct Verdict {
    joins: Option<Match>,
    held_by: Option<Match>,
}

fn improves(best: Option<Match>, (survivor, score): Match) -> bool {
    best.is_none_or(|(other, best)| score > best || (score == best && survivor < other))
}

impl Verdict {
    /// True if the survivor holds the text back.
    fn weigh(&mut self, texts: &Texts, text: u32, found: Match) -> bool {
        if !improves(self.joins, found) {
            return false;
        }
        let is_held = !texts.may_join(text, found.0);
        let best = if is_held { &mut self.held_by } else { &mut self.joins };
        if improves(*best, found) {
            *best = Some(found);
        }
        is_held
    }
}

enum Neighbours<'a> {
    /// Each pair both ways round, in order.
    Listed(Vec<(u32, Match)>),
    /// Texts can only join if their outlines agree, so those that do share a second, smaller bucket.
    Indexed { survivors: Survivors<'a>, fact_buckets: Vec<Option<u64>> },
}

impl Neighbours<'_> {
    fn judge(&mut self, texts: &Texts, text: u32, is_survivor: impl Fn(u32) -> bool) -> Verdict {
        let mut verdict = Verdict::default();
        match self {
            Self::Listed(pairs) => {
                let own = pairs[pairs.partition_point(|pair| pair.0 < text)..].iter().take_while(|pair| pair.0 == text);
                own.filter(|pair| is_survivor(pair.1.0)).for_each(|pair| _ = verdict.weigh(texts, text, pair.1));
            }
            Self::Indexed { survivors, fact_buckets } => {
                let scope = u64::from(texts.scopes[text as usize]);
                let mut holds = 0;
                if let Some(bucket) = if texts.hold { fact_buckets[text as usize] } else { Some(scope) } {
                    survivors.search(bucket, text, &mut |survivor, score| {
                        let is_held = texts.scopes[survivor as usize] != scope as u32
                            || verdict.weigh(texts, text, (survivor, score));
                        holds += usize::from(is_held);
                        match is_held {
                            false => Next::Better,
                            true if holds < HOLDS_PER_ROW => Next::Continue,
                            true => Next::Stop,
                        }
                    });
                }
                if texts.hold && verdict.joins.is_none() && verdict.held_by.is_none() {
                    // This only finds the reason to show, so in a flood it need not be thorough.
                    survivors.glance(scope, text, &mut |survivor, score| {
                        verdict.weigh(texts, text, (survivor, score));
                        Next::Stop
                    });
                }
            }
        }
        verdict
    }

    fn add_survivor(&mut self, texts: &Texts, text: u32) {
        if let Self::Indexed { survivors, fact_buckets } = self {
            let scope = u64::from(texts.scopes[text as usize]);
            if texts.hold {
                survivors.add_for_glances(scope, text)
            } else {
                survivors.add(scope, text)
            }
            fact_buckets.get(text as usize).into_iter().flatten().for_each(|&bucket| survivors.add(bucket, text));
        }
    }
}

/// `None` for a text that is alone with its outline.
fn fact_buckets(db: &crate::db::Db, threads: usize, texts: &Texts) -> Result<Vec<Option<u64>>> {
    let (state, &Texts { scope_width, rule, hold, .. }) = (foldhash::quality::RandomState::default(), texts);
    let bucket = |(row, scope): (&&Item, &u32)| {
        let mut hasher = state.build_hasher();
        scope.hash(&mut hasher);
        Wording::of(&row.text(scope_width), rule).hash_outline(&mut hasher);
        // The top bit keeps these apart from the scopes' own buckets.
        hasher.finish() | 1 << 63
    };
    let chunks = texts.rows.chunks(ROWS_PER_TASK).zip(texts.scopes.chunks(ROWS_PER_TASK)).filter(|_| hold).collect();
    let buckets = parallel::map(&|| db.watch(), threads, chunks, |(rows, scopes), _| {
        Vec::from_iter(rows.iter().zip(scopes).map(bucket))
    })?
    .concat();
    let mut sizes: HashMap<u64, usize> = HashMap::default();
    buckets.iter().for_each(|&bucket| *sizes.entry(bucket).or_default() += 1);
    Ok(buckets.into_iter().map(|bucket| (sizes[&bucket] > 1).then_some(bucket)).collect())
}

fn cluster(
    source: &Source,
    settings: &Settings,
    items: &[Item],
    folded: &[&str],
    scopes: &[u32],
    rows: &[ItemId],
) -> Result<(Vec<Group>, Vec<Held>)> {
    let (db, scope_width, hold) = (source.db, source.profile.scope.len(), settings.hold != Some(false));
    let rule = if settings.subsets == Some(true) { Rule::Subsets } else { Rule::SameWords };
    let mut texts = Texts {
        texts: Vec::new(),
        scopes: Vec::new(),
        rows: Vec::new(),
        scope_width,
        wordings: RefCell::default(),
        hold,
        rule,
    };
    let mut numbers: HashMap<(u32, &str, Vec<u8>), u32> = HashMap::default();
    let number = |&row: &ItemId| {
        db.tick()?;
        let mut cased = Vec::new();
        for text in items[row].compared().skip(scope_width).filter(|_| hold) {
            cased_words(&to_bytes(text)).for_each(|word| cased.extend_from_slice(word));
        }
        Ok(*numbers.entry((scopes[row], folded[row], cased)).or_insert_with(|| {
            texts.rows.push(&items[row]);
            // A short text gets no tokens, so it can only be equal.
            let is_long = is_long_enough(folded[row], settings.min_length.unwrap_or(DEFAULT_MIN_LENGTH));
            texts.texts.push(if is_long { folded[row] } else { "" });
            texts.scopes.push(scopes[row]);
            texts.texts.len() as u32 - 1
        }))
    };
    let row_texts: Vec<u32> = rows.iter().map(number).collect::<Result<_>>()?;
    drop(numbers);
    let count = texts.texts.len();

    let threads = settings.threads_for(count);
    let corpus =
        Corpus::build(&|| db.watch(), threads, &texts.texts, settings.tokens(), Threshold(settings.threshold()))?;
    let mut neighbours = match join::pairs(
        &|| db.watch(),
        threads,
        &corpus,
        &texts.scopes,
        join::Budget::before_flood(count),
        &|_, _| true,
    )? {
        Some(pairs) => {
            let mut pairs: Vec<(u32, Match)> =
                pairs.iter().flat_map(|p| [(p.a, (p.b, p.score)), (p.b, (p.a, p.score))]).collect();
            pairs.sort_unstable_by_key(|(text, (other, _))| (*text, *other));
            Neighbours::Listed(pairs)
        }
        None => {
            Neighbours::Indexed { survivors: Survivors::new(&corpus), fact_buckets: fact_buckets(db, threads, &texts)? }
        }
    };

    let mut groups: Vec<Option<Group>> = (0..count).map(|_| None).collect();
    let mut held = Vec::new();
    // A text's verdict stands until there is a new survivor.
    let (mut joined, mut survivor_count): (Vec<Option<(usize, Match)>>, usize) = (vec![None; count], 0);
    for (&row, &text) in rows.iter().zip(&row_texts) {
        db.tick()?;
        let verdict = match joined[text as usize] {
            _ if groups[text as usize].is_some() => Verdict { joins: Some((text, 1.0)), held_by: None },
            Some((then, found)) if then == survivor_count => Verdict { joins: Some(found), held_by: None },
            _ => neighbours.judge(&texts, text, |other| groups[other as usize].is_some()),
        };
        if let Some((survivor, score)) = verdict.joins {
            groups[survivor as usize].iter_mut().for_each(|group| group.copies.push((row, score)));
            joined[text as usize] = Some((survivor_count, (survivor, score)));
            continue;
        }
        if let Some((survivor, score)) = verdict.held_by
            && let Some(group) = &groups[survivor as usize]
        {
            held.push(Held {
                item: row,
                against: group.keep,
                score,
                veto: Veto::new(VetoKind::Wording, texts.wording(text).difference(&texts.wording(survivor))),
            });
        }
        groups[text as usize] = Some(Group { keep: row, copies: Default::default() });
        neighbours.add_survivor(&texts, text);
        survivor_count += 1;
    }
    Ok((groups.into_iter().flatten().filter(|group| !group.copies.is_empty()).collect(), held))
}

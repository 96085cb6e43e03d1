//! The rows about one thing, to be decided together: the review queue's pairs, joined where they share a row.

use indexmap::IndexMap;
use serde::Serialize;

use super::ItemId;
use super::nearest::Joined;
use super::review::Review;
use crate::db::value::{key_json, to_json};
use crate::error::Result;
use crate::json::Json;
use crate::meaning::{Answers, relate};
use crate::text::hold::{Rule, Wording};

/// A person can weigh this many different texts at once.
const MOST_TEXTS: usize = 8;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Suggestion {
    Keep,
    Same,
    Outdated,
}

/// A row of `dup_clusters`.
#[derive(Serialize)]
pub struct Member {
    cluster: usize,
    id: Json,
    text: String,
    time: Json,
    suggested: Suggestion,
    keep_id: Option<Json>,
    protected: bool,
}

/// The likeliest clusters first, and the rows of each in time order.
pub fn all(review: &Review, answers: &mut Answers, limit: usize) -> Result<Vec<Member>> {
    let (pairs, timeline) = (review.best(limit.saturating_mul(MOST_TEXTS))?, &review.timeline);
    let mut joined = Joined::new(timeline.items.len());
    pairs.iter().for_each(|pair| joined.join(pair.a, pair.b, MOST_TEXTS));
    let mut clusters: IndexMap<usize, Vec<ItemId>> = IndexMap::new();
    for pair in &pairs {
        if joined.root(pair.a) == joined.root(pair.b) && clusters.len() < limit {
            clusters.entry(joined.root(pair.a)).or_default();
        }
    }
    let paired = foldhash::HashSet::from_iter(pairs.iter().flat_map(|pair| [pair.a, pair.b]));
    for row in 0..timeline.items.len() {
        let known_as = if paired.contains(&row) { row } else { review.first_equal[row] };
        clusters.entry(joined.root(known_as)).and_modify(|rows| rows.push(row));
    }
    let mut members = Vec::new();
    for (cluster, rows) in (1..).zip(clusters.values()) {
        for (&row, (suggested, keep)) in rows.iter().zip(suggest(review, answers, rows)?) {
            let item = &timeline.items[row];
            members.push(Member {
                cluster,
                id: key_json(&item.key),
                text: timeline.text(row),
                time: to_json(item.stored_time()),
                suggested,
                keep_id: keep.map(|keep| key_json(&timeline.items[keep].key)),
                protected: item.is_protected,
            });
        }
    }
    Ok(members)
}

/// Only what is likely is suggested, since a suggestion gets followed.
fn suggest(review: &Review, answers: &mut Answers, rows: &[ItemId]) -> Result<Vec<(Suggestion, Option<ItemId>)>> {
    let (source, timeline) = (review.source, &review.timeline);
    let story = timeline.story(source, rows)?;
    let (texts, count) = (story.texts(), story.texts.len());
    let pairs = (0..count).flat_map(|newer| (0..newer).map(move |older| (older, newer))).collect();
    let relations = relate(source.db, &texts, pairs, Some(&mut |older, newer| answers.verdict(older, newer)))?;
    let wordings = Vec::from_iter(texts.iter().map(|text| Wording::of(text, Rule::SameWords)));
    let next = |text: usize| {
        let reworded = || (text + 1..count).find(|&newer| wordings[text].may_join(&wordings[newer]));
        let same = || relations.restated[text].or_else(reworded).map(|kept| (Suggestion::Same, kept));
        relations.surely_by(text).map(|by| (Suggestion::Outdated, by)).or_else(same)
    };
    let mut suggestions = vec![(Suggestion::Keep, None); rows.len()];
    for text in 0..count {
        let steps = Vec::from_iter(std::iter::successors(next(text), |&(_, text)| next(text)).take(count));
        let keep = story.latest_row(steps.last().map_or(text, |&(_, end)| end));
        let is_outdated = steps.iter().any(|(step, _)| matches!(step, Suggestion::Outdated));
        for &row in &story.rows[text] {
            let (item, kept) = (&timeline.items[row], &timeline.items[keep]);
            let stays = row == keep || item.is_protected || review.distinct.separates(&item.key, &kept.key);
            if !stays && (!is_outdated || timeline.is_before(row, keep)) {
                let suggestion = if is_outdated { Suggestion::Outdated } else { Suggestion::Same };
                suggestions[rows.partition_point(|&other| other < row)] = (suggestion, Some(keep));
            }
        }
    }
    Ok(suggestions)
}

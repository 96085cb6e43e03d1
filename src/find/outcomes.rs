//! What a dedupe would do with each row.

use super::{Found, ItemId};

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Keep,
    Retire,
    Hold,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Keep => "keep",
            Self::Retire => "retire",
            Self::Hold => "hold",
        }
    }
}

pub struct Outcome {
    pub item: ItemId,
    pub keep: ItemId,
    pub action: Action,
    pub score: f64,
    pub why: Option<String>,
}

#[derive(Clone, Copy)]
enum Listed {
    No,
    AsSurvivor(usize),
    AsHeld,
}

/// Each row once. A held row that has copies of its own is their `keep`, and still says why it was held.
pub fn of(found: &Found, item_count: usize) -> Vec<Outcome> {
    let survivor = |item| Outcome { item, keep: item, action: Action::Keep, score: 1.0, why: None };
    let (mut outcomes, mut listed) = (Vec::new(), vec![Listed::No; item_count]);
    found.held.iter().for_each(|held| listed[held.item] = Listed::AsHeld);
    for group in &found.groups {
        listed[group.keep] = Listed::AsSurvivor(outcomes.len());
        outcomes.push(survivor(group.keep));
        let copy = |&(item, score): &(ItemId, f64)| Outcome {
            item,
            keep: group.keep,
            action: Action::Retire,
            score,
            why: None,
        };
        outcomes.extend(group.copies.iter().map(copy));
    }
    for held in &found.held {
        let why = Some(held.veto.why.clone());
        if let Listed::AsSurvivor(at) = listed[held.item] {
            outcomes[at].why = why;
            continue;
        }
        if let Listed::No = listed[held.against] {
            listed[held.against] = Listed::AsSurvivor(outcomes.len());
            outcomes.push(survivor(held.against));
        }
        outcomes.push(Outcome { item: held.item, keep: held.against, action: Action::Hold, score: held.score, why });
    }
    outcomes
}

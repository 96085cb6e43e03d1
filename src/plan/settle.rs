//! Plans until the proof passes. Each round holds back the chosen rows that failed, which can make others fail.

use foldhash::HashMap;

use super::choice::{Choice, Hold, Treatment};
use super::{Assumption, Plan, assumption, plan};
use crate::db::Record;
use crate::error::{Result, catch_permanent, fail};
use crate::survey::Survey;
use crate::verify::{Fault, Ground, Passed, Remedy, Verdict};

/// Rows that mention each other in a longer chain than this are all held.
const ROUNDS: usize = 16;

/// The digest is worked out only if `is_digest_needed`.
pub fn settle(survey: &Survey, choices: &mut [Choice], is_digest_needed: bool) -> Result<Passed<Plan>> {
    // A copy is retired only where it could be purged. Where no purge can be planned at all, retiring is the way out.
    for choice in
        choices.iter_mut().filter(|it| it.ground == Ground::Copy && matches!(it.treatment, Treatment::Retire { .. }))
    {
        let retirement = std::mem::replace(&mut choice.treatment, Treatment::Remove { repoints: true });
        let trial = catch_permanent(rounds(survey, std::slice::from_mut(choice), false));
        choice.treatment = retirement;
        drop(trial?);
    }
    rounds(survey, choices, is_digest_needed)
}

fn rounds(survey: &Survey, choices: &mut [Choice], is_digest_needed: bool) -> Result<Passed<Plan>> {
    let (proof, mut round) = (survey.proof(), 0);
    loop {
        let mut plan = plan(survey, &proof, choices, is_digest_needed)?;
        let mut faults = std::mem::take(&mut plan.holds);
        match proof.check(plan, &mut survey.mentions.borrow_mut())? {
            Verdict::Passed(plan) if faults.is_empty() => return Ok(plan),
            Verdict::Passed(_) => {}
            Verdict::Failed(more) => faults.extend(more),
        }
        round += 1;
        if round >= ROUNDS {
            let (failed, why) = (faults[0].origin.choice, "it is tied to rows that are held");
            choices[failed].hold(|_| Some((why.to_owned(), Vec::new())));
        }
        hold(survey, choices, faults)?;
    }
}

/// Takes out of their choices the rows that failed. Rows that the caller named make the call refuse instead.
pub fn hold(survey: &Survey, choices: &mut [Choice], faults: Vec<Fault>) -> Result<()> {
    let mut failed: Vec<HashMap<Record, (String, Vec<Remedy>)>> = vec![HashMap::default(); choices.len()];
    for Fault { origin, why, remedy } in faults {
        let choice = &choices[origin.choice];
        if matches!(choice.ground, Ground::Named | Ground::Decided) {
            fail!(Refused, "{}", assumption::advice(survey, &why, remedy.as_slice())?);
        }
        let (_, remedies) = failed[origin.choice].entry(origin.key).or_insert((why, Vec::new()));
        let is_new = |new: &Remedy| !remedies.iter().any(|known| Assumption::of(known) == Assumption::of(new));
        // The mention may be the very reference, so following that comes first.
        let follows = remedies.iter().any(|known| matches!(known, Remedy::Follow(_) | Remedy::Delete { .. }));
        remedies.extend(remedy.filter(is_new).filter(|new| !(follows && matches!(new, Remedy::Disregard { .. }))));
    }
    for (choice, failed) in choices.iter_mut().zip(failed).filter(|(_, failed)| !failed.is_empty()) {
        choice.hold(|key| failed.get(key).cloned());
    }
    Ok(())
}

impl Choice {
    fn hold(&mut self, reason: impl Fn(&Record) -> Option<(String, Vec<Remedy>)>) {
        self.rows.retain(|chosen| {
            let Some((why, remedies)) = reason(&chosen.row.key) else { return true };
            self.skipped.push(&chosen.row.key, &why);
            self.held.push(Hold { key: chosen.row.key.clone(), why, remedies });
            false
        });
    }
}

//! Lists the findings, and the rows of each. It writes nothing.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{main_table, open_main, writing};
use crate::copies::search::Search;
use crate::db::{Db, Record};
use crate::error::Result;
use crate::find::settings::Settings;
use crate::findings::take::{self, Wishes};
use crate::findings::{self, Action, Examination, Inquiry, Outcome};
use crate::meaning::{Answers, Counsel, Functions};
use crate::plan::{Assumption, Treatment};
use crate::profile::Follow;
use crate::rules::outdated::OUTDATED;
use crate::rules::restated::RESTATED;
use crate::rules::{self, Certainty, Rule};
use crate::step::Step;
use crate::survey::{AsOf, Premises, Survey};

/// The options that say where findings are looked for, and how.
#[derive(Clone, Default, Deserialize)]
pub struct Looking {
    pub table: Option<String>,
    pub take: Option<Vec<String>>,
    pub follow: Option<Follow>,
    pub as_of: Option<AsOf>,
    #[serde(rename = "+meaning")]
    pub functions: Functions,
    #[serde(skip)]
    pub counsel: Rc<Counsel>,
}

impl Looking {
    pub fn premises(&self) -> Premises {
        Premises {
            follows_likely: self.follow == Some(Follow::Likely),
            as_of: self.as_of.clone(),
            ..Premises::default()
        }
    }

    pub fn items(&self) -> Vec<String> {
        take::items(self.take.iter().flatten())
    }

    /// The same, once its judge has been heard, if one of these rules needs it. No lock may be held.
    pub fn advised(&self, db: &Db, rules: &[&Rule]) -> Result<Self> {
        let write = |db: &Db, work: &dyn Fn() -> Result<()>| writing(db, work);
        Answers::with(db, None, &self.functions, write, |_| Ok(()))?;
        if self.functions.judge.is_none()
            || !rules.iter().any(|rule| [OUTDATED.name, RESTATED.name].contains(&rule.name))
        {
            return Ok(self.clone());
        }
        let gathering = Self { counsel: Rc::new(Counsel::Wanted(Default::default())), ..self.clone() };
        let catalog = db.read("main", || open_main(db))?;
        // A judge is slow, and may be far away, so it is shown no table whose rows only possibly stand alone.
        gathering.examine_plainly(&Survey::new(&catalog, None), vec![&RESTATED], Certainty::Likely)?;
        let dockets = if let Counsel::Wanted(dockets) = &*gathering.counsel { dockets.take() } else { Vec::new() };
        Ok(Self { counsel: Rc::new(Counsel::hear(db, &self.functions, write, dockets)?), ..gathering })
    }

    pub fn examine(
        &self,
        survey: &Survey,
        search: &Search,
        rules: Vec<&'static Rule>,
        least: Certainty,
    ) -> Result<Examination> {
        let (table, named) =
            (self.table.as_ref().map(|name| main_table(survey.catalog, name)).transpose()?, &self.items());
        let inquiry = Inquiry {
            stands_alone: table.is_some() && named.iter().any(|item| item != "safe"),
            table,
            rules,
            least,
            search,
            named,
            counsel: &self.counsel,
        };
        findings::examine(&survey.assuming(&self.premises()), &inquiry)
    }

    /// With the search that a clean has by default.
    pub fn examine_plainly(&self, survey: &Survey, rules: Vec<&'static Rule>, least: Certainty) -> Result<Examination> {
        self.examine(survey, &Search::plain(&Settings::unasked(), &Treatment::Remove { repoints: true }), rules, least)
    }
}

/// A row of `tidy_findings`.
#[derive(Serialize)]
pub struct Shown {
    id: String,
    rule: &'static str,
    table_name: Option<String>,
    certainty: Certainty,
    rows: usize,
    bytes: u64,
    summary: String,
    assumes: Vec<Assumption>,
    examples: Vec<String>,
    action: Option<Action>,
    step: Option<Step>,
}

pub fn list(db: &Db, looking: &Looking) -> Result<Vec<Shown>> {
    Wishes::new(looking.items(), Vec::new(), true)?;
    let looking = looking.advised(db, &Vec::from_iter(rules::ALL))?;
    let catalog = db.read("main", || open_main(db))?;
    let all =
        looking.examine_plainly(&Survey::new(&catalog, None), rules::ALL.iter().collect(), Certainty::Possible)?;
    let mut shown = Vec::from_iter(all.findings.into_iter().map(|finding| Shown {
        action: finding.action(),
        id: finding.id,
        rule: finding.rule,
        table_name: finding.table.map(|table| table.name.clone()),
        certainty: finding.certainty,
        rows: finding.rows.len(),
        bytes: finding.bytes,
        summary: finding.summary,
        assumes: finding.assumes,
        examples: finding.examples,
        step: finding.step,
    }));
    // Without these, a store that could not be read would look clean.
    for examined in all.tables {
        let Outcome::Failed(error) = examined.outcome else { continue };
        let (rule, (assumes, examples, action, step)) = ("unexamined", Default::default());
        let (id, table_name, summary) = (rules::id(rule, &examined.name, ""), Some(examined.name), error.to_string());
        shown.push(Shown {
            id,
            rule,
            table_name,
            certainty: Certainty::Possible,
            rows: 0,
            bytes: 0,
            summary,
            assumes,
            examples,
            action,
            step,
        });
    }
    Ok(shown)
}

/// A row of `tidy_finding_rows`.
pub struct ShownRow {
    pub key: Record,
    pub texts: Record,
    /// Its key and its texts.
    pub survivor: Option<Rc<(Record, Record)>>,
    pub why: Rc<str>,
    /// Its id and its table.
    pub finding: Rc<(String, String)>,
}

pub fn rows(db: &Db, ids: &[String], looking: &Looking) -> Result<Vec<ShownRow>> {
    let wishes = Wishes::new(take::items(ids), Vec::new(), false)?;
    let looking = looking.advised(db, &wishes.rules())?;
    db.read("main", || {
        let catalog = open_main(db)?;
        let survey = Survey::new(&catalog, None);
        let all = looking.examine_plainly(&survey, wishes.rules(), Certainty::Possible)?.findings;
        if let Some(id) = wishes.gone(&all) {
            return take::no_such_finding(id, &all);
        }
        let mut shown = Vec::new();
        for finding in all.iter().filter(|finding| wishes.names(finding)) {
            let Some(table) = &finding.table else { continue };
            let (mut texts, mut survivors) = (finding.texts(&survey, table)?, foldhash::HashMap::default());
            let (summary, named) =
                (Rc::from(finding.summary.as_str()), Rc::new((finding.id.clone(), table.name.clone())));
            for row in &finding.rows {
                db.tick_growing(shown.len())?;
                if let Some(key) = row.survivor.as_ref().filter(|key| !survivors.contains_key(key)) {
                    survivors.insert(key, Rc::new((key.clone(), texts.stored(key)?)));
                }
                let (survivor, why) =
                    (row.survivor.as_ref().map(|key| Rc::clone(&survivors[key])), row.why.as_ref().unwrap_or(&summary));
                shown.push(ShownRow {
                    key: row.key.clone(),
                    texts: texts.stored(&row.key)?,
                    survivor,
                    why: why.clone(),
                    finding: named.clone(),
                });
            }
        }
        Ok(shown)
    })
}

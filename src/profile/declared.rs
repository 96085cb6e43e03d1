//! What a profile tells the proof. An inferred role gets there only where it keeps more rows.

use super::{Kind, Profile, Role, Term};
use crate::text::identifier::{is_among, stems};
use crate::verify::{Declared, Place, Said};
use crate::warning::WarningKind;

/// What the values that are worked out from a text are called, word by word.
const DERIVED: &str = "hash checksum digest sha sha1 sha256 md5 fingerprint embedding vector token length word char";
const OF_THE_TEXT: &str = "content text normalized canonical dedup count num n";

/// What the layers said of the columns, as against what was inferred.
#[derive(Clone, Default)]
pub(super) struct Statements {
    /// The role that was stated for each column by its name, or by `*`.
    pub roles: Vec<Option<Role>>,
    pub paths: Vec<Place>,
    pub has_time: bool,
    /// The columns that look like owners, in the scope or not.
    pub seeming_owners: Vec<usize>,
    /// The columns that are newer than the stored text and scope, which so say nothing of them.
    pub new_columns: Vec<usize>,
}

/// What a search's own options give up.
#[derive(Clone, Copy, Default)]
pub struct Waiver {
    /// Every column but the text and the owners.
    pub other_columns: bool,
    /// The differences that its mode allows in the text, and in what is derived from it.
    pub wording: bool,
    pub combined_columns: bool,
    /// False where each row of a table of records is an occasion of its own.
    pub time: bool,
}

impl Profile {
    pub fn declared(&self, waiver: Waiver) -> Declared {
        let Statements { roles, paths, has_time, seeming_owners, new_columns } = &self.statements;
        let is_derived = |at: usize| {
            let words = stems(&self.table.columns[at].name);
            let is_of_text = |word: &String| self.table.find(word).is_some_and(|at| self.role(at) == Role::Text);
            words.iter().any(|word| is_among(word, DERIVED))
                && words.iter().all(|word| is_among(word, DERIVED) || is_among(word, OF_THE_TEXT) || is_of_text(word))
        };
        let said = |at: usize| {
            let is_new = new_columns.contains(&at);
            if self.text.contains(&Term::Column(at)) {
                if waiver.wording { Said::Reworded } else { Said::Matters }
            } else if self.scope.contains(&Term::Column(at)) {
                Said::Owner
            } else if roles[at] == Some(Role::Bookkeeping)
                || (waiver.combined_columns && self.combine.iter().any(|(it, _)| *it == at))
            {
                Said::DoesNotMatter
            } else if seeming_owners.contains(&at) && roles[at].is_none() {
                if self.chosen.scope && !is_new { Said::DoesNotMatter } else { Said::Owner }
            } else if waiver.other_columns && !is_new {
                Said::OnlyItsOwners
            } else if waiver.wording && is_derived(at) {
                Said::DoesNotMatter
            } else if *has_time && self.time == Some(at) {
                Said::CreationTime
            } else if roles[at].is_some() {
                Said::Matters
            } else {
                Said::Nothing
            }
        };
        Declared {
            columns: self.table.all().into_iter().map(said).collect(),
            paths: paths.clone(),
            has_scope: self.chosen.scope,
            has_lost_reference: self.warnings.0.iter().any(|it| it.kind == WarningKind::OutdatedProfile),
            time_matters: self.kind.value == Kind::Records && !waiver.time && !waiver.other_columns,
        }
    }
}

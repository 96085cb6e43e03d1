//! Lays the layers over one another, and checks the result against the table.

use std::rc::Rc;

use super::declared::Statements;
use super::infer::{self, CONVENTIONS, Reasoned, because};
use super::layer::TermOption;
use super::mark::MarkOption;
use super::stored::{self, Chosen, StoredProfile};
use super::{Basis, Kind, Layer, Mark, NamedReference, Profile, Role, Rule, Term, preset, term};
use crate::db::quote;
use crate::error::{Error, ErrorKind, Result, fail};
use crate::json::{self, Nullable};
use crate::schema::predicate::Sql;
use crate::schema::{Catalog, Table};
use crate::text::identifier::{head, names_an_owner};
use crate::verify::Place;
use crate::verify::names::{ends_like, named_after};
use crate::warning::{Warnings, caution};

/// The layers that state something, the lowest first.
struct Layers<'a> {
    catalog: &'a Catalog<'a>,
    table: &'a Table,
    stack: Vec<(&'a Layer, Basis)>,
}

fn stated_by(basis: Basis) -> &'static str {
    match basis {
        Basis::Preset => "the application's preset",
        Basis::Stored => "the stored profile",
        _ => "the call's options",
    }
}

impl<'a> Layers<'a> {
    /// An option as the highest layer that has it gives it.
    fn top<T>(&self, option: impl Fn(&'a Layer) -> &'a Option<T>) -> Option<(&'a T, Basis)> {
        self.stack.iter().rev().find_map(|(layer, basis)| Some((option(layer).as_ref()?, *basis)))
    }

    /// As [`Self::top`], and resolved. Where that fails on what was stored, the message says so.
    fn resolve<T: 'a, R>(
        &self,
        name: &str,
        option: impl Fn(&'a Layer) -> &'a Option<T>,
        resolve: impl FnOnce(&T) -> Result<R>,
    ) -> Result<Option<R>> {
        self.top(option).map(|(given, basis)| resolve(given).map_err(|error| blame(error, name, basis))).transpose()
    }

    fn terms(
        &self,
        name: &str,
        option: impl Fn(&'a Layer) -> &'a Option<Vec<TermOption>>,
    ) -> Result<Option<Vec<Term>>> {
        self.resolve(name, option, |given| Term::resolve(self.catalog, self.table, name, given))
    }

    fn column(&self, option: &str, name: &str) -> Result<usize> {
        self.table.column(name).map_err(|error| error.within(format!("in \"{option}\"")))
    }

    fn rule(&self, name: &str, option: impl Fn(&'a Layer) -> &'a Option<Sql>) -> Result<Option<Rule>> {
        let rule = |given: &Sql| {
            if given.is_blank() {
                return Ok(None);
            }
            let sql = format!("(CASE WHEN {} THEN 1 ELSE 0 END)", given.expression(self.catalog, self.table, name)?);
            Ok(Some(Rule { given: given.clone(), sql }))
        };
        Ok(self.resolve(name, option, rule)?.flatten())
    }

    fn time(&self) -> Result<Option<usize>> {
        let column = |names: &Vec<String>| match names.as_slice() {
            [] => Ok(None),
            [name] => self.column("time", name).map(Some),
            _ => fail!(Invalid, "\"time\" names one column, not {}", names.len()),
        };
        Ok(self.resolve("time", |layer| &layer.time, column)?.flatten())
    }

    fn exclusion(&self, include_types: &[String]) -> Result<Option<Rule>> {
        let mut rule = self.rule("exclude", |layer| &layer.exclude)?;
        if !include_types.is_empty() {
            let column = self.table.list(&[self.column("include_types", &CONVENTIONS.type_column)?]);
            let types = quote::join(include_types.iter().map(|name| quote::string(name)), ", ");
            if let Some(Rule { sql, .. }) = &mut rule {
                *sql = format!("(CASE WHEN {column} IN ({types}) THEN 0 ELSE {sql} END)");
            }
        }
        Ok(rule)
    }

    fn mark(&self) -> Result<Option<Mark>> {
        match self.stack.iter().rev().find(|(layer, _)| !matches!(layer.soft_delete, Nullable::Absent)) {
            Some((Layer { soft_delete: Nullable::Given(MarkOption::On(fields)), .. }, basis)) => {
                Mark::resolve(self.table, fields)
                    .map(Some)
                    .map_err(|error| blame(error.within("in \"soft_delete\""), "soft_delete", *basis))
            }
            _ => Ok(None),
        }
    }

    /// Lays the stated roles over the inferred ones, and returns the scope, then the owners in it that are guesses.
    ///
    /// A layer's `scope` replaces the one below. A role that a higher layer states then adds to it or takes from it.
    fn scope(
        &self,
        roles: &mut [Reasoned<Role>],
        text: &[usize],
        statements: &mut Statements,
    ) -> Result<(Vec<Term>, Vec<Term>)> {
        let (table, plain) = (self.table, infer::plain_scope(self.table));
        let mut scope: Vec<Term> = plain.iter().copied().map(Term::Column).collect();
        let is_guess = |at: &usize| roles[*at].value == Role::Owner && !plain.contains(at) && !text.contains(at);
        let mut guesses: Vec<Term> = table.all().into_iter().filter(is_guess).map(Term::Column).collect();
        let top_scope = self.stack.iter().rposition(|(layer, _)| layer.scope.is_some());
        for (position, (layer, basis)) in self.stack.iter().enumerate() {
            // The other roles follow from other options, and are accepted so that a shown profile can be given back.
            let can_be_stated = |role: Role| !matches!(role, Role::Key | Role::Text | Role::Time | Role::Mark);
            for (name, &role) in layer.roles.iter().flatten() {
                let in_json = name.find('$').and_then(|at| Some((table.find(&name[..at])?, &name[at..])));
                let columns = match (table.find(name), in_json) {
                    (Some(at), _) => vec![at],
                    (None, Some((column, path))) if role == Role::Bookkeeping => {
                        statements.paths.push(Place { column, path: Some(path.to_owned()) });
                        Vec::new()
                    }
                    (None, Some(_)) => {
                        fail!(Invalid, "in \"roles\": a path such as {name} can only be \"bookkeeping\"")
                    }
                    _ if name == "*" => {
                        let is_open =
                            |at: &usize| roles[*at].value == Role::Payload || guesses.contains(&Term::Column(*at));
                        let is_named =
                            |at: &usize| layer.roles.iter().flatten().any(|(name, _)| table.find(name) == Some(*at));
                        table.all().into_iter().filter(|at| is_open(at) && !is_named(at)).collect()
                    }
                    _ if *basis == Basis::Stored => Vec::new(),
                    _ => vec![self.column("roles", name)?],
                };
                for at in columns.into_iter().filter(|_| can_be_stated(role)) {
                    (roles[at], statements.roles[at]) = (because(role, stated_by(*basis)), Some(role));
                    guesses.retain(|term| *term != Term::Column(at));
                    if role != Role::Owner {
                        scope.retain(|term| *term != Term::Column(at));
                    } else if !scope.contains(&Term::Column(at)) {
                        scope.push(Term::Column(at));
                    }
                }
            }
            if top_scope == Some(position) {
                scope = self.terms("scope", |layer| &layer.scope)?.unwrap_or_default();
                // A stored scope has said nothing of an owner that came later.
                let new_owners = statements
                    .new_columns
                    .iter()
                    .filter(|at| *basis == Basis::Stored && statements.seeming_owners.contains(at));
                guesses = new_owners.map(|&at| Term::Column(at)).filter(|term| !scope.contains(term)).collect();
            }
        }
        Ok((scope, guesses))
    }

    /// References add up, and a call's empty list clears them. One that the call did not give is dropped where its
    /// table or column is gone.
    fn references(&self, warnings: &mut Warnings) -> Result<Vec<(NamedReference, Basis)>> {
        let catalog = self.catalog;
        let mut all: Vec<(NamedReference, Basis)> = Vec::new();
        for &(layer, basis) in &self.stack {
            if basis == Basis::Call && layer.references.as_ref().is_some_and(Vec::is_empty) {
                all.clear();
            }
            for given in layer.references.iter().flatten() {
                if basis != Basis::Call && !catalog.has_table(&given.table) {
                    continue;
                }
                // A virtual table is not asked, since its module may not be loaded.
                if catalog.module(&given.table).is_none() {
                    let named = [given.columns(), given.unique.as_deref().unwrap_or_default()].concat();
                    match (catalog.table(&given.table)?.columns_named(&named), basis) {
                        (Ok(_), _) => {}
                        (Err(error), Basis::Call) => return Err(error),
                        (Err(_), Basis::Stored) => {
                            caution!(
                                warnings,
                                OutdatedProfile,
                                "the stored reference {} names a column that is gone, and is not followed; if it was renamed, give \"references\" to tidy_setup again",
                                json::write(given)
                            );
                            continue;
                        }
                        (Err(_), _) => continue,
                    }
                }
                match all.iter_mut().find(|(known, _)| known.is_same_as(given)) {
                    Some((known, _)) => *known = given.clone().over(known.clone()),
                    None => all.push((given.clone(), basis)),
                }
            }
        }
        Ok(all)
    }
}

fn blame(mut error: Error, option: &str, basis: Basis) -> Error {
    if basis != Basis::Stored || error.kind == ErrorKind::UntrustedSql || !error.is_permanent() {
        return error;
    }
    error.kind = ErrorKind::OutdatedProfile;
    error.advise(format!("the stored profile is out of date: give \"{option}\" to tidy_setup again"))
}

/// Reads what set-up stored as today's table needs it, and returns the columns that it does not know.
fn bring_up_to_date(catalog: &Catalog, table: &Table, stored: &mut StoredProfile) -> Result<Vec<usize>> {
    let is_known =
        |at: &usize| stored.columns.as_ref().is_none_or(|known| known.iter().any(|name| table.find(name) == Some(*at)));
    let new_columns = Vec::from_iter(table.declared().into_iter().filter(|at| !is_known(at)));
    let layer = &mut stored.layer;
    let new_protection = infer::protection(table, &new_columns);
    if let Some(rule) = layer.protect.as_mut().filter(|_| !new_protection.is_empty()) {
        *rule = rule.or(&new_protection);
    }
    // Older formats stored what was inferred as if it had been stated.
    let differs = |given: &Option<Vec<TermOption>>, inferred: Vec<usize>| {
        let inferred =
            Vec::from_iter(table.names(&inferred).into_iter().map(|name| TermOption::Column(name.to_owned())));
        given.as_ref().is_some_and(|given| *given != inferred)
    };
    if stored.chosen.is_none() && (layer.text.is_some() || layer.scope.is_some()) {
        let (text, scope) =
            (differs(&layer.text, infer::text(catalog.db, table)?), differs(&layer.scope, infer::plain_scope(table)));
        stored.chosen = Some(Chosen { text, scope, ..Chosen::default() });
    }
    if !stored.chosen.is_some_and(|chosen| chosen.roles) {
        layer.roles = None;
    }
    Ok(new_columns)
}

impl Profile {
    pub fn of(catalog: &Catalog, table: &Rc<Table>, call: &Layer) -> Result<Self> {
        Self::with_presets(catalog, table, &preset::knowing(catalog, table)?, call)
    }

    pub fn with_presets(
        catalog: &Catalog,
        table: &Rc<Table>,
        presets: &[&'static preset::Preset],
        call: &Layer,
    ) -> Result<Self> {
        let mut stored = stored::profile(catalog, &table.name)?.unwrap_or_default();
        let mut new_columns = bring_up_to_date(catalog, table, &mut stored)?;
        let was_chosen = stored.chosen.unwrap_or_default();
        let chosen = Chosen {
            text: was_chosen.text || (call.text.is_some() && !call.has_guessed_text),
            scope: was_chosen.scope || call.scope.is_some(),
            time: was_chosen.time || call.time.is_some(),
            kind: was_chosen.kind || call.kind.is_some(),
            roles: true,
        };
        let inferred = infer::layer(table, chosen.text && chosen.scope);
        let known: Vec<Layer> = presets.iter().map(|preset| preset.layer(catalog, table)).collect();
        let mut stack = vec![(&inferred, Basis::Likely)];
        stack.extend(known.iter().map(|layer| (layer, Basis::Preset)));
        stack.extend([(&stored.layer, Basis::Stored), (call, Basis::Call)]);
        let layers = Layers { catalog, table, stack };

        let text = match layers.terms("text", |layer| &layer.text)? {
            Some(text) => text,
            None => infer::text(catalog.db, table)?.into_iter().map(Term::Column).collect(),
        };
        let text_columns = term::columns_of(table, &text);
        let kind: Reasoned<Kind> = match layers.top(|layer| &layer.kind) {
            Some((kind, basis)) => because(*kind, stated_by(basis)),
            None => infer::kind::of(catalog.db, table, &text_columns)?,
        };

        let stand_alone = kind.value == Kind::Facts && (chosen.kind || infer::kind::is_named_as_facts(table));
        let mut roles = infer::roles::of(catalog, table, stand_alone, &text_columns)?;
        let pointers = catalog.foreign_keys_from(table)?;
        let is_owner = |&at: &usize| {
            let name = &table.columns[at].name;
            let is_of_another = (names_an_owner(name) || named_after(name).is_some_and(|thing| !thing.is_empty()))
                && !ends_like(&table.name, &[head(name)]);
            let points = || pointers.iter().flat_map(|key| &key.columns).any(|name| table.find(name) == Some(at));
            roles[at].value == Role::Owner || (table.key.contains(&at) && (is_of_another || points()))
        };
        if call.scope.is_some() || (call.text.is_some() && stored.layer.scope.is_none()) {
            new_columns.clear();
        }
        let mut statements = Statements {
            roles: vec![None; table.columns.len()],
            paths: Vec::new(),
            has_time: chosen.time || known.iter().any(|layer| layer.time.is_some()),
            seeming_owners: table.all().into_iter().filter(is_owner).collect(),
            new_columns,
        };
        let (mut scope, guesses) = layers.scope(&mut roles, &text_columns, &mut statements)?;
        let guessed_owners = guesses.len();
        scope.extend(guesses);
        let (time, mark) = (layers.time()?, layers.mark()?);
        settle_roles(&mut roles, table, &text_columns, &term::columns_of(table, &scope), time, mark.as_ref());

        let include_types =
            layers.top(|layer| &layer.include_types).map(|(types, _)| types.clone()).unwrap_or_default();
        let prefer = |given: &Sql| {
            if given.is_blank() {
                Ok(None)
            } else {
                Ok(Some((given.clone(), given.ordering(catalog, table, "prefer")?)))
            }
        };
        let combine = |rules: &indexmap::IndexMap<String, super::Combine>| {
            let rule = |(name, rule): (&String, &super::Combine)| {
                let at = layers.column("combine", name)?;
                if table.key.contains(&at) || table.columns[at].is_generated {
                    fail!(Invalid, "in \"combine\": {name} is generated or part of the key; name another column");
                }
                Ok((at, *rule))
            };
            rules.iter().map(rule).collect::<Result<Vec<_>>>()
        };
        let mut warnings = Warnings::default();
        Ok(Self {
            table: table.clone(),
            kind,
            roles,
            text,
            scope,
            guessed_owners,
            chosen,
            time,
            time_format: layers.top(|layer| &layer.time_format).map(|(format, _)| *format),
            exclude: layers.exclusion(&include_types)?,
            include_types,
            is_exclusion_preset: layers.top(|layer| &layer.exclude).is_some_and(|(_, basis)| basis == Basis::Preset),
            protect: layers.rule("protect", |layer| &layer.protect)?,
            mark,
            prefer: layers.resolve("prefer", |layer| &layer.prefer, prefer)?.flatten(),
            combine: layers.resolve("combine", |layer| &layer.combine, combine)?.unwrap_or_default(),
            vectors: layers.top(|layer| &layer.vectors).map(|(vectors, _)| vectors.clone()),
            references: layers.references(&mut warnings)?,
            preset: presets.last().copied(),
            statements,
            warnings,
        })
    }
}

/// Makes the roles agree with the options that name columns.
fn settle_roles(
    roles: &mut [Reasoned<Role>],
    table: &Table,
    text: &[usize],
    scope: &[usize],
    time: Option<usize>,
    mark: Option<&Mark>,
) {
    for (at, role) in roles.iter_mut().enumerate() {
        if text.contains(&at) {
            *role = because(Role::Text, "it is compared");
        } else if scope.contains(&at) {
            if role.value != Role::Owner {
                *role = because(Role::Owner, "it is in the scope");
            }
        } else if table.key.contains(&at) && role.value != Role::Bookkeeping {
            *role = because(Role::Key, "it names the row");
        } else if time == Some(at) {
            *role = because(Role::Time, "it says when the row was written");
        } else if mark.is_some_and(|mark| mark.column == at || mark.by == Some(at)) {
            *role = because(Role::Mark, "it marks a deleted row");
        } else if role.value == Role::Owner {
            *role = because(Role::Label, "it looks like an owner, but the scope leaves it out");
        }
    }
}

//! What points at a table's rows: its declared foreign keys, and the profile's `references`.

use std::rc::Rc;

use serde_json::{Value as Json, json};

use super::Profile;
use crate::db::{Db, Record};
use crate::error::{Error, Result, fail};
use crate::options::Options;
use crate::schema::search::ignore_advice;
use crate::schema::{Catalog, Table, predicate};
use crate::text::json_path::JsonPath;

const KEYS: &[&str] = &["table", "column", "to", "where", "json", "unique", "action", "orphan", "edge"];

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Null,
    Delete,
    Refuse,
    Ignore,
}

const ACTIONS: &[(&str, Action)] =
    &[("null", Action::Null), ("delete", Action::Delete), ("refuse", Action::Refuse), ("ignore", Action::Ignore)];

pub struct Reference {
    pub parent: Rc<Table>,
    pub targets: Vec<usize>,
    pub child: Rc<Table>,
    pub columns: Vec<usize>,
    /// In parentheses. Only child rows that meet it point at the parent.
    pub condition: Option<String>,
    pub json: Option<JsonPath>,
    /// Columns on which two child rows count as the same, though no index says so.
    pub unique: Vec<usize>,
    /// What always happens to a child row, even when there is a survivor to point at.
    pub action: Option<Action>,
    /// What happens to it when there is none.
    pub orphan: Option<Action>,
    /// Whether the column is one end of an edge, where the profile says.
    pub edge: Option<bool>,
    pub is_declared: bool,
}

impl Reference {
    pub fn plain(parent: &Rc<Table>, targets: Vec<usize>, child: Rc<Table>, columns: Vec<usize>) -> Self {
        Self {
            parent: parent.clone(),
            targets,
            child,
            columns,
            condition: None,
            json: None,
            unique: Vec::new(),
            action: None,
            orphan: None,
            edge: None,
            is_declared: false,
        }
    }

    /// Whether a child row meets the reference's condition.
    pub fn applies_to(&self, db: &Db, row: &Record) -> Result<bool> {
        self.condition.as_ref().map_or(Ok(true), |condition| self.child.satisfies(db, row, condition))
    }

    pub fn is_nullable(&self) -> bool {
        self.json.is_some() || self.columns.iter().any(|&column| self.child.columns[column].is_nullable)
    }

    pub fn column_names(&self) -> String {
        self.child.names(&self.columns).join(", ")
    }

    /// Like `memories.source_event_id`.
    pub fn label(&self) -> String {
        let names = self.column_names();
        if self.columns.len() == 1 {
            format!("{}.{names}", self.child.name)
        } else {
            format!("{}({names})", self.child.name)
        }
    }

    /// The option that names this reference.
    pub fn to_json(&self) -> Json {
        let one_or_list = |names: Vec<&str>| if names.len() == 1 { json!(names[0]) } else { json!(names) };
        let mut json = json!({"table": self.child.name, "column": one_or_list(self.child.names(&self.columns))});
        if self.targets != self.parent.key {
            json["to"] = one_or_list(self.parent.names(&self.targets));
        }
        if let Some(condition) = &self.condition {
            json["where"] = condition[1..condition.len() - 1].into();
        }
        if let Some(path) = &self.json {
            json["json"] = path.text.as_str().into();
        }
        json
    }

    /// The `references` option that says what becomes of orphans, for advice.
    pub fn with_orphan(&self, action: &str) -> Json {
        let mut json = self.to_json();
        json[if self.action.is_some() { "action" } else { "orphan" }] = action.into();
        json!([json])
    }
}

/// Lays one layer's `references` over the earlier ones; an empty list clears them. References that the call did not
/// give are dropped where their table or column is gone.
pub fn merged(catalog: &Catalog, earlier: Option<&Json>, layer: &Json, is_call: bool) -> Result<Json> {
    let layer = match layer {
        Json::Null => &[],
        Json::Array(list) => list.as_slice(),
        one => std::slice::from_ref(one),
    };
    let identity = |json: &Json| ["table", "column", "where", "json"].map(|key| json[key].to_string().to_lowercase());
    let kept = earlier.and_then(Json::as_array).filter(|_| !(is_call && layer.is_empty()));
    let mut all = kept.cloned().unwrap_or_default();
    for json in layer {
        let options = Options::from_json("a reference", json, &[KEYS])?;
        let Some(table) = options.text("table")? else { fail!("a reference needs a \"table\": {json}") };
        options.choice("action", ACTIONS)?;
        if is_call && catalog.module(table).is_none() {
            catalog.table(table)?.columns_named(&options.list("column")?.unwrap_or_default())?;
        } else if !is_call {
            if !catalog.has_table(table) || lacks_a_column(catalog, table, &options)? {
                continue;
            }
            if let Some(sql) = options.text("where")? {
                predicate::vet(catalog, &format!("the stored reference from {table}"), sql)?;
            }
        }
        match all.iter_mut().find(|known| identity(known) == identity(json)).and_then(Json::as_object_mut) {
            Some(known) => known.extend(options.0),
            None => all.push(json.clone()),
        }
    }
    Ok(all.into())
}

/// A virtual table is not asked, since its module may not be loaded.
fn lacks_a_column(catalog: &Catalog, table: &str, reference: &Options) -> Result<bool> {
    let columns = [reference.list("column")?, reference.list("unique")?].map(Option::unwrap_or_default).concat();
    Ok(catalog.module(table).is_none() && catalog.table(table)?.columns_named(&columns).is_err())
}

/// A warning for each stored reference that [`merged`] drops although its table is still there.
pub fn lost(catalog: &Catalog, stored: Option<&Json>) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for json in stored.and_then(Json::as_array).into_iter().flatten() {
        let Some(table) = json["table"].as_str().filter(|table| catalog.has_table(table)) else { continue };
        if lacks_a_column(catalog, table, &Options::from_json("a reference", json, &[KEYS])?)? {
            warnings.push(format!(
                "the stored reference {json} names a column that is gone, and is not followed; if it was renamed, give \"references\" to tidy_setup again"
            ));
        }
    }
    Ok(warnings)
}

/// Virtual tables that the profile says to leave alone.
pub fn ignored_tables(catalog: &Catalog, profile: &Profile) -> Vec<String> {
    let is_ignored = |json: &&Json| json["action"].as_str().is_some_and(|action| action.eq_ignore_ascii_case("ignore"));
    let tables = profile.reference_options().iter().filter(is_ignored).filter_map(|json| json["table"].as_str());
    tables.filter(|table| catalog.module(table).is_some()).map(str::to_owned).collect()
}

/// Every reference to the profile's table. Fails if one is from a virtual table that cannot be opened.
pub fn incoming(catalog: &Catalog, profile: &Profile) -> Result<Vec<Rc<Reference>>> {
    let (references, unreachable) = reachable(catalog, profile)?;
    match unreachable.into_iter().next() {
        Some((table, error)) => Err(error.advise(ignore_advice(&table))),
        None => Ok(references),
    }
}

type Unreachable = Vec<(String, Error)>;

/// The references that can be followed, and the virtual tables that cannot be opened.
pub fn reachable(catalog: &Catalog, profile: &Profile) -> Result<(Vec<Rc<Reference>>, Unreachable)> {
    let parent = &profile.table;
    let mut references = declared(catalog, parent)?;
    let mut unreachable = Vec::new();
    let ignored = ignored_tables(catalog, profile);
    for json in profile.reference_options() {
        let options = Options::from_json("a reference", json, &[KEYS])?;
        let name = options.text("table")?.unwrap_or_default();
        if ignored.iter().any(|table| table.eq_ignore_ascii_case(name)) {
            continue;
        }
        let child = match catalog.table(name) {
            Err(error) if error.is_lasting() => {
                unreachable.push((name.to_owned(), error));
                continue;
            }
            other => other?,
        };
        match child.module.as_ref().and_then(|module| module.option("content")) {
            // The entries of such an index cannot be read back, so they are kept as an index, not as rows.
            Some(_) if catalog.feeds_index(parent, name)? => continue,
            Some(_) => {
                let cause =
                    Error::new(format!("{name} keeps no text, so its entries could not be put back by an undo"));
                unreachable.push((name.to_owned(), cause));
                continue;
            }
            None if child.module.is_none() => drop(catalog.writable_table(name)?),
            None => {}
        }
        let given = parse(catalog, parent, child, &options)?;
        let is_same = |known: &&mut Reference| {
            known.child.name == given.child.name && known.columns == given.columns && known.is_declared
        };
        match references.iter_mut().find(is_same).filter(|_| given.json.is_none() && given.condition.is_none()) {
            Some(known) => {
                (known.unique, known.action, known.edge) = (given.unique, given.action, given.edge);
                known.orphan = given.orphan.or(known.orphan);
            }
            None if given.targets.len() != given.columns.len() || given.columns.is_empty() => fail!(
                "the reference {json} must name in \"column\" as many columns as it points at: {}",
                parent.names(&given.targets).join(", ")
            ),
            None => references.push(given),
        }
    }
    Ok((references.into_iter().map(Rc::new).collect(), unreachable))
}

pub fn declared(catalog: &Catalog, parent: &Rc<Table>) -> Result<Vec<Reference>> {
    let mut references: Vec<Reference> = Vec::new();
    for key in catalog.foreign_keys()?.iter().filter(|key| key.parent.eq_ignore_ascii_case(&parent.name)) {
        let child = catalog.table(&key.child)?;
        let columns = child.columns_named(&key.columns)?;
        let targets = if key.targets.is_empty() { Ok(parent.key.clone()) } else { parent.columns_named(&key.targets) };
        // A foreign key to columns that do not exist points at no row.
        if let Some(targets) = targets.ok().filter(|targets| targets.len() == columns.len()) {
            let plain = Reference::plain(parent, targets, child, columns);
            let orphan = (key.on_delete == "CASCADE").then_some(Action::Delete);
            references.push(Reference { is_declared: true, orphan, ..plain });
        }
    }
    Ok(references)
}

fn parse(catalog: &Catalog, parent: &Rc<Table>, child: Rc<Table>, options: &Options) -> Result<Reference> {
    let columns = child.columns_named(&options.list("column")?.unwrap_or_default())?;
    let by_rowid = child.rowid.is_some_and(|rowid| columns == [rowid] && child.has_bare_rowid)
        || (child.module.is_some() && child.names(&columns) == ["rowid"]);
    let targets = match (options.list("to")?, parent.rowid) {
        (Some(names), _) => parent.columns_named(&names)?,
        (None, Some(rowid)) if by_rowid && !parent.has_integer_key() => vec![rowid],
        (None, _) => parent.key.clone(),
    };
    let json = options.text("json")?.map(JsonPath::parse).transpose()?;
    if json.is_some() && columns.len() != 1 {
        fail!("a \"json\" reference from {} names one column", child.name);
    }
    Ok(Reference {
        condition: options.text("where")?.map(|sql| predicate::checked(catalog, &child, "where", sql)).transpose()?,
        json,
        unique: child.columns_named(&options.list("unique")?.unwrap_or_default())?,
        action: options.choice("action", ACTIONS)?,
        orphan: options.choice("orphan", ACTIONS)?,
        edge: options.flag("edge")?,
        ..Reference::plain(parent, targets, child, columns)
    })
}

//! Finds a table's full-text indexes, and reads from its triggers what the application means each to hold.
//!
//! ```sql
//! CREATE TRIGGER added AFTER INSERT ON notes WHEN new.indexed BEGIN
//!   INSERT INTO notes_fts (rowid, body) VALUES (new.id, substr(new.body, 1, 200));
//! END
//! ```
//!
//! This ties `notes_fts` to `notes`. Its statement is an [`Effect`] that adds. The entry's values are
//! `substr(new.body, 1, 200)` and `new.id`, so the index's rowid is the link to `notes.id`. Without triggers, the
//! index's columns stand for the table's columns of the same names.

use std::rc::Rc;

use super::index::{Effect, SearchIndex, Storage, plain_field};
use crate::db::{NO_PARAMS, quote};
use crate::error::{Result, fail};
use crate::schema::{Catalog, Table, predicate};
use crate::syntax::definition::Module;
use crate::syntax::lexer::{self, lex};
use crate::syntax::trigger::{Event, Trigger, Write};

pub fn indexes_of(catalog: &Catalog, host: &Rc<Table>, ignored: &[String]) -> Result<Vec<Rc<SearchIndex>>> {
    let mut indexes = Vec::new();
    let is_ignored = |name: &str| ignored.iter().any(|ignored| ignored.eq_ignore_ascii_case(name));
    for (name, module) in catalog.modules().iter().filter(|(name, module)| module.is_full_text() && !is_ignored(name)) {
        let index = read(catalog, host, name, module, false);
        indexes.extend(index.map_err(|error| error.advise(ignore_advice(name)))?.map(Rc::new));
    }
    Ok(indexes)
}

/// The index that the user says belongs to this table, which must be one that we can keep.
pub fn named(catalog: &Catalog, host: &Rc<Table>, name: &str) -> Result<Rc<SearchIndex>> {
    let is_own =
        |module: &&Module| module.option("content").is_none_or(|c| c.is_empty() || c.eq_ignore_ascii_case(&host.name));
    let module = catalog.module(name).filter(|module| module.is_full_text()).filter(is_own);
    match module.map(|module| read(catalog, host, name, module, true)).transpose()?.flatten() {
        Some(index) if index.is_keepable => Ok(Rc::new(index)),
        _ => fail!(
            Invalid,
            "\"fts\" must name an FTS5 index whose columns are those of {}, or a new one; {name} is neither",
            host.name
        ),
    }
}

/// True when the index reads the table, or a trigger on the table writes to it.
pub fn feeds(catalog: &Catalog, table: &Table, index: &str) -> Result<bool> {
    let content = catalog.module(index).and_then(|module| module.option("content"));
    let triggers = catalog.triggers_on(&table.name)?;
    Ok(content.is_some_and(|content| content.eq_ignore_ascii_case(&table.name))
        || triggers
            .iter()
            .flat_map(|(_, trigger)| trigger.writes())
            .any(|write| write.target.eq_ignore_ascii_case(index)))
}

pub fn ignore_advice(table: &str) -> String {
    let reference = serde_json::json!([{"table": table, "action": "ignore"}]);
    format!(
        "to leave {table} as it is, in a call on its table or in that table's set-up add \"references\":{reference}"
    )
}

/// `None` if the index is not this table's.
fn read(
    catalog: &Catalog,
    host: &Rc<Table>,
    name: &str,
    module: &Module,
    is_named: bool,
) -> Result<Option<SearchIndex>> {
    let content = module.option("content");
    let (own, others): (Vec<_>, Vec<_>) = (catalog.triggers()?.iter().map(|(_, trigger)| trigger).enumerate())
        .filter(|(_, trigger)| trigger.writes().any(|write| write.target.eq_ignore_ascii_case(name)))
        .partition(|(_, trigger)| trigger.table.eq_ignore_ascii_case(&host.name));
    let is_tied =
        is_named || !own.is_empty() || content.is_some_and(|content| content.eq_ignore_ascii_case(&host.name));
    if !is_tied {
        let view = content.and_then(|content| catalog.object(content)).filter(|object| object.is_view());
        if others.is_empty() && view.is_some_and(|view| lex(&view.sql).iter().any(|token| token.names(&host.name))) {
            fail!(
                Refused,
                "the search index {name} reads {} through a view, and no trigger shows how to keep it",
                host.name
            );
        }
        let usual_names = [format!("{}_fts", host.name), format!("fts_{}", host.name)];
        if !(others.is_empty() && content.is_none() && usual_names.iter().any(|usual| usual.eq_ignore_ascii_case(name)))
        {
            return Ok(None);
        }
    }

    let fts = catalog.table(name)?;
    let storage = match content {
        None => Storage::Standalone,
        Some("") => Storage::Contentless,
        Some(_) => Storage::External,
    };
    let effects: Vec<Effect> =
        own.into_iter().flat_map(|(order, trigger)| effects_of(trigger, order, name, storage)).collect();
    let values = entry_values(host, &fts, module, model_of(&effects))?;
    let found_link = find_link(host, &fts, storage, &effects, &values);

    let rowid = fts.locator[0];
    let is_usable = |(link, host_link): (usize, usize)| {
        link == rowid || (storage == Storage::Standalone && (host.key == [host_link] || host.locator == [host_link]))
    };
    let is_understood = values.iter().all(Option::is_some) && found_link.is_some_and(is_usable);
    let (link, host_link) = found_link.unwrap_or((rowid, host.locator[0]));
    let mut values: Vec<String> = values.into_iter().map(|value| value.unwrap_or_else(|| "NULL".to_owned())).collect();
    if link != rowid {
        values[rowid] = "NULL".to_owned();
    }
    if is_understood {
        values[link] = host.fields("new", &[host_link]).remove(0);
    }
    let has_sizes = storage == Storage::Standalone || module.option("columnsize") != Some("0");
    let is_keepable = is_understood && module.name == "fts5" && others.is_empty() && has_sizes;
    let index = SearchIndex {
        host: host.clone(),
        fts,
        storage,
        link,
        host_link,
        values,
        effects,
        is_keepable,
        is_verified: false.into(),
    };
    if !(is_tied || is_keepable && mirrors_host(catalog, &index)?) {
        return Ok(None);
    }
    let expressions = index.values.iter().cloned().chain(index.effects.iter().filter_map(Effect::condition));
    predicate::vet(catalog, &format!("a trigger of {name}"), &quote::join(expressions, " + "))?;
    Ok(Some(index))
}

fn effects_of(trigger: &Trigger, order: usize, index: &str, storage: Storage) -> Vec<Effect> {
    let effect = |write: &Write| {
        let command = write.columns.iter().position(|column| column.eq_ignore_ascii_case(index));
        let (adds, removes) = match (write.event, command.and_then(|at| write.values.get(at))) {
            (Event::Insert, Some(command)) => (false, command.eq_ignore_ascii_case("'delete'")),
            (Event::Insert, None) => (true, write.replaces && storage == Storage::Standalone),
            (Event::Update, _) => (true, true),
            (Event::Delete, _) => (false, true),
        };
        Effect { trigger: trigger.clone(), order, write: write.clone(), adds, removes }
    };
    // Our statement for what a REPLACE displaced is about other rows than the trigger's own.
    let is_for_own_row =
        |write: &&Write| !write.condition.as_ref().is_some_and(|sql| sql.contains(super::triggers::DISPLACED));
    trigger
        .writes()
        .filter(|write| write.target.eq_ignore_ascii_case(index))
        .filter(is_for_own_row)
        .map(effect)
        .collect()
}

/// The statement that shows what an entry holds: the insert trigger's, or else any that inserts one.
fn model_of(effects: &[Effect]) -> Option<&Write> {
    let inserts = || effects.iter().filter(|effect| effect.adds && effect.write.event == Event::Insert);
    inserts().find(|effect| effect.trigger.event == Event::Insert).or(inserts().next()).map(|effect| &effect.write)
}

/// For each column of the index, its value in terms of `new`. `None` where that cannot be told.
fn entry_values(host: &Table, fts: &Table, module: &Module, model: Option<&Write>) -> Result<Vec<Option<String>>> {
    let Some(write) = model else {
        let names = fts.names(&fts.declared()).into_iter().chain([module.option("content_rowid").unwrap_or("rowid")]);
        let mut values = Vec::from_iter(names.map(|name| Some(host.fields("new", &[host.find(name)?]).remove(0))));
        if host.rowid.is_none() && module.option("content").is_none() {
            // The index numbers its own entries.
            values[fts.locator[0]] = Some("NULL".to_owned());
        }
        return Ok(values);
    };
    // FTS4 takes an entry's language in a hidden column.
    let is_language = |name: &str| module.option("languageid").is_some_and(|column| column.eq_ignore_ascii_case(name));
    let named = write.columns.iter().map(|name| (!is_language(name)).then(|| column_of(fts, name)).transpose());
    let columns: Vec<Option<usize>> = match write.columns.is_empty() {
        true => fts.declared().into_iter().map(Some).collect(),
        false => named.collect::<Result<_>>()?,
    };
    let mut values = vec![Some("NULL".to_owned()); fts.columns.len()];
    for (slot, at) in columns.iter().enumerate().filter_map(|(slot, at)| Some((slot, (*at)?))) {
        values[at] =
            write.values.get(slot).filter(|_| write.values.len() == columns.len()).map(|value| match &write.from {
                Some(from) => format!("(SELECT {value} {from} WHERE {})", write.condition.as_deref().unwrap_or("1")),
                None => value.clone(),
            });
    }
    Ok(values)
}

/// The index's column by which an entry is found, and the host's column that it copies.
fn find_link(
    host: &Table,
    fts: &Table,
    storage: Storage,
    effects: &[Effect],
    values: &[Option<String>],
) -> Option<(usize, usize)> {
    let deleted_by = effects.iter().filter(|effect| effect.write.event != Event::Insert).find_map(|effect| {
        let (left, right) = effect.write.condition.as_ref()?.split_once('=')?;
        let column = lex(left).last()?.name();
        Some((column_of(fts, &column).ok()?, host.find(&plain_field(right)?)?))
    });
    let copied_from = |at: usize| {
        let mut fields = lexer::columns_of("new", values[at].as_ref()?);
        fields.dedup();
        if let [only] = fields.as_slice() { host.find(only) } else { None }
    };
    let holds_key = fts.declared().into_iter().find(|&at| copied_from(at).is_some_and(|from| host.key == [from]));
    let by_key = holds_key.filter(|_| storage == Storage::Standalone).map(|at| (at, host.key[0]));
    let by_rowid = copied_from(fts.locator[0]).map(|from| (fts.locator[0], from));
    // Without a trigger, the rowid is only a guess.
    deleted_by.or(if model_of(effects).is_some() { by_rowid.or(by_key) } else { by_key.or(by_rowid) })
}

/// A name alone is no proof that a standalone index copies the table, so a sample of entries must equal their rows.
fn mirrors_host(catalog: &Catalog, index: &SearchIndex) -> Result<bool> {
    let SearchIndex { fts, host, values, .. } = index;
    let same = fts
        .fields("entry", &fts.declared())
        .into_iter()
        .zip(values)
        .map(|(held, wanted)| format!("{held} IS {wanted}"));
    let sql = format!(
        "SELECT avg(same) > 0.5 FROM (SELECT {} AS same FROM {} AS entry CROSS JOIN {} AS new ON {} = {} LIMIT 100)",
        quote::join(same, " AND "),
        fts.sql_name,
        host.sql_name,
        host.fields("new", &[index.host_link])[0],
        fts.fields("entry", &[index.link])[0]
    );
    Ok(catalog.db.number(&sql, NO_PARAMS)? != 0)
}

/// FTS3 and FTS4 also call the rowid `docid`.
fn column_of(fts: &Table, name: &str) -> Result<usize> {
    let is_docid = name.eq_ignore_ascii_case("docid") && fts.find(name).is_none();
    fts.column(if is_docid { "rowid" } else { name })
}

//! Clause 2, continued: a row's link to its owner may lead through another table.
//!
//! It can be declared that `memories.session_id` does not matter. Two rows still differ if their sessions are two users'.

use foldhash::HashMap;
use rusqlite::types::ValueRef;

use super::names;
use crate::db::value::to_bytes;
use crate::db::{NO_PARAMS, record};
use crate::error::Result;
use crate::schema::{Catalog, Table};
use crate::text::identifier::names_an_owner;

/// For each value of a pointer, a digest of the owners of the row that it points at.
pub struct Owners(HashMap<Vec<u8>, i64>);

impl Owners {
    /// `None` where the column leads to no owner that the table lacks itself.
    pub fn behind(catalog: &Catalog, table: &Table, column: usize) -> Result<Option<Self>> {
        let name = &table.columns[column].name;
        let keys = catalog.foreign_keys_from(table)?;
        let declared = keys.iter().find(|key| matches!(&key.columns[..], [only] if only.eq_ignore_ascii_case(name)));
        let thing = names::named_after(name).unwrap_or_default();
        let is_named = |other: &&String| !thing.is_empty() && **other != table.name && names::ends_like(other, &thing);
        let parent =
            declared.map(|key| &key.parent).or_else(|| catalog.user_tables().map(|it| &it.name).find(is_named));
        let Some(parent) = parent.filter(|parent| catalog.has_table(parent)) else { return Ok(None) };
        let parent = catalog.table(parent)?;
        let target = parent
            .find(declared.and_then(|key| key.targets.first()).unwrap_or(name))
            .unwrap_or(parent.key[parent.key.len() - 1]);
        let is_owner = |&at: &usize| {
            at != target && names_an_owner(&parent.columns[at].name) && table.find(&parent.columns[at].name).is_none()
        };
        let owners = Vec::from_iter(parent.declared().into_iter().filter(is_owner));
        if owners.is_empty() {
            return Ok(None);
        }
        let mut digests: HashMap<Vec<u8>, i64> = HashMap::default();
        catalog.db.scan(
            &parent.quoted(&[&[target], &owners[..]].concat()),
            &parent.sql_name,
            "1",
            NO_PARAMS,
            |row| {
                let known = digests.entry(to_bytes(row[0]).into_owned()).or_default();
                *known = known.wrapping_add(record::digest(row[1..].iter().copied()));
                Ok(())
            },
        )?;
        Ok(Some(Self(digests)))
    }

    pub fn of(&self, pointer: ValueRef) -> ValueRef<'static> {
        self.0.get(&*to_bytes(pointer)).map_or(ValueRef::Null, |digest| ValueRef::Integer(*digest))
    }
}

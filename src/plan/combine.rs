//! Gives a survivor its copies' values: 7 uses and 2 make 9, and the tags `a,b` and `["b","c"]` make `a,b,c`.

use foldhash::HashMap;
use indexmap::IndexSet;
use rusqlite::types::{Value, ValueRef};

use super::Choice;
use crate::db::value::{is_empty, to_bytes, to_json, whole};
use crate::db::{Record, record};
use crate::error::{Result, excerpt, fail};
use crate::json::Json;
use crate::profile::Combine;
use crate::schema::{Catalog, Table};
use crate::store::sums;
use crate::{text, time};

/// `may_fill` says whether a copy's value in a column may be taken over.
pub fn combined(
    table: &Table,
    rules: &[(usize, Combine)],
    survivor: &Record,
    copies: &[&Record],
    may_fill: impl Fn(usize, &Record) -> bool,
) -> Result<Record> {
    let mut row = survivor.clone();
    for &(at, rule) in rules {
        let own = survivor.get(at);
        let others = || copies.iter().map(|copy| copy.get(at)).filter(|value| !is_empty(*value));
        let all = || [own].into_iter().filter(|own| !is_empty(*own)).chain(others());
        if others().next().is_none() {
            continue;
        }
        let within = |error: crate::error::Error| {
            error.within(format!("in \"combine\": {}.{}", table.name, table.columns[at].name))
        };
        let value = match rule {
            Combine::Sum => Record::one((&sum(all()).map_err(within)?).into()),
            Combine::Union => Record::one(union(all()).map_err(within)?.as_str().into()),
            Combine::Max => {
                Record::one(all().reduce(|best, next| if is_less(best, next) { next } else { best }).unwrap_or(own))
            }
            Combine::Min => {
                Record::one(all().reduce(|best, next| if is_less(next, best) { next } else { best }).unwrap_or(own))
            }
            Combine::Fill => {
                let donor = copies.iter().find(|copy| is_empty(own) && !is_empty(copy.get(at)) && may_fill(at, copy));
                Record::one(donor.map_or(own, |copy| copy.get(at)))
            }
        };
        row = row.with(at, value.get(0));
    }
    Ok(row)
}

pub fn summed(rules: &[(usize, Combine)]) -> impl Iterator<Item = usize> {
    rules.iter().filter(|(_, rule)| matches!(rule, Combine::Sum)).map(|(at, _)| *at)
}

/// [`combined`] for a choice's rows, one of which may have been added to another before it was restored.
pub fn combined_once(
    catalog: &Catalog,
    Choice { table, combine: rules, .. }: &Choice,
    survivor: &Record,
    copies: &[&Record],
    may_fill: impl Fn(usize, &Record) -> bool,
) -> Result<Record> {
    let mut row = combined(table, rules, survivor, copies, may_fill)?;
    if summed(rules).next().is_none() || !sums::has_any(catalog, &table.name)? {
        return Ok(row);
    }
    let rows = [&[survivor], copies].concat();
    let digests = Vec::from_iter(rows.iter().map(|row| record::digest(row.pick(&table.key).values())));
    let positions: HashMap<i64, usize> = digests.iter().copied().zip(0..).collect();
    for at in summed(rules) {
        let notes = sums::latest(catalog.db, table, at, &digests)?;
        for (own, note) in notes.iter().enumerate().filter_map(|(own, note)| Some((own, note.as_ref()?))) {
            let Some(&other) = positions.get(&note.survivor) else { continue };
            let is_reversed =
                notes[other].as_ref().is_some_and(|it| it.survivor == digests[own] && it.batch > note.batch);
            // A count that has been reset no longer holds it.
            let is_in_both = [own, other].iter().all(|&member| !is_less(rows[member].get(at), note.amount.get(0)));
            if let Some(amount) = time::number_in(note.amount.get(0)).filter(|_| is_in_both && !is_reversed) {
                let total = sum([row.get(at), whole(ValueRef::Real(-amount))].into_iter())?;
                row = row.with(at, (&total).into());
            }
        }
    }
    Ok(row)
}

/// Times compare as times, however they are spelled.
fn is_less(a: ValueRef, b: ValueRef) -> bool {
    match (time::number_in(a).zip(time::number_in(b)), time::read(a).zip(time::read(b))) {
        (Some((a, b)), _) if a != b => a < b,
        (None, Some((a, b))) => a < b,
        _ => Record::one(a) < Record::one(b),
    }
}

fn sum<'v>(values: impl Iterator<Item = ValueRef<'v>>) -> Result<Value> {
    let (mut whole, mut real) = (Some(0i64), 0.0);
    for value in values {
        let Some(number) = time::number_in(value) else {
            fail!(
                Refused,
                "{} is not a number, so it cannot be summed; use \"max\" or \"fill\"",
                excerpt(&to_json(value).to_string())
            )
        };
        let integer = value.as_i64().ok().or_else(|| value.as_str().ok()?.trim().parse().ok());
        whole = whole.zip(integer).and_then(|(sum, next)| sum.checked_add(next));
        real += number;
    }
    Ok(whole.map_or(Value::Real(real), Value::Integer))
}

/// Written as the first value is: as a JSON array, or with commas.
fn union<'v>(values: impl Iterator<Item = ValueRef<'v>>) -> Result<String> {
    let mut items: IndexSet<Json> = IndexSet::new();
    let mut first: Option<(String, bool, usize)> = None;
    for value in values {
        let bytes = to_bytes(value);
        let text = text::of_blob(&bytes).map(str::to_owned);
        let (text, is_array) = match text.map(|text| (serde_json::from_str(&text), text)) {
            Some((Ok(Json::Array(list)), text)) => {
                items.extend(list);
                (text, true)
            }
            Some((Ok(Json::Object(_)), _)) | None => {
                fail!(
                    Refused,
                    "{} is not a list; \"union\" takes JSON arrays and comma-separated lists, as text",
                    excerpt(&to_json(value).to_string())
                )
            }
            Some((_, text)) => {
                items.extend(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Json::from));
                (text, false)
            }
        };
        first.get_or_insert((text, is_array, items.len()));
    }
    let (text, is_array, count) = first.unwrap_or_default();
    let plain = |item: &Json| item.as_str().map_or_else(|| item.to_string(), str::to_owned);
    Ok(if count == items.len() {
        text
    } else if is_array {
        Json::from_iter(items).to_string()
    } else if let Some(item) = items.iter().map(plain).find(|item| item.contains(',')) {
        fail!(
            Refused,
            "the item \"{}\" has a comma, so it cannot join a comma-separated list; write both lists as JSON arrays",
            excerpt(&item)
        )
    } else {
        Vec::from_iter(items.iter().map(plain)).join(if text.contains(", ") { ", " } else { "," })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_union_is_written_like_its_first_value() {
        let of = |values: &[&str]| union(values.iter().map(|value| ValueRef::from(*value))).unwrap();
        assert_eq!(of(&["a, b", r#"["b","c"]"#]), "a, b, c");
        assert_eq!(of(&[r#"["b"]"#, "a,b"]), r#"["b","a"]"#);
        assert_eq!(of(&[r#"[ "a", "b" ]"#, "b"]), r#"[ "a", "b" ]"#);
    }

    #[test]
    fn a_sum_stays_whole_while_it_can() {
        assert_eq!(sum([ValueRef::Integer(7), "2".into()].into_iter()).unwrap(), Value::Integer(9));
        assert_eq!(sum([ValueRef::Integer(i64::MAX); 2].into_iter()).unwrap(), Value::Real(2.0 * i64::MAX as f64));
    }
}

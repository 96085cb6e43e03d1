//! The profile that a table's column names imply.
//!
//! These lists are part of the interface: a longer one would change which rows get retired.

use serde_json::json;

use crate::db::quote;
use crate::options::Options;
use crate::schema::Table;

const TEXT: &str = "title subtitle summary content text body message narrative description detail";
const SCOPE: &str = "agent agent_id user user_id owner owner_id tenant tenant_id project project_id workspace \
                     workspace_id lane lane_id namespace scope role type kind category event_type fragment_type \
                     entity_type";
const TIME: &str = "created_at createdAt timestamp ts time created";
const PROTECT: &str = "protected pinned";
const SOFT_DELETE: &str = "retired_at deleted_at is_deleted";

fn present<'t>(table: &'t Table, names: &str) -> Vec<&'t str> {
    table.names(&names.split(' ').filter_map(|name| table.find(name)).collect::<Vec<_>>())
}

pub fn prose(table: &Table) -> Vec<&str> {
    present(table, TEXT)
}

fn text(table: &Table) -> Vec<&str> {
    Some(prose(table)).filter(|columns| !columns.is_empty()).unwrap_or_else(|| present(table, "name"))
}

/// The option that a column of this name would be inferred for, among those that keep rows from being removed.
pub fn safeguard(column: &str) -> Option<&'static str> {
    let lists = [("scope", SCOPE), ("protect", PROTECT), ("text", TEXT)];
    lists
        .into_iter()
        .find(|(_, names)| names.split(' ').any(|name| name.eq_ignore_ascii_case(column)))
        .map(|(key, _)| key)
}

pub fn options(table: &Table) -> Options {
    let is_true =
        |column: &&str| format!("{0} IS TRUE OR {0} COLLATE NOCASE IN ('true', 't', 'yes', 'y')", quote::name(column));
    let protect = quote::join(present(table, PROTECT).iter().map(is_true), " OR ");
    let exclude = table.find("event_type").map(|_| "event_type IN ('session_start', 'session_end', 'handoff')");
    let is_writable = |name: &&str| table.find(name).is_some_and(|at| !table.columns[at].is_generated);
    Options::default()
        .with("text", text(table))
        .with("scope", present(table, SCOPE))
        .with("time", present(table, TIME).first().copied())
        .with("exclude", exclude)
        .with("protect", Some(protect).filter(|sql| !sql.is_empty()))
        .with(
            "soft_delete",
            present(table, SOFT_DELETE).into_iter().find(is_writable).map(|column| json!({"column": column})),
        )
}

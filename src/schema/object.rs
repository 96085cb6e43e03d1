//! A row of `sqlite_master`: a table, a view, an index or a trigger.

use super::Table;
use crate::db::quote;
use crate::store;

#[derive(Clone, PartialEq)]
pub struct Object {
    /// The word after `CREATE` or `DROP`, in lower case.
    pub kind: String,
    pub name: String,
    pub table: String,
    pub sql: String,
    pub is_temp: bool,
}

impl Object {
    /// One of our own, as `sqlite_master` will hold it. `{name}` and `{table}` are filled in for the template.
    pub fn ours(kind: &str, name: &str, table: &Table, template: &str, slots: &[(&str, &str)]) -> Self {
        let (quoted, table_sql) = (quote::name(name), quote::name(&table.name));
        let definition = quote::fill(template, &[slots, &[("name", &quoted), ("table", &table_sql)]].concat());
        let owner = if kind == "view" { name } else { &table.name };
        let sql = format!("CREATE {} {definition}", kind.to_uppercase());
        Self { kind: kind.into(), name: name.into(), table: owner.into(), sql, is_temp: false }
    }

    pub fn is_table(&self) -> bool {
        self.kind == "table"
    }

    pub fn is_view(&self) -> bool {
        self.kind == "view"
    }

    pub fn is_index(&self) -> bool {
        self.kind == "index"
    }

    pub fn is_trigger(&self) -> bool {
        self.kind == "trigger"
    }

    pub fn is_ours(&self) -> bool {
        self.sql.contains(store::MARK)
    }

    pub fn schema(&self) -> &'static str {
        if self.is_temp { "temp" } else { "main" }
    }

    pub fn drop_sql(&self) -> String {
        format!("DROP {} {}", self.kind, quote::qualified(self.schema(), &self.name))
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

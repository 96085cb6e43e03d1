//! How to tell a caller to name a reference.

use crate::db::quote;
use crate::error::Result;
use crate::profile::stored::{self, Field};
use crate::schema::Table;
use crate::survey::Survey;

/// A call's `references` are to the call's own table. Given for another, they would tie its children to the wrong rows.
pub fn to_name(survey: &Survey, parent: &Table, references: &str) -> Result<String> {
    if survey.named_table() == Some(&parent.name) {
        return Ok(format!("add \"references\":{references}"));
    }
    let is_set_up =
        stored::tables(survey.catalog, Field::Installed)?.iter().any(|name| name.eq_ignore_ascii_case(&parent.name));
    let only_profile = if is_set_up { "" } else { ",\"views\":false,\"triggers\":false" };
    let options = format!("{{\"references\":{references}{only_profile}}}");
    Ok(format!(
        "store it for {} first: SELECT tidy_setup({}, {})",
        parent.name,
        quote::string(&parent.name),
        quote::string(&options)
    ))
}

//! The SQL that a finding offers its reader to run next.

use crate::db::quote;
use crate::json::Json;

/// The statement that calls a writer.
pub fn call(function: &str, table: Option<&str>, options: &Json) -> String {
    let arguments = table.map(quote::string).into_iter().chain([quote::string(&options.to_string())]);
    format!("SELECT {function}({});", quote::join(arguments, ", "))
}

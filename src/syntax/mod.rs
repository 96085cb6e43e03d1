//! Reads the SQL text that SQLite offers no pragma for: trigger bodies, index terms and module arguments.

pub mod definition;
pub mod lexer;
pub mod trigger;

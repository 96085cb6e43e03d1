//! One thing that is compared: a column, or an expression over the columns.

use super::layer::TermOption;
use crate::error::Result;
use crate::schema::predicate::{self, Sql};
use crate::schema::{Catalog, Table};

#[derive(Clone, PartialEq)]
pub enum Term {
    Column(usize),
    Expression { given: Sql, sql: String },
}

impl Term {
    /// `option` is `text` or `scope`.
    pub fn resolve(catalog: &Catalog, table: &Table, option: &str, given: &[TermOption]) -> Result<Vec<Self>> {
        let mut terms = Vec::new();
        for term in given {
            match term {
                TermOption::Column(name) if name == "*" && option == "text" && table.find(name).is_none() => {
                    terms.extend(table.declared().into_iter().filter(|at| !table.key.contains(at)).map(Self::Column));
                }
                TermOption::Column(name) => {
                    terms.push(Self::Column(
                        table.column(name).map_err(|error| error.within(format!("in \"{option}\"")))?,
                    ));
                }
                TermOption::Expression(given) => {
                    terms.push(Self::Expression {
                        sql: given.expression(catalog, table, option)?,
                        given: given.clone(),
                    });
                }
            }
        }
        Ok(terms)
    }

    pub fn sql(&self, table: &Table) -> String {
        match self {
            Self::Column(at) => table.list(&[*at]),
            Self::Expression { sql, .. } => sql.clone(),
        }
    }

    pub fn column(&self) -> Option<usize> {
        match self {
            Self::Column(at) => Some(*at),
            Self::Expression { .. } => None,
        }
    }

    pub fn collation<'t>(&self, table: &'t Table) -> &'t str {
        self.column().map_or("BINARY", |at| &table.columns[at].collation)
    }

    pub fn to_option(&self, table: &Table) -> TermOption {
        match self {
            Self::Column(at) => TermOption::Column(table.columns[*at].name.clone()),
            Self::Expression { given, .. } => TermOption::Expression(given.clone()),
        }
    }

    /// For a heading or a message.
    pub fn name(&self, table: &Table) -> String {
        match self {
            Self::Column(at) => table.columns[*at].name.clone(),
            Self::Expression { sql, .. } => sql[1..sql.len() - 1].to_owned(),
        }
    }
}

pub fn sql_of(table: &Table, terms: &[Term]) -> Vec<String> {
    terms.iter().map(|term| term.sql(table)).collect()
}

pub fn options_of(table: &Table, terms: &[Term]) -> Vec<TermOption> {
    terms.iter().map(|term| term.to_option(table)).collect()
}

/// The columns that these terms read, each once.
pub fn columns_of<'t>(table: &Table, terms: impl IntoIterator<Item = &'t Term>) -> Vec<usize> {
    let read = |term: &Term| match term {
        Term::Column(at) => vec![*at],
        Term::Expression { sql, .. } => predicate::columns_in(table, sql),
    };
    indexmap::IndexSet::<usize>::from_iter(terms.into_iter().flat_map(read)).into_iter().collect()
}

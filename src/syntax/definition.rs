//! The parts of `CREATE INDEX` and `CREATE VIRTUAL TABLE`.

use super::lexer::{self, Token, lex};

/// An index's terms, without their sort order, and its `WHERE`.
pub fn index_terms(sql: &str) -> Option<(Vec<String>, Option<String>)> {
    let tokens = lex(sql);
    let (terms, rest) = lexer::parenthesized(&tokens)?;
    let term = |term: &[Token]| {
        let ordered = term.len() > 1 && term[term.len() - 1].is_any(&["asc", "desc"]);
        lexer::source(sql, &term[..term.len() - usize::from(ordered)]).to_owned()
    };
    let condition = rest.split_first().map(|(_where, condition)| lexer::source(sql, condition).to_owned());
    Some((lexer::split(terms, ",").into_iter().map(term).collect(), condition))
}

/// `USING <name>(<arguments>)`.
#[derive(Clone, Debug)]
pub struct Module {
    /// In lower case.
    pub name: String,
    /// Each argument's tokens, unquoted.
    pub arguments: Vec<Vec<String>>,
}

impl Module {
    pub fn parse(sql: &str) -> Option<Self> {
        let tokens = lex(sql.get(..14).filter(|start| start.eq_ignore_ascii_case("create virtual")).and(Some(sql))?);
        let using = &tokens[lexer::find(&tokens, &["using"])? + 1..];
        let arguments = lexer::parenthesized(using).map_or(Vec::new(), |(inside, _)| lexer::split(inside, ","));
        Some(Self {
            name: using.first()?.name().to_ascii_lowercase(),
            arguments: arguments.iter().map(|argument| argument.iter().map(Token::name).collect()).collect(),
        })
    }

    /// The value of `key = value`.
    pub fn option(&self, key: &str) -> Option<&str> {
        let is_option = |words: &&Vec<String>| words.len() > 1 && words[0].eq_ignore_ascii_case(key) && words[1] == "=";
        self.arguments.iter().find(is_option).map(|words| words.get(2).map_or("", String::as_str))
    }

    pub fn is_full_text(&self) -> bool {
        matches!(self.name.as_str(), "fts3" | "fts4" | "fts5")
    }

    /// True for modules that keep everything in the database. Others can reach files, so they are never opened.
    pub fn is_known(&self) -> bool {
        self.is_full_text() || matches!(self.name.as_str(), "vec0" | "rtree" | "rtree_i32")
    }
}

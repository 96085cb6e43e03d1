//! Reads a `CREATE TRIGGER`: when it fires, and what each of its statements writes.

use super::lexer::{self, Token, lex};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    Insert,
    Update,
    Delete,
}

impl Event {
    pub const ALL: [Self; 3] = [Self::Insert, Self::Update, Self::Delete];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Trigger {
    pub name: String,
    pub table: String,
    pub event: Event,
    pub is_after: bool,
    /// The columns of `UPDATE OF`.
    pub only_for: Vec<String>,
    pub when: Option<String>,
    /// The text from the trigger's name to `BEGIN`, and from its name to the end.
    pub head: String,
    pub definition: String,
    pub statements: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub sql: String,
    pub write: Option<Write>,
}

#[derive(Clone, Debug)]
pub struct Write {
    pub event: Event,
    pub target: String,
    /// `OR REPLACE`, which removes rows without firing delete triggers.
    pub replaces: bool,
    pub upserts: bool,
    /// An insert's column list, if it has one, and its expressions, if it inserts one plain row.
    pub columns: Vec<String>,
    pub values: Vec<String>,
    /// The `FROM …` of an insert or an update, without the `WHERE`.
    pub from: Option<String>,
    pub condition: Option<String>,
}

impl Trigger {
    /// Takes the text as `sqlite_master` holds it, where the name follows `CREATE TRIGGER` directly.
    pub fn parse(sql: &str) -> Option<Self> {
        let tokens = lex(sql);
        let (name, rest) = tokens.get(2..)?.split_first()?;
        let event_at = lexer::find(rest, &["insert", "update", "delete"])?;
        let on = lexer::find(rest, &["on"])?;
        let table_at = if rest.get(on + 2)?.is(".") { on + 3 } else { on + 1 };
        let starts_body = |at: &usize| {
            rest[at - 1].is("begin")
                && rest[*at].is_any(&["select", "insert", "update", "delete", "replace", "with", "values"])
        };
        let body_at = (table_at + 2..rest.len()).find(starts_body)?;
        let clauses = &rest[table_at + 1..body_at - 1];
        let body = &rest[body_at..rest.iter().rposition(|token| token.is(";")).filter(|&end| end > body_at)?];
        let statement = |tokens| Statement { sql: lexer::source(sql, tokens).to_owned(), write: write(sql, tokens) };
        Some(Self {
            name: name.name(),
            table: rest[table_at].name(),
            event: Event::ALL.into_iter().find(|event| rest[event_at].is(event.keyword()))?,
            is_after: rest[0].is("after"),
            only_for: names(rest.get(event_at + 2..on).unwrap_or_default()),
            when: lexer::find(clauses, &["when"]).map(|at| lexer::source(sql, &clauses[at + 1..]).to_owned()),
            head: sql[name.start..rest[body_at - 1].end()].to_owned(),
            definition: sql[name.start..].to_owned(),
            statements: lexer::split(body, ";").into_iter().map(statement).collect(),
        })
    }

    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        self.statements.iter().filter_map(|statement| statement.write.as_ref())
    }

    pub fn fires_for(&self, column: &str) -> bool {
        self.only_for.is_empty() || self.only_for.iter().any(|name| name.eq_ignore_ascii_case(column))
    }
}

fn names(list: &[Token]) -> Vec<String> {
    lexer::split(list, ",").iter().map(|name| name[0].name()).collect()
}

fn write(sql: &str, tokens: &[Token]) -> Option<Write> {
    let verb = tokens.first()?;
    let has_conflict_clause = tokens.get(1)?.is("or");
    let (event, target_at) = match verb.text.to_ascii_lowercase().as_str() {
        "insert" | "replace" => (Event::Insert, lexer::find(tokens, &["into"])? + 1),
        "update" => (Event::Update, if has_conflict_clause { 3 } else { 1 }),
        "delete" => (Event::Delete, 2),
        _ => return None,
    };
    let target_at =
        if tokens.get(target_at + 1).is_some_and(|token| token.is(".")) { target_at + 2 } else { target_at };
    let target = tokens.get(target_at)?.name();
    let mut rest = &tokens[target_at + 1..];
    let mut columns = Vec::new();
    if event == Event::Insert && rest.first()?.is("(") {
        let (list, after) = lexer::parenthesized(rest)?;
        (columns, rest) = (names(list), after);
    }
    let text = |tokens: &[Token]| lexer::source(sql, tokens).to_owned();
    let where_at = lexer::find(rest, &["where"]).unwrap_or(rest.len());
    let from_at = lexer::find(&rest[..where_at], &["from"]).unwrap_or(where_at);
    let values = match rest.first() {
        Some(word) if word.is("values") => {
            lexer::parenthesized(rest).filter(|(_, after)| after.is_empty()).map_or(&[][..], |(row, _)| row)
        }
        Some(word) if word.is("select") && lexer::find(rest, &["union", "except", "intersect"]).is_none() => {
            &rest[1..from_at]
        }
        _ => &[],
    };
    let unaliased = |value: &[Token]| text(&value[..lexer::find(value, &["as"]).unwrap_or(value.len())]);
    Some(Write {
        event,
        target,
        replaces: verb.is("replace") || (has_conflict_clause && tokens[2].is("replace")),
        upserts: rest.windows(2).any(|pair| pair[0].is("do") && pair[1].is("update")),
        columns,
        values: lexer::split(values, ",").into_iter().map(unaliased).collect(),
        from: (from_at < where_at).then(|| text(&rest[from_at..where_at])),
        condition: rest.get(where_at + 1..).map(text),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_when_it_fires_and_what_it_writes() {
        let trigger = Trigger::parse(
            "CREATE TRIGGER [a b] AFTER UPDATE OF x, \"y\" ON main.t WHEN new.begin BEGIN \
             INSERT INTO f(f, rowid, x) VALUES ('delete', old.id, substr(old.x, 1, 9)); \
             SELECT CASE WHEN 1 THEN ';' END; \
             INSERT INTO f(rowid) SELECT id AS n FROM v WHERE id = new.id; \
             UPDATE OR REPLACE g SET n = (SELECT 1 WHERE 1) WHERE k = old.id; END",
        )
        .unwrap();
        assert_eq!((trigger.name.as_str(), trigger.table.as_str(), trigger.event), ("a b", "t", Event::Update));
        assert_eq!(trigger.only_for, ["x", "y"]);
        assert_eq!(trigger.when.as_deref(), Some("new.begin"));
        let writes: Vec<_> = trigger.writes().collect();
        assert_eq!(writes[0].values, ["'delete'", "old.id", "substr(old.x, 1, 9)"]);
        assert_eq!((writes[1].values[0].as_str(), writes[1].from.as_deref()), ("id", Some("FROM v")));
        assert_eq!((writes[2].replaces, writes[2].condition.as_deref()), (true, Some("k = old.id")));
    }
}

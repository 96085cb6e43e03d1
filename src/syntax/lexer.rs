//! Splits SQL into tokens as SQLite does. It accepts any text; comments and spaces are dropped.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A keyword, a bare name or a number.
    Word,
    /// `"name"`, `` `name` `` or `[name]`.
    QuotedName,
    String,
    Parameter,
    Symbol,
    /// A quote or comment that never closes.
    Unclosed,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
    /// Parentheses open around this token. A parenthesis itself is outside its own pair.
    pub depth: isize,
}

impl Token<'_> {
    pub fn is(&self, keyword_or_symbol: &str) -> bool {
        self.text.eq_ignore_ascii_case(keyword_or_symbol)
    }

    pub fn is_any(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.is(keyword))
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// The token without its quotes. SQLite takes a string for a name where only a name can stand.
    pub fn name(&self) -> String {
        if !matches!(self.kind, Kind::QuotedName | Kind::String) {
            return self.text.to_owned();
        }
        let (quote, inner) = (&self.text[..1], &self.text[1..self.text.len() - 1]);
        if quote == "[" { inner.to_owned() } else { inner.replace(&quote.repeat(2), quote) }
    }

    pub fn names(&self, name: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::QuotedName) && self.name().eq_ignore_ascii_case(name)
    }
}

pub fn lex(sql: &str) -> Vec<Token<'_>> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii();
    let mut tokens = Vec::new();
    let (mut start, mut depth) = (0, 0);
    while let Some(first) = sql[start..].chars().next() {
        let rest = &sql[start..];
        let word_end = || rest.char_indices().skip(1).find(|(_, c)| !is_word(*c)).map_or(rest.len(), |(at, _)| at);
        let closed = |kind, length: Option<usize>| length.map_or((Some(Kind::Unclosed), rest.len()), |n| (kind, n));
        let (kind, length) = match first {
            // SQLite skips a byte-order mark between tokens too.
            ' ' | '\t'..='\r' | '\u{feff}' => (None, first.len_utf8()),
            '-' if rest.starts_with("--") => (None, rest.find('\n').unwrap_or(rest.len())),
            '/' if rest.starts_with("/*") => closed(None, rest[2..].find("*/").map(|at| at + 4)),
            '\'' => closed(Some(Kind::String), quoted_length(rest)),
            '"' | '`' => closed(Some(Kind::QuotedName), quoted_length(rest)),
            '[' => closed(Some(Kind::QuotedName), rest.find(']').map(|at| at + 1)),
            '?' | ':' | '@' | '$' | '#' => (Some(Kind::Parameter), word_end()),
            _ if is_word(first) => (Some(Kind::Word), word_end()),
            _ => (Some(Kind::Symbol), 1),
        };
        depth -= isize::from(first == ')');
        tokens.extend(kind.map(|kind| Token { kind, text: &rest[..length], start, depth }));
        depth += isize::from(first == '(');
        start += length;
    }
    tokens
}

fn quoted_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 1;
    loop {
        at += memchr::memchr(bytes[0], &bytes[at..])? + 1;
        if bytes.get(at) != Some(&bytes[0]) {
            return Some(at);
        }
        at += 1;
    }
}

/// The source text from the first token to the last.
pub fn source<'a>(sql: &'a str, tokens: &[Token]) -> &'a str {
    tokens.first().zip(tokens.last()).map_or("", |(first, last)| &sql[first.start..last.end()])
}

/// The position of a keyword that is outside parentheses and not the name after a dot.
pub fn find(tokens: &[Token], keywords: &[&str]) -> Option<usize> {
    let depth = tokens.first()?.depth;
    (0..tokens.len())
        .find(|&at| tokens[at].depth == depth && tokens[at].is_any(keywords) && (at == 0 || !tokens[at - 1].is(".")))
}

/// Splits at each separator that is outside parentheses.
pub fn split<'t, 'a>(tokens: &'t [Token<'a>], separator: &str) -> Vec<&'t [Token<'a>]> {
    let depth = tokens.first().map_or(0, |token| token.depth);
    tokens.split(|token| token.depth == depth && token.is(separator)).filter(|part| !part.is_empty()).collect()
}

/// What the first parentheses hold, and what follows them.
pub fn parenthesized<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<(&'t [Token<'a>], &'t [Token<'a>])> {
    let open = tokens.iter().position(|token| token.is("("))?;
    let close = open + 1 + tokens[open + 1..].iter().position(|token| token.depth == tokens[open].depth)?;
    Some((&tokens[open + 1..close], &tokens[close + 1..]))
}

/// The columns that an expression reads as `<row>.<column>`.
pub fn columns_of(row: &str, sql: &str) -> Vec<String> {
    lex(sql).windows(3).filter(|t| t[0].names(row) && t[1].is(".")).map(|t| t[2].name()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_comments_hide_what_they_hold() {
        let names: Vec<String> = lex("a/*;*/'it''s'--;\n\"x\"\"y\" [(] é$1").iter().map(Token::name).collect();
        assert_eq!(names, ["a", "it's", "x\"y", "(", "é$1"]);
        assert_eq!(lex("'open")[0].kind, Kind::Unclosed);
    }
}

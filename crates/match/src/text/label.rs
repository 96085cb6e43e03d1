//! When two labels are one word spelled two ways.

use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Likeness {
    Case,
    Spacing,
    Punctuation,
}

impl Likeness {
    /// The least that two labels with one skeleton differ in.
    pub fn of(a: &str, b: &str) -> Self {
        let (a, b) = (caseless_form(a), caseless_form(b));
        if a == b {
            Self::Case
        } else if a.replace(char::is_whitespace, "") == b.replace(char::is_whitespace, "") {
            Self::Spacing
        } else {
            Self::Punctuation
        }
    }
}

fn caseless_form(label: &str) -> String {
    caseless::default_case_fold_str(&label.nfkc().collect::<String>()).nfkc().collect()
}

/// A label without its case and what separates its words. A separator stays before a number, unless it follows a word.
pub fn skeleton(label: &str) -> String {
    let (mut skeleton, mut separator) = (String::new(), None);
    for c in caseless_form(label).trim().chars() {
        if c.is_whitespace() || matches!(c, '_' | '-') {
            separator = Some(c);
            continue;
        }
        if separator.take().is_some() && c.is_numeric() && !skeleton.ends_with(char::is_alphabetic) {
            skeleton.push('-');
        }
        skeleton.push(c);
    }
    skeleton
}

#[cfg(test)]
mod tests {
    use super::skeleton;

    #[test]
    fn only_spelling_is_ignored() {
        for (a, b) in [("MyApp", "my-app "), ("Straße", "STRASSE"), ("gpt-4", "GPT4"), ("ＡＰＩ", "api")] {
            assert_eq!(skeleton(a), skeleton(b));
        }
        for (a, b) in [("C++", "C#"), ("v1-2", "v12"), ("-5", "5"), ("v1.2", "v12"), ("shop_api", "shop_api_v2")] {
            assert_ne!(skeleton(a), skeleton(b));
        }
    }
}

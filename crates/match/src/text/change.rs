//! The words by which a text says that something has changed. `tidy_meaning0` compiles this file too, so it imports nothing.

/// How a text speaks of change, from the weakest sign to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Change {
    /// `now`: true from here on, but perhaps beside what was true before.
    Present,
    /// `switched`, `instead`: one thing has taken another's place.
    Replacement,
    /// `no longer`: something has ended.
    End,
}

/// The ways to say `now` in scripts without spaces.
pub const UNSPACED_NOW: [&str; 6] = ["现在", "現在", "目前", "如今", "今は", "ตอนนี้"];

#[rustfmt::skip]
pub fn of_word(word: &str) -> Option<Change> {
    match word {
        "now" | "nowadays" | "currently" | "current" | "henceforth" | "jetzt" | "inzwischen" | "ahora" | "agora"
        | "maintenant" | "désormais" | "adesso" | "теперь" | "сейчас" | "이제" | "अब" | "الآن" => Some(Change::Present),
        "instead" | "changed" | "switched" | "swapped" | "replaced" | "superseded" | "moved" | "relocated" | "migrated"
        | "transferred" | "renamed" | "reassigned" | "rescheduled" | "postponed" | "delayed" | "deferred" | "pushed"
        | "shifted" | "raised" | "increased" | "bumped" | "extended" | "lowered" | "reduced" | "decreased" | "shortened"
        | "upgraded" | "downgraded" | "updated" | "promoted" | "became" => Some(Change::Replacement),
        "anymore" | "stopped" | "quit" | "ceased" | "discontinued" | "cancelled" | "canceled" => Some(Change::End),
        _ => None,
    }
}

/// Words that put one more thing beside the others, and verbs that collect: who now knows Ada still knows Bo.
#[rustfmt::skip]
fn adds(word: &str) -> bool {
    matches!(word,
        "also" | "too" | "another" | "additionally" | "still" | "knows" | "likes" | "loves" | "enjoys" | "owns"
        | "speaks" | "plays" | "supports" | "can" | "allergic" | "interested" | "friends")
}

/// The strongest sign of change in a text. A plan or a wish has changed nothing yet.
pub fn of_text(text: &str) -> Option<Change> {
    let text = text.to_lowercase();
    let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let is_unreal = |word: &&str| matches!(*word, "if" | "might" | "may" | "could" | "would" | "should" | "whether");
    if words.iter().take_while(|word| of_word(word).is_none()).any(is_unreal) {
        return None;
    }
    let signs = words.iter().enumerate().filter_map(|(at, word)| match (words[at.saturating_sub(1)], *word) {
        ("no" | "any", "longer") | ("any", "more") | ("gave" | "given", "up") => Some(Change::End),
        ("not" | "never" | "t" | "be", word) if of_word(word) > Some(Change::Present) => None,
        // `dropped to 5`, whatever the verb.
        (verb, "to")
            if verb.ends_with("ed") && words.get(at + 1).is_some_and(|next| next.starts_with(char::is_numeric)) =>
        {
            Some(Change::Replacement)
        }
        (_, word) => of_word(word),
    });
    let strongest = signs.reduce(|a, b| if b > a { b } else { a })?;
    (strongest > Change::Present || !words.iter().any(|word| adds(word))).then_some(strongest)
}

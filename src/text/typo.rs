//! Tells a slip of the fingers from another word, without a dictionary.
//!
//! Real words that are one edit apart mostly differ at an end (`employer`, `employee`) or in a consonant (`internal`,
//! `interval`). Slips mostly swap two letters, double one, drop one from a long word, or get a vowel wrong.

use super::identifier::is_among;

const FEWEST_LETTERS: usize = 6;
/// Shorter words have too many real neighbours for a dropped letter or a wrong vowel to be taken for a slip.
const LONG_WORD: usize = 8;
/// Longer than any word: beyond this it is an identifier, in which one edit matters.
const MOST_LETTERS: usize = 30;

/// Words that the rules would take for slips of each other.
const REAL_NEIGHBOURS: &str = "causal casual causally casually united untied marital martial complaint compliant sacred \
    scared trials trails trailed trialed filed field tired tried tiered fired fried signed singed signing singing \
    reverse reserve angels angles carved craved carving craving formed forming framing farming silver sliver barely barley \
    expect except desert dessert deserts desserts hoping hopping hoped hopped filing filling filled taping tapping taped \
    tapped striped stripped striping stripping planed planned planing planning scraped scrapped scraping scrapping stared \
    starred staring starring starting dinner diner supper super latter later bitter biter coma comma choose chose loose \
    lose losing loosing looses loses proper propper pinned pined pinning pining winning wining canned caned mopped moped \
    contract contact contracts contacts contracted contacted contracting contacting countries counties exciting exiting \
    existing resigned reigned resigning reigning changing chaining charging clearing cleaning learning leaning learned \
    playing paying printing painting pointing blocking booking breaking braking breathing breaching threads treads \
    threading treading stealing sealing steaming streaming steamed streamed settling setting selling spelling swelling \
    shopping shipping chopping chipping dropping dripping clicking clocking sticking stacking stocking tracking trucking \
    tricking blinding blending bleeding spending sending spinning spanning drinking drafting drifting complement \
    compliment complementary complimentary collision collusion stationary stationery conversion conversions precede \
    proceed preceding proceeding prescribed proscribed prescribe proscribe perfect prefect inserted interned immortal \
    immoral morality mortality modality formally formerly personal personnel resource recourse reported deported \
    repealed repeated repelled relieved relived believed underling underlying unlocked unblocked unlocking unblocking \
    unpacked unpicked simulated stimulated simulation stimulation simulate stimulate meditation mediation median \
    compiled complied compiles complies compete complete competed completed competing completing competition completion \
    analyses analysis diagnoses diagnosis insurance assurance inflection infection inflected infected inflicted";

/// Both words are folded.
pub fn is_slip(a: &str, b: &str) -> bool {
    if a.len().abs_diff(b.len()) > 1 || a.len().max(b.len()) > 4 * MOST_LETTERS || a == b {
        return false;
    }
    let (mut short, mut long): (Vec<char>, Vec<char>) = (a.chars().collect(), b.chars().collect());
    if short.len() > long.len() {
        (short, long) = (long, short);
    }
    let is_word = long.iter().chain(&short).all(|c| c.is_alphabetic());
    if !is_word
        || !(FEWEST_LETTERS..=MOST_LETTERS).contains(&long.len())
        || (short[0], short.last()) != (long[0], long.last())
    {
        return false;
    }
    let at = short.iter().zip(&long).take_while(|(x, y)| x == y).count();
    // Other languages inflect inside a word, and English in its last two letters.
    let may_lose_a_letter = a.is_ascii() && b.is_ascii() && long.len() >= LONG_WORD && at + 2 < long.len();
    let is_vowel = |c: char| "aeiou".contains(c);
    let is_slip = if short.len() < long.len() {
        short[at..] == long[at + 1..] && (long[at] == long[at - 1] || may_lose_a_letter)
    } else if short[at + 1..] == long[at + 1..] {
        may_lose_a_letter && is_vowel(short[at]) && is_vowel(long[at])
    } else {
        (short[at], short[at + 1]) == (long[at + 1], long[at]) && short[at + 2..] == long[at + 2..]
    };
    is_slip && !(is_among(a, REAL_NEIGHBOURS) && is_among(b, REAL_NEIGHBOURS))
}

#[cfg(test)]
mod tests {
    use super::is_slip;

    #[test]
    fn slips_are_told_from_words() {
        for (a, b) in
            [("databsae", "database"), ("occured", "occurred"), ("databse", "database"), ("seperate", "separate")]
        {
            assert!(is_slip(a, b) && is_slip(b, a), "{a}");
        }
        for (a, b) in [
            ("gambia", "zambia"),
            ("employer", "employee"),
            ("migrate", "migrated"),
            ("internal", "interval"),
            ("policeman", "policemen"),
            ("causal", "casual"),
        ] {
            assert!(!is_slip(a, b) && !is_slip(b, a), "{a}");
        }
    }
}

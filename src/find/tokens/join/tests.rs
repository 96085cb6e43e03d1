use proptest::prelude::*;

use super::super::threshold::Threshold;
use super::*;
use crate::text::tokens::{Tokens, jaccard};

fn search(
    texts: &[String],
    tokens: Tokens,
    threshold: f64,
    budget: Budget,
    accept: &(dyn Fn(u32, u32) -> bool + Sync),
) -> Option<Vec<Pair>> {
    let texts = Vec::from_iter(texts.iter().map(String::as_str));
    let corpus = Corpus::build(&|| Ok(()), 1, &texts, tokens, Threshold(threshold)).unwrap();
    pairs(&|| Ok(()), 1, &corpus, &vec![0; texts.len()], budget, accept).unwrap()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn pairs_and_refusals_equal_brute_force(texts in prop::collection::vec("[abc]{1,14}", 0..40), tenths in 1..=10u8, most in 1..60usize) {
        let threshold = f64::from(tenths) / 10.0;
        let all = (0..texts.len()).flat_map(|a| (a + 1..texts.len()).map(move |b| (a, b)));
        let expected = Vec::from_iter(all.filter(|&(a, b)| jaccard(&texts[a], &texts[b], Tokens::Bigram) >= threshold));
        let found = search(&texts, Tokens::Bigram, threshold, Budget::of_pairs(most), &|_, _| true);
        let mut found = found.map(|pairs| Vec::from_iter(pairs.iter().map(|pair| (pair.a as usize, pair.b as usize))));
        found.iter_mut().for_each(|pairs| pairs.sort_unstable());
        prop_assert_eq!(found, Some(expected).filter(|pairs| pairs.len() <= most));
    }
}

#[test]
fn the_work_of_refusing_a_flood_is_linear() {
    // The watch is asked after every so many texts and comparisons, so it counts the work.
    let work = |rows: usize| {
        let line = |n| format!("retrying the upload of the nightly report to the archive server, attempt {n}");
        let (flood, asked) = (Vec::from_iter((0..rows).map(line)), std::cell::Cell::new(0));
        let texts = Vec::from_iter(flood.iter().map(String::as_str));
        let corpus = Corpus::build(&|| Ok(()), 1, &texts, Tokens::Trigram, Threshold(0.8)).unwrap();
        let watch = || {
            asked.set(asked.get() + 1);
            Ok(())
        };
        assert!(pairs(&watch, 1, &corpus, &vec![0; rows], Budget::of_pairs(10_000), &|_, _| true).unwrap().is_none());
        asked.get()
    };
    assert!(work(20_000) <= 15 * work(2_000));
}

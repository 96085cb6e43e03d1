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
    fn pairs_and_refusals_equal_brute_force(texts in prop::collection::vec("[abc]{1,14}|[ab一-丄]{1,14}|一丁丂七丄丅丆[a-c一-丯]{0,3}", 0..40), tenths in 1..=10u8, most in 1..60usize) {
        let threshold = f64::from(tenths) / 10.0;
        let all = (0..texts.len()).flat_map(|a| (a + 1..texts.len()).map(move |b| (a, b)));
        let expected = Vec::from_iter(all.filter(|&(a, b)| jaccard(&texts[a], &texts[b], Tokens::Bigram) >= threshold));
        let found = search(&texts, Tokens::Bigram, threshold, Budget::of_pairs(most), &|_, _| true);
        let mut found = found.map(|pairs| Vec::from_iter(pairs.iter().map(|pair| (pair.a as usize, pair.b as usize))));
        found.iter_mut().for_each(|pairs| pairs.sort_unstable());
        prop_assert_eq!(found, Some(expected).filter(|pairs| pairs.len() <= most));
    }
}

/// Lists long enough for partners to be dropped, of texts whose sizes cross the widths of bitmap.
#[test]
fn long_lists_give_the_pairs_of_brute_force() {
    let mut seed = 7u64;
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % limit
    };
    let mut texts: Vec<Vec<usize>> = Vec::new();
    while texts.len() < 700 {
        let mut words = if texts.len() % 2 == 1 { texts[below(texts.len())].clone() } else { Vec::new() };
        words.drain(..below(words.len() / 5 + 1));
        let added = if words.is_empty() { 30 + below(120) } else { below(20) };
        words.extend((0..added).map(|_| below(200)));
        texts.push(words);
    }
    let sets = Vec::from_iter(texts.iter().map(|words| std::array::from_fn::<_, 200, _>(|word| words.contains(&word))));
    let count = |a: usize, b: usize, test: fn(bool, bool) -> bool| {
        (0..200).filter(|&at| test(sets[a][at], sets[b][at])).count()
    };
    let all = (0..sets.len()).flat_map(|a| (a + 1..sets.len()).map(move |b| (a, b)));
    let scored =
        Vec::from_iter(all.map(|(a, b)| (a, b, count(a, b, |x, y| x && y) as f64 / count(a, b, |x, y| x || y) as f64)));
    let texts = Vec::from_iter(texts.iter().map(|words| Vec::from_iter(words.iter().map(usize::to_string)).join(" ")));
    for threshold in [0.45, 0.6, 0.8] {
        let expected = Vec::from_iter(scored.iter().filter(|pair| pair.2 >= threshold).map(|pair| (pair.0, pair.1)));
        let found = search(&texts, Tokens::Word, threshold, Budget::of_pairs(usize::MAX), &|_, _| true).unwrap();
        let mut found = Vec::from_iter(found.iter().map(|pair| (pair.a as usize, pair.b as usize)));
        found.sort_unstable();
        assert!(expected.len() > 100);
        assert_eq!(found, expected);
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

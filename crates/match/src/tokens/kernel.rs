//! Compares one bitmap with many, eight at a time. The instructions are spelled out, since what the compiler makes of
//! the plain loop is up to five times slower, and changes with the code around it.
#![allow(unsafe_code)]

use super::lists::FRACTION_BITS;

pub const LANES: usize = 8;

/// One value for each of eight texts. A block is their allowances, and then each word of their bitmaps.
pub type Lanes = [u64; LANES];

/// The first block in which some bitmaps differ from this one by no more than both allowances, with a bit for each.
#[inline]
pub fn first_close(blocks: &[Lanes], bitmap: &[u64], allowance: u64) -> Option<(usize, u8)> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vpopcntdq") {
        // SAFETY: the processor has the feature that the function is compiled for, and so the ones that it builds on.
        return unsafe { x86::with_avx512(blocks, bitmap, allowance) };
    } else if is_x86_feature_detected!("avx2") {
        // SAFETY: as above.
        return unsafe { x86::with_avx2(blocks, bitmap, allowance) };
    }
    #[cfg(target_arch = "aarch64")]
    if std::arch::is_aarch64_feature_detected!("neon") {
        // SAFETY: the processor has the feature that the function is compiled for.
        return unsafe { with_neon(blocks, bitmap, allowance) };
    }
    portable(blocks, bitmap, allowance)
}

/// `close` takes a block's allowances, its words and the bitmap.
#[inline(always)]
fn first(blocks: &[Lanes], bitmap: &[u64], close: impl Fn(&Lanes, &[Lanes], &[u64]) -> u8) -> Option<(usize, u8)> {
    // A length known when compiling lets the common widths unroll.
    macro_rules! for_width {
        ($words:expr) => {{
            let (mut rest, mut at) = (blocks, 0);
            while let Some((block, after)) = rest.split_at_checked($words + 1) {
                let lanes = close(&block[0], &block[1..], &bitmap[..$words]);
                if lanes != 0 {
                    return Some((at, lanes));
                }
                (rest, at) = (after, at + 1);
            }
        }};
    }
    match bitmap.len() {
        1 => for_width!(1),
        2 => for_width!(2),
        4 => for_width!(4),
        words => for_width!(words),
    }
    None
}

fn portable(blocks: &[Lanes], bitmap: &[u64], allowance: u64) -> Option<(usize, u8)> {
    first(blocks, bitmap, |allowances, words, bitmap| {
        let mut differing = [0u64; LANES];
        for (lanes, word) in words.iter().zip(bitmap) {
            (0..LANES).for_each(|lane| differing[lane] += u64::from((lanes[lane] ^ word).count_ones()));
        }
        let is_close = |lane: usize| differing[lane] << FRACTION_BITS <= allowances[lane] + allowance;
        (0..LANES).fold(0, |lanes, lane| lanes | u8::from(is_close(lane)) << lane)
    })
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{FRACTION_BITS, Lanes, first};

    #[target_feature(enable = "avx512vpopcntdq")]
    pub fn with_avx512(blocks: &[Lanes], bitmap: &[u64], allowance: u64) -> Option<(usize, u8)> {
        // SAFETY: the lanes are the 64 bytes that are read, and the load needs no alignment.
        let load = |lanes: &Lanes| unsafe { _mm512_loadu_si512(lanes.as_ptr().cast()) };
        first(blocks, bitmap, |allowances, words, bitmap| {
            let mut differing = _mm512_setzero_si512();
            for (lanes, &word) in words.iter().zip(bitmap) {
                let bits = _mm512_xor_si512(load(lanes), _mm512_set1_epi64(word as i64));
                differing = _mm512_add_epi64(differing, _mm512_popcnt_epi64(bits));
            }
            let allowed = _mm512_add_epi64(load(allowances), _mm512_set1_epi64(allowance as i64));
            _mm512_cmple_epu64_mask(_mm512_slli_epi64::<FRACTION_BITS>(differing), allowed)
        })
    }

    #[target_feature(enable = "avx2")]
    pub fn with_avx2(blocks: &[Lanes], bitmap: &[u64], allowance: u64) -> Option<(usize, u8)> {
        // SAFETY: the slice has the 32 bytes that are read, and the load needs no alignment.
        let load = |lanes: &Lanes, from: usize| unsafe { _mm256_loadu_si256(lanes[from..from + 4].as_ptr().cast()) };
        // AVX2 cannot count bits, so each half of a byte is looked up in a table.
        let table = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
        let look_up = |bits| _mm256_shuffle_epi8(table, _mm256_and_si256(bits, _mm256_set1_epi8(0x0f)));
        let count = |bits| {
            _mm256_sad_epu8(
                _mm256_add_epi8(look_up(bits), look_up(_mm256_srli_epi64::<4>(bits))),
                _mm256_setzero_si256(),
            )
        };
        first(blocks, bitmap, |allowances, words, bitmap| {
            let mut far = 0;
            for from in [0, 4] {
                let mut differing = _mm256_setzero_si256();
                for (lanes, &word) in words.iter().zip(bitmap) {
                    let bits = _mm256_xor_si256(load(lanes, from), _mm256_set1_epi64x(word as i64));
                    differing = _mm256_add_epi64(differing, count(bits));
                }
                let allowed = _mm256_add_epi64(load(allowances, from), _mm256_set1_epi64x(allowance as i64));
                let is_far = _mm256_cmpgt_epi64(_mm256_slli_epi64::<{ FRACTION_BITS as i32 }>(differing), allowed);
                far |= _mm256_movemask_pd(_mm256_castsi256_pd(is_far)) << from;
            }
            !(far as u8)
        })
    }
}

#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "neon")]
fn with_neon(blocks: &[Lanes], bitmap: &[u64], allowance: u64) -> Option<(usize, u8)> {
    use std::arch::aarch64::*;

    // SAFETY: the slice has the two numbers that are read.
    let load = |lanes: &Lanes, from: usize| unsafe { vld1q_u64(lanes[from..from + 2].as_ptr()) };
    first(blocks, bitmap, |allowances, words, bitmap| {
        let mut close = vdupq_n_u64(0);
        for from in [0, 2, 4, 6] {
            // NEON counts the bits of each byte. Neighbouring counts are then added until each lane has one.
            let mut counts = vdupq_n_u32(0);
            for (lanes, &word) in words.iter().zip(bitmap) {
                let bits = vreinterpretq_u8_u64(veorq_u64(load(lanes, from), vdupq_n_u64(word)));
                counts = vpadalq_u16(counts, vpaddlq_u8(vcntq_u8(bits)));
            }
            let differing = vshlq_n_u64::<{ FRACTION_BITS as i32 }>(vpaddlq_u32(counts));
            let is_close = vcleq_u64(differing, vaddq_u64(load(allowances, from), vdupq_n_u64(allowance)));
            close = vorrq_u64(close, vandq_u64(is_close, load(&[1, 2, 4, 8, 16, 32, 64, 128], from)));
        }
        vaddvq_u64(close) as u8
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_path_gives_the_portable_answer(
            words in prop::sample::select(vec![1usize, 2, 4, 8]),
            mut blocks in prop::collection::vec(any::<Lanes>(), 0..40),
            bitmap in any::<[u64; 8]>(),
            bits_per_word in 20..34u64,
        ) {
            let (bitmap, allowance) = (&bitmap[..words], (bits_per_word * words as u64) << FRACTION_BITS);
            blocks.iter_mut().step_by(words + 1).flatten().for_each(|allowance| *allowance = *allowance % 5 * 128);
            let expected = portable(&blocks, bitmap, allowance);
            prop_assert_eq!(first_close(&blocks, bitmap, allowance), expected);
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") {
                // SAFETY: the processor has the feature.
                prop_assert_eq!(unsafe { x86::with_avx2(&blocks, bitmap, allowance) }, expected);
            }
        }
    }
}

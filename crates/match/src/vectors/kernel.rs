//! Products of stand-ins in 16-bit integers, sixteen by sixteen.

pub const PANEL: usize = 16;
/// What 1.0 is stored as.
pub const SCALE: f32 = 16_384.0;

/// Two neighbouring numbers of each of a panel's stand-ins. A panel is a run of these.
pub type Slab = [[i16; 2]; PANEL];
/// For each stand-in of one panel, a bit for each of the other's with which its product is above the floor.
pub type Hits = [u16; PANEL];
pub type Kernel = fn(&[Slab], &[Slab], i32) -> Hits;

/// The fastest that this processor can run.
pub fn best() -> Kernel {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[allow(unsafe_code)]
        // SAFETY: the processor has AVX2.
        return |left, right, floor| unsafe { avx2(left, right, floor) };
    }
    #[cfg(target_arch = "aarch64")]
    if std::arch::is_aarch64_feature_detected!("neon") {
        #[allow(unsafe_code)]
        // SAFETY: the processor has NEON.
        return |left, right, floor| unsafe { neon(left, right, floor) };
    }
    portable
}

pub fn portable(left: &[Slab], right: &[Slab], floor: i32) -> Hits {
    std::array::from_fn(|row| {
        let mut sums = [0; PANEL];
        for (left, right) in left.iter().zip(right) {
            let [first, second] = left[row].map(i32::from);
            sums.iter_mut()
                .zip(right)
                .for_each(|(sum, pair)| *sum += first * i32::from(pair[0]) + second * i32::from(pair[1]));
        }
        sums.iter().enumerate().fold(0, |hits, (lane, sum)| hits | u16::from(*sum > floor) << lane)
    })
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[allow(unsafe_code)]
fn avx2(left: &[Slab], right: &[Slab], floor: i32) -> Hits {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    /// Eight running sums fill half of the registers.
    const ROWS: usize = 4;
    let (floor, mut hits) = (_mm256_set1_epi32(floor), [0; PANEL]);
    for first in (0..PANEL).step_by(ROWS) {
        let mut sums = [[_mm256_setzero_si256(); 2]; ROWS];
        for (left, right) in left.iter().zip(right) {
            // SAFETY: these are 64 bytes on both sides, and any bits are valid integers.
            let right = unsafe { transmute::<Slab, [__m256i; 2]>(*right) };
            for (sums, pair) in sums.iter_mut().zip(&left[first..first + ROWS]) {
                // SAFETY: likewise, with four bytes.
                let pair = _mm256_set1_epi32(unsafe { transmute::<[i16; 2], i32>(*pair) });
                sums[0] = _mm256_add_epi32(sums[0], _mm256_madd_epi16(pair, right[0]));
                sums[1] = _mm256_add_epi32(sums[1], _mm256_madd_epi16(pair, right[1]));
            }
        }
        for (hits, [low, high]) in hits[first..].iter_mut().zip(sums) {
            let low = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(low, floor)));
            let high = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(high, floor)));
            *hits = (low | high << 8) as u16;
        }
    }
    hits
}

#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "neon")]
#[allow(unsafe_code)]
fn neon(left: &[Slab], right: &[Slab], floor: i32) -> Hits {
    use std::arch::aarch64::*;

    /// Sixteen running sums fill half of the registers.
    const ROWS: usize = 4;
    // SAFETY: the array has the four numbers that are read.
    let bits = unsafe { vld1q_u32([1, 2, 4, 8].as_ptr()) };
    let (floor, mut hits) = (vdupq_n_s32(floor), [0; PANEL]);
    for first in (0..PANEL).step_by(ROWS) {
        let mut sums = [[vdupq_n_s32(0); 4]; ROWS];
        for (left, right) in left.iter().zip(right) {
            // SAFETY: each load reads eight of the slab's sixteen pairs. It parts their first numbers from their second.
            let halves = unsafe { [vld2q_s16(right.as_ptr().cast()), vld2q_s16(right[8..].as_ptr().cast())] };
            for (sums, &[a, b]) in sums.iter_mut().zip(&left[first..first + ROWS]) {
                for ([low, high], int16x8x2_t(firsts, seconds)) in sums.as_chunks_mut().0.iter_mut().zip(halves) {
                    *low = vmlal_n_s16(vmlal_n_s16(*low, vget_low_s16(firsts), a), vget_low_s16(seconds), b);
                    *high = vmlal_high_n_s16(vmlal_high_n_s16(*high, firsts, a), seconds, b);
                }
            }
        }
        for (hits, sums) in hits[first..].iter_mut().zip(sums) {
            for (quarter, sum) in sums.into_iter().enumerate() {
                *hits |= (vaddvq_u32(vandq_u32(vcgtq_s32(sum, floor), bits)) as u16) << (4 * quarter);
            }
        }
    }
    hits
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn panel() -> impl Strategy<Value = Vec<Slab>> {
        prop::collection::vec(prop::array::uniform16(prop::array::uniform2(-4_000..4_000i16)), 1..20)
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_best_kernel_gives_the_portable_answer(left in panel(), right in panel(), below in 0..2) {
            // The floor is at, or just under, one of the products.
            let parts = left.iter().zip(&right).flat_map(|(left, right)| left[5].into_iter().zip(right[11]));
            let floor = parts.map(|(a, b)| i32::from(a) * i32::from(b)).sum::<i32>() - below;
            let hits = best()(&left, &right, floor);
            prop_assert_eq!(hits, portable(&left, &right, floor));
            prop_assert_eq!(i32::from(hits[5] >> 11 & 1), below);
        }
    }
}

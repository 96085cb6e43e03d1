//! The texts of a list so far that can be the smaller of a pair, with their bitmaps in blocks of eight.

use std::ops::Range;

use super::kernel::{LANES, Lanes, first_close};

#[derive(Clone, Copy)]
pub struct Partner {
    /// A position in the list.
    pub entry: u32,
    pub size: u32,
    /// The size of the largest text that it can pair with in this list.
    pub reach: u32,
}

/// From the smallest.
#[derive(Default)]
pub struct Partners {
    pub members: Vec<Partner>,
    /// For each block, the allowances and then each word of the bitmaps.
    blocks: Vec<Lanes>,
}

impl Partners {
    pub fn clear(&mut self) {
        self.members.clear();
        self.blocks.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, partner: Partner, allowance: u64, bitmap: &[u64]) {
        let stride = bitmap.len() + 1;
        let (block, lane) = (self.members.len() / LANES * stride, self.members.len() % LANES);
        if self.blocks.len() == block {
            self.blocks.resize(block + stride, [0; LANES]);
        }
        self.blocks[block][lane] = allowance;
        self.blocks[block + 1..].iter_mut().zip(bitmap).for_each(|(lanes, word)| lanes[lane] = *word);
        self.members.push(partner);
    }

    /// Drops those that cannot pair with a text of this size, or with a larger one.
    #[inline(always)]
    pub fn drop_outgrown(&mut self, size: u32, words: usize) {
        let (stride, mut kept) = (words + 1, 0);
        for at in 0..self.members.len() {
            let member = self.members[at];
            self.members[kept] = member;
            for word in 0..stride {
                self.blocks[kept / LANES * stride + word][kept % LANES] =
                    self.blocks[at / LANES * stride + word][at % LANES];
            }
            kept += usize::from(member.reach >= size);
        }
        self.members.truncate(kept);
        self.blocks.truncate(kept.div_ceil(LANES) * stride);
    }

    /// Visits those in a range whose bitmaps are close enough to this one.
    #[inline(always)]
    pub fn each_close(&self, range: Range<usize>, bitmap: &[u64], allowance: u64, mut visit: impl FnMut(Partner)) {
        let (stride, mut block, end) = (bitmap.len() + 1, range.start / LANES, range.end.div_ceil(LANES));
        while block < end
            && let Some((skipped, mut lanes)) =
                first_close(&self.blocks[block * stride..end * stride], bitmap, allowance)
        {
            block += skipped;
            while lanes != 0 {
                let member = block * LANES + lanes.trailing_zeros() as usize;
                if range.contains(&member) {
                    visit(self.members[member]);
                }
                lanes &= lanes - 1;
            }
            block += 1;
        }
    }
}

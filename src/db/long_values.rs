//! Long values, each held once however many records have it. So memory grows with the number of copies, and not with
//! their bytes.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::{Arc, Weak};

use foldhash::HashMap;

/// From this length, a text or blob is shared.
pub const LONG_BYTES: usize = 512;

/// The bytes are a second allocation, which a lingering `Weak` does not keep.
pub type LongValue = Arc<Vec<u8>>;

thread_local! {
    static KNOWN: RefCell<HashMap<u64, Weak<Vec<u8>>>> = RefCell::default();
}

pub fn share(bytes: &[u8]) -> LongValue {
    KNOWN.with_borrow_mut(|known| {
        let hash = known.hasher().hash_one(bytes);
        if let Some(shared) = known.get(&hash).and_then(Weak::upgrade).filter(|shared| **shared == bytes) {
            return shared;
        }
        if known.len() == known.capacity() {
            known.retain(|_, value| value.strong_count() > 0);
            known.reserve(known.len() + 64);
        }
        let shared = Arc::new(bytes.to_vec());
        known.insert(hash, Arc::downgrade(&shared));
        shared
    })
}

/// Lets go of the table, at the end of a call.
pub fn forget() {
    KNOWN.take();
}

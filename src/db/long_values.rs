//! Long values, each held once however many records have it, and on disk once there are many. So memory follows the
//! number of rows that a call holds, and not their bytes.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Weak};

use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::spill::{self, Extent};

/// From this length, a text or blob is shared.
pub const LONG_BYTES: usize = 512;
const MOST_BYTES_IN_MEMORY: usize = 32 << 20;

static BYTES_IN_MEMORY: AtomicUsize = AtomicUsize::new(0);
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

thread_local! {
    static KNOWN: RefCell<HashMap<u64, Weak<Stored>>> = RefCell::default();
}

#[derive(Clone, Debug)]
pub struct LongValue(Arc<Stored>);

#[derive(Debug)]
struct Stored {
    hash: u64,
    place: Place,
}

#[derive(Debug)]
enum Place {
    /// A second allocation, which a lingering `Weak` does not keep.
    Memory(Box<[u8]>),
    Disk(Extent),
}

impl Place {
    fn of(bytes: &[u8]) -> Self {
        if BYTES_IN_MEMORY.load(Relaxed) + bytes.len() > MOST_BYTES_IN_MEMORY
            && let Some(extent) = spill::write(bytes)
        {
            return Self::Disk(extent);
        }
        BYTES_IN_MEMORY.fetch_add(bytes.len(), Relaxed);
        Self::Memory(bytes.into())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Self::Memory(bytes) = self {
            BYTES_IN_MEMORY.fetch_sub(bytes.len(), Relaxed);
        }
    }
}

impl LongValue {
    pub fn of(bytes: &[u8]) -> Self {
        let hash = HASHER.hash_one(bytes);
        let known = KNOWN.with_borrow(|known| known.get(&hash).and_then(Weak::upgrade)).map(Self);
        if let Some(known) = known.filter(|known| known.bytes() == bytes) {
            return known;
        }
        let stored = Arc::new(Stored { hash, place: Place::of(bytes) });
        KNOWN.with_borrow_mut(|known| {
            if known.len() == known.capacity() {
                known.retain(|_, value| value.strong_count() > 0);
                known.reserve(known.len() + 64);
            }
            known.insert(hash, Arc::downgrade(&stored));
        });
        Self(stored)
    }

    pub fn len(&self) -> usize {
        match &self.0.place {
            Place::Memory(bytes) => bytes.len(),
            Place::Disk(extent) => extent.len(),
        }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.0.place {
            Place::Memory(bytes) => bytes,
            Place::Disk(extent) => extent.bytes(),
        }
    }
}

impl PartialEq for LongValue {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.0.hash == other.0.hash && self.bytes() == other.bytes())
    }
}

impl Eq for LongValue {}

impl Hash for LongValue {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

/// Lets go of the table, at the end of a call.
pub fn forget() {
    KNOWN.take();
}

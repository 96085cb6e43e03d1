//! Keeps long values in temporary files, mapped so that they can be borrowed like any others.
//!
//! The files have no name, and each goes when the last of its values does. Pages that were read would count as the
//! process's memory, so they are given back each time that enough have been: the next read fetches them again.
//!
//! It follows SQLite's rules for temporary files. Where the host keeps those in memory, as one that encrypts does, or the
//! database has no file, or the disk is short of room, values stay in memory.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use rusqlite::{Connection, ffi};

use super::system::{self, Mapping};

const SEGMENT_BYTES: usize = 16 << 20;
const MOST_RESIDENT_BYTES: usize = 16 << 20;
/// The batch that follows needs room too: for its journal, and SQLite's.
const ROOM_PER_BYTE_SPILLED: usize = 3;

static SPILLED_BYTES: AtomicUsize = AtomicUsize::new(0);
static RESIDENT: Mutex<Resident> = Mutex::new(Resident { bytes: 0, segments: Vec::new() });

thread_local! {
    /// One for each call that is running on this thread, the innermost last.
    static WRITERS: RefCell<Vec<Writer>> = RefCell::default();
}

/// The segments that have been read since pages were last given back.
struct Resident {
    bytes: usize,
    segments: Vec<Weak<Segment>>,
}

#[derive(Debug)]
struct Segment {
    mapping: Mapping,
    /// A bit for each sixty-fourth of it that counts as resident.
    read: AtomicU64,
}

impl Drop for Segment {
    fn drop(&mut self) {
        SPILLED_BYTES.fetch_sub(self.mapping.len(), Relaxed);
    }
}

#[derive(Debug)]
pub struct Extent {
    segment: Arc<Segment>,
    start: usize,
    end: usize,
}

impl Extent {
    pub fn len(&self) -> usize {
        self.end - self.start
    }

    pub fn bytes(&self) -> &[u8] {
        let Segment { mapping, read } = &*self.segment;
        let block = mapping.len().div_ceil(64);
        let blocks = (u64::MAX << (self.start / block)) & (u64::MAX >> (63 - (self.end - 1) / block));
        if read.load(Relaxed) & blocks != blocks {
            let mut resident = RESIDENT.lock().unwrap_or_else(PoisonError::into_inner);
            if resident.bytes > MOST_RESIDENT_BYTES {
                resident.bytes = 0;
                for segment in resident.segments.drain(..).filter_map(|segment| segment.upgrade()) {
                    segment.read.store(0, Relaxed);
                    segment.mapping.give_back();
                }
            }
            let earlier = read.fetch_or(blocks, Relaxed);
            resident.bytes += (blocks & !earlier).count_ones() as usize * block;
            resident.segments.extend((earlier == 0).then(|| Arc::downgrade(&self.segment)));
        }
        // SAFETY: `Writer::append` wrote these bytes to the file, and nothing writes them again.
        unsafe { mapping.bytes(self.start..self.end) }
    }
}

struct Writer {
    host: *mut ffi::sqlite3,
    /// The file that is being filled, and how far.
    open: Option<(File, Arc<Segment>, usize)>,
    has_given_up: bool,
}

impl Writer {
    fn append(&mut self, bytes: &[u8]) -> Option<Extent> {
        self.open.take_if(|(_, segment, used)| *used + bytes.len() > segment.mapping.len());
        let (mut file, segment, start) =
            self.open.take().or_else(|| self.new_segment(bytes.len().max(SEGMENT_BYTES)))?;
        // A full disk fails a write, where it would kill a process that wrote to the mapping.
        file.write_all(bytes).ok()?;
        let end = start + bytes.len();
        self.open = Some((file, segment.clone(), end));
        Some(Extent { segment, start, end })
    }

    fn new_segment(&self, length: usize) -> Option<(File, Arc<Segment>, usize)> {
        if !self.may_use_disk().ok()? {
            return None;
        }
        let needed = (SPILLED_BYTES.load(Relaxed) + length).saturating_mul(ROOM_PER_BYTE_SPILLED);
        let named = ["SQLITE_TMPDIR", "TMPDIR"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
        let mut folders = named.chain(["/var/tmp", "/tmp"].map(PathBuf::from));
        let (file, folder) = folders.find_map(|folder| Some((tempfile::tempfile_in(&folder).ok()?, folder)))?;
        if system::free_bytes(&folder)? < needed as u64 {
            return None;
        }
        let segment = Segment { mapping: Mapping::of(&file, length)?, read: AtomicU64::new(0) };
        SPILLED_BYTES.fetch_add(length, Relaxed);
        Some((file, Arc::new(segment), 0))
    }

    fn may_use_disk(&self) -> rusqlite::Result<bool> {
        // SAFETY: the connection is open until `end_call` removes this writer. A borrowed one is not closed on drop.
        let host = unsafe { Connection::from_handle(self.host) }?;
        let sql = "SELECT sqlite_compileoption_used('TEMP_STORE=2'), sqlite_compileoption_used('TEMP_STORE=3')";
        let (prefers_memory, insists): (bool, bool) = host.query_row(sql, [], |row| row.try_into())?;
        let is_in_memory = match host.query_row("PRAGMA temp_store", [], |row| row.get(0))? {
            0 => prefers_memory || insists,
            1 => insists,
            _ => true,
        };
        Ok(!is_in_memory && host.path().is_none_or(|path| !path.is_empty()))
    }
}

/// `None` where the value must stay in memory.
pub fn write(bytes: &[u8]) -> Option<Extent> {
    WRITERS.with_borrow_mut(|writers| {
        let writer = writers.last_mut().filter(|writer| !writer.has_given_up)?;
        let extent = writer.append(bytes);
        writer.has_given_up = extent.is_none();
        extent
    })
}

/// # Safety
/// `host` must stay open until [`end_call`].
pub unsafe fn begin_call(host: *mut ffi::sqlite3) {
    WRITERS.with_borrow_mut(|writers| writers.push(Writer { host, open: None, has_given_up: false }));
}

pub fn end_call(host: *mut ffi::sqlite3) {
    WRITERS
        .with_borrow_mut(|writers| writers.iter().rposition(|writer| writer.host == host).map(|at| writers.remove(at)));
}

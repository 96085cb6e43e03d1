//! Follows a log file through rotation.
//!
//! A [`Position`] names a file by its inode and by the bytes already read from it. So a rename shows, and so does a
//! truncation, even when the file has since grown past its old size.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::{Error, Result};
use crate::limits::LINE_BYTES;
use crate::text::hex;

const FINGERPRINT_BYTES: u64 = 1024;

#[derive(Clone, PartialEq)]
pub struct Position {
    pub file_id: String,
    pub offset: u64,
    pub fingerprint: String,
}

pub struct Log {
    file: File,
    id: String,
    /// Lines written after it was opened wait for the next poll, so a poll ends however fast the writer is.
    length: u64,
}

/// The device is left out, because its number can change at a reboot.
pub fn file_id(path: &Path) -> io::Result<String> {
    Ok(match file_id::get_file_id(path)? {
        file_id::FileId::Inode { inode_number, .. } => inode_number.to_string(),
        file_id::FileId::LowRes { file_index, .. } => file_index.to_string(),
        file_id::FileId::HighRes { file_id, .. } => file_id.to_string(),
    })
}

impl Log {
    pub fn open(path: &Path) -> io::Result<Self> {
        loop {
            let id = file_id(path)?;
            // Opening a pipe would block.
            if !fs::metadata(path)?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            let file = File::open(path)?;
            if file_id(path)? == id {
                return Ok(Self { length: file.metadata()?.len(), file, id });
            }
        }
    }

    fn read_range(&self, from: u64, to: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        (&self.file).seek(SeekFrom::Start(from))?;
        (&self.file).take(to - from).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn position(&self, offset: u64) -> io::Result<Position> {
        let head = self.read_range(0, offset.min(FINGERPRINT_BYTES))?;
        let tail = self.read_range(offset.saturating_sub(FINGERPRINT_BYTES), offset)?;
        Ok(Position { file_id: self.id.clone(), offset, fingerprint: hex(&Sha256::digest([head, tail].concat())) })
    }

    fn has_read_bytes(&self, position: &Position) -> io::Result<bool> {
        Ok(self.length >= position.offset && self.position(position.offset)?.fingerprint == position.fingerprint)
    }

    pub fn continues(&self, position: &Position) -> io::Result<bool> {
        Ok(self.id == position.file_id && self.has_read_bytes(position)?)
    }

    pub fn is_utf16(&self) -> io::Result<bool> {
        Ok(matches!(self.read_range(0, 2)?[..], [0xff, 0xfe] | [0xfe, 0xff]))
    }

    fn reader(&self, offset: u64) -> io::Result<impl BufRead> {
        (&self.file).seek(SeekFrom::Start(offset))?;
        Ok(BufReader::with_capacity(1 << 16, (&self.file).take(self.length.saturating_sub(offset))))
    }

    pub fn has_line_after(&self, offset: u64) -> io::Result<bool> {
        let skipped = self.reader(offset)?.skip_until(b'\n')? as u64;
        Ok(skipped > 0 && self.read_range(offset + skipped - 1, offset + skipped)? == b"\n")
    }

    /// Returns the offset after the last line taken. A last line with no end is taken only from a file that `is_final`.
    pub fn read_lines(&self, offset: u64, is_final: bool, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<u64> {
        Ok(offset + each_line(self.reader(offset).map_err(unreadable)?, is_final, take)?)
    }
}

pub fn unreadable(error: io::Error) -> Error {
    Error::new(format!("cannot read the log: {error}")).advise("check its path and permissions")
}

/// Returns the bytes taken. A line past the limit is cut just beyond it, so memory stays flat.
pub fn each_line(mut reader: impl BufRead, is_final: bool, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<u64> {
    let (mut line, mut taken, mut pending) = (Vec::new(), 0, 0);
    loop {
        let buffer = reader.fill_buf().map_err(unreadable)?;
        let end = memchr::memchr(b'\n', buffer);
        let piece = &buffer[..end.unwrap_or(buffer.len())];
        line.extend_from_slice(&piece[..piece.len().min(LINE_BYTES + 2 - line.len())]);
        let (is_at_end, used) = (buffer.is_empty(), piece.len() + usize::from(end.is_some()));
        reader.consume(used);
        pending += used as u64;
        if end.is_some() || (is_at_end && is_final) {
            take(line.strip_suffix(b"\r").unwrap_or(&line))?;
            line.clear();
            taken += std::mem::take(&mut pending);
        }
        if is_at_end {
            return Ok(taken);
        }
    }
}

/// The rotated files beside a log that still have lines for us, oldest first, each with where to start: the file that
/// was being read, renamed or copied, and after `events.log.3` also `events.log.2` and `events.log.1`.
pub fn predecessors(path: &Path, position: &Position, is_off_limits: impl Fn(&Path) -> bool) -> Vec<(Log, u64)> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let entries = path.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    let siblings: Vec<PathBuf> =
        entries.map(|entry| entry.path()).filter(|other| other != path && !is_off_limits(other)).collect();
    let is_renamed = |other: &&PathBuf| file_id(other).is_ok_and(|id| id == position.file_id);
    let may_be_copy =
        |other: &&PathBuf| position.offset > 0 && name(other).starts_with(&*stem) && !is_database(&name(other));
    let open = |other: &PathBuf| {
        Log::open(other).ok().filter(|log| log.has_read_bytes(position).unwrap_or(false)).map(|log| (name(other), log))
    };
    let renamed = siblings.iter().filter(is_renamed).find_map(open);
    let copied = || siblings.iter().filter(may_be_copy).filter_map(open).max_by_key(|(_, log)| log.length);
    let Some((old_name, old)) = renamed.or_else(copied) else { return Vec::new() };

    let prefix = format!("{}.", name(path));
    let number = |name: &str| name.strip_prefix(&prefix)?.parse::<u32>().ok();
    let modified = |log: &Log| log.file.metadata().and_then(|metadata| metadata.modified()).ok();
    let mut newer: Vec<(u32, Log)> = siblings
        .iter()
        .filter_map(|other| {
            let rank = number(&name(other)).filter(|&rank| Some(rank) < number(&old_name))?;
            // Some tools number upwards, and then a lower number is an older file.
            Some((rank, Log::open(other).ok().filter(|log| modified(log) >= modified(&old))?))
        })
        .collect();
    newer.sort_by_key(|(rank, _)| std::cmp::Reverse(*rank));
    [(old, position.offset)].into_iter().chain(newer.into_iter().map(|(_, log)| (log, 0))).collect()
}

/// Closing any descriptor of a file drops the process's POSIX locks on it, so no database is opened on a guess.
fn is_database(name: &str) -> bool {
    [".db", ".sqlite", ".sqlite3", "-wal", "-shm", "-journal"].iter().any(|suffix| name.ends_with(suffix))
}

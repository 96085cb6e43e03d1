//! Reads the lines of one file, and recognises it again.
//!
//! A [`Position`] names a file by its inode and by the bytes already read from it. So a rename shows, and so does a
//! truncation, even when the file has since grown past its old size.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::line::{self, Line, NO_LANE};
use super::stamp::Year;
use super::traceback;
use crate::error::{Error, ErrorKind, Result};
use crate::json;
use crate::limits::LINE_BYTES;
use crate::text::hex;
use crate::time::{self, Micros, SECOND};

const FINGERPRINT_BYTES: u64 = 1024;
const LONGEST_TRACEBACK: u64 = 1 << 16;
/// After this, the writer of an unfinished traceback is taken to have died.
const LONGEST_PAUSE: Micros = 30 * SECOND;

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Position {
    /// As text, since JSON cannot hold every path.
    path: String,
    pub file_id: String,
    #[serde(rename = "modified_us")]
    pub modified: Micros,
    pub offset: u64,
    fingerprint: String,
}

impl Position {
    pub fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    pub fn to_json(&self) -> String {
        json::write(self)
    }

    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }
}

pub struct Log {
    file: File,
    pub path: PathBuf,
    pub id: String,
    pub modified: Micros,
    /// Lines written after it was opened wait for the next poll, so a poll ends however fast the writer is.
    pub length: u64,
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
                let metadata = file.metadata()?;
                let modified =
                    metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as Micros;
                return Ok(Self { file, path: path.to_owned(), id, modified, length: metadata.len() });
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
        let fingerprint = hex(&Sha256::digest([head, tail].concat()));
        let path = self.path.to_string_lossy().into_owned();
        Ok(Position { path, file_id: self.id.clone(), modified: self.modified, offset, fingerprint })
    }

    /// True if this file starts with the bytes that were read, whichever file they were read from.
    pub fn has_read_bytes(&self, position: &Position) -> io::Result<bool> {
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

    /// Leaves a traceback that is still being written for a later poll, so that it becomes one event.
    pub fn hold_back_traceback(&mut self, offset: u64, year: Option<Year>) -> io::Result<()> {
        if time::now().saturating_sub(self.modified) < LONGEST_PAUSE && offset < self.length {
            let from = offset.max(self.length.saturating_sub(LONGEST_TRACEBACK));
            let start = traceback::unfinished(&self.read_range(from, self.length)?, |bytes| {
                line::parse(bytes, year).unwrap_or_else(|_| Line::bare(bytes, 0, NO_LANE))
            });
            // Unless the range starts at a line, its first line may be cut.
            self.length =
                start.filter(|start| *start > 0 || from == offset).map_or(self.length, |start| from + start as u64);
        }
        Ok(())
    }

    pub fn has_line_after(&self, offset: u64) -> io::Result<bool> {
        let end = self.reader(offset)?.bytes().find(|byte| matches!(byte, Err(_) | Ok(b'\n' | b'\r')));
        Ok(end.transpose()?.is_some())
    }

    /// Returns the offset after the last line taken. A last line with no end is taken only from a file that `is_final`.
    pub fn read_lines(&self, offset: u64, is_final: bool, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<u64> {
        Ok(offset + each_line(self.reader(offset).map_err(unreadable)?, is_final, take)?)
    }
}

pub fn unreadable(error: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot read the log: {error}")).advise("check its path and permissions")
}

/// Returns the bytes taken. A line past the limit is cut just beyond it, so memory stays flat.
///
/// A lone CR ends a line if a time could follow it. Other ones are a progress bar's, and stay in the text.
pub fn each_line(mut reader: impl BufRead, is_final: bool, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<u64> {
    let (mut line, mut taken, mut pending) = (Vec::new(), 0, 0);
    loop {
        let buffer = reader.fill_buf().map_err(unreadable)?;
        let piece = &buffer[..memchr::memchr2(b'\n', b'\r', buffer).map_or(buffer.len(), |end| end + 1)];
        let (last, used) = (piece.last().copied(), piece.len());
        let text = piece.strip_suffix(b"\n").unwrap_or(piece);
        line.extend_from_slice(&text[..text.len().min(LINE_BYTES + 2 - line.len())]);
        reader.consume(used);
        pending += used as u64;
        let is_at_end = last.is_none();
        let is_complete = match last {
            None => is_final,
            Some(b'\r') => matches!(reader.fill_buf().map_err(unreadable)?.first(), None | Some(b'0'..=b'9' | b'[')),
            Some(byte) => byte == b'\n',
        };
        if is_complete {
            take(line.strip_suffix(b"\r").unwrap_or(&line))?;
            line.clear();
            taken += std::mem::take(&mut pending);
        }
        if is_at_end {
            return Ok(taken);
        }
    }
}

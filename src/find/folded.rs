//! Many texts as `similar` compares them, folded on several threads.

use rusqlite::types::ValueRef;

use super::item::Item;
use super::settings::Settings;
use super::source::Source;
use crate::db::Record;
use crate::db::value::to_bytes;
use crate::error::Result;
use crate::parallel;
use crate::text::{self, normalize::fold_into};

/// Appends one row's text: its columns folded, with a space between.
pub fn push_folded<'v>(texts: impl Iterator<Item = ValueRef<'v>>, folded: &mut String) -> Result<()> {
    let first = folded.len();
    for part in texts.map(to_bytes) {
        let length = folded.len();
        if length > first {
            folded.push(' ');
        }
        let start = folded.len();
        fold_into(&text::decode(&part)?, folded);
        if folded.len() == start {
            folded.truncate(length);
        }
    }
    Ok(())
}

/// So many rows are folded in one task.
const ROWS_PER_PART: usize = 2_048;

#[derive(Default)]
struct Chunk {
    buffer: String,
    ends: Vec<usize>,
}

impl Chunk {
    fn push<'v>(&mut self, texts: impl Iterator<Item = ValueRef<'v>>) -> Result<()> {
        push_folded(texts, &mut self.buffer)?;
        self.ends.push(self.buffer.len());
        Ok(())
    }
}

pub struct Folded(Vec<Chunk>);

impl Folded {
    pub fn of_items(source: &Source, settings: &Settings, items: &[Item]) -> Result<Self> {
        let (threads, scope_width) = (settings.threads_for(items.len()), source.profile.scope.len());
        let parts =
            parallel::map(&|| source.db.watch(), threads, items.chunks(ROWS_PER_PART).collect(), |items, tasks| {
                let mut part = Chunk::default();
                for item in items.iter().take_while(|_| !tasks.is_stopped()) {
                    part.push(item.compared().skip(scope_width))?;
                }
                Ok(part)
            })?;
        parts.into_iter().collect::<Result<_>>().map(Self)
    }

    /// `packed` holds the text columns of one row after another.
    pub fn of_packed(source: &Source, threads: usize, packed: Record) -> Result<Self> {
        let (width, mut values, mut starts) = (source.profile.text.len(), packed.values(), Vec::new());
        while !values.is_finished() {
            starts.push(values.clone());
            values.nth(ROWS_PER_PART * width - 1);
        }
        let parts = parallel::map(&|| source.db.watch(), threads, starts, |mut values, tasks| {
            let mut part = Chunk::default();
            while part.ends.len() < ROWS_PER_PART && !values.is_finished() && !tasks.is_stopped() {
                part.push(values.by_ref().take(width))?;
            }
            Ok(part)
        })?;
        parts.into_iter().collect::<Result<_>>().map(Self)
    }

    pub fn texts(&self) -> Vec<&str> {
        let mut texts = Vec::with_capacity(self.0.iter().map(|part| part.ends.len()).sum());
        for Chunk { buffer, ends } in &self.0 {
            let mut start = 0;
            texts.extend(ends.iter().map(|&end| &buffer[std::mem::replace(&mut start, end)..end]));
        }
        texts
    }
}

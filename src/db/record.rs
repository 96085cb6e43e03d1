//! A list of SQL values packed in bytes: a row, a key, or an entry of the journal.
//!
//! Each value is a tag (0 null, 1 integer, 2 real, 3 text, 4 blob), then eight little-endian bytes for a number, or a
//! four-byte length and the bytes for text and blobs. The journal stores this form, so it must not change.

use std::cmp::Ordering;

use rusqlite::types::ValueRef;
use smallvec::SmallVec;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Record(SmallVec<[u8; 16]>);

impl Record {
    #[inline]
    pub fn of(values: &[ValueRef]) -> Self {
        // Sizing first avoids regrowing, which would also leave spare room in each of millions of rows.
        let size = |value: &ValueRef| match value {
            ValueRef::Null => 1,
            ValueRef::Integer(_) | ValueRef::Real(_) => 9,
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => 5 + bytes.len(),
        };
        let mut record = Self(SmallVec::with_capacity(values.iter().map(size).sum()));
        values.iter().for_each(|value| record.push(*value));
        record
    }

    pub fn one(value: ValueRef) -> Self {
        Self::of(&[value])
    }

    /// Accepts stored bytes only if they are whole.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut values = Values(bytes);
        values.by_ref().count();
        values.0.is_empty().then(|| Self(bytes.into()))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn push(&mut self, value: ValueRef) {
        match value {
            ValueRef::Null => self.0.push(0),
            ValueRef::Integer(number) => self.append(1, number.to_le_bytes(), &[]),
            ValueRef::Real(number) => self.append(2, number.to_le_bytes(), &[]),
            ValueRef::Text(bytes) => self.append(3, (bytes.len() as u32).to_le_bytes(), bytes),
            ValueRef::Blob(bytes) => self.append(4, (bytes.len() as u32).to_le_bytes(), bytes),
        }
    }

    /// Runs for every value of every row, where three calls of `extend_from_slice` would cost more than the scan.
    #[inline(always)]
    fn append<const N: usize>(&mut self, tag: u8, head: [u8; N], body: &[u8]) {
        let (length, added) = (self.0.len(), 1 + N + body.len());
        self.0.reserve(added);
        // SAFETY: room for `added` bytes was just reserved, and all of them are written before the length grows.
        unsafe {
            let end = self.0.as_mut_ptr().add(length);
            end.write(tag);
            end.add(1).cast::<[u8; N]>().write(head);
            end.add(1 + N).copy_from_nonoverlapping(body.as_ptr(), body.len());
            self.0.set_len(length + added);
        }
    }

    pub fn values(&self) -> Values<'_> {
        Values(&self.0)
    }

    /// Null past the end.
    pub fn get(&self, at: usize) -> ValueRef<'_> {
        self.values().nth(at).unwrap_or(ValueRef::Null)
    }

    /// The value of a record that has just one.
    pub fn only(&self) -> Option<ValueRef<'_>> {
        let mut values = self.values();
        values.next().filter(|_| values.0.is_empty())
    }

    pub fn integer(&self, at: usize) -> Option<i64> {
        self.get(at).as_i64().ok()
    }

    pub fn flag(&self, at: usize) -> bool {
        self.integer(at).is_some_and(|number| number != 0)
    }

    pub fn text(&self, at: usize) -> Option<String> {
        self.get(at).as_bytes().ok().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    /// Empty for anything but text.
    pub fn string(&self, at: usize) -> String {
        self.text(at).unwrap_or_default()
    }

    pub fn pick(&self, columns: &[usize]) -> Self {
        if let [only] = columns {
            return Self::one(self.get(*only));
        }
        columns.iter().map(|&at| self.get(at)).collect()
    }

    pub fn with(&self, column: usize, value: ValueRef) -> Self {
        self.values().enumerate().map(|(at, old)| if at == column { value } else { old }).collect()
    }

    pub fn has_null(&self) -> bool {
        self.values().any(|value| value == ValueRef::Null)
    }

    /// The positions at which two rows differ.
    pub fn differences(&self, other: &Self) -> Vec<usize> {
        self.values().zip(other.values()).enumerate().filter(|(_, (a, b))| a != b).map(|(at, _)| at).collect()
    }
}

impl<'a> FromIterator<ValueRef<'a>> for Record {
    fn from_iter<I: IntoIterator<Item = ValueRef<'a>>>(values: I) -> Self {
        let mut gathered = SmallVec::<[ValueRef; 24]>::new();
        values.into_iter().for_each(|value| gathered.push(value));
        Self::of(&gathered)
    }
}

/// SQLite's order: nulls, numbers, text, blobs.
impl Ord for Record {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let lone_integer = |record: &Self| Some(i64::from_le_bytes(record.0.strip_prefix(&[1])?.try_into().ok()?));
        if let (Some(a), Some(b)) = (lone_integer(self), lone_integer(other)) {
            return a.cmp(&b);
        }
        let unequal = self.values().zip(other.values()).map(|(a, b)| compare(a, b)).find(|order| order.is_ne());
        unequal.unwrap_or_else(|| self.0.cmp(&other.0))
    }
}

impl PartialOrd for Record {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

fn compare(a: ValueRef, b: ValueRef) -> Ordering {
    use ValueRef::*;
    let rank = |value| match value {
        Null => (0, 0.0),
        Integer(number) => (1, number as f64),
        Real(number) => (1, number),
        Text(_) => (2, 0.0),
        Blob(_) => (3, 0.0),
    };
    match (a, b) {
        (Integer(a), Integer(b)) => a.cmp(&b),
        (Text(a), Text(b)) | (Blob(a), Blob(b)) => a.cmp(b),
        _ => {
            let is_real = |value| matches!(value, Real(_));
            rank(a).0.cmp(&rank(b).0).then(rank(a).1.total_cmp(&rank(b).1)).then(is_real(a).cmp(&is_real(b)))
        }
    }
}

#[derive(Clone)]
pub struct Values<'a>(pub &'a [u8]);

impl<'a> Iterator for Values<'a> {
    type Item = ValueRef<'a>;

    #[inline]
    fn next(&mut self) -> Option<ValueRef<'a>> {
        let (&tag, rest) = self.0.split_first()?;
        let (value, rest) = match tag {
            0 => (ValueRef::Null, rest),
            1 => rest.split_first_chunk().map(|(bytes, rest)| (ValueRef::Integer(i64::from_le_bytes(*bytes)), rest))?,
            2 => rest.split_first_chunk().map(|(bytes, rest)| (ValueRef::Real(f64::from_le_bytes(*bytes)), rest))?,
            3 | 4 => {
                let (length, rest) = rest.split_first_chunk()?;
                let (bytes, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
                (if tag == 3 { ValueRef::Text(bytes) } else { ValueRef::Blob(bytes) }, rest)
            }
            _ => return None,
        };
        self.0 = rest;
        Some(value)
    }
}

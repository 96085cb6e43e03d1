//! Finds a text that a database file holds in two pieces.
//!
//! A long value goes on in an overflow page, which begins with four bytes of its own. The number of that page follows
//! the part that fits in the row's cell, or begins the overflow page before it. So `secret41` may be stored as
//! `secr 00 00 00 09`, with `et41` at the fifth byte of page 9.

use foldhash::HashSet;

const HEADER: &[u8] = b"SQLite format 3\0";
const LINK_BYTES: usize = 4;
/// Fewer bytes than the smallest overflow page holds, so they are in two pieces at most.
const MOST_BYTES: usize = 400;

pub struct SplitSearch<'a> {
    text: &'a [u8],
    page_size: usize,
    /// Without the bytes that an extension reserves at the end of each page.
    usable: usize,
    pages: u32,
    pages_seen: u32,
    /// Each an overflow page, and how many bytes of the text come before it.
    beginnings: HashSet<(u32, usize)>,
    endings: HashSet<(u32, usize)>,
}

impl<'a> SplitSearch<'a> {
    /// `None` unless the bytes begin a database. A long text is known by its beginning.
    pub fn new(text: &'a str, start: &[u8]) -> Option<Self> {
        let header = start.get(..100).filter(|header| header.starts_with(HEADER))?;
        let page_size = match u16::from_be_bytes([header[16], header[17]]) {
            1 => 1 << 16,
            size @ 512.. => usize::from(size),
            _ => return None,
        };
        Some(Self {
            text: &text.as_bytes()[..text.len().min(MOST_BYTES)],
            page_size,
            usable: page_size - usize::from(header[20]),
            pages: page_number(&header[28..])?,
            pages_seen: 0,
            beginnings: HashSet::default(),
            endings: HashSet::default(),
        })
    }

    /// Takes the next whole pages, and returns whether the text has been found.
    pub fn read(&mut self, pages: &[u8]) -> bool {
        for page in pages.chunks_exact(self.page_size) {
            self.pages_seen += 1;
            if self.read_page(&page[..self.usable]) {
                return true;
            }
        }
        false
    }

    fn read_page(&mut self, page: &[u8]) -> bool {
        let (text, content) = (self.text, &page[LINK_BYTES..]);
        let mut is_found = false;
        for cut in (1..text.len()).filter(|&cut| content.starts_with(&text[cut..])) {
            self.endings.insert((self.pages_seen, cut));
            is_found |= self.beginnings.contains(&(self.pages_seen, cut));
        }
        for start in memchr::memchr_iter(text[0], page) {
            let shared = page[start..].iter().zip(text).take_while(|(a, b)| a == b).count();
            is_found |= shared == text.len();
            for cut in 1..=shared {
                let link = if start + cut == page.len() { page } else { &page[start + cut..] };
                if let Some(next) = page_number(link).filter(|next| (2..=self.pages).contains(next)) {
                    self.beginnings.insert((next, cut));
                    is_found |= self.endings.contains(&(next, cut));
                }
            }
        }
        is_found
    }
}

fn page_number(bytes: &[u8]) -> Option<u32> {
    bytes.first_chunk().copied().map(u32::from_be_bytes)
}

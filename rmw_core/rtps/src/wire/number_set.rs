use super::{Cursor, Put};

/// Up to 256 sequence or fragment numbers from `base` on (RTPS 9.4.2.6).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NumberSet {
    pub base: i64,
    len: u32,
    words: [u32; 8],
}

impl NumberSet {
    pub const SPAN: i64 = 256;

    pub fn new(base: i64) -> Self {
        Self { base, len: 0, words: [0; 8] }
    }

    /// Returns false if `number` is out of the set's reach.
    pub fn insert(&mut self, number: i64) -> bool {
        let fits = (self.base..self.base + Self::SPAN).contains(&number);
        if fits {
            let bit = (number - self.base) as u32;
            self.words[bit as usize / 32] |= 0x8000_0000 >> (bit % 32);
            self.len = self.len.max(bit + 1);
        }
        fits
    }

    pub fn iter(&self) -> impl Iterator<Item = i64> + '_ {
        (0..self.len)
            .filter(|bit| self.words[*bit as usize / 32] & 0x8000_0000 >> (bit % 32) != 0)
            .map(|bit| self.base + i64::from(bit))
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// The members, as runs of consecutive numbers.
    pub fn runs(&self) -> impl Iterator<Item = std::ops::Range<i64>> + '_ {
        let mut members = self.iter().peekable();
        std::iter::from_fn(move || {
            let start = members.next()?;
            let mut end = start + 1;
            while members.next_if_eq(&end).is_some() {
                end += 1;
            }
            Some(start..end)
        })
    }

    /// Reads what follows the base, whose width differs between the two kinds of set.
    pub(super) fn parse(base: i64, cursor: &mut Cursor) -> Option<Self> {
        let mut set = Self { len: cursor.u32()?, ..Self::new(base) };
        for word in set.words.get_mut(..set.len.div_ceil(32) as usize)? {
            *word = cursor.u32()?;
        }
        Some(set)
    }

    pub(super) fn emit_bits(&self, out: &mut impl Put) {
        out.put_u32(self.len);
        self.words[..self.len.div_ceil(32) as usize].iter().for_each(|word| out.put_u32(*word));
    }

    pub(super) fn bits_len(&self) -> usize {
        4 + 4 * self.len.div_ceil(32) as usize
    }
}

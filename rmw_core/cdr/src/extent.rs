//! Alignment, worked out ahead of time.

pub(crate) const XCDR1_ALIGN: usize = 8;
pub(crate) const XCDR2_ALIGN: usize = 4;
/// Padding depends only on a position's remainder by this: its phase.
pub(crate) const PHASES: usize = 8;

/// The padding before a value at `position`. `align` is a power of two.
#[inline(always)]
pub(crate) fn padding(position: usize, align: usize) -> usize {
    position.wrapping_neg() & (align - 1)
}

/// The bytes, padding included, that some fixed values take from each phase in XCDR1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent([usize; PHASES]);

impl Extent {
    const EMPTY: Self = Self([0; PHASES]);

    pub fn sum(mut parts: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        parts.try_fold(Self::EMPTY, |sum, part| sum.then(&part?))
    }

    pub fn primitive(size: usize) -> Self {
        Self(std::array::from_fn(|phase| padding(phase, size.min(XCDR1_ALIGN)) + size))
    }

    #[inline]
    pub fn at(&self, position: usize) -> usize {
        self.0[position % PHASES]
    }

    /// The bytes of `count` values. The most aligned field of the first value fixes the phase, so
    /// all later values take the same room.
    #[inline]
    pub fn repeated_at(&self, position: usize, count: usize) -> Option<usize> {
        let Some(others) = count.checked_sub(1) else { return Some(0) };
        let first = self.at(position);
        self.at(position.wrapping_add(first)).checked_mul(others)?.checked_add(first)
    }

    pub fn repeat(&self, count: usize) -> Option<Self> {
        Self::try_from_fn(|phase| self.repeated_at(phase, count))
    }

    pub fn then(&self, next: &Self) -> Option<Self> {
        Self::try_from_fn(|phase| {
            self.at(phase).checked_add(next.at(phase.wrapping_add(self.at(phase))))
        })
    }

    fn try_from_fn(len_at: impl Fn(usize) -> Option<usize>) -> Option<Self> {
        let mut extent = Self::EMPTY;
        for (phase, len) in extent.0.iter_mut().enumerate() {
            *len = len_at(phase)?;
        }
        Some(extent)
    }
}

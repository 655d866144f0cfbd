//! Checked reading of a serialized sample. Everything that decodes goes through here.

use crate::extent::{padding, XCDR1_ALIGN};
use crate::Fault;
use petrel_buffer::{View, HEADER_LEN};

const CDR_BE: u16 = 0;
const CDR_LE: u16 = 1;
const NATIVE: u16 = if cfg!(target_endian = "big") { CDR_BE } else { CDR_LE };
/// The encapsulation header of what this machine writes.
pub(crate) const NATIVE_HEADER: [u8; HEADER_LEN] = [0, NATIVE as u8, 0, 0];

/// The most elements that a container may have. A string's length must also count its terminator.
pub(crate) fn limit(bound: Option<u32>) -> usize {
    bound.unwrap_or(u32::MAX).min(u32::MAX - 1) as usize
}

#[inline(always)]
pub(crate) fn check_bound(len: usize, bound: usize) -> Result<usize, Fault> {
    if len > bound {
        return Err(Fault::OverBound { len, bound });
    }
    Ok(len)
}

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    body: View<'a>,
    /// Never beyond the body.
    position: usize,
    swapped: bool,
}

impl<'a> Cursor<'a> {
    /// A cursor after the encapsulation header of `sample`.
    #[inline(always)]
    pub fn open(sample: View<'a>) -> Result<Self, Fault> {
        let body = sample.get(HEADER_LEN..sample.len()).ok_or(Fault::Truncated)?;
        match sample.read(0).map(u16::from_be_bytes).ok_or(Fault::Truncated)? {
            id @ (CDR_BE | CDR_LE) => Ok(Self { body, position: 0, swapped: id != NATIVE }),
            id => Err(Fault::Encapsulation(id)),
        }
    }

    #[inline(always)]
    pub fn position(&self) -> usize {
        self.position
    }

    #[inline(always)]
    pub fn remaining(&self) -> usize {
        self.body.len() - self.position
    }

    /// Whether the sample's byte order differs from this machine's.
    #[inline(always)]
    pub fn is_swapped(&self) -> bool {
        self.swapped
    }

    /// Runs `read` on a copy and takes over its position. A loop whose own cursor is never handed
    /// to a call can keep it in registers.
    #[inline(always)]
    pub fn apart<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let mut copy = *self;
        let result = read(&mut copy);
        self.position = copy.position;
        result
    }

    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Result<View<'a>, Fault> {
        if len > self.remaining() {
            return Err(Fault::Truncated);
        }
        // SAFETY: `len` bytes remain in the body, which is readable for 'a.
        let part = unsafe { View::from_raw(self.body.as_ptr().add(self.position), len) };
        self.position += len;
        Ok(part)
    }

    /// An aligned primitive, in this machine's byte order.
    #[inline(always)]
    pub fn primitive<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let lead = padding(self.position, N.min(XCDR1_ALIGN));
        let mut bytes = self.take(lead + N)?.read::<N>(lead).ok_or(Fault::Truncated)?;
        if self.swapped {
            bytes.reverse();
        }
        Ok(bytes)
    }

    #[inline(always)]
    pub fn u32(&mut self) -> Result<u32, Fault> {
        let lead = padding(self.position, 4);
        let bytes = self.take(lead + 4)?.read(lead).ok_or(Fault::Truncated)?;
        let value = u32::from_ne_bytes(bytes);
        Ok(if self.swapped { value.swap_bytes() } else { value })
    }

    /// The length of a container, once the sample is known to have room for that many elements.
    #[inline(always)]
    pub fn length(&mut self, bound: usize, min_element_size: usize) -> Result<usize, Fault> {
        let len = self.u32()? as usize;
        if len.saturating_mul(min_element_size) > self.remaining() {
            return Err(Fault::Truncated);
        }
        check_bound(len, bound)
    }

    /// The bytes of a string, without the terminator. Some peers send an empty one as length zero.
    #[inline(always)]
    pub fn string(&mut self, bound: usize) -> Result<View<'a>, Fault> {
        let stored = self.u32()? as usize;
        let Some(len) = stored.checked_sub(1) else { return self.take(0) };
        let bytes = self.take(stored)?;
        if bytes.read(len) != Some([0]) {
            return Err(Fault::Unterminated);
        }
        bytes.get(0..check_bound(len, bound)?).ok_or(Fault::Truncated)
    }

    /// One unit of a wide string.
    #[inline(always)]
    pub fn code_unit(&mut self) -> Result<u16, Fault> {
        let unit = self.u32()?;
        u16::try_from(unit).map_err(|_| Fault::CodeUnit(unit))
    }
}

//! Checked reading of a serialized sample. Everything that decodes goes through here.

use crate::extent::padding;
use crate::{Error, Extensibility, Fault, Form, Format, Primitive};
use petrel_buffer::{View, HEADER_LEN};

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

/// Reads the values of XCDR1 or XCDR2 in turn. A copy reads on from the same place.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    body: View<'a>,
    /// Never beyond the body.
    position: usize,
    format: Format,
}

impl<'a> Cursor<'a> {
    /// For a body without an encapsulation header.
    #[inline(always)]
    pub fn new(body: View<'a>, format: Format) -> Self {
        Self { body, position: 0, format }
    }

    /// A cursor after the header of `sample`, which must be that of a type of this extensibility.
    #[inline(always)]
    pub fn open(sample: View<'a>, extensibility: Extensibility) -> Result<Self, Fault> {
        let [high, low, _, options] = sample.read(0).ok_or(Fault::Truncated)?;
        let id = u16::from_be_bytes([high, low]);
        let format = Format::from_id(id)?;
        if id != format.id(extensibility) {
            return Err(Fault::Encapsulation(id));
        }
        // Only where the end of the body tells what is there must its padding be left out.
        let pad = if extensibility == Extensibility::Appendable { options & 3 } else { 0 };
        let body = sample.get(HEADER_LEN..sample.len() - usize::from(pad));
        Ok(Self::new(body.ok_or(Fault::Truncated)?, format))
    }

    #[inline(always)]
    pub fn format(&self) -> Format {
        self.format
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
    pub(crate) fn is_swapped(&self) -> bool {
        self.format.is_swapped()
    }

    /// Runs `read` on a copy and takes over its position. A loop whose own cursor is never handed
    /// to a call can keep it in registers.
    #[inline(always)]
    pub(crate) fn apart<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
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

    /// Steps over `len` bytes, and returns a cursor for them that aligns from their start.
    #[inline(always)]
    pub(crate) fn part(&mut self, len: usize) -> Result<Self, Fault> {
        Ok(Self::new(self.take(len)?, self.format))
    }

    /// As [`Cursor::part`], for as many bytes as the next word says.
    #[inline(always)]
    pub(crate) fn counted(&mut self) -> Result<Self, Fault> {
        let len = self.u32()?;
        self.part(len as usize)
    }

    #[inline(always)]
    pub(crate) fn align(&mut self, size: usize) -> Result<(), Fault> {
        self.take(padding(self.position, self.format.align(size))).map(drop)
    }

    /// A sequence, or an array with all its dimensions. `body` reads any length and the elements.
    #[inline(always)]
    pub fn collection<T>(
        &mut self,
        form: Form,
        body: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let is_counted = form.is_delimited() && self.format.is_xcdr2();
        let mut inner = if is_counted { Some(self.counted()?) } else { None };
        body(inner.as_mut().unwrap_or(self))
    }

    /// `count` primitives of `size` bytes, in the sample's byte order.
    #[inline(always)]
    pub fn primitives(&mut self, size: usize, count: usize) -> Result<View<'a>, Fault> {
        if count != 0 {
            self.align(size)?;
        }
        self.take(size.saturating_mul(count))
    }

    /// Copies primitives, into this machine's byte order.
    ///
    /// # Safety
    /// `target` must be writable for `count` primitives of `size` bytes, outside the sample.
    #[inline(always)]
    pub(crate) unsafe fn copy_primitives(
        &mut self,
        size: usize,
        count: usize,
        target: *mut u8,
    ) -> Result<(), Fault> {
        let source = self.primitives(size, count)?;
        // SAFETY: the caller has room for the view's bytes, which the copy initialises.
        unsafe {
            crate::plan::copy(source.as_ptr(), target, source.len());
            if size > 1 && count != 0 && self.is_swapped() {
                let bytes = std::slice::from_raw_parts_mut(target, source.len());
                bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
            }
        }
        Ok(())
    }

    /// An enum's value or a union's discriminator.
    #[inline(always)]
    pub fn label(&mut self, holder: Primitive) -> Result<i64, Fault> {
        Ok(match (holder, holder.size()) {
            (Primitive::Bool, _) => (self.primitive()? != [0]).into(),
            (Primitive::I8, _) => i8::from_ne_bytes(self.primitive()?).into(),
            (Primitive::I16, _) => i16::from_ne_bytes(self.primitive()?).into(),
            (Primitive::I32, _) => i32::from_ne_bytes(self.primitive()?).into(),
            (_, 1) => u8::from_ne_bytes(self.primitive()?).into(),
            (_, 2) => u16::from_ne_bytes(self.primitive()?).into(),
            (_, 4) => self.u32()?.into(),
            _ => i64::from_ne_bytes(self.primitive()?),
        })
    }

    /// An aligned primitive, in this machine's byte order.
    #[inline(always)]
    pub fn primitive<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let lead = padding(self.position, self.format.align(N));
        let mut bytes = self.take(lead + N)?.read::<N>(lead).ok_or(Fault::Truncated)?;
        if self.is_swapped() {
            bytes.reverse();
        }
        Ok(bytes)
    }

    #[inline(always)]
    pub fn u32(&mut self) -> Result<u32, Fault> {
        let lead = padding(self.position, 4);
        let bytes = self.take(lead + 4)?.read(lead).ok_or(Fault::Truncated)?;
        let value = u32::from_ne_bytes(bytes);
        Ok(if self.is_swapped() { value.swap_bytes() } else { value })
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

    /// The number of units in a wide string, which then follow.
    #[inline]
    pub fn wide_length(&mut self, bound: usize) -> Result<usize, Fault> {
        match self.format.is_xcdr2() {
            true => match self.length(usize::MAX, 1)? {
                // Reading whole units and skipping the bytes would end in different places.
                bytes if bytes % 2 == 1 => Err(Fault::Truncated),
                bytes => check_bound(bytes / 2, bound),
            },
            false => self.length(bound, 4),
        }
    }

    /// One unit of a wide string.
    #[inline(always)]
    pub fn code_unit(&mut self) -> Result<u16, Fault> {
        if self.format.is_xcdr2() {
            return self.primitive().map(u16::from_ne_bytes);
        }
        let unit = self.u32()?;
        u16::try_from(unit).map_err(|_| Fault::CodeUnit(unit))
    }
}

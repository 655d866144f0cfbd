//! Writing XCDR1 and XCDR2, value by value.

use crate::cursor::{check_bound, limit};
use crate::extent::padding;
use crate::format::{parameter, LENGTH_FOLLOWS, MEMBER_MUST_UNDERSTAND};
use crate::{Error, Extensibility, Fault, Form, Format, Primitive, Tag};
use petrel_buffer::{View, HEADER_LEN};

type Outcome = Result<(), Error>;

/// Writes values to a buffer. What does not fit is only counted, so the same code measures a value
/// when it is given an empty buffer.
pub struct Encoder<'a> {
    buffer: &'a mut [u8],
    pub(crate) position: usize,
    /// Where alignment counts from.
    origin: usize,
    format: Format,
}

impl<'a> Encoder<'a> {
    /// For a body without an encapsulation header.
    #[inline(always)]
    pub fn new(buffer: &'a mut [u8], format: Format) -> Self {
        Self { buffer, position: 0, origin: 0, format }
    }

    /// Writes a header, what `body` writes, and padding to a multiple of four bytes. Returns their
    /// length; if `buffer` is shorter than that, it holds nothing of use.
    #[inline(always)]
    pub fn sample(
        buffer: &'a mut [u8],
        format: Format,
        extensibility: Extensibility,
        body: impl FnOnce(&mut Self) -> Outcome,
    ) -> Result<usize, Error> {
        let mut encoder = Self { buffer, position: HEADER_LEN, origin: HEADER_LEN, format };
        body(&mut encoder)?;
        let pad = padding(encoder.position, 4) as u8;
        encoder.align(4);
        encoder.patch(0, [0, format.id(extensibility) as u8, 0, pad]);
        Ok(encoder.position)
    }

    /// The sample that `body` writes. It runs twice.
    pub fn sample_to_vec(
        format: Format,
        extensibility: Extensibility,
        body: impl Fn(&mut Encoder) -> Outcome,
    ) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; Encoder::sample(&mut [], format, extensibility, &body)?];
        Encoder::sample(&mut bytes, format, extensibility, &body).map(drop)?;
        Ok(bytes)
    }

    /// The bytes so far, whether they fit or not.
    #[inline(always)]
    pub fn position(&self) -> usize {
        self.position
    }

    /// The next `len` bytes, if they fit.
    #[inline(always)]
    pub(crate) fn claim(&mut self, len: usize) -> Option<&mut [u8]> {
        let start = self.position;
        self.position += len;
        self.buffer.get_mut(start..self.position)
    }

    #[inline(always)]
    fn patch<const N: usize>(&mut self, at: usize, bytes: [u8; N]) {
        if let Some(target) = self.buffer.get_mut(at..at + N) {
            target.copy_from_slice(&bytes);
        }
    }

    #[inline(always)]
    fn ordered<const N: usize>(&self, mut bytes: [u8; N]) -> [u8; N] {
        if self.format.is_swapped() {
            bytes.reverse();
        }
        bytes
    }

    #[inline(always)]
    fn align(&mut self, size: usize) {
        let lead = padding(self.position - self.origin, self.format.align(size));
        if lead != 0 {
            self.claim(lead).into_iter().for_each(|gap| gap.fill(0));
        }
    }

    /// A primitive, given in this machine's byte order.
    #[inline(always)]
    pub fn primitive<const N: usize>(&mut self, bytes: [u8; N]) {
        self.align(N);
        self.patch(self.position, self.ordered(bytes));
        self.position += N;
    }

    #[inline(always)]
    pub fn u32(&mut self, value: u32) {
        self.primitive(value.to_ne_bytes());
    }

    /// Primitives of `size` bytes each, given side by side in this machine's byte order.
    #[inline(always)]
    pub fn primitives(&mut self, size: usize, bytes: View) {
        if bytes.is_empty() {
            return;
        }
        self.align(size);
        let is_swapped = size > 1 && self.format.is_swapped();
        if let Some(target) = self.claim(bytes.len()) {
            bytes.copy_to(target);
            if is_swapped {
                target.chunks_exact_mut(size).for_each(<[u8]>::reverse);
            }
        }
    }

    /// An enum's value or a union's discriminator.
    #[inline(always)]
    pub fn label(&mut self, holder: Primitive, value: i64) {
        match holder.size() {
            1 => self.primitive([value as u8]),
            2 => self.primitive((value as u16).to_ne_bytes()),
            4 => self.u32(value as u32),
            _ => self.primitive(value.to_ne_bytes()),
        }
    }

    /// The length of a sequence.
    #[inline(always)]
    pub fn length(&mut self, len: usize, bound: Option<u32>) -> Outcome {
        self.u32(check_bound(len, limit(bound))? as u32);
        Ok(())
    }

    /// A string, given without its terminator.
    #[inline(always)]
    pub fn string(&mut self, text: View, bound: Option<u32>) -> Outcome {
        self.u32(check_bound(text.len(), limit(bound))? as u32 + 1);
        self.primitives(1, text);
        self.primitive([0]);
        Ok(())
    }

    /// A wide string of `len` units. XCDR2 counts their bytes, and XCDR1 gives each four.
    pub fn wide_string(
        &mut self,
        len: usize,
        bound: Option<u32>,
        mut next: impl FnMut() -> Result<u16, Fault>,
    ) -> Outcome {
        let holder = if self.format.is_xcdr2() { Primitive::U16 } else { Primitive::U32 };
        self.length(check_bound(len, limit(bound))? << u8::from(self.format.is_xcdr2()), None)?;
        for _ in 0..len {
            self.label(holder, next()?.into());
        }
        Ok(())
    }

    /// Runs `body`, after a word that counts its bytes if `is_counted`.
    #[inline(always)]
    fn counted(&mut self, is_counted: bool, body: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        if is_counted {
            self.u32(0);
        }
        let start = self.position;
        body(self)?;
        if is_counted {
            let len = u32::try_from(self.position - start).map_err(|_| Fault::TooLarge)?;
            self.patch(start - 4, self.ordered(len.to_ne_bytes()));
        }
        Ok(())
    }

    /// A sequence, or an array with all its dimensions. `body` writes any length and the elements.
    #[inline(always)]
    pub fn collection(&mut self, form: Form, body: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        self.counted(form.is_delimited() && self.format.is_xcdr2(), body)
    }

    /// A struct or a union. `body` writes each member through [`Encoder::member`].
    #[inline(always)]
    pub fn aggregate(
        &mut self,
        extensibility: Extensibility,
        body: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        self.counted(extensibility != Extensibility::Final && self.format.is_xcdr2(), body)?;
        if extensibility == Extensibility::Mutable && !self.format.is_xcdr2() {
            self.short_header(parameter::END | parameter::MUST_UNDERSTAND, 0);
        }
        Ok(())
    }

    /// A member that is present, in a type of this extensibility. `value` writes its value.
    #[inline(always)]
    pub fn member(
        &mut self,
        extensibility: Extensibility,
        tag: Tag,
        value: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let is_mutable = extensibility == Extensibility::Mutable;
        let (code, mut outer_origin) = (tag.form.length_code(), None);
        match (self.format.is_xcdr2(), is_mutable, tag.is_optional) {
            (_, false, false) => {}
            (true, false, true) => self.primitive([1]),
            (true, true, _) => {
                let flag = if tag.must_understand { MEMBER_MUST_UNDERSTAND } else { 0 };
                self.u32(flag | code << 28 | tag.id);
            }
            (false, ..) => outer_origin = Some(self.begin_parameter()),
        }
        self.counted(is_mutable && code == LENGTH_FOLLOWS && self.format.is_xcdr2(), value)?;
        outer_origin.map_or(Ok(()), |origin| self.end_parameter(tag, origin))
    }

    /// An optional member that is absent.
    #[inline(always)]
    pub fn absent(&mut self, extensibility: Extensibility, tag: Tag) -> Outcome {
        match extensibility {
            Extensibility::Mutable => {}
            _ if self.format.is_xcdr2() => self.primitive([0]),
            _ => return self.member(extensibility, tag, |_| Ok(())),
        }
        Ok(())
    }

    fn short_header(&mut self, id: u16, len: u16) {
        self.align(4);
        self.primitive(id.to_ne_bytes());
        self.primitive(len.to_ne_bytes());
    }

    /// An XCDR1 parameter aligns its value from its own start. Returns the origin to go back to.
    fn begin_parameter(&mut self) -> usize {
        self.u32(0);
        std::mem::replace(&mut self.origin, self.position)
    }

    fn end_parameter(&mut self, tag: Tag, outer_origin: usize) -> Outcome {
        let start = std::mem::replace(&mut self.origin, outer_origin);
        let len = self.position - start;
        let flag = if tag.must_understand { parameter::MUST_UNDERSTAND } else { 0 };
        self.position = start - 4;
        if tag.id < parameter::FIRST_RESERVED.into() && len <= u16::MAX.into() {
            self.short_header(flag | tag.id as u16, len as u16);
        } else {
            if start + len + 8 <= self.buffer.len() {
                self.buffer.copy_within(start..start + len, start + 8);
            }
            self.short_header(parameter::LONG | parameter::MUST_UNDERSTAND, 8);
            self.u32(u32::from(flag) << 16 | tag.id);
            self.u32(len.try_into().map_err(|_| Fault::TooLarge)?);
        }
        self.position += len;
        Ok(())
    }
}

//! The containers of a message.

use super::copy::copy;
use crate::cursor::{check_bound, limit};
use crate::{Access, Container, ExportFn, Fault, SpanFn, TypeError};
use petrel_buffer::View;
use std::mem::size_of;

/// A string or sequence member. Each unsafe method needs `base` to point at a valid instance of
/// what the slot was compiled for.
#[derive(Debug)]
pub(super) struct Slot {
    /// With declared fields, the length is `((end - (data & mask)) >> shift) * inverse`: a count
    /// as it is, or the distance of two pointers divided exactly by the element size.
    data_at: usize,
    end_at: usize,
    mask: usize,
    shift: u32,
    inverse: usize,
    span: Option<SpanFn>,
    pub bound: usize,
    export: Option<ExportFn>,
    offset: usize,
    element_size: usize,
    container: Container,
    pub path: Box<str>,
}

/// What a container holds.
#[derive(Clone, Copy)]
pub(super) enum Content {
    /// One-byte primitives.
    Bytes,
    /// Anything else, of this size.
    Elements(usize),
}

impl Slot {
    pub fn new(
        mut container: Container,
        offset: usize,
        content: Content,
        bound: Option<u32>,
        path: &str,
    ) -> Result<Self, TypeError> {
        let element_size = match content {
            Content::Bytes => 1,
            Content::Elements(size) => {
                container.assign = None;
                size
            }
        };
        let (span, export, words) = match container.access {
            Access::Counted { data, len } => (None, None, [data, len]),
            Access::Range { begin, end } => (None, None, [begin, end]),
            Access::Call(span) => (Some(span), None, [0; 2]),
            Access::Packed(span, export) => (Some(span), Some(export), [0; 2]),
        };
        if container.assign.is_none() && (export.is_some() || container.resize.is_none()) {
            return Err(TypeError::new(path, "has no function that can fill its container"));
        }
        let is_outside = |word: &usize| word.saturating_add(size_of::<usize>()) > container.size;
        if container.size == 0 || span.is_none() && words.iter().any(is_outside) {
            return Err(TypeError::new(path, "has a container that is too small for its fields"));
        }
        let is_range = matches!(container.access, Access::Range { .. });
        let divisor = if is_range { element_size } else { 1 };
        let shift = divisor.trailing_zeros();
        Ok(Self {
            data_at: offset + words[0],
            end_at: offset + words[1],
            mask: if is_range { usize::MAX } else { 0 },
            shift,
            inverse: wrapping_inverse(divisor >> shift),
            span,
            bound: limit(bound),
            export,
            offset,
            element_size,
            container,
            path: path.into(),
        })
    }

    /// The first element and their number.
    #[inline(always)]
    pub unsafe fn span(&self, base: *const u8) -> (*const u8, usize) {
        // SAFETY: the layout puts the container, and its declared fields, at these offsets.
        unsafe {
            if let Some(span) = self.span {
                let mut len = 0;
                let data = span(self.container.context, base.add(self.offset).cast(), &mut len);
                return (data.cast(), len);
            }
            let data = base.add(self.data_at).cast::<*const u8>().read_unaligned();
            let end = base.add(self.end_at).cast::<usize>().read_unaligned();
            let distance = end.wrapping_sub(data as usize & self.mask);
            (data, (distance >> self.shift).wrapping_mul(self.inverse))
        }
    }

    /// The span, if it is fit to send.
    #[inline(always)]
    pub unsafe fn checked_span(&self, base: *const u8) -> Result<(*const u8, usize), Fault> {
        // SAFETY: the same contract.
        let (data, len) = unsafe { self.span(base) };
        if data.is_null() && len != 0 && self.export.is_none() {
            return Err(Fault::NullData);
        }
        Ok((data, check_bound(len, self.bound)?))
    }

    /// Copies the one-byte elements of `span` to `target`, which must have room for them.
    #[inline(always)]
    pub unsafe fn export(&self, base: *const u8, span: (*const u8, usize), target: *mut u8) {
        // SAFETY: the container has as many elements as the caller has room for.
        unsafe {
            match self.export {
                Some(export) => {
                    export(self.container.context, base.add(self.offset).cast(), target)
                }
                None => copy(span.0, target, span.1),
            }
        }
    }

    /// The elements, if there are `len` and they may be overwritten where they are. A string
    /// without data still lacks its terminator.
    #[inline(always)]
    unsafe fn reusable(&self, base: *mut u8, len: usize, is_text: bool) -> Option<*mut u8> {
        if self.span.is_some() {
            return None;
        }
        // SAFETY: the same contract.
        let (data, held) = unsafe { self.span(base) };
        (held == len && (!data.is_null() || len == 0 && !is_text)).then_some(data.cast_mut())
    }

    /// Makes room for exactly `len` elements, and returns the first.
    #[inline(always)]
    pub unsafe fn resize(
        &self,
        base: *mut u8,
        len: usize,
        is_text: bool,
    ) -> Result<*mut u8, Fault> {
        // SAFETY: the container is at its offset, and the layout gave this function for it.
        unsafe {
            if let Some(data) = self.reusable(base, len, is_text) {
                return Ok(data);
            }
            let (context, container) = (self.container.context, base.add(self.offset).cast());
            let resize = self.container.resize;
            if resize.is_some_and(|resize| resize(context, container, len, self.element_size)) {
                let (data, held) = self.span(base);
                if held == len && (len == 0 || !data.is_null()) {
                    return Ok(data.cast_mut());
                }
            }
        }
        Err(Fault::OutOfMemory)
    }

    /// Replaces the one-byte elements. Returns them if they were copied as they are.
    #[inline(always)]
    pub unsafe fn fill(
        &self,
        base: *mut u8,
        bytes: View,
        is_text: bool,
    ) -> Result<Option<*mut u8>, Fault> {
        let (source, len) = (bytes.as_ptr(), bytes.len());
        // SAFETY: as for `resize`; the copy is of as many bytes as the container now holds.
        unsafe {
            let target = match (self.reusable(base, len, is_text), self.container.assign) {
                (Some(target), _) => target,
                (None, None) => self.resize(base, len, is_text)?,
                (None, Some(assign)) => {
                    let container = base.add(self.offset).cast();
                    let done = assign(self.container.context, container, source, len);
                    return if done { Ok(None) } else { Err(Fault::OutOfMemory) };
                }
            };
            copy(source, target, len);
            Ok(Some(target))
        }
    }
}

/// The number that `odd` multiplies to one. Each of Newton's steps doubles the correct bits.
fn wrapping_inverse(odd: usize) -> usize {
    (0..5).fold(odd, |x, _| x.wrapping_mul(2usize.wrapping_sub(odd.wrapping_mul(x))))
}

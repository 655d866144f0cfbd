//! Runs: neighbouring primitives, moved with as few copies as their padding allows.

use super::copy::{copy, normalize_bools};
use crate::extent::{padding, PHASES, XCDR1_ALIGN};
use crate::{Error, Fault, Primitive};

/// A primitive, or an array of them.
#[derive(Debug)]
pub(super) struct Field {
    pub offset: usize,
    pub primitive: Primitive,
    pub count: usize,
    pub path: String,
}

impl Field {
    fn len(&self) -> usize {
        self.primitive.size() * self.count
    }

    fn padding(&self, position: usize) -> usize {
        padding(position, self.primitive.size().min(XCDR1_ALIGN))
    }
}

/// After a string, the phase is known only at run time, so a run holds a shape for each.
#[derive(Debug)]
pub(super) struct Run {
    /// The length of each shape, one load nearer: every later position waits for it.
    lens: [usize; PHASES],
    shapes: Box<[Shape; PHASES]>,
    /// The offset and number of each group of bools.
    bools: Box<[(usize, usize)]>,
    fields: Box<[Field]>,
}

/// The serialized form of a run from one phase.
#[derive(Debug)]
pub(super) struct Shape {
    pub len: usize,
    first: Piece,
    others: Box<[Piece]>,
    has_padding: bool,
}

#[derive(Clone, Copy, Debug)]
struct Piece {
    native: usize,
    wire: usize,
    len: usize,
}

impl Shape {
    fn new(fields: &[Field], phase: usize) -> Self {
        let mut pieces: Vec<Piece> = Vec::new();
        let (mut len, mut has_padding) = (0, false);
        for field in fields {
            let gap = field.padding(phase + len);
            match pieces.last_mut() {
                Some(last) if gap == 0 && last.native + last.len == field.offset => {
                    last.len += field.len();
                }
                _ => pieces.push(Piece { native: field.offset, wire: len + gap, len: field.len() }),
            }
            has_padding |= gap != 0;
            len += gap + field.len();
        }
        Self { len, first: pieces.remove(0), others: pieces.into(), has_padding }
    }

    /// # Safety
    /// `native` must hold the run's fields, and `wire` must have room for `self.len` bytes.
    #[inline(always)]
    pub unsafe fn write(&self, native: *const u8, wire: *mut u8) {
        // SAFETY: each piece lies within both. Padding is shorter than the primitive after it, so
        // the zeros stay within the piece, which then overwrites those that are not padding.
        let write = |piece: &Piece, gap: usize| unsafe {
            if self.has_padding {
                match piece.len {
                    8.. => wire.add(gap).cast::<u64>().write_unaligned(0),
                    4.. => wire.add(gap).cast::<u32>().write_unaligned(0),
                    _ => wire.add(gap).write(0),
                }
            }
            copy(native.add(piece.native), wire.add(piece.wire), piece.len);
            piece.wire + piece.len
        };
        let mut end = write(&self.first, 0);
        for piece in &*self.others {
            end = write(piece, end);
        }
    }

    /// # Safety
    /// `wire` must hold `self.len` bytes, and `native` must have room for the run's fields.
    #[inline(always)]
    pub unsafe fn read(&self, wire: *const u8, native: *mut u8) {
        // SAFETY: each piece lies within both.
        unsafe {
            copy(wire.add(self.first.wire), native.add(self.first.native), self.first.len);
            for piece in &*self.others {
                copy(wire.add(piece.wire), native.add(piece.native), piece.len);
            }
        }
    }

    /// Whether elements of this shape, `stride` apart, are the same bytes in memory and serialized.
    #[inline(always)]
    pub fn is_dense(&self, stride: usize) -> bool {
        self.len == stride && self.first.len == stride
    }
}

/// The serialized form of several elements that are each one run. The most aligned field of the
/// first fixes the phase, so all the others have one shape.
pub(super) struct Series<'a> {
    pub first: &'a Shape,
    pub others: &'a Shape,
    /// Saturates.
    pub len: usize,
}

impl Run {
    /// `fields` must not be empty.
    pub fn new(fields: Vec<Field>) -> Self {
        let bools = fields.iter().filter(|field| field.primitive == Primitive::Bool);
        let shapes: Box<[Shape; PHASES]> =
            Box::new(std::array::from_fn(|phase| Shape::new(&fields, phase)));
        Self {
            lens: std::array::from_fn(|phase| shapes[phase].len),
            shapes,
            bools: bools.map(|field| (field.offset, field.count)).collect(),
            fields: fields.into(),
        }
    }

    #[inline(always)]
    pub fn shape(&self, position: usize) -> &Shape {
        &self.shapes[position % PHASES]
    }

    #[inline(always)]
    pub fn len(&self, position: usize) -> usize {
        self.lens[position % PHASES]
    }

    /// `count` must not be zero.
    #[inline(always)]
    pub fn series(&self, position: usize, count: usize) -> Series<'_> {
        let first = self.shape(position);
        let others = self.shape(position.wrapping_add(self.len(position)));
        let len = others.len.saturating_mul(count - 1).saturating_add(first.len);
        Series { first, others, len }
    }

    /// Whether the fields, in a struct at `base`, lie where they do when serialized at `position`.
    pub fn is_in_place(&self, base: usize, position: usize) -> bool {
        let shape = self.shape(position);
        let mut pieces = std::iter::once(&shape.first).chain(&*shape.others);
        pieces.all(|piece| base + piece.native == position + piece.wire)
    }

    /// Turns the copied bytes of `count` elements into valid values.
    ///
    /// # Safety
    /// `native` must hold that many elements, `stride` apart, with the run's fields just read.
    #[inline(always)]
    pub unsafe fn finish(&self, native: *mut u8, count: usize, stride: usize, swapped: bool) {
        for &(offset, len) in &*self.bools {
            for index in 0..count {
                // SAFETY: the bools are fields of the element.
                unsafe { normalize_bools(native.add(index * stride + offset), len) };
            }
        }
        if swapped {
            // SAFETY: the same contract.
            unsafe { self.swap(native, count, stride) };
        }
    }

    #[cold]
    unsafe fn swap(&self, native: *mut u8, count: usize, stride: usize) {
        for field in self.fields.iter().filter(|field| field.primitive.size() > 1) {
            for index in 0..count {
                // SAFETY: the field lies in the element, and the caller has just written it.
                let bytes = unsafe {
                    let start = native.add(index * stride + field.offset);
                    std::slice::from_raw_parts_mut(start, field.len())
                };
                bytes.chunks_exact_mut(field.primitive.size()).for_each(<[u8]>::reverse);
            }
        }
    }

    /// The error for a run at `position` that does not fit in `remaining` bytes.
    #[cold]
    pub fn truncated(&self, position: usize, remaining: usize) -> Error {
        let mut end = position;
        let cut = self.fields.iter().find(|field| {
            end += field.padding(end) + field.len();
            end - position > remaining
        });
        Error::from(Fault::Truncated).within(cut.map_or("", |field| &field.path))
    }
}

//! Running a program from memory to CDR. Each unsafe function needs `base` or `data` to point at
//! valid instances of what its program was compiled for.

use super::copy::copy;
use super::run::Run;
use super::slot::Slot;
use super::{Elements, Op};
use crate::extent::padding;
use crate::{Error, Fault};

/// The position after the values of `program`, when they start at `position`. Lengths that overflow
/// give a meaningless answer; `write` refuses them.
pub(super) unsafe fn measure(program: &[Op], base: *const u8, position: usize) -> usize {
    // SAFETY: the same contract.
    unsafe { measure_inline(program, base, position) }
}

#[inline(always)]
unsafe fn measure_inline(program: &[Op], base: *const u8, mut position: usize) -> usize {
    let after_length = |position: usize| position.wrapping_add(7) & !3;
    for op in program {
        // SAFETY: every slot and array of the program lies in `base`.
        position = unsafe {
            match op {
                Op::Run(run) => position.wrapping_add(run.len(position)),
                Op::String(slot) => {
                    after_length(position).wrapping_add(slot.span(base).1).wrapping_add(1)
                }
                Op::WString(slot) => {
                    after_length(position).wrapping_add(slot.span(base).1.wrapping_mul(4))
                }
                Op::Bytes { slot, .. } => after_length(position).wrapping_add(slot.span(base).1),
                Op::Sequence(slot, elements) => match slot.checked_span(base) {
                    Ok((data, len @ 1..)) => {
                        measure_elements(elements, data, len, after_length(position))
                    }
                    _ => after_length(position),
                },
                Op::Array { offset, len, elements, .. } => {
                    measure_elements(elements, base.add(*offset), *len, position)
                }
            }
        };
    }
    position
}

/// `len` must not be zero.
#[inline(never)]
unsafe fn measure_elements(
    elements: &Elements,
    data: *const u8,
    len: usize,
    mut position: usize,
) -> usize {
    if let [Op::Run(run)] = &*elements.program {
        return position.wrapping_add(run.series(position, len).len);
    }
    for index in 0..len {
        // SAFETY: `data` holds `len` elements.
        position = unsafe {
            measure_inline(&elements.program, data.add(index * elements.stride), position)
        };
    }
    position
}

pub(super) unsafe fn validate(program: &[Op], base: *const u8) -> Result<(), Error> {
    // SAFETY: every slot and array of the program lies in `base`, and holds `len` elements.
    let validate_op = |op: &Op| unsafe {
        let (elements, (data, len)) = match op {
            Op::Run(_) => return Ok(()),
            Op::String(slot) | Op::WString(slot) | Op::Bytes { slot, .. } => {
                return Ok(slot.checked_span(base).map(drop)?);
            }
            Op::Sequence(slot, elements) => (elements, slot.checked_span(base)?),
            Op::Array { offset, len, elements, .. } => (elements, (base.add(*offset), *len)),
        };
        if let [Op::Run(_)] = &*elements.program {
            return Ok(());
        }
        (0..len).try_for_each(|index| {
            validate(&elements.program, data.add(index * elements.stride))
                .map_err(|error| error.at_index(index))
        })
    };
    program.iter().try_for_each(|op| validate_op(op).map_err(|error| op.locate(error)))
}

/// The body being written.
struct Output<'a> {
    body: &'a mut [u8],
    /// Never beyond the body.
    position: usize,
}

impl Output<'_> {
    /// As [`crate::cursor::Cursor::apart`].
    #[inline(always)]
    fn apart<T>(&mut self, write: impl FnOnce(&mut Output) -> T) -> T {
        let mut copy = Output { body: self.body, position: self.position };
        let result = write(&mut copy);
        self.position = copy.position;
        result
    }

    /// The next `len` bytes, all of which the caller must write.
    #[inline(always)]
    fn claim(&mut self, len: usize) -> Result<*mut u8, Fault> {
        if len > self.body.len() - self.position {
            return Err(Fault::BufferTooSmall);
        }
        let start = self.body.as_mut_ptr().wrapping_add(self.position);
        self.position += len;
        Ok(start)
    }

    /// Writes a length that has passed its bound, and claims `extra` bytes after it.
    #[inline(always)]
    fn length(&mut self, len: usize, extra: usize) -> Result<*mut u8, Fault> {
        let lead = padding(self.position, 4);
        let start = self.claim(extra.saturating_add(lead + 4))?;
        // SAFETY: the claim covers the padding and four bytes more.
        unsafe {
            start.cast::<u32>().write_unaligned(0);
            start.add(lead).cast::<u32>().write_unaligned(len as u32);
            Ok(start.add(lead + 4))
        }
    }
}

/// Returns the length of the body.
pub(super) unsafe fn write(
    program: &[Op],
    base: *const u8,
    body: &mut [u8],
) -> Result<usize, Error> {
    let mut output = Output { body, position: 0 };
    // SAFETY: the same contract.
    unsafe { write_inline(program, base, &mut output) }.map(|()| output.position)
}

#[inline(always)]
unsafe fn write_inline(program: &[Op], base: *const u8, output: &mut Output) -> Result<(), Error> {
    for op in program {
        // SAFETY: the same contract.
        unsafe { write_op(op, base, output) }.map_err(|error| op.locate(error))?;
    }
    Ok(())
}

#[inline(always)]
unsafe fn write_op(op: &Op, base: *const u8, output: &mut Output) -> Result<(), Error> {
    // SAFETY: the op's fields lie in `base`, and each write is to bytes that were just claimed.
    unsafe {
        match op {
            Op::Run(run) => {
                let shape = run.shape(output.position);
                shape.write(base, output.claim(run.len(output.position))?);
            }
            Op::String(slot) => {
                let span @ (_, len) = slot.checked_span(base)?;
                let target = output.length(len + 1, len + 1)?;
                slot.export(base, span, target);
                target.add(len).write(0);
            }
            Op::WString(slot) => output.apart(|output| write_wide(slot, base, output))?,
            Op::Bytes { slot, .. } => {
                let span @ (_, len) = slot.checked_span(base)?;
                slot.export(base, span, output.length(len, len)?);
            }
            Op::Sequence(slot, elements) => {
                let (data, len) = slot.checked_span(base)?;
                output.length(len, 0)?;
                if len != 0 {
                    output.apart(|output| write_elements(elements, data, len, output))?;
                }
            }
            Op::Array { offset, len, elements, .. } => {
                output.apart(|output| write_elements(elements, base.add(*offset), *len, output))?;
            }
        }
    }
    Ok(())
}

#[inline(never)]
unsafe fn write_wide(slot: &Slot, base: *const u8, output: &mut Output) -> Result<(), Error> {
    // SAFETY: the container holds `len` units, and four bytes are claimed for each.
    unsafe {
        let (data, len) = slot.checked_span(base)?;
        let target = output.length(len, len.saturating_mul(4))?.cast::<u32>();
        for index in 0..len {
            target
                .add(index)
                .write_unaligned(data.cast::<u16>().add(index).read_unaligned().into());
        }
    }
    Ok(())
}

/// `len` must not be zero.
#[inline(always)]
unsafe fn write_elements(
    elements: &Elements,
    data: *const u8,
    len: usize,
    output: &mut Output,
) -> Result<(), Error> {
    // SAFETY: the same contract.
    unsafe {
        match &*elements.program {
            [Op::Run(run)] => write_series(run, elements.stride, data, len, output),
            _ => write_each(elements, data, len, output),
        }
    }
}

#[inline(never)]
unsafe fn write_each(
    elements: &Elements,
    data: *const u8,
    len: usize,
    output: &mut Output,
) -> Result<(), Error> {
    let mut own = Output { body: output.body, position: output.position };
    for index in 0..len {
        // SAFETY: `data` holds `len` elements.
        unsafe { write_inline(&elements.program, data.add(index * elements.stride), &mut own) }
            .map_err(|error| error.at_index(index))?;
    }
    output.position = own.position;
    Ok(())
}

#[inline(never)]
unsafe fn write_series(
    run: &Run,
    stride: usize,
    data: *const u8,
    len: usize,
    output: &mut Output,
) -> Result<(), Error> {
    let series = run.series(output.position, len);
    let wire = output.claim(series.len)?;
    // SAFETY: `data` holds `len` elements, and the claim covers the shapes of all of them.
    unsafe {
        series.first.write(data, wire);
        let (data, wire) = (data.add(stride), wire.add(series.first.len));
        if series.others.is_dense(stride) {
            copy(data, wire, (len - 1) * stride);
        } else {
            for index in 0..len - 1 {
                series.others.write(data.add(index * stride), wire.add(index * series.others.len));
            }
        }
    }
    Ok(())
}

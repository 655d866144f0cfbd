//! Running a program from CDR to memory. Each unsafe function needs `base` or `data` to point at
//! valid, exclusive instances of what its program was compiled for.

use super::copy::{copy, normalize_bools};
use super::run::Run;
use super::slot::Slot;
use super::{Elements, Op};
use crate::cursor::Cursor;
use crate::Error;

/// The cursor must be for XCDR1.
pub(super) unsafe fn read(program: &[Op], mut cursor: Cursor, base: *mut u8) -> Result<(), Error> {
    // SAFETY: the same contract.
    unsafe { read_inline(program, &mut cursor, base) }
}

#[inline(always)]
unsafe fn read_inline(program: &[Op], cursor: &mut Cursor, base: *mut u8) -> Result<(), Error> {
    for op in program {
        // SAFETY: the same contract.
        unsafe { read_op(op, cursor, base) }.map_err(|error| op.locate(error))?;
    }
    Ok(())
}

#[inline(always)]
unsafe fn read_op(op: &Op, cursor: &mut Cursor, base: *mut u8) -> Result<(), Error> {
    // SAFETY: the op's fields lie in `base`, and each read is of bytes that the cursor just gave.
    unsafe {
        match op {
            Op::Run(run) => {
                let shape = run.shape(cursor.position());
                let Ok(wire) = cursor.take(run.len(cursor.position())) else {
                    return Err(run.truncated(cursor.position(), cursor.remaining()));
                };
                shape.read(wire.as_ptr(), base);
                run.finish(base, 1, 0, cursor.is_swapped());
            }
            Op::String(slot) => _ = slot.fill(base, cursor.string(slot.bound)?, true)?,
            Op::WString(slot) => cursor.apart(|cursor| read_wide(slot, cursor, base))?,
            Op::Bytes { slot, is_bool } => {
                let len = cursor.length(slot.bound, 1)?;
                if let (Some(copied), true) = (slot.fill(base, cursor.take(len)?, false)?, is_bool)
                {
                    normalize_bools(copied, len);
                }
            }
            Op::Sequence(slot, elements) => {
                let len = cursor.length(slot.bound, elements.min_size)?;
                let data = slot.resize(base, len, false)?;
                if len != 0 {
                    cursor.apart(|cursor| read_elements(elements, cursor, data, len))?;
                }
            }
            Op::Array { offset, len, elements, .. } => {
                cursor.apart(|cursor| read_elements(elements, cursor, base.add(*offset), *len))?;
            }
        }
    }
    Ok(())
}

#[inline(never)]
pub(super) unsafe fn read_wide(
    slot: &Slot,
    cursor: &mut Cursor,
    base: *mut u8,
) -> Result<(), Error> {
    let len = cursor.wide_length(slot.bound)?;
    // SAFETY: the same contract.
    let target = unsafe { slot.resize(base, len, true) }?.cast::<u16>();
    for index in 0..len {
        let unit = cursor.code_unit()?;
        // SAFETY: the container now holds `len` units.
        unsafe { target.add(index).write_unaligned(unit) };
    }
    Ok(())
}

/// `len` must not be zero.
#[inline(always)]
unsafe fn read_elements(
    elements: &Elements,
    cursor: &mut Cursor,
    data: *mut u8,
    len: usize,
) -> Result<(), Error> {
    // SAFETY: the same contract.
    unsafe {
        match &*elements.program {
            [Op::Run(run)] => read_series(run, elements.stride, cursor, data, len),
            _ => read_each(elements, cursor, data, len),
        }
    }
}

#[inline(never)]
unsafe fn read_each(
    elements: &Elements,
    cursor: &mut Cursor,
    data: *mut u8,
    len: usize,
) -> Result<(), Error> {
    let mut own = *cursor;
    for index in 0..len {
        // SAFETY: `data` holds `len` elements.
        unsafe { read_inline(&elements.program, &mut own, data.add(index * elements.stride)) }
            .map_err(|error| error.at_index(index))?;
    }
    *cursor = own;
    Ok(())
}

#[inline(never)]
unsafe fn read_series(
    run: &Run,
    stride: usize,
    cursor: &mut Cursor,
    data: *mut u8,
    len: usize,
) -> Result<(), Error> {
    let series = run.series(cursor.position(), len);
    let wire = cursor.take(series.len)?.as_ptr();
    // SAFETY: `data` holds `len` elements, and the cursor gave the shapes of all of them.
    unsafe {
        series.first.read(wire, data);
        let (wire, others) = (wire.add(series.first.len), data.add(stride));
        if series.others.is_dense(stride) {
            copy(wire, others, (len - 1) * stride);
        } else {
            for index in 0..len - 1 {
                series.others.read(wire.add(index * series.others.len), others.add(index * stride));
            }
        }
        run.finish(data, len, stride, cursor.is_swapped());
    }
    Ok(())
}

//! Rust types that serialize themselves.

use crate::cursor::limit;
use crate::model::MAX_DEPTH;
use crate::{Cursor, Encoder, Error, Extensibility, Fault, Form, Format, Primitive};
use crate::{StructType, Type, TypeError};
use petrel_buffer::View;
use std::cell::Cell;
use std::mem::{size_of, size_of_val};
use std::sync::Arc;

type Outcome = Result<(), Error>;

/// The bounds of a member's strings and sequences, the outermost first. Zero is unbounded.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bounds(pub &'static [u32]);

impl Bounds {
    pub const NONE: Self = Self(&[]);

    #[inline(always)]
    pub fn outer(self) -> Option<u32> {
        self.0.first().copied().filter(|bound| *bound != 0)
    }

    #[inline(always)]
    pub fn inner(self) -> Self {
        Self(self.0.get(1..).unwrap_or_default())
    }

    /// Refuses a bound on a type that is not a string or a sequence.
    pub fn refuse(self, name: &str) -> Result<(), TypeError> {
        match self.0 {
            [] => Ok(()),
            _ => Err(TypeError::new(name, "cannot have a bound")),
        }
    }
}

/// A Rust type that is also a DDS type. Derive it; a struct can then be a topic's type.
///
/// | Rust | IDL |
/// |---|---|
/// | `bool`, `u8`, `i8` to `u64`, `f32`, `f64` | `boolean`, `octet`, `int8` to `uint64`, `float`, `double` |
/// | `char`, up to U+00FF | `char` |
/// | `String`, `Vec<T>`, `[T; N]` | `string`, `sequence<T>`, `T[N]` |
/// | A field of `Option<T>` | `@optional T` |
/// | An enum without fields, or with one in a variant | `enum`, `union` |
pub trait DdsType: Sized {
    const FORM: Form;
    /// Of a struct or a union.
    const EXTENSIBILITY: Extensibility = Extensibility::Final;
    /// The values of an enum.
    const LITERALS: &'static [i64] = &[];

    fn describe(bounds: Bounds) -> Result<Type, TypeError>;

    /// The value of a member that a sample lacks.
    fn default_value() -> Self;

    fn write(&self, encoder: &mut Encoder, bounds: Bounds) -> Outcome;

    /// Replaces the value, and reuses its memory. After an error it is valid but unspecified.
    fn read(&mut self, cursor: &mut Cursor, bounds: Bounds) -> Outcome;

    /// Writes the elements of an array.
    #[inline]
    fn write_all(values: &[Self], encoder: &mut Encoder, bounds: Bounds) -> Outcome {
        write_each(values, encoder, bounds)
    }

    /// Reads the elements of an array.
    #[inline]
    fn read_all(values: &mut [Self], cursor: &mut Cursor, bounds: Bounds) -> Outcome {
        values.iter_mut().enumerate().try_for_each(|(index, value)| {
            value.read(cursor, bounds).map_err(|error| error.at_index(index))
        })
    }

    /// Reads the `len` elements of a sequence. Memory grows only as elements prove to be there.
    #[inline]
    fn read_vec(
        values: &mut Vec<Self>,
        len: usize,
        cursor: &mut Cursor,
        bounds: Bounds,
    ) -> Outcome {
        values.truncate(len);
        for index in 0..len {
            if index == values.len() {
                values.try_reserve(1).map_err(|_| Fault::OutOfMemory)?;
                values.push(Self::default_value());
            }
            values[index].read(cursor, bounds).map_err(|error| error.at_index(index))?;
        }
        Ok(())
    }

    /// The type, if it is a struct.
    fn struct_type() -> Result<Arc<StructType>, TypeError> {
        match Self::describe(Bounds::NONE)? {
            Type::Struct(ty) => Ok(ty),
            _ => Err(TypeError::new(std::any::type_name::<Self>(), "is not a struct")),
        }
    }

    /// Writes the value as a sample, and returns that sample's length. If `buffer` is shorter than
    /// that it holds nothing of use, so an empty one measures.
    #[inline(always)]
    fn serialize(&self, format: Format, buffer: &mut [u8]) -> Result<usize, Error> {
        Encoder::sample(buffer, format, Self::EXTENSIBILITY, |out| self.write(out, Bounds::NONE))
    }

    fn to_bytes(&self, format: Format) -> Result<Vec<u8>, Error> {
        Encoder::sample_to_vec(format, Self::EXTENSIBILITY, |out| self.write(out, Bounds::NONE))
    }

    /// As [`DdsType::read`], from a sample in any format.
    #[inline]
    fn deserialize(&mut self, sample: View) -> Outcome {
        self.read(&mut Cursor::open(sample, Self::EXTENSIBILITY)?, Bounds::NONE)
    }

    fn from_bytes<'a>(sample: impl Into<View<'a>>) -> Result<Self, Error> {
        let mut value = Self::default_value();
        value.deserialize(sample.into()).map(|()| value)
    }
}

#[inline(always)]
fn write_each<T: DdsType>(values: &[T], encoder: &mut Encoder, bounds: Bounds) -> Outcome {
    values.iter().enumerate().try_for_each(|(index, value)| {
        value.write(encoder, bounds).map_err(|error| error.at_index(index))
    })
}

/// Runs the `describe` of a derived type, and refuses a type that contains itself.
#[doc(hidden)]
pub fn describe_nested(
    name: &str,
    bounds: Bounds,
    describe: impl FnOnce() -> Result<Type, TypeError>,
) -> Result<Type, TypeError> {
    thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
    bounds.refuse(name)?;
    if DEPTH.get() > MAX_DEPTH {
        return Err(TypeError::new(name, "contains itself, or is nested too deep"));
    }
    DEPTH.set(DEPTH.get() + 1);
    let ty = describe();
    DEPTH.set(DEPTH.get() - 1);
    ty
}

/// The label that a derived union writes for its default case: the first value of the
/// discriminator `D` that no case has.
#[doc(hidden)]
pub fn unused_label<D: DdsType>(taken: &[i64]) -> Result<i64, Fault> {
    let fits = |label: &i64| D::FORM.primitive().is_some_and(|holder| holder.holds(*label));
    let mut labels = D::LITERALS.iter().copied().chain((0..).take_while(fits));
    labels.find(|label| !taken.contains(label)).ok_or(Fault::Label(0))
}

macro_rules! numbers {
    ($($number:ident: $primitive:ident),*) => {$(
        impl DdsType for $number {
            const FORM: Form = Form::Primitive(Primitive::$primitive);

            fn describe(bounds: Bounds) -> Result<Type, TypeError> {
                bounds.refuse(stringify!($number)).map(|()| Primitive::$primitive.into())
            }

            #[inline(always)]
            fn default_value() -> Self {
                Self::default()
            }

            #[inline(always)]
            fn write(&self, encoder: &mut Encoder, _: Bounds) -> Outcome {
                encoder.primitive(self.to_ne_bytes());
                Ok(())
            }

            #[inline(always)]
            fn read(&mut self, cursor: &mut Cursor, _: Bounds) -> Outcome {
                *self = Self::from_ne_bytes(cursor.primitive()?);
                Ok(())
            }

            #[inline(always)]
            fn write_all(values: &[Self], encoder: &mut Encoder, _: Bounds) -> Outcome {
                // SAFETY: numbers have no padding, and the view does not outlive them.
                let bytes = unsafe { View::from_raw(values.as_ptr().cast(), size_of_val(values)) };
                encoder.primitives(size_of::<Self>(), bytes);
                Ok(())
            }

            #[inline(always)]
            fn read_all(values: &mut [Self], cursor: &mut Cursor, _: Bounds) -> Outcome {
                let (target, len) = (values.as_mut_ptr().cast(), values.len());
                // SAFETY: the slice has room for `len` numbers, and any bytes are a number.
                Ok(unsafe { cursor.copy_primitives(size_of::<Self>(), len, target) }?)
            }

            #[inline(always)]
            fn read_vec(values: &mut Vec<Self>, len: usize, cursor: &mut Cursor, _: Bounds) -> Outcome {
                values.clear();
                values.try_reserve(len).map_err(|_| Fault::OutOfMemory)?;
                // SAFETY: as for `read_all`; the copy has initialised all `len` numbers.
                unsafe {
                    cursor.copy_primitives(size_of::<Self>(), len, values.as_mut_ptr().cast())?;
                    values.set_len(len);
                }
                Ok(())
            }
        }
    )*};
}

numbers!(u8: Byte, i8: I8, u16: U16, i16: I16, u32: U32, i32: I32, u64: U64, i64: I64);
numbers!(f32: F32, f64: F64);

impl DdsType for bool {
    const FORM: Form = Form::Primitive(Primitive::Bool);

    fn describe(bounds: Bounds) -> Result<Type, TypeError> {
        bounds.refuse("bool").map(|()| Primitive::Bool.into())
    }

    fn default_value() -> Self {
        false
    }

    #[inline(always)]
    fn write(&self, encoder: &mut Encoder, bounds: Bounds) -> Outcome {
        u8::from(*self).write(encoder, bounds)
    }

    #[inline(always)]
    fn read(&mut self, cursor: &mut Cursor, _: Bounds) -> Outcome {
        *self = cursor.primitive()? != [0];
        Ok(())
    }
}

impl DdsType for char {
    const FORM: Form = Form::Primitive(Primitive::Char);

    fn describe(bounds: Bounds) -> Result<Type, TypeError> {
        bounds.refuse("char").map(|()| Primitive::Char.into())
    }

    fn default_value() -> Self {
        '\0'
    }

    #[inline]
    fn write(&self, encoder: &mut Encoder, bounds: Bounds) -> Outcome {
        u8::try_from(*self).map_err(|_| Fault::Character(*self))?.write(encoder, bounds)
    }

    #[inline]
    fn read(&mut self, cursor: &mut Cursor, _: Bounds) -> Outcome {
        *self = u8::from_ne_bytes(cursor.primitive()?).into();
        Ok(())
    }
}

impl DdsType for String {
    const FORM: Form = Form::Text;

    fn describe(bounds: Bounds) -> Result<Type, TypeError> {
        bounds.inner().refuse("char").map(|()| Type::String { bound: bounds.outer() })
    }

    #[inline]
    fn default_value() -> Self {
        Self::new()
    }

    #[inline]
    fn write(&self, encoder: &mut Encoder, bounds: Bounds) -> Outcome {
        if self.as_bytes().contains(&0) {
            return Err(Fault::Character('\0').into());
        }
        encoder.string(self.as_bytes().into(), bounds.outer())
    }

    #[inline]
    fn read(&mut self, cursor: &mut Cursor, bounds: Bounds) -> Outcome {
        let text = cursor.string(limit(bounds.outer()))?;
        let mut bytes = std::mem::take(self).into_bytes();
        u8::read_vec(&mut bytes, text.len(), &mut Cursor::new(text, Format::XCDR1), bounds)?;
        *self = Self::from_utf8(bytes).map_err(|_| Fault::NotUtf8)?;
        Ok(())
    }
}

impl<T: DdsType> DdsType for Vec<T> {
    const FORM: Form = T::FORM.sequence();

    fn describe(bounds: Bounds) -> Result<Type, TypeError> {
        Ok(T::describe(bounds.inner())?.sequence(bounds.outer()))
    }

    #[inline]
    fn default_value() -> Self {
        Self::new()
    }

    #[inline]
    fn write(&self, encoder: &mut Encoder, bounds: Bounds) -> Outcome {
        encoder.collection(Self::FORM, |encoder| {
            encoder.length(self.len(), bounds.outer())?;
            match T::FORM {
                Form::Primitive(_) => T::write_all(self, encoder, bounds.inner()),
                _ => write_each(self, encoder, bounds.inner()),
            }
        })
    }

    #[inline]
    fn read(&mut self, cursor: &mut Cursor, bounds: Bounds) -> Outcome {
        cursor.collection(Self::FORM, |cursor| {
            let min_size = T::FORM.primitive().map_or(1, Primitive::size);
            let len = cursor.length(limit(bounds.outer()), min_size)?;
            T::read_vec(self, len, cursor, bounds.inner())
        })
    }
}

impl<T: DdsType, const N: usize> DdsType for [T; N] {
    const FORM: Form = T::FORM.array();

    fn describe(bounds: Bounds) -> Result<Type, TypeError> {
        let len = N.try_into().map_err(|_| TypeError::new("array", "has too many elements"))?;
        Ok(T::describe(bounds)?.array(len))
    }

    #[inline]
    fn default_value() -> Self {
        std::array::from_fn(|_| T::default_value())
    }

    #[inline]
    fn write(&self, encoder: &mut Encoder, bounds: Bounds) -> Outcome {
        encoder.collection(Self::FORM, |encoder| T::write_all(self, encoder, bounds))
    }

    #[inline]
    fn read(&mut self, cursor: &mut Cursor, bounds: Bounds) -> Outcome {
        cursor.collection(Self::FORM, |cursor| T::read_all(self, cursor, bounds))
    }

    /// An inner dimension has no header of its own.
    #[inline]
    fn write_all(rows: &[Self], encoder: &mut Encoder, bounds: Bounds) -> Outcome {
        rows.iter().try_for_each(|row| T::write_all(row, encoder, bounds))
    }

    #[inline]
    fn read_all(rows: &mut [Self], cursor: &mut Cursor, bounds: Bounds) -> Outcome {
        rows.iter_mut().try_for_each(|row| T::read_all(row, cursor, bounds))
    }
}

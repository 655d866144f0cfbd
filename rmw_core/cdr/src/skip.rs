//! Stepping over serialized values without decoding them.

use crate::{Cursor, Error, Extensibility, Fault, Member, Members, Type};

impl Cursor<'_> {
    /// Steps over one value.
    #[inline]
    pub fn skip(&mut self, ty: &Type) -> Result<(), Error> {
        match ty {
            Type::Primitive(primitive) => _ = self.primitives(primitive.size(), 1)?,
            Type::Enum(ty) => _ = self.label(ty.holder())?,
            Type::String { .. } => _ = self.counted()?,
            _ => self.skip_compound(ty)?,
        }
        Ok(())
    }

    fn skip_compound(&mut self, ty: &Type) -> Result<(), Error> {
        let extensibility = ty.extensibility();
        if self.format().is_xcdr2() {
            let is_text = matches!(ty, Type::WString { .. });
            if is_text || extensibility != Extensibility::Final || ty.form().is_delimited() {
                return Ok(self.counted().map(drop)?);
            }
        } else if extensibility == Extensibility::Mutable {
            return Ok(self.entries(&|_| true).map(drop)?);
        } else if let Some(extent) = ty.known_extent() {
            return Ok(self.take(extent.at(self.position())).map(drop)?);
        }
        match ty {
            Type::Array { .. } => {
                let (element, count) = ty.flattened();
                self.skip_many(element, count)
            }
            Type::Sequence { element, .. } => {
                let len = self.u32()?;
                self.skip_many(element, len as usize)
            }
            Type::Struct(ty) => {
                self.aggregate(extensibility, |_| true, |members| members.skip(ty.members()))
            }
            Type::Union(ty) => self.aggregate(
                extensibility,
                |_| true,
                |members| match ty.select(members.discriminator(ty.holder())?) {
                    Some(case) => members.skip(std::slice::from_ref(&ty.cases()[case].member)),
                    None => Ok(()),
                },
            ),
            _ => {
                let units = self.u32()?;
                Ok(self.primitives(4, units as usize).map(drop)?)
            }
        }
    }

    pub(crate) fn skip_many(&mut self, ty: &Type, count: usize) -> Result<(), Error> {
        if let Type::Primitive(primitive) = ty {
            self.primitives(primitive.size(), count)?;
        } else if let Some(extent) = ty.known_extent().filter(|_| !self.format().is_xcdr2()) {
            self.take(extent.repeated_at(self.position(), count).ok_or(Fault::Truncated)?)?;
        } else if count > self.remaining() {
            return Err(Fault::Truncated.into());
        } else {
            (0..count).try_for_each(|_| self.skip(ty))?;
        }
        Ok(())
    }
}

impl Members<'_, '_> {
    /// Steps over the next members.
    #[inline]
    pub fn skip(&mut self, members: &[Member]) -> Result<(), Error> {
        for member in members {
            self.read(member.into(), |cursor| cursor.skip(&member.ty))?;
        }
        Ok(())
    }
}

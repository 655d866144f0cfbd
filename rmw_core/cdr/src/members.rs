//! Finding the members of a serialized struct or union.

use crate::format::{parameter, LENGTH_FOLLOWS, MEMBER_MUST_UNDERSTAND};
use crate::{Cursor, Error, Extensibility, Fault, Member, Primitive, Tag};

/// The members of one value, to be asked for in the order of their declaration.
pub struct Members<'c, 'a> {
    cursor: &'c mut Cursor<'a>,
    /// At the first member, for a mutable type whose members come in another order.
    first: Cursor<'a>,
    extensibility: Extensibility,
}

/// A member that has a header.
struct Entry<'a> {
    /// `None` for padding and for a vendor's own parameter.
    id: Option<u32>,
    must_understand: bool,
    value: Cursor<'a>,
}

impl<'a> Cursor<'a> {
    /// A struct or a union, of which `body` reads what it wants. It must read a type without a
    /// length to its end, unless nothing else is read after it. `has_id` tells the members of a
    /// mutable type; a sample that has another one that must be understood is refused.
    #[inline(always)]
    pub fn aggregate<T>(
        &mut self,
        extensibility: Extensibility,
        has_id: impl Fn(u32) -> bool,
        body: impl FnOnce(&mut Members<'_, 'a>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut inner;
        let cursor = match extensibility {
            Extensibility::Mutable => {
                inner = self.entries(&has_id)?;
                &mut inner
            }
            Extensibility::Appendable if self.format().is_xcdr2() => {
                inner = self.counted()?;
                &mut inner
            }
            _ => self,
        };
        body(&mut Members { first: *cursor, cursor, extensibility })
    }

    /// Steps over a mutable value, and returns a cursor for its members.
    pub(crate) fn entries(&mut self, has_id: &dyn Fn(u32) -> bool) -> Result<Self, Fault> {
        let all = if self.format().is_xcdr2() { self.counted()? } else { *self };
        let mut rest = all;
        while let Some(Entry { id, must_understand, .. }) = rest.entry()? {
            if must_understand && !id.is_some_and(has_id) {
                return Err(Fault::NotUnderstood(id.unwrap_or(Member::MAX_ID)));
            }
        }
        if !self.format().is_xcdr2() {
            *self = rest;
        }
        Ok(all)
    }

    /// `None` at the end of the list.
    fn entry(&mut self) -> Result<Option<Entry<'a>>, Fault> {
        if !self.format().is_xcdr2() {
            return self.parameter();
        }
        if self.remaining() < 4 {
            return Ok(None);
        }
        let header = self.u32()?;
        let len = match header >> 28 & 7 {
            code @ 0..=3 => 1 << code,
            LENGTH_FOLLOWS => self.u32()? as usize,
            // The value starts with a count of bytes, or of elements of four or eight.
            code => ({ *self }.u32()? as usize)
                .saturating_mul([1, 4, 8][code as usize - 5])
                .saturating_add(4),
        };
        let (id, must_understand) = (header & Member::MAX_ID, header & MEMBER_MUST_UNDERSTAND != 0);
        Ok(Some(Entry { id: Some(id), must_understand, value: self.part(len)? }))
    }

    fn parameter(&mut self) -> Result<Option<Entry<'a>>, Fault> {
        self.align(4)?;
        let word = u16::from_ne_bytes(self.primitive()?);
        let len = u16::from_ne_bytes(self.primitive()?).into();
        let (flags, id, len) = match word & parameter::ID_MASK {
            parameter::END => return Ok(None),
            parameter::IGNORE => (parameter::VENDOR, 0, len),
            parameter::LONG => {
                let mut header = self.part(len)?;
                let word = header.u32()?;
                ((word >> 16) as u16, word & Member::MAX_ID, header.u32()? as usize)
            }
            id => (word, id.into(), len),
        };
        Ok(Some(Entry {
            id: (flags & parameter::VENDOR == 0).then_some(id),
            must_understand: flags & parameter::MUST_UNDERSTAND != 0,
            value: self.part(len)?,
        }))
    }
}

impl<'a> Members<'_, 'a> {
    /// Gives the member to `value`. `None` if the sample lacks it: then an optional member is
    /// absent, and any other has its default.
    #[inline(always)]
    pub fn read<T>(
        &mut self,
        tag: Tag,
        value: impl FnOnce(&mut Cursor<'a>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let mut found;
        let cursor = match self.extensibility {
            Extensibility::Mutable => {
                found = self.find(tag.id)?;
                found.as_mut()
            }
            Extensibility::Appendable if self.cursor.remaining() == 0 => None,
            _ if !tag.is_optional => Some(&mut *self.cursor),
            _ if self.cursor.format().is_xcdr2() => {
                (self.cursor.primitive()? != [0]).then_some(&mut *self.cursor)
            }
            _ => {
                found = self.cursor.parameter()?.map(|entry| entry.value);
                found.as_mut().filter(|value| value.remaining() != 0)
            }
        };
        cursor.map(value).transpose()
    }

    /// The discriminator of a union.
    #[inline(always)]
    pub fn discriminator(&mut self, holder: Primitive) -> Result<i64, Error> {
        let label = self.read(Tag::discriminator(holder), |cursor| Ok(cursor.label(holder)?))?;
        Ok(label.ok_or(Fault::Truncated)?)
    }

    /// Looks after the last member that was found, and then from the start.
    fn find(&mut self, id: u32) -> Result<Option<Cursor<'a>>, Fault> {
        for mut rest in [*self.cursor, self.first] {
            while let Some(entry) = rest.entry()? {
                if entry.id == Some(id) {
                    *self.cursor = rest;
                    return Ok(Some(entry.value).filter(|value| value.remaining() != 0));
                }
            }
        }
        Ok(None)
    }
}

//! The code for one member of a struct or a union.

use crate::attributes::MemberOptions;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Ident, Result, Type};

const MAX_ID: u32 = 0x0fff_ffff;

/// Hands out member ids.
pub struct Ids {
    next: u32,
    taken: Vec<u32>,
}

impl Ids {
    pub fn starting_at(next: u32) -> Self {
        Self { next, taken: (0..next).collect() }
    }

    pub fn take(&mut self, ident: &Ident, wanted: Option<u32>) -> Result<u32> {
        let id = wanted.unwrap_or(self.next);
        if id > MAX_ID || self.taken.contains(&id) {
            let reason = format!("id {id} is that of another member, or beyond 28 bits");
            return Err(Error::new(ident.span(), reason));
        }
        self.taken.push(id);
        self.next = id + 1;
        Ok(id)
    }

    /// A closure that tells whether an id has been handed out.
    pub fn test(&self) -> TokenStream {
        let taken = &self.taken;
        quote!(|id| [#(#taken),*].contains(&id))
    }
}

pub struct Member<'a> {
    pub options: MemberOptions,
    pub id: u32,
    /// Without the `Option` of an optional member.
    pub ty: &'a Type,
    pub is_optional: bool,
}

impl Member<'_> {
    fn bounds(&self) -> TokenStream {
        let bounds = &self.options.bounds;
        quote!(__cdr::Bounds(&[#(#bounds),*]))
    }

    pub fn tag(&self) -> TokenStream {
        let Self { id, ty, is_optional, options } = self;
        let must_understand = options.must_understand || options.is_key;
        quote!(__cdr::Tag {
            id: #id,
            form: <#ty as __cdr::DdsType>::FORM,
            is_optional: #is_optional,
            must_understand: #must_understand,
        })
    }

    pub fn describe(&self) -> TokenStream {
        let (Self { id, ty, is_optional, options }, bounds) = (self, self.bounds());
        let MemberOptions { name, is_key, must_understand, .. } = options;
        quote! {
            __cdr::Member::new(#name, <#ty as __cdr::DdsType>::describe(#bounds)?)
                .id(#id)
                .key(#is_key)
                .optional(#is_optional)
                .must_understand(#must_understand)
        }
    }

    pub fn default_value(&self) -> TokenStream {
        let ty = self.ty;
        quote!(<#ty as __cdr::DdsType>::default_value())
    }

    /// Writes the reference `value` to `encoder`.
    pub fn write(&self, extensibility: &TokenStream, value: TokenStream) -> TokenStream {
        let (name, tag, bounds) = (&self.options.name, self.tag(), self.bounds());
        quote! {
            encoder
                .member(#extensibility, #tag, |out| __cdr::DdsType::write(#value, out, #bounds))
                .map_err(|error| error.within(#name))?
        }
    }

    /// Reads from `members` into the reference `target`, and tells whether the sample lacks it.
    pub fn read_or_is_missing(&self, target: TokenStream) -> TokenStream {
        let (name, tag, bounds) = (&self.options.name, self.tag(), self.bounds());
        quote! {
            members
                .read(#tag, |cursor| __cdr::DdsType::read(#target, cursor, #bounds))
                .map_err(|error| error.within(#name))?
                .is_none()
        }
    }
}

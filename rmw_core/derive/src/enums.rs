//! Enums without fields.

use crate::attributes::{MemberOptions, TypeOptions};
use crate::Parts;
use proc_macro2::Span;
use quote::quote;
use syn::{DataEnum, Error, Ident, Result};

pub fn expand(ident: &Ident, options: &TypeOptions, data: &DataEnum) -> Result<Parts> {
    if let Some(variant) = data.variants.iter().find(|variant| !variant.fields.is_empty()) {
        let reason = "an enum with fields is a union, and needs #[dds(switch = TYPE)]";
        return Err(Error::new(variant.ident.span(), reason));
    }
    let Some(first) =
        data.variants.first().map(|first| &first.ident).filter(|_| !options.is_mutable)
    else {
        return Err(Error::new(Span::call_site(), "an enum needs a variant, and is not mutable"));
    };
    let TypeOptions { name, extensibility, .. } = options;
    let bit_bound = options.bit_bound.unwrap_or(32);
    let holder = quote!(__cdr::EnumType::holder_of(#bit_bound));
    let idents: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    let names = (data.variants.iter())
        .map(|variant| Ok(MemberOptions::parse(&variant.ident, &variant.attrs, &["name"])?.name))
        .collect::<Result<Vec<_>>>()?;
    Ok(Parts {
        constants: quote! {
            const FORM: __cdr::Form = __cdr::Form::Enum(#holder);
            const LITERALS: &'static [i64] = &[#(Self::#idents as i64),*];
        },
        describe: quote! {
            const _: () = ::core::assert!(
                #(#ident::#idents as i128 == #ident::#idents as i32 as i128)&&*,
                "the values of a DDS enum must fit an i32"
            );
            let literals = ::std::vec![#((#names.into(), Self::#idents as i32)),*];
            __cdr::EnumType::new(#name, #extensibility, #bit_bound, literals).map(__cdr::Type::Enum)
        },
        default: quote!(Self::#first),
        write: quote! {
            encoder.label(#holder, match self { #(Self::#idents => Self::#idents as i64),* });
            __Result::Ok(())
        },
        read: quote! {
            *self = match cursor.label(#holder)? {
                #(label if label == Self::#idents as i64 => Self::#idents,)*
                label => return __Result::Err(__cdr::Fault::Label(label).into()),
            };
            __Result::Ok(())
        },
    })
}

//! `#[derive(DdsType)]`. Use it through `petrel-dds`, with the feature `derive`.

mod attributes;
mod enums;
mod member;
mod structs;
mod unions;

use attributes::TypeOptions;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Result};

/// Makes a struct, an enum or a union a DDS type. Options go in `#[dds(...)]`.
///
/// | On | Option | Meaning |
/// |---|---|---|
/// | Any type | `name = "geometry::Point"` | The name in IDL, if it is not the Rust name |
/// | | `final`, `appendable`, `mutable` | Its extensibility; `final` unless given |
/// | | `crate = path` | Where `petrel_cdr` is, if not at `petrel_dds::cdr` |
/// | A struct or union | `nested` | As in IDL. A final type in a collection must agree with its peers on this. |
/// | An enum without fields | `bit_bound = 8` | Its size when serialized; 32 unless given |
/// | An enum with fields | `switch = u8` | It is a union with this discriminator |
/// | A field or variant | `name = "type"` | The name in IDL |
/// | A field or case | `id = 7` | Its member id; one more than the last unless given |
/// | | `bound = 64`, `bound(8, 64)` | Limits for its sequences and strings, the outermost first. 0 is none. |
/// | A field | `key`, `must_understand` | As in IDL |
/// | A case | `case = 1`, `case(1, 2)` | Its labels. The first is written. |
/// | | `default` | It has all other labels. Without a field, it stands for no member. |
#[proc_macro_derive(DdsType, attributes(dds))]
pub fn derive(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input)
        .and_then(|input| expand(&input))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// The parts of an `impl DdsType` that differ between the kinds of type.
struct Parts {
    constants: TokenStream,
    describe: TokenStream,
    default: TokenStream,
    write: TokenStream,
    read: TokenStream,
}

fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let refuse = |reason| Err(Error::new(input.ident.span(), reason));
    if !input.generics.params.is_empty() {
        return refuse("a DDS type has one name, so it cannot be generic");
    }
    let options = TypeOptions::parse(input)?;
    let Parts { constants, describe, default, write, read } =
        match (&input.data, &options.switch, options.bit_bound) {
            (Data::Struct(data), None, None) => structs::expand(&options, data)?,
            (Data::Enum(data), None, _) => enums::expand(&input.ident, &options, data)?,
            (Data::Enum(data), Some(switch), None) => unions::expand(&options, switch, data)?,
            (Data::Union(_), ..) => return refuse("for a DDS union, use an enum with `switch`"),
            _ => return refuse("`switch` is only for a union, and `bit_bound` only for an enum"),
        };
    let (ident, TypeOptions { name, extensibility, codec, .. }) = (&input.ident, &options);
    Ok(quote! {
        const _: () = {
            use #codec as __cdr;
            type __Result<T, E = __cdr::Error> = ::core::result::Result<T, E>;

            #[automatically_derived]
            impl __cdr::DdsType for #ident {
                const EXTENSIBILITY: __cdr::Extensibility = #extensibility;
                #constants

                fn describe(bounds: __cdr::Bounds) -> __Result<__cdr::Type, __cdr::TypeError> {
                    __cdr::describe_nested(#name, bounds, || { #describe })
                }

                #[inline]
                fn default_value() -> Self { #default }

                #[inline]
                fn write(&self, encoder: &mut __cdr::Encoder, _: __cdr::Bounds) -> __Result<()> {
                    #write
                }

                #[inline]
                fn read(&mut self, cursor: &mut __cdr::Cursor, _: __cdr::Bounds) -> __Result<()> {
                    #read
                }
            }
        };
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_has_no_meaning_in_dds_is_refused_with_its_cause() {
        for (source, cause) in [
            ("struct A<T> { a: T }", "cannot be generic"),
            ("struct A(u8);", "named fields"),
            ("#[dds(mutible)] struct A { a: u8 }", "expected name, final"),
            ("#[dds(final, mutable)] struct A { a: u8 }", "one extensibility"),
            ("struct A { #[dds(key)] a: Option<u8> }", "cannot be optional"),
            ("struct A { #[dds(case = 1)] a: u8 }", "expected one of: name, id"),
            ("struct A { #[dds(id = 1)] a: u8, #[dds(id = 1)] b: u8 }", "another member"),
            ("enum A { B(u8) }", "needs #[dds(switch"),
            ("#[dds(switch = u8)] enum A { B(u8) }", "needs `case` or `default`"),
            ("#[dds(switch = u8)] enum A { #[dds(case = 1)] B(u8, u8) }", "one unnamed field"),
            (
                "#[dds(switch = u8)] enum A { #[dds(case = 1)] B(#[dds(bound = 8)] String) }",
                "go on",
            ),
        ] {
            let error = super::expand(&syn::parse_str(source).unwrap()).unwrap_err().to_string();
            assert!(error.contains(cause), "{source}: {error}");
        }
    }
}

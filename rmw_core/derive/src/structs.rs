//! Structs.

use crate::attributes::{MemberOptions, TypeOptions};
use crate::member::{Ids, Member};
use crate::Parts;
use quote::quote;
use syn::{DataStruct, Error, Fields, GenericArgument, PathArguments, Result, Type};

/// The `T` of `Option<T>`.
fn optional(ty: &Type) -> Option<&Type> {
    let path = match ty {
        Type::Path(path) => path,
        // As a `macro_rules!` passes it on.
        Type::Group(group) => return optional(&group.elem),
        _ => return None,
    };
    let last = path.path.segments.last().filter(|last| last.ident == "Option")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    match arguments.args.first()? {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    }
}

pub fn expand(options: &TypeOptions, data: &DataStruct) -> Result<Parts> {
    if !matches!(data.fields, Fields::Named(_)) || data.fields.is_empty() {
        return Err(Error::new(data.struct_token.span, "a DDS struct needs named fields"));
    }
    let TypeOptions { name, extensibility, is_nested, .. } = options;
    let mut ids = Ids::starting_at(0);
    let (mut members, mut defaults, mut writes, mut reads) = (vec![], vec![], vec![], vec![]);
    for (field, ident) in data.fields.iter().filter_map(|f| Some((f, f.ident.as_ref()?))) {
        let allowed = ["name", "id", "bound", "key", "must_understand"];
        let options = MemberOptions::parse(ident, &field.attrs, &allowed)?;
        let inner = optional(&field.ty);
        if options.is_key && inner.is_some() {
            return Err(Error::new(ident.span(), "a key cannot be optional"));
        }
        let member = Member {
            id: ids.take(ident, options.id)?,
            ty: inner.unwrap_or(&field.ty),
            is_optional: inner.is_some(),
            options,
        };
        let mut default = member.default_value();
        let mut target = quote!(&mut self.#ident);
        let mut write = member.write(extensibility, quote!(&self.#ident));
        if member.is_optional {
            let (tag, present) = (member.tag(), member.write(extensibility, quote!(value)));
            target = quote!(self.#ident.get_or_insert_with(__cdr::DdsType::default_value));
            default = quote!(::core::option::Option::None);
            write = quote!(match &self.#ident {
                ::core::option::Option::Some(value) => #present,
                _ => encoder.absent(#extensibility, #tag)?,
            });
        }
        let is_missing = member.read_or_is_missing(target);
        reads.push(quote!(if #is_missing { self.#ident = #default; }));
        defaults.push(quote!(#ident: #default));
        members.push(member.describe());
        writes.push(write);
    }
    let has_id = ids.test();
    Ok(Parts {
        constants: quote!(
            const FORM: __cdr::Form = __cdr::Form::Aggregate;
        ),
        describe: quote! {
            __cdr::StructType::extensible(#name, #extensibility, ::std::vec![#(#members),*])
                .map(|ty| __cdr::Type::Struct(ty.nested(#is_nested)))
        },
        default: quote!(Self { #(#defaults),* }),
        write: quote!(encoder.aggregate(#extensibility, |encoder| { #(#writes;)* __Result::Ok(()) })),
        read: quote! {
            cursor.aggregate(#extensibility, #has_id, |members| { #(#reads)* __Result::Ok(()) })
        },
    })
}

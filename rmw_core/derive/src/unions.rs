//! Enums with fields: DDS's unions.

use crate::attributes::{MemberOptions, TypeOptions};
use crate::member::{Ids, Member};
use crate::Parts;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{DataEnum, Error, Fields, Ident, Result, Type, Variant};

struct Case<'a> {
    ident: &'a Ident,
    labels: Vec<TokenStream>,
    is_default: bool,
    member: Option<Member<'a>>,
}

impl<'a> Case<'a> {
    fn parse(variant: &'a Variant, ids: &mut Ids) -> Result<Self> {
        let (ident, allowed) = (&variant.ident, ["name", "id", "bound", "case", "default"]);
        let options = MemberOptions::parse(ident, &variant.attrs, &allowed)?;
        let labels: Vec<_> = options.labels.iter().map(|label| quote!((#label) as i64)).collect();
        let is_default = options.is_default;
        let refuse = |reason| Err(Error::new(ident.span(), reason));
        let member = match &variant.fields {
            _ if labels.is_empty() && !is_default => return refuse("it needs `case` or `default`"),
            Fields::Unit if labels.is_empty() => None,
            Fields::Unnamed(fields) if fields.unnamed.len() == 1 => {
                if fields.unnamed[0].attrs.iter().any(|each| each.path().is_ident("dds")) {
                    return refuse("a case's options go on its variant, not on its field");
                }
                let (id, ty) = (ids.take(ident, options.id)?, &fields.unnamed[0].ty);
                Some(Member { options, id, ty, is_optional: false })
            }
            _ => return refuse("a case has one unnamed field; only `default` may have none"),
        };
        Ok(Self { ident, labels, is_default, member })
    }

    fn default_value(&self) -> TokenStream {
        let (ident, value) = (self.ident, self.member.iter().map(Member::default_value));
        quote!(Self::#ident #((#value))*)
    }

    fn describe(&self) -> Option<TokenStream> {
        let (Self { labels, is_default, .. }, member) = (self, self.member.as_ref()?.describe());
        Some(quote! {
            __cdr::Case { member: #member, labels: ::std::vec![#(#labels),*], is_default: #is_default }
        })
    }

    /// An arm of a match on the value.
    fn write(&self, extensibility: &TokenStream, spare_label: &TokenStream) -> TokenStream {
        let (ident, label) = (self.ident, self.labels.first().unwrap_or(spare_label));
        let binding = self.member.iter().map(|_| quote!(value));
        let member = self.member.iter().map(|member| member.write(extensibility, quote!(value)));
        quote!(Self::#ident #((#binding))* => {
            encoder.discriminator(#extensibility, __HOLDER, #label)?;
            #(#member;)*
        })
    }

    fn read(&self) -> TokenStream {
        let (ident, default) = (self.ident, self.default_value());
        let Some(member) = &self.member else { return quote!(*self = #default) };
        let is_missing = member.read_or_is_missing(quote!(value));
        quote!({
            if !::core::matches!(self, Self::#ident(_)) {
                *self = #default;
            }
            #[allow(irrefutable_let_patterns)]
            if let Self::#ident(value) = self {
                if #is_missing {
                    *self = #default;
                }
            }
        })
    }
}

/// A match on `label`, with `arm` for each case, and `otherwise` unless one is the default.
fn select(cases: &[Case], arm: fn(&Case) -> TokenStream, otherwise: TokenStream) -> TokenStream {
    let arms = cases.iter().filter(|case| !case.is_default).map(|case| {
        let (labels, arm) = (&case.labels, arm(case));
        quote!(_ if #(label == #labels)||* => #arm,)
    });
    let otherwise = cases.iter().find(|case| case.is_default).map_or(otherwise, arm);
    quote!(match label { #(#arms)* _ => #otherwise })
}

pub fn expand(options: &TypeOptions, switch: &Type, data: &DataEnum) -> Result<Parts> {
    let TypeOptions { name, extensibility, is_nested, .. } = options;
    let mut ids = Ids::starting_at(options.is_mutable.into());
    let cases = (data.variants.iter())
        .map(|variant| Case::parse(variant, &mut ids))
        .collect::<Result<Vec<_>>>()?;
    let defaults = cases.iter().filter(|case| case.is_default).count();
    let Some(first) = cases.iter().find(|case| case.member.is_some() && defaults <= 1) else {
        let reason = "a union needs a case with a field, and has at most one default";
        return Err(Error::new(data.enum_token.span, reason));
    };
    let holder = quote! {
        const __HOLDER: __cdr::Primitive = match <#switch as __cdr::DdsType>::FORM.label_holder() {
            ::core::option::Option::Some(holder) => holder,
            _ => ::core::panic!("a union switches on an integer, a bool, a char or an enum"),
        };
    };
    let labels = cases.iter().flat_map(|case| &case.labels);
    let spare_label = quote!(__cdr::unused_label::<#switch>(&[#(#labels),*])?);
    let described = cases.iter().filter_map(Case::describe);
    let writes = cases.iter().map(|case| case.write(extensibility, &spare_label));
    let unknown = quote!(return __Result::Err(__cdr::Fault::Label(label).into()));
    let (read, has_id) = (select(&cases, |case| case.read(), unknown), ids.test());
    let default = select(&cases, |case| case.default_value(), first.default_value());
    Ok(Parts {
        constants: quote!(
            const FORM: __cdr::Form = __cdr::Form::Aggregate;
        ),
        describe: quote! {
            let switch = <#switch as __cdr::DdsType>::describe(__cdr::Bounds::NONE)?;
            __cdr::UnionType::new(#name, #extensibility, switch, ::std::vec![#(#described),*])
                .map(|ty| __cdr::Type::Union(ty.nested(#is_nested)))
        },
        default: quote! {
            let label = <#switch as __cdr::DdsType>::LITERALS.first().copied().unwrap_or(0);
            #default
        },
        write: quote! {
            #holder
            encoder.aggregate(#extensibility, |encoder| {
                match self { #(#writes)* }
                __Result::Ok(())
            })
        },
        read: quote! {
            #holder
            cursor.aggregate(#extensibility, #has_id, |members| {
                let label = members.discriminator(__HOLDER)?;
                #read
                __Result::Ok(())
            })
        },
    })
}

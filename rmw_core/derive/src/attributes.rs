//! What `#[dds(...)]` says.

use proc_macro2::TokenStream;
use quote::{quote, ToTokens};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::Parse;
use syn::{Attribute, DeriveInput, Expr, Ident, LitInt, LitStr, Path, Result, Token, Type};

pub struct TypeOptions {
    pub name: String,
    pub extensibility: TokenStream,
    pub is_mutable: bool,
    pub is_nested: bool,
    pub codec: TokenStream,
    pub switch: Option<Type>,
    pub bit_bound: Option<u16>,
}

/// Of a field or a variant.
#[derive(Default)]
pub struct MemberOptions {
    pub name: String,
    pub id: Option<u32>,
    pub bounds: Vec<Expr>,
    pub is_key: bool,
    pub must_understand: bool,
    pub labels: Vec<Expr>,
    pub is_default: bool,
}

fn each_option(
    attributes: &[Attribute],
    mut apply: impl FnMut(&str, &ParseNestedMeta) -> Result<()>,
) -> Result<()> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("dds")).try_for_each(|list| {
        list.parse_nested_meta(|meta| apply(&meta.path.to_token_stream().to_string(), &meta))
    })
}

/// `= one` or `(one, two)`.
fn values(meta: &ParseNestedMeta) -> Result<Vec<Expr>> {
    if meta.input.peek(Token![=]) {
        return Ok(vec![meta.value()?.parse()?]);
    }
    let list;
    syn::parenthesized!(list in meta.input);
    Ok(list.parse_terminated(Expr::parse, Token![,])?.into_iter().collect())
}

impl TypeOptions {
    pub fn parse(input: &DeriveInput) -> Result<Self> {
        let mut options = Self {
            name: input.ident.unraw().to_string(),
            extensibility: quote!(__cdr::Extensibility::Final),
            is_mutable: false,
            is_nested: false,
            codec: quote!(::petrel_dds::cdr),
            switch: None,
            bit_bound: None,
        };
        let mut has_extensibility = false;
        each_option(&input.attrs, |option, meta| {
            match option {
                "name" => options.name = meta.value()?.parse::<LitStr>()?.value(),
                "crate" => options.codec = meta.value()?.parse::<Path>()?.into_token_stream(),
                "switch" => options.switch = Some(meta.value()?.parse()?),
                "bit_bound" => {
                    options.bit_bound = Some(meta.value()?.parse::<LitInt>()?.base10_parse()?);
                }
                "final" | "appendable" | "mutable"
                    if std::mem::replace(&mut has_extensibility, true) =>
                {
                    return Err(meta.error("a type has one extensibility"));
                }
                "nested" => options.is_nested = true,
                "final" => {}
                "appendable" => options.extensibility = quote!(__cdr::Extensibility::Appendable),
                "mutable" => {
                    options.extensibility = quote!(__cdr::Extensibility::Mutable);
                    options.is_mutable = true;
                }
                _ => {
                    let known =
                        "name, final, appendable, mutable, nested, switch, bit_bound or crate";
                    return Err(meta.error(format_args!("expected {known}")));
                }
            }
            Ok(())
        })?;
        Ok(options)
    }
}

impl MemberOptions {
    pub fn parse(ident: &Ident, attributes: &[Attribute], allowed: &[&str]) -> Result<Self> {
        let mut options = Self { name: ident.unraw().to_string(), ..Self::default() };
        each_option(attributes, |option, meta| {
            match allowed.iter().copied().find(|known| *known == option) {
                Some("name") => options.name = meta.value()?.parse::<LitStr>()?.value(),
                Some("id") => options.id = Some(meta.value()?.parse::<LitInt>()?.base10_parse()?),
                Some("bound") => options.bounds = values(meta)?,
                Some("key") => options.is_key = true,
                Some("must_understand") => options.must_understand = true,
                Some("case") => options.labels = values(meta)?,
                Some("default") => options.is_default = true,
                _ => return Err(meta.error(format!("expected one of: {}", allowed.join(", ")))),
            }
            Ok(())
        })?;
        Ok(options)
    }
}

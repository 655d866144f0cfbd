//! A type as IDL text.

use crate::describe::{dimensions, parts};
use petrel_cdr::{EnumType, Extensibility, Member, Primitive, StructType, Type, UnionType};
use std::collections::HashSet;
use std::sync::Arc;

/// The declarations of `ty` and of the types inside it, each before its first use. Control
/// characters in names are escaped.
pub fn idl(ty: &Arc<StructType>) -> String {
    let mut printer = Printer::default();
    printer.declare(&Type::Struct(ty.clone()));
    printer.declarations.join("\n")
}

#[derive(Default)]
struct Printer {
    declarations: Vec<String>,
    declared: HashSet<String>,
}

fn spelling(primitive: Primitive) -> &'static str {
    match primitive {
        Primitive::Bool => "boolean",
        Primitive::Byte => "octet",
        Primitive::Char => "char",
        Primitive::WChar => "wchar",
        Primitive::I8 => "int8",
        Primitive::U8 => "uint8",
        Primitive::I16 => "int16",
        Primitive::U16 => "uint16",
        Primitive::I32 => "int32",
        Primitive::U32 => "uint32",
        Primitive::I64 => "int64",
        Primitive::U64 => "uint64",
        Primitive::F32 => "float",
        Primitive::F64 => "double",
        Primitive::LongDouble => "long double",
    }
}

fn annotation(extensibility: Extensibility) -> String {
    format!("@{extensibility:?}").to_lowercase()
}

fn indent(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| ["  ", line.as_ref(), "\n"].concat()).collect()
}

fn name_of(ty: &Type) -> Option<String> {
    let name = match ty {
        Type::Struct(ty) => ty.name(),
        Type::Union(ty) => ty.name(),
        Type::Enum(ty) => ty.name(),
        _ => return None,
    };
    Some(name.escape_debug().to_string())
}

fn label(discriminator: &Type, value: i64) -> String {
    let scope = name_of(discriminator).unwrap_or_default();
    let scope = &scope[..scope.rfind("::").map_or(0, |end| end + 2)];
    match discriminator {
        Type::Enum(ty) => {
            ty.name_of(value).map(|literal| format!("::{scope}{}", literal.escape_debug()))
        }
        Type::Primitive(Primitive::Bool) => Some((value != 0).to_string().to_uppercase()),
        Type::Primitive(Primitive::Char) => Some(format!("'\\x{value:02x}'")),
        _ => None,
    }
    .unwrap_or_else(|| value.to_string())
}

fn enumeration(ty: &EnumType, name: &str) -> String {
    let mut next = 0;
    let literals = ty.literals().iter().map(|(literal, value)| {
        let is_implied = std::mem::replace(&mut next, value.wrapping_add(1)) == *value;
        let value = if is_implied { String::new() } else { format!("@value({value}) ") };
        format!("{value}{}", literal.escape_debug())
    });
    let literals = indent(literals.collect::<Vec<_>>().join(",\n").lines());
    let bound = match ty.bit_bound() {
        32 => String::new(),
        bits => format!(" @bit_bound({bits})"),
    };
    format!("{}{bound}\nenum {name} {{\n{literals}}};\n", annotation(ty.extensibility()))
}

impl Printer {
    fn declare(&mut self, ty: &Type) {
        let name = name_of(ty);
        if name.as_ref().is_some_and(|name| !self.declared.insert(name.clone())) {
            return;
        }
        parts(ty).into_iter().for_each(|part| self.declare(part));
        let Some(name) = name else { return };
        let mut scopes = name.rsplit("::");
        let name = scopes.next().unwrap_or_default();
        let text = match ty {
            Type::Struct(ty) => self.structure(ty, name),
            Type::Union(ty) => self.union(ty, name),
            Type::Enum(ty) => enumeration(ty, name),
            _ => return,
        };
        let (mut open, mut close) = (String::new(), Vec::new());
        for module in scopes {
            open.insert_str(0, &format!("module {module} {{ "));
            close.push("};");
        }
        self.declarations.push(match open.trim_end() {
            "" => text,
            open => format!("{open}\n{}{}\n", indent(text.lines()), close.join(" ")),
        });
    }

    fn specifier(&mut self, ty: &Type) -> String {
        let with = |bound: &Option<u32>, before: &str, after: &str| {
            bound.map(|bound| format!("{before}{bound}{after}")).unwrap_or_default()
        };
        match ty {
            Type::Primitive(primitive) => spelling(*primitive).into(),
            Type::String { bound } => format!("string{}", with(bound, "<", ">")),
            Type::WString { bound } => format!("wstring{}", with(bound, "<", ">")),
            Type::Sequence { element, bound } => {
                let inside = self.specifier(element) + &with(bound, ", ", "");
                format!("sequence<{inside}{}>", if inside.ends_with('>') { " " } else { "" })
            }
            // Only an array that has a name can be a sequence's element.
            Type::Array { .. } => {
                let index = self.declarations.len();
                self.declarations.push(String::new());
                let declarator = self.declarator(ty, &format!("Array{index}"));
                self.declarations.remove(index);
                self.declarations.push(format!("typedef {declarator};\n"));
                format!("::Array{index}")
            }
            _ => format!("::{}", name_of(ty).unwrap_or_default()),
        }
    }

    fn declarator(&mut self, ty: &Type, name: &str) -> String {
        let lengths: Vec<_> = dimensions(ty).iter().map(|len| format!("[{len}]")).collect();
        format!("{} {}{}", self.specifier(ty.flattened().0), name.escape_debug(), lengths.concat())
    }

    /// `next_id` is the id that the member would have without an annotation.
    fn member(&mut self, member: &Member, next_id: &mut u32) -> String {
        let id = format!("@id({}) ", member.id);
        let annotations = [
            (std::mem::replace(next_id, member.id + 1) != member.id, id.as_str()),
            (member.is_key, "@key "),
            (member.is_optional, "@optional "),
            (member.must_understand, "@must_understand "),
        ];
        let annotations = annotations.map(|(applies, text)| if applies { text } else { "" });
        format!("{}{};", annotations.concat(), self.declarator(&member.ty, &member.name))
    }

    fn structure(&mut self, ty: &StructType, name: &str) -> String {
        let mut next_id = 0;
        let members = indent(ty.members().iter().map(|member| self.member(member, &mut next_id)));
        format!("{}\nstruct {name} {{\n{members}}};\n", annotation(ty.extensibility()))
    }

    fn union(&mut self, ty: &UnionType, name: &str) -> String {
        let (mut next_id, switch) = (0, self.specifier(ty.discriminator()));
        let cases = indent(ty.cases().iter().map(|case| {
            let labels = case.labels.iter().map(|value| label(ty.discriminator(), *value));
            let labels: Vec<_> = labels.map(|label| format!("case {label}: ")).collect();
            let default = if case.is_default { "default: " } else { "" };
            format!("{}{default}{}", labels.concat(), self.member(&case.member, &mut next_id))
        }));
        let annotation = annotation(ty.extensibility());
        format!("{annotation}\nunion {name} switch ({switch}) {{\n{cases}}};\n")
    }
}

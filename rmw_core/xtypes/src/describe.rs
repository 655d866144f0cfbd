//! From a type to its type objects.

use crate::object::name_hash;
use crate::wire::{flag, kind, to_vec, type_flags, Outcome, Write, NAME_BOUND, PRIMITIVES};
use crate::{Equivalence, Family, Objects, TypeId, TypeInformation, TypeObject};
use petrel_cdr::{Encoder, EnumType, Error, Extensibility, Fault, Member, Primitive};
use petrel_cdr::{StructType, Type, UnionType};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// A flag of a struct or a union.
const IS_NESTED: u16 = 1 << 3;

/// A type's minimal and complete type objects, with those of all the types inside it.
#[derive(Debug)]
pub struct Description {
    ty: Arc<StructType>,
    minimal: TypeId,
    complete: TypeId,
    objects: Objects,
    /// What each object refers to directly.
    references: HashMap<TypeId, Vec<TypeId>>,
}

impl Description {
    /// # Errors
    /// A name has more than 256 bytes, or a union's label more than 32 bits.
    pub fn new(ty: &Arc<StructType>) -> Result<Self, Error> {
        let (mut objects, mut references) = (Objects::new(), HashMap::new());
        let [minimal, complete] =
            [Equivalence::Minimal, Equivalence::Complete].map(|equivalence| {
                let (objects, references) = (&mut objects, &mut references);
                let mut writer = Writer { equivalence, ids: HashMap::new(), objects, references };
                writer.add(&Type::Struct(ty.clone())).map(|id| id.expect("a struct has an object"))
            });
        Ok(Self { ty: ty.clone(), minimal: minimal?, complete: complete?, objects, references })
    }

    pub fn ty(&self) -> &Arc<StructType> {
        &self.ty
    }

    pub fn id(&self, equivalence: Equivalence) -> TypeId {
        match equivalence {
            Equivalence::Minimal => self.minimal,
            Equivalence::Complete => self.complete,
        }
    }

    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// The object of `id`, then all that it depends on, depth first. Empty if `id` is not here.
    pub fn closure(&self, id: TypeId) -> Vec<&TypeObject> {
        let (mut found, mut seen, mut stack) = (Vec::new(), HashSet::new(), vec![id]);
        while let Some(id) = stack.pop() {
            if let Some(object) = self.objects.get(&id).filter(|_| seen.insert(id)) {
                found.push(object);
                stack.extend(self.references[&id].iter().rev());
            }
        }
        found
    }

    /// Whether Cyclone DDS 0.10 takes the objects for valid. If not, they can crash it.
    pub fn is_portable(&self) -> bool {
        is_portable(&Type::Struct(self.ty.clone()))
    }

    /// What an endpoint announces, with no objects in it.
    pub fn information(&self) -> TypeInformation {
        let family = |id| Some(Family::of(&self.closure(id)));
        let (minimal, complete) = (family(self.minimal), family(self.complete));
        TypeInformation { minimal, complete, objects: None }
    }
}

/// Writes the objects of one equivalence.
struct Writer<'d> {
    equivalence: Equivalence,
    /// By the address of a struct, union or enum.
    ids: HashMap<*const (), TypeId>,
    objects: &'d mut Objects,
    references: &'d mut HashMap<TypeId, Vec<TypeId>>,
}

/// The type itself, or the element of its innermost collection.
fn innermost(mut ty: &Type) -> &Type {
    while let Type::Array { element, .. } | Type::Sequence { element, .. } = ty {
        ty = element;
    }
    ty
}

fn address(ty: &Type) -> Option<*const ()> {
    match innermost(ty) {
        Type::Struct(ty) => Some(Arc::as_ptr(ty).cast()),
        Type::Union(ty) => Some(Arc::as_ptr(ty).cast()),
        Type::Enum(ty) => Some(Arc::as_ptr(ty).cast()),
        _ => None,
    }
}

/// The type's own types: those of its members, after any discriminator.
pub(crate) fn parts(ty: &Type) -> Vec<&Type> {
    match ty {
        Type::Struct(ty) => ty.members().iter().map(|member| &member.ty).collect(),
        Type::Union(ty) => {
            let cases = ty.cases().iter().map(|case| &case.member.ty);
            [ty.discriminator()].into_iter().chain(cases).collect()
        }
        Type::Array { element, .. } | Type::Sequence { element, .. } => vec![element],
        _ => Vec::new(),
    }
}

fn is_portable(ty: &Type) -> bool {
    match ty {
        Type::Primitive(Primitive::I8 | Primitive::U8) | Type::WString { .. } => false,
        Type::Enum(ty) => ty.extensibility() != Extensibility::Mutable,
        _ => u32::try_from(ty.flattened().1).is_ok() && parts(ty).into_iter().all(is_portable),
    }
}

fn flag_if(is_set: bool, flag: u16) -> u16 {
    u16::from(is_set) * flag
}

impl Writer<'_> {
    /// Adds the objects that `ty` needs, and returns the one that its identifier refers to.
    fn add(&mut self, ty: &Type) -> Result<Option<TypeId>, Error> {
        let Some(address) = address(ty) else { return Ok(None) };
        if let Some(id) = self.ids.get(&address) {
            return Ok(Some(*id));
        }
        let ty = innermost(ty);
        let added = parts(ty).into_iter().filter_map(|part| self.add(part).transpose());
        let references = added.collect::<Result<_, _>>()?;
        let body = |out: &mut Encoder| {
            out.octets(&[self.equivalence as u8]);
            match ty {
                Type::Struct(ty) => self.structure(ty, out),
                Type::Union(ty) => self.union(ty, out),
                Type::Enum(ty) => self.enumeration(ty, out),
                _ => unreachable!("nothing else has an address"),
            }
        };
        let object = TypeObject::new(self.equivalence, to_vec(|out| out.delimited(body))?);
        let id = object.id();
        self.ids.insert(address, id);
        self.objects.insert(id, object);
        self.references.insert(id, references);
        Ok(Some(id))
    }

    fn structure(&self, ty: &StructType, out: &mut Encoder) -> Outcome {
        out.octets(&[kind::STRUCT]);
        out.u16(type_flags(ty.extensibility()) | flag_if(ty.is_nested(), IS_NESTED));
        out.delimited(|out| {
            // The base type.
            out.octets(&[kind::NONE]);
            self.type_name(ty.name(), out)
        })?;
        out.list(ty.members(), |out, member| {
            let flags = flag_if(member.is_optional, flag::OPTIONAL)
                | flag_if(member.must_understand || member.is_key, flag::MUST_UNDERSTAND)
                | flag_if(member.is_key, flag::KEY);
            self.member(member, flags, out, |_| Ok(()))
        })
    }

    fn union(&self, ty: &UnionType, out: &mut Encoder) -> Outcome {
        out.octets(&[kind::UNION]);
        out.u16(type_flags(ty.extensibility()) | flag_if(ty.is_nested(), IS_NESTED));
        out.delimited(|out| self.type_name(ty.name(), out))?;
        out.delimited(|out| {
            out.u16(flag::DISCARD | flag::MUST_UNDERSTAND);
            self.identifier(ty.discriminator(), out);
            self.no_annotations(out);
            Ok(())
        })?;
        out.list(ty.cases(), |out, case| {
            self.member(&case.member, flag_if(case.is_default, flag::DEFAULT), out, |out| {
                out.length(case.labels.len(), None)?;
                for &label in &case.labels {
                    if ty.holder().size() > 4 && i32::try_from(label).is_err() {
                        return Err(Fault::Label(label).into());
                    }
                    out.u32(label as u32);
                }
                Ok(())
            })
        })
    }

    fn enumeration(&self, ty: &EnumType, out: &mut Encoder) -> Outcome {
        out.octets(&[kind::ENUM]);
        out.u16(type_flags(ty.extensibility()));
        out.delimited(|out| {
            out.u16(ty.bit_bound());
            self.type_name(ty.name(), out)
        })?;
        let mut literals: Vec<_> = ty.literals().iter().collect();
        literals.sort_unstable_by_key(|(_, value)| *value);
        out.list(&literals, |out, (name, value)| {
            out.delimited(|out| {
                out.delimited(|out| {
                    out.u32(*value as u32);
                    out.u16(0);
                    Ok(())
                })?;
                self.member_name(name, out)
            })
        })
    }

    fn member(
        &self,
        member: &Member,
        flags: u16,
        out: &mut Encoder,
        labels: impl FnOnce(&mut Encoder) -> Outcome,
    ) -> Outcome {
        let written = out.delimited(|out| {
            out.u32(member.id);
            out.u16(flag::DISCARD | flags);
            self.identifier(&member.ty, out);
            labels(out)?;
            self.member_name(&member.name, out)
        });
        written.map_err(|error| error.within(&member.name))
    }

    fn identifier(&self, ty: &Type, out: &mut Encoder) {
        let (small, bounds, element) = match ty {
            Type::Primitive(primitive) => {
                let kind = PRIMITIVES.iter().position(|each| *each == Some(*primitive));
                return out.octets(&[kind.expect("all are listed") as u8]);
            }
            Type::String { bound } => (kind::SMALL_STRING, vec![bound.unwrap_or(0)], None),
            Type::WString { bound } => (kind::SMALL_WSTRING, vec![bound.unwrap_or(0)], None),
            Type::Sequence { element, bound } => {
                (kind::SMALL_SEQUENCE, vec![bound.unwrap_or(0)], Some(&**element))
            }
            Type::Array { .. } => (kind::SMALL_ARRAY, dimensions(ty), Some(ty.flattened().0)),
            _ => return self.ids[&address(ty).expect("it has a name")].write(out),
        };
        let is_large = bounds.iter().any(|bound| *bound > u8::MAX.into());
        out.octets(&[small + u8::from(is_large)]);
        if element.is_some() {
            out.octets(&[address(ty).map_or(kind::BOTH, |_| self.equivalence as u8)]);
            out.u16(flag::DISCARD);
        }
        if small == kind::SMALL_ARRAY {
            out.u32(bounds.len() as u32);
        }
        for bound in bounds {
            match is_large {
                true => out.u32(bound),
                false => out.octets(&[bound as u8]),
            }
        }
        element.into_iter().for_each(|element| self.identifier(element, out));
    }

    /// The two optional lists of annotations that most parts of a complete object have.
    fn no_annotations(&self, out: &mut Encoder) {
        if self.equivalence == Equivalence::Complete {
            out.octets(&[0, 0]);
        }
    }

    fn type_name(&self, name: &str, out: &mut Encoder) -> Outcome {
        self.no_annotations(out);
        match self.equivalence {
            Equivalence::Minimal => Ok(()),
            Equivalence::Complete => out.string(name.as_bytes().into(), Some(NAME_BOUND)),
        }
    }

    fn member_name(&self, name: &str, out: &mut Encoder) -> Outcome {
        match self.equivalence {
            Equivalence::Minimal => out.octets(&name_hash(name)),
            Equivalence::Complete => out.string(name.as_bytes().into(), Some(NAME_BOUND))?,
        }
        self.no_annotations(out);
        Ok(())
    }
}

/// The lengths of an array, the outermost first. Empty for any other type.
pub(crate) fn dimensions(mut ty: &Type) -> Vec<u32> {
    let mut lengths = Vec::new();
    while let Type::Array { element, len } = ty {
        lengths.push(*len);
        ty = element;
    }
    lengths
}

//! Type objects and type information, against those that Cyclone's IDL compiler makes.

use crate::random::Generator;
use petrel_cdr::{ByteOrder, Cursor, Format, StructType, Version};
use petrel_xtypes::*;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

/// The C code that idlc generates.
struct Compiled(String);

impl Compiled {
    fn new(name: &str, idl: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let source = folder.join(name).with_extension("idl");
        std::fs::write(&source, idl).unwrap();
        let output = Command::new("idlc").arg(&source).current_dir(folder).output();
        let output = output.expect("idlc is missing; Debian has it in cyclonedds-tools");
        assert!(output.status.success(), "{output:?}");
        Self(std::fs::read_to_string(source.with_extension("c")).unwrap())
    }

    fn bytes(&self, kind: &str, name: &str) -> Vec<u8> {
        let start = format!("#define TYPE_{kind}_CDR_{} (", name.replace("::", "_"));
        let array = self.0.split_once(&start).expect(&start).1.split_once('}').unwrap().0;
        array.split("0x").skip(1).map(|hex| u8::from_str_radix(&hex[..2], 16).unwrap()).collect()
    }

    fn objects(&self, name: &str) -> Objects {
        let bytes = self.bytes("MAP", name);
        let format = Format { version: Version::Xcdr2, order: ByteOrder::Little };
        let mut cursor = Cursor::new(bytes[..].into(), format);
        let lists = [(); 2].map(|()| TypeObject::read_list(&mut cursor).unwrap());
        lists.concat().into_iter().map(|object| (object.id(), object)).collect()
    }

    /// From the minimal objects, and from the complete ones.
    fn types(&self, name: &str) -> [Arc<StructType>; 2] {
        let all =
            TypeInformation::from_bytes(&self.bytes("INFO", name), ByteOrder::Little).unwrap();
        [all.minimal, all.complete].map(|family| {
            match resolve(family.unwrap().root.0, &self.objects(name)).unwrap() {
                Resolution::Done { ty, .. } => ty,
                missing => panic!("{missing:?}"),
            }
        })
    }
}

#[test]
fn seeded_types_have_the_bytes_that_idlc_gives_them_and_come_back_from_those() {
    let mut generator = Generator::new(1);
    let types: Vec<_> = (0..100).map(|_| generator.topic_type()).collect();
    let compiled = Compiled::new("seeded", &types.iter().map(idl).collect::<String>());
    for ty in &types {
        let (description, name) = (Description::new(ty).unwrap(), ty.name());
        assert!(*description.objects() == compiled.objects(name), "{}", idl(ty));
        assert_eq!(description.information().to_bytes().unwrap(), compiled.bytes("INFO", name));
        assert!(description.is_portable());
        let [minimal, complete] = compiled.types(name);
        assert_eq!(complete, *ty);
        let minimal_id = |ty| Description::new(ty).unwrap().id(Equivalence::Minimal);
        assert_eq!(minimal_id(&minimal), minimal_id(ty));
        for version in [Version::Xcdr1, Version::Xcdr2] {
            assert_eq!(check_assignable(ty, &minimal, version), Ok(()));
            assert_eq!(check_assignable(&minimal, ty, version), Ok(()));
        }
    }
}

#[test]
fn aliases_bitmasks_base_types_and_annotations_are_seen_through() {
    let compiled = Compiled::new("peer", include_str!("../../../../test/xtypes/types.idl"));
    let [minimal, complete] = compiled.types("lab::Report");
    let text = idl(&complete).split_whitespace().collect::<Vec<_>>().join(" ");
    let expected = [
        "@final struct Bitmask { uint8 bits; };",
        "module lab { @final enum Mode { IDLE, @value(5) BUSY }; };",
        "module lab { @final struct Point { double x; double y; }; };",
        "module lab { @appendable union Task switch (::lab::Mode) {",
        "case ::lab::BUSY: sequence<::lab::Point> path; default: boolean is_parked; }; };",
        "module lab { @mutable struct Report { @id(7) @key uint32 robot; string<16> name;",
        "@id(67128063) int16 grid[2][2]; @id(20) uint8 faults; sequence<::Bitmask> history;",
        "@optional int64 stamp; @optional float charge; ::lab::Task payload;",
        "sequence<octet> blob; char grade; }; };",
    ];
    assert_eq!(text, expected.join(" "));
    assert_eq!(check_assignable(&complete, &minimal, Version::Xcdr2), Ok(()));

    let ([shape, _], [_, extended]) =
        (compiled.types("ShapeType"), compiled.types("ShapeExtendedType"));
    assert_eq!(check_assignable(&shape, &extended, Version::Xcdr2), Ok(()));
    assert_eq!(check_assignable(&extended, &shape, Version::Xcdr1), Ok(()));
}

#[test]
fn what_cyclone_takes_for_invalid_is_not_portable_at_any_depth() {
    use petrel_cdr::{Member, Primitive, Type};
    let holding = |ty: Type| StructType::new("T", vec![Member::new("m", ty)]).unwrap();
    let vast = Type::from(Primitive::Byte).array(1 << 16).array(1 << 16);
    for ty in [Primitive::I8.into(), Primitive::U8.into(), Type::WString { bound: None }, vast] {
        let outer = holding(Type::Struct(holding(ty.sequence(None))).array(2));
        let description = Description::new(&outer).unwrap();
        assert!(!description.is_portable());
        assert!(description.objects().values().all(TypeObject::is_fixed));
    }
}

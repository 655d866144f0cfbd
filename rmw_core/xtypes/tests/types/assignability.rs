use petrel_cdr::Extensibility::{self, Appendable, Final, Mutable};
use petrel_cdr::Primitive::{Byte, F32, I16, I32, U8};
use petrel_cdr::{Case, EnumType, Member, StructType, Type, UnionType, Version};
use petrel_xtypes::check_assignable;

fn int(name: &str) -> Member {
    Member::new(name, I32)
}

fn of<const N: usize>(extensibility: Extensibility, members: [Member; N]) -> Type {
    Type::Struct(StructType::extensible("T", extensibility, members.into()).unwrap())
}

fn holding(ty: impl Into<Type>) -> Type {
    of(Final, [Member::new("m", ty), int("last")])
}

fn keyed_by(ty: Type) -> Type {
    of(Final, [Member::new("m", ty).key(true)])
}

fn text(bound: u32) -> Type {
    Type::String { bound: Some(bound) }
}

fn literals(extensibility: Extensibility, names: &str) -> Type {
    let literals = names.chars().zip(0..).map(|(name, value)| (name.into(), value)).collect();
    Type::Enum(EnumType::new("E", extensibility, 32, literals).unwrap())
}

/// Label 0 stands for the default.
fn cases<const N: usize>(extensibility: Extensibility, cases: [(i64, Member); N]) -> Type {
    let cases = cases.map(|(label, member)| Case {
        member,
        labels: (label != 0).then_some(label).into_iter().collect(),
        is_default: label == 0,
    });
    Type::Union(UnionType::new("U", extensibility, I32.into(), cases.into()).unwrap())
}

fn verdict(reader: &Type, writer: &Type, version: Version) -> String {
    let (Type::Struct(reader), Type::Struct(writer)) = (reader, writer) else { unreachable!() };
    check_assignable(reader, writer, version).err().map(|no| no.to_string()).unwrap_or_default()
}

/// In both directions. An empty `expected` means assignable.
#[track_caller]
fn check(one: Type, other: Type, expected: &str) {
    assert_eq!(verdict(&one, &other, Version::Xcdr2), expected);
    assert_eq!(verdict(&other, &one, Version::Xcdr2).is_empty(), expected.is_empty());
}

#[test]
fn a_struct_evolves_as_far_as_its_extensibility_allows() {
    let (a, b) = (|| int("a").id(0), || int("b").id(1));
    check(of(Final, [a()]), of(Final, [a(), b()]), "the type has another number of members");
    check(of(Final, [a()]), of(Appendable, [a()]), "the type has another extensibility");
    check(of(Appendable, [a()]), of(Appendable, [a(), b()]), "");
    check(of(Appendable, [a(), b()]), of(Appendable, [b(), a()]), "member 'a' has another id");
    check(of(Mutable, [a(), b()]), of(Mutable, [b(), int("c")]), "");
    check(of(Mutable, [a()]), of(Mutable, [b()]), "the type has no member in common");
    check(of(Mutable, [a()]), of(Mutable, [int("z")]), "member 'a' has another name");
    check(of(Mutable, [a(), b()]), of(Mutable, [a(), b().id(2)]), "member 'b' has another id");
    check(of(Mutable, [a()]), of(Mutable, [a().optional(true)]), "");
    let optional = of(Appendable, [a().optional(true)]);
    check(of(Appendable, [a()]), optional, "member 'a' is optional on one side");
    let needed = of(Mutable, [a(), b().must_understand(true)]);
    check(of(Mutable, [a()]), needed, "member 'b' is needed, but one side lacks it");
}

#[test]
fn members_keep_their_types_but_not_their_bounds() {
    check(holding(I32), holding(F32), "member 'm' has another type");
    check(holding(I32), holding(I16), "member 'm' has another type");
    check(holding(U8), holding(Byte), "");
    check(holding(text(4)), holding(text(8)), "");
    check(holding(text(4).sequence(Some(1))), holding(text(8).sequence(None)), "");
    check(holding(text(4).array(1)), holding(text(4).array(2)), "member 'm' has another length");
    let fixed = "member 'm.m' has another bound, inside a fixed type";
    check(holding(holding(text(4))), holding(holding(text(8))), fixed);
}

#[test]
fn a_nested_appendable_struct_can_differ_only_where_it_has_a_length() {
    let (short, long) = (of(Appendable, [int("a")]), of(Appendable, [int("a"), int("b")]));
    assert_eq!(verdict(&short, &long, Version::Xcdr1), "");
    let (short, long) = (holding(short), holding(long));
    assert_eq!(verdict(&short, &long, Version::Xcdr1), "member 'm' has another number of members");
    check(short, long, "");
}

#[test]
fn keys_agree_and_hold_all_of_the_writers_values() {
    let one_side = "member 'm' is a key on one side only";
    check(keyed_by(I32.into()), of(Final, [int("m")]), one_side);
    let (short, long) = (of(Appendable, [int("a")]), of(Appendable, [int("a"), int("b")]));
    check(keyed_by(short), keyed_by(long), "member 'm.b' is needed, but one side lacks it");
    for (small, large) in
        [(text(4), text(8)), (literals(Appendable, "A"), literals(Appendable, "AB"))]
    {
        let (small, large) = (keyed_by(small), keyed_by(large));
        assert_eq!(verdict(&large, &small, Version::Xcdr2), "");
        assert_ne!(verdict(&small, &large, Version::Xcdr2), "");
    }
}

#[test]
fn enums_and_unions_grow_unless_they_are_final() {
    let with = |extensibility, names| holding(literals(extensibility, names));
    check(with(Appendable, "AB"), with(Appendable, "ABC"), "");
    check(with(Final, "AB"), with(Final, "ABC"), "member 'm' has other literals");
    let swapped = "member 'm' gives a literal another name or value";
    check(with(Appendable, "AB"), with(Appendable, "BA"), swapped);

    let one = |extensibility| holding(cases(extensibility, [(1, int("a"))]));
    let two = |extensibility| holding(cases(extensibility, [(1, int("a")), (2, int("b"))]));
    check(one(Appendable), two(Appendable), "");
    check(one(Final), two(Final), "member 'm' has other labels");
    let apart = holding(cases(Appendable, [(5, int("a"))]));
    check(one(Appendable), apart, "member 'm' has no label in common");
    let default = holding(cases(Appendable, [(1, int("a")), (0, Member::new("b", F32))]));
    check(two(Appendable), default, "member 'm.b' has another type");
}

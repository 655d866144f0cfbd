//! Samples written out by hand.

use crate::list;
use crate::memory::{Message, BUDGET};
use crate::reference::*;
use petrel_cdr::{Fault, Primitive::*, Type};

fn little_endian(body: &[u8]) -> Vec<u8> {
    [&[0, 1, 0, 0], body].concat()
}

#[test]
fn each_kind_of_field_has_its_known_bytes() {
    let ty = structure([
        ("flag", Bool.into()),
        ("name", STRING),
        ("none", Type::from(F64).sequence(None)),
        ("wide", WSTRING),
        ("letter", WChar.into()),
        ("big", LongDouble.into()),
        ("pair", Type::from(I16).array(2)),
    ]);
    let value = list![1u8, "ab", list![], list![0x20acu16], 0x41u16, 7u128, list![-2i16, 3i16]];
    #[rustfmt::skip]
    let sample = little_endian(&[
        1, 0, 0, 0,
        3, 0, 0, 0, b'a', b'b', 0, 0,
        0, 0, 0, 0,
        1, 0, 0, 0, 0xac, 0x20, 0, 0,
        0x41, 0, 0, 0, 0, 0, 0, 0,
        7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0xfe, 0xff, 3, 0,
    ]);
    assert_eq!(encode(&ty, &value, false), sample);
    assert_eq!(Message::new(&ty, 0).deserialize(&sample), Ok(value));
}

#[test]
fn any_byte_but_zero_is_true() {
    let flag = nested([("on", Bool.into()), ("level", U16.into())]);
    let ty = structure([
        ("one", Bool.into()),
        ("many", Type::from(Bool).sequence(None)),
        ("inner", flag.sequence(None)),
    ]);
    let value = |on: u8| list![on, list![0u8, on], list![list![0u8, 9u16], list![on, 9u16]]];
    for seed in 0..16 {
        let sample = encode_native(&ty, &value(0x80));
        assert_eq!(Message::new(&ty, seed).deserialize(&sample), Ok(value(1)));
    }
}

#[test]
fn a_broken_bound_names_its_field_in_both_directions() {
    let header = nested([("id", U8.into()), ("frame", Type::String { bound: Some(3) })]);
    let ty = structure([("poses", nested([("header", header)]).sequence(Some(2)))]);
    let pose = |frame: &str| list![list![0u8, frame]];
    for (poses, expected) in [
        (
            list![pose("abc"), pose("abcd")],
            "field 'poses[1].header.frame': length 4 exceeds the bound of 3",
        ),
        (list![pose(""), pose(""), pose("")], "field 'poses': length 3 exceeds the bound of 2"),
    ] {
        let (mut message, value) = (Message::new(&ty, 0), list![poses]);
        assert_eq!(message.set(&value).serialize().unwrap_err().to_string(), expected);
        let error = message.deserialize(&encode_native(&ty, &value)).unwrap_err();
        assert_eq!(error.to_string(), expected);
    }
}

#[test]
fn a_cut_names_the_field_that_it_falls_in() {
    let ty = structure([("stamp", nested([("sec", I32.into()), ("nanosec", U32.into())]))]);
    let error = Message::new(&ty, 0).deserialize(&little_endian(&[0; 7])).unwrap_err();
    assert_eq!(error.to_string(), "field 'stamp.nanosec': the sample ends too early");
}

#[test]
fn malformed_values_have_their_own_faults() {
    let read = |ty, sample: &[u8]| {
        Message::new(&structure([("a", ty)]), 0).deserialize(sample).map_err(|error| error.fault())
    };
    assert_eq!(read(STRING, &little_endian(&[0; 4])), Ok(list![""]));
    assert_eq!(read(STRING, &little_endian(&[1, 0, 0, 0, b'a'])), Err(Fault::Unterminated));
    let wide = little_endian(&[1, 0, 0, 0, 0, 0, 1, 0]);
    assert_eq!(read(WSTRING, &wide), Err(Fault::CodeUnit(0x10000)));
    let half_a_unit_in_xcdr2 = [0, 7, 0, 0, 3, 0, 0, 0, b'a', 0, b'b', 0];
    assert_eq!(read(WSTRING, &half_a_unit_in_xcdr2), Err(Fault::Truncated));
    assert_eq!(read(U8.into(), &[0, 3, 0, 0, 1]), Err(Fault::Encapsulation(3)));
    assert_eq!(read(U8.into(), &[0, 1, 0, 3, 1, 0, 0, 0]), Ok(list![1u8]));

    BUDGET.set(0);
    let doubles = || Type::from(F64).sequence(None);
    assert_eq!(read(doubles(), &little_endian(&[0xff; 64])), Err(Fault::Truncated));
    let one = little_endian(&[[1, 0, 0, 0]; 4].concat());
    assert_eq!(read(doubles(), &one), Err(Fault::OutOfMemory));
}

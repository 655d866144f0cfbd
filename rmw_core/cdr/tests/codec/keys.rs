use crate::list;
use crate::reference::*;
use md5::{Digest, Md5};
use petrel_cdr::{KeyEncoding::*, Primitive::*, *};
use std::sync::Arc;

/// The hash, which must not depend on the sample's byte order.
fn hash(ty: &Arc<StructType>, value: &Value, encoding: KeyEncoding) -> [u8; 16] {
    let hasher = KeyHasher::new(ty, encoding).unwrap();
    let of = |big_endian| hasher.hash(encode(ty, value, big_endian)[..].into()).unwrap();
    assert_eq!(of(false), of(true));
    of(false)
}

fn padded(key: &[u8]) -> [u8; 16] {
    std::array::from_fn(|index| key.get(index).copied().unwrap_or(0))
}

fn md5(key: &[u8]) -> [u8; 16] {
    Md5::digest(key).into()
}

#[test]
fn a_short_key_is_its_own_hash() {
    let ty = structure([("@a", U8.into()), ("other", STRING), ("@b", U64.into())]);
    let value = list![9u8, "text", 0x0102u64];
    assert_eq!(hash(&ty, &value, Standard), padded(&[9, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2]));
    let native = [[9, 0, 0, 0, 0, 0, 0, 0], 0x0102u64.to_ne_bytes()].concat();
    assert_eq!(hash(&ty, &value, NativeXcdr1), padded(&native));
}

#[test]
fn the_longest_possible_key_decides_on_md5() {
    let of = |bound, encoding| {
        hash(&structure([("@a", Type::String { bound })]), &list!["ab"], encoding)
    };
    assert_eq!(of(Some(11), Standard), padded(b"\0\0\0\x03ab\0"));
    assert_eq!(of(Some(12), Standard), md5(b"\0\0\0\x03ab\0"));
    assert_eq!(of(None, Standard), md5(b"\0\0\0\x03ab\0"));
}

/// The expected values are those of rmw_fastrtps_cpp 9.3.3.
#[test]
#[cfg(target_endian = "little")]
fn native_hashes_are_those_of_fast_dds() {
    let of = |ty: &_, value| u128::from_be_bytes(hash(ty, &value, NativeXcdr1));
    let long = structure([("@key", I32.into()), ("value", I32.into())]);
    assert_eq!(of(&long, list![0x01020304, 5]), 0x04030201000000000000000000000000);
    let string = structure([("@key", STRING), ("value", STRING)]);
    assert_eq!(of(&string, list!["key_1", "v"]), 0x060000006b65795f3100000000000000);
    assert_eq!(of(&string, list!["12345678901", "v"]), 0x0c000000313233343536373839303100);
    assert_eq!(of(&string, list!["123456789012", "v"]), 0x2edbe06b50898f6c5626cabe712e6219);
    let keyless = nested([("data", Type::Struct(string)), ("number", I32.into())]);
    let complex = structure([("@a", U32.into()), ("@b", keyless), ("c", F64.into())]);
    let value = |key: &str| list![3u32, list![list![key, "v"], -7], 0.0];
    assert_eq!(of(&complex, value("")), 0x030000000100000000000000f9ffffff);
    assert_eq!(of(&complex, value("key_1")), 0x5b7cfeec1306e3395e201333d8ac1b36);
}

#[test]
fn a_long_string_is_hashed_whole() {
    let text = "0123456789".repeat(20);
    let key = [&[0, 0, 0, 201], text.as_bytes(), &[0]].concat();
    assert_eq!(hash(&structure([("@a", STRING)]), &list![&text[..]], Standard), md5(&key));
}

#[test]
fn a_nested_struct_gives_its_keys_or_else_everything() {
    let keyed = nested([("@a", U8.into()), ("b", U8.into())]);
    let keyless = nested([("a", U8.into()), ("b", U8.into())]);
    let ty = structure([("@x", keyed.clone()), ("y", keyed.clone()), ("@z", keyless)]);
    let value = list![list![1u8, 2u8], list![3u8, 4u8], list![5u8, 6u8]];
    assert_eq!(hash(&ty, &value, Standard), padded(&[1, 5, 6]));
    assert!(KeyHasher::new(&structure([("x", keyed)]), Standard).is_none());
}

#[test]
fn xcdr2_delimits_collections_of_anything_but_primitives() {
    let ty = structure([("@a", Type::from(U8).sequence(None)), ("@b", STRING.array(1))]);
    let key = b"\0\0\0\x01\x07\0\0\0\0\0\0\x06\0\0\0\x02a\0";
    assert_eq!(hash(&ty, &list![list![7u8], list!["a"]], Standard), md5(key));
}

//! A filter, compiled and run. The input is lines: the expression, two parameters, and the damage
//! to a sample.
#![no_main]

use libfuzzer_sys::fuzz_target;
use petrel_cdr::{Filter, Primitive::*, StructType, Type};
use petrel_fuzz_memory::reference::{encode, nested, random_value, structure, STRING, WSTRING};
use petrel_fuzz_memory::{damaged, seeds};
use std::sync::{Arc, LazyLock};

const SEEDS: [&str; 5] = [
    "name LIKE 'a%_' OR NOT (small BETWEEN -5 AND %0)\n7\n'x'\n\0\0\0\0\0\0\0\0",
    "points[1].label MATCH %1 AND points[0].x >= 1.5e3\n0\n'(a|b)*[0-9]{2}'\n\0\0\0\0\0\0\0\0",
    "on = TRUE AND letter <> 'k' AND grid[1][0] < 0x10",
    "huge != 18446744073709551615 OR precise <= ratio",
    "name NOT LIKE points[2].label",
];

static TYPE: LazyLock<Arc<StructType>> = LazyLock::new(|| {
    structure([
        ("name", STRING),
        ("small", I8.into()),
        ("huge", U64.into()),
        ("wide", WSTRING),
        ("ratio", F32.into()),
        ("points", nested([("label", STRING), ("x", F64.into())]).sequence(Some(9))),
        ("on", Bool.into()),
        ("letter", Char.into()),
        ("grid", Type::from(I16).array(2).array(2)),
        ("precise", LongDouble.into()),
    ])
});

static SAMPLE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let value = random_value(&mut fastrand::Rng::with_seed(1), &Type::Struct(TYPE.clone()), true);
    encode(&TYPE, &value, false)
});

fuzz_target!(init: seeds::plant(SEEDS), |input: &[u8]| {
    let mut lines = input.splitn(4, |byte| *byte == b'\n');
    let mut line = || lines.next().unwrap_or_default();
    let [expression, parameters @ ..] = [(); 3].map(|()| String::from_utf8_lossy(line()));
    let filter = match Filter::compile(&TYPE, &expression, &parameters) {
        Ok(filter) => filter,
        Err(error) => return assert!(error.position <= expression.chars().count() + 1),
    };
    let sample = damaged(SAMPLE.clone(), line());
    let holds = filter.matches(sample[..].into());
    if let Ok(opposite) = Filter::compile(&TYPE, &format!("NOT ({expression})"), &parameters) {
        assert!(!(holds && opposite.matches(sample[..].into())));
    }
});

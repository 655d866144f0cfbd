use crate::list;
use crate::reference::*;
use petrel_cdr::{Primitive::*, *};
use std::sync::Arc;

fn ty() -> Arc<StructType> {
    let point = nested([("label", STRING), ("x", F64.into())]);
    structure([
        ("name", STRING),
        ("small", I8.into()),
        ("huge", U64.into()),
        ("wide", WSTRING),
        ("ratio", F32.into()),
        ("nan", F64.into()),
        ("points", point.sequence(Some(9))),
        ("on", Bool.into()),
        ("letter", Char.into()),
        ("grid", Type::from(I16).array(2).array(2)),
        ("precise", LongDouble.into()),
    ])
}

fn sample(big_endian: bool) -> Vec<u8> {
    let is_x86 = cfg!(any(target_arch = "x86", target_arch = "x86_64"));
    let minus_three: u128 = if is_x86 { 0xc000_c000 << 48 } else { 0xc000_8000 << 96 };
    let points = list![list!["a", 1.5], list!["robot%", -2e3]];
    let grid = list![list![1i16, 2i16], list![3i16, 4i16]];
    let (name, wide) = ("robot's é1", list![65u16]);
    let value =
        list![name, -5i8, u64::MAX, wide, 0.1f32, f64::NAN, points, 2u8, b'k', grid, minus_three];
    encode(&ty(), &value, big_endian)
}

const PARAMETERS: [&str; 4] = [" -5 ", "'a'", "true", "robot"];

fn holds(expression: &str) -> bool {
    let filter = Filter::compile(&ty(), expression, &PARAMETERS).unwrap();
    let [little, big] = [false, true].map(|order| filter.matches(sample(order)[..].into()));
    assert_eq!(little, big, "{expression}");
    little
}

#[test]
fn true_conditions_match_and_their_negations_do_not() {
    for expression in [
        "small = -5 AND small <> 5 AND small != 251 AND small<-4 AND small>=-5 AND -5 <= small",
        "small = %0 and points[0].label = %1 and on = %2",
        "small < huge AND huge = 18446744073709551615 AND huge > 0xfffffffffffffffe",
        "ratio = 0.1 AND ratio > .05 AND points[1].x = -2E+3 AND points[0].x > 1",
        "nan <> 0 AND NOT nan = nan AND NOT nan < 0 AND NOT nan >= 0",
        "small BETWEEN -5 AND 0 AND small NOT BETWEEN -4 AND 0 AND name BETWEEN 'r' AND 's'",
        "name = 'robot''s é1' AND name > 'robot' AND letter = 'k' AND letter < `l'",
        "name LIKE 'rob%' AND name like '*s ?1' AND name LIKE '%o_''%1%' AND name NOT LIKE 'rob'",
        "name NOT LIKE '%s __1' AND name NOT LIKE 'r.b%' AND name LIKE points[1].label",
        "name MATCH 'r[aeiou]b.*[0-9]' AND name NOT MATCH 'robot|x'",
        "grid[1][0] = 3 AND grid[0][1] = 2 AND precise = -3",
        "small = -5 OR small = 0 AND small = 1",
        "NOT small = -5 OR on = TRUE",
        "NOT ((small = -5 OR small = 0) AND small = 1)",
        "points[2].x = 0 OR\r\n\ton = TRUE",
    ] {
        assert!(holds(expression), "{expression}");
        assert!(!holds(&format!("NOT ({expression})")), "{expression}");
    }
    assert!(holds(" "));
}

#[test]
fn a_double_field_is_not_rounded_to_compare_with_a_float() {
    let ty = structure([("single", F32.into()), ("double", F64.into())]);
    for (single, double) in [(0.1f32, 0.1f64), (0.0, -1e-60), (f32::INFINITY, 1e300)] {
        let sample = encode(&ty, &list![single, double], false);
        for expression in ["single > double", "double < single", "single <> double"] {
            let filter = Filter::compile::<&str>(&ty, expression, &[]).unwrap();
            assert!(filter.matches(sample[..].into()), "{expression} of {single} and {double}");
        }
    }
}

#[test]
fn a_missing_element_is_neither_equal_nor_unequal() {
    for expression in ["points[2].x = 0", "points[2].x <> 0", "points[2].x = 0 AND on = TRUE"] {
        assert!(!holds(expression) && !holds(&format!("NOT ({expression})")), "{expression}");
    }
    assert!(holds("NOT (points[2].x = 0 AND on = FALSE)"));
}

#[test]
fn a_mistake_has_its_position_and_cause() {
    for (expression, position, reason) in [
        ("name = 'é' AND smal = 1", 16, "Test has no field 'smal'"),
        ("points[0].y = 1", 11, "no field 'y'"),
        ("points[9].x = 1", 8, "out of range"),
        ("points[-1].x = 1", 8, "expected an index"),
        ("points[", 8, "expected an index"),
        ("points = 1", 1, "needs an [index]"),
        ("points[0] = 1", 1, "a struct"),
        ("small[0] = 1", 7, "only an array"),
        ("small.x = 1", 7, "not a struct"),
        ("wide = 'a'", 1, "wide string"),
        ("small = 'a'", 9, "cannot be compared with a number"),
        ("small LIKE 'a'", 7, "only a string"),
        ("small == 1", 8, "expected a field"),
        ("small = ", 9, "expected a field"),
        ("small", 6, "expected a comparison"),
        ("small = 1 on = 1", 11, "expected AND, OR or the end"),
        ("(small = 1", 11, "')'"),
        ("small BETWEEN 1 OR 2", 17, "expected AND"),
        ("small = 1x", 9, "not a number"),
        ("name = 'a", 8, "closing quote"),
        ("name = \"a\"", 8, "single quotes"),
        ("name = %4", 8, "no parameter %4"),
        ("name = %3", 8, "parameter %3 is \"robot\""),
        ("name MATCH 'a)(b'", 12, "regular expression"),
        ("name MATCH name", 12, "a literal or a parameter"),
        ("\x1b", 1, "unexpected '\\u{1b}'"),
        (&"(".repeat(1000), 66, "levels deep"),
        (&" ".repeat(70000), 65537, "longer than"),
    ] {
        let error = Filter::compile(&ty(), expression, &PARAMETERS).unwrap_err();
        assert!(
            error.position == position && error.reason.contains(reason),
            "{expression}: {error}"
        );
    }
}

#[test]
fn random_expressions_compile_or_point_into_themselves() {
    let words = "name small points grid x [ ] [0] . ( ) = < NOT AND OR BETWEEN LIKE MATCH \
                 % %0 %1 ' '%' 'é' é 1 - 0x e TRUE";
    let words: Vec<_> = words.split(' ').collect();
    let (mut rng, ty, sample) = (fastrand::Rng::with_seed(1), ty(), sample(false));
    let mut compiled = 0;
    for _ in 0..30000 {
        let chosen: Vec<_> = (0..rng.usize(1..7)).map(|_| *rng.choice(&words).unwrap()).collect();
        let expression = chosen.join(if rng.bool() { " " } else { "" });
        match Filter::compile(&ty, &expression, &PARAMETERS) {
            Ok(filter) => compiled += usize::from(filter.matches(sample[..].into())),
            Err(error) => assert!(error.position <= expression.chars().count() + 1, "{expression}"),
        }
    }
    assert!(compiled > 0);
}

#[test]
fn a_short_expression_cannot_ask_for_many_large_regular_expressions() {
    let compile =
        |count| Filter::compile(&ty(), &vec!["name MATCH %0"; count].join(" OR "), &["'a{3000}'"]);
    assert!(compile(16).is_ok());
    assert_eq!(compile(2000).unwrap_err().reason, "more than 16 uses of MATCH");
}

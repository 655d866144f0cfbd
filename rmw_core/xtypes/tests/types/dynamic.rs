use crate::random::Generator;
use petrel_cdr::Extensibility::{Appendable, Final};
use petrel_cdr::{ByteOrder, Encoder, EnumType, Fault, Format, Member, Primitive};
use petrel_cdr::{StructType, Type, Version};
use petrel_xtypes::{decode, idl, Value};
use std::sync::Arc;

pub fn formats() -> [Format; 4] {
    use {ByteOrder::*, Version::*};
    [(Xcdr1, Big), (Xcdr1, Little), (Xcdr2, Big), (Xcdr2, Little)]
        .map(|(version, order)| Format { version, order })
}

pub fn default_sample(ty: &Arc<StructType>, format: Format) -> Vec<u8> {
    let value = |out: &mut Encoder| out.default_value(&Type::Struct(ty.clone()));
    Encoder::sample_to_vec(format, ty.extensibility(), value).unwrap()
}

#[test]
fn values_become_json_that_is_safe_to_print() {
    let level = EnumType::new("Level", Appendable, 8, vec![("LOW".into(), 1)]).unwrap();
    let members = vec![
        Member::new("levels", Type::Enum(level).array(2)),
        Member::new("small", Primitive::I8),
        Member::new("ok", Primitive::Bool),
        Member::new("ratio", Primitive::F32),
        Member::new("huge", Primitive::U64),
        Member::new("te\nxt", Type::String { bound: None }),
        Member::new("wide", Type::WString { bound: None }),
        Member::new("added", Primitive::I32),
    ];
    let ty = StructType::extensible("\x1b[2J", Appendable, members).unwrap();
    let sample = [
        &[0, 0, 0, 0, 1, 9, 0xff, 1, 0x7f, 0xc0, 0, 0][..],
        &[0xff; 8],
        b"\0\0\0\x08\x1b\"\\\xc2\x9b\xff!\0",
        &[0, 0, 0, 1, 0, 0, 0x20, 0xac],
    ]
    .concat();
    let value = decode(&ty, sample[..].into()).unwrap();
    let expected = concat!(
        r#"{"levels":["LOW",9],"small":-1,"ok":true,"ratio":"NaN","huge":18446744073709551615,"#,
        r#""te\u000axt":"\u001b\"\\\u009b�!","wide":"€","added":null}"#
    );
    assert_eq!(value.to_string(), expected);
    assert_eq!(value.get("small"), Some(&Value::Int(-1)));
    assert!(!idl(&ty).contains('\x1b'));

    let error = decode(&ty, sample[..26].into()).unwrap_err();
    assert_eq!((error.fault(), error.path()), (Fault::Truncated, "te\nxt"));
}

#[test]
fn every_format_gives_the_same_value() {
    let mut generator = Generator::new(2);
    for ty in (0..100).map(|_| generator.topic_type()) {
        let values = formats().map(|format| decode(&ty, default_sample(&ty, format)[..].into()));
        let first = values[0].as_ref().unwrap();
        assert!(values.iter().all(|value| value.as_ref() == Ok(first)), "{}", idl(&ty));
    }
}

#[test]
fn a_small_sample_cannot_stand_for_a_vast_value() {
    let members = (0..1000).map(|index| Member::new(format!("m{index}"), Primitive::I32));
    let wide = StructType::extensible("Wide", Appendable, members.collect()).unwrap();
    for ty in [Type::Struct(wide).array(1000), Type::from(Primitive::I16).array(u32::MAX)] {
        let ty = StructType::new("T", vec![Member::new("all", ty)]).unwrap();
        let zeros = |out: &mut Encoder| {
            out.u32(4000);
            out.primitives(1, [0; 4000][..].into());
            Ok(())
        };
        let sample = Encoder::sample_to_vec(Format::XCDR2, Final, zeros).unwrap();
        let fault = decode(&ty, sample[..].into()).unwrap_err().fault();
        assert!(matches!(fault, Fault::OverBound { .. }), "{fault}");
    }
}

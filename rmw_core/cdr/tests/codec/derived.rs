//! Derived types in every format. Their bytes are checked against Cyclone DDS in `test/dds`.

use petrel_buffer::View;
use petrel_cdr::*;
use petrel_derive::DdsType;
use std::fmt::Debug;

#[derive(DdsType, Clone, Copy, Debug, PartialEq)]
#[dds(crate = petrel_cdr)]
enum Color {
    Red = 3,
    #[dds(name = "BLUE")]
    Blue = 5,
}

#[derive(DdsType, Clone, Debug, PartialEq)]
#[dds(crate = petrel_cdr, switch = i16, appendable)]
enum Choice {
    #[dds(case(-1, 0))]
    Number(f64),
    #[dds(case = 2, bound = 4)]
    Text(String),
    #[dds(default)]
    Nothing,
}

#[derive(DdsType, Clone, Debug, PartialEq)]
#[dds(crate = petrel_cdr, switch = Color, mutable)]
enum Paint {
    #[dds(case = Color::Red)]
    Red(u8),
    #[dds(default)]
    Other(Vec<u16>),
}

macro_rules! rich {
    ($name:ident, $extensibility:tt) => {
        #[derive(DdsType, Clone, Debug, PartialEq)]
        #[dds(crate = petrel_cdr, $extensibility)]
        struct $name {
            flag: bool,
            #[dds(key, id = 20_000, bound = 8)]
            name: String,
            maybe: Option<f64>,
            never: Option<String>,
            choices: Vec<Choice>,
            paints: [Paint; 2],
            grid: [[Color; 2]; 2],
            bulk: Vec<u64>,
            #[dds(key, id = 7)]
            number: u16,
        }

        impl $name {
            fn example(len: u64) -> Self {
                Self {
                    flag: true,
                    name: "ab".into(),
                    maybe: Some(1.5),
                    never: None,
                    choices: vec![Choice::Nothing, Choice::Number(2.5), Choice::Text("é".into())],
                    paints: [Paint::Red(1), Paint::Other(vec![2, 3])],
                    grid: [[Color::Red, Color::Red], [Color::Blue, Color::Red]],
                    bulk: (0..len).collect(),
                    number: 0x0102,
                }
            }
        }
    };
}

rich!(Rigid, final);
rich!(Growing, appendable);
rich!(Loose, mutable);

fn formats() -> impl Iterator<Item = Format> {
    let orders =
        |format| [ByteOrder::Big, ByteOrder::Little].map(|order| Format { order, ..format });
    [Format::XCDR1, Format::XCDR2].into_iter().flat_map(orders)
}

fn check_everything<T: DdsType + PartialEq + Debug>(value: T, only_key: T) {
    let ty = T::struct_type().unwrap();
    let keys = KeyHasher::new(&ty, KeyEncoding::Standard).unwrap();
    let expression = "number = 258 AND maybe > 1 AND choices[2].Text = 'é' AND grid[1][0] = BLUE \
                      AND grid[0][1] = 'Red' AND paints[1].Other[1] = 3 AND bulk[2] = 2";
    let matches = |text: &str, sample: &[u8]| {
        Filter::compile::<&str>(&ty, text, &[]).unwrap().matches(sample.into())
    };
    for format in formats() {
        let sample = value.to_bytes(format).unwrap();
        assert_eq!(T::from_bytes(&sample[..]).as_ref(), Ok(&value), "{format:?}");
        assert!(matches(expression, &sample), "{format:?}");
        assert!(!matches("never = '' OR never <> '' OR choices[0].Number = 0", &sample));
        let hash = *b"\x01\x02\0\0\0\0\0\x03ab\0\0\0\0\0\0";
        let md5: [u8; 16] = <md5::Md5 as md5::Digest>::digest(&hash[..11]).into();
        assert_eq!(keys.hash(sample[..].into()), Ok(md5), "by id, and 17 bytes at most");
        let key = keys.key_of(sample[..].into()).unwrap();
        for key in [keys.flatten_key(key[..].into()).unwrap(), key] {
            assert_eq!(keys.hash_key(key[..].into()), Ok(md5), "{format:?}");
            let whole = keys.sample_of(key[..].into()).unwrap();
            assert_eq!(T::from_bytes(&whole[..]).as_ref(), Ok(&only_key), "{format:?}");
        }
    }
}

#[test]
fn values_keys_and_filters_agree_in_every_format() {
    macro_rules! check {
        ($($name:ident),*) => {$(
            let key = $name { name: "ab".into(), number: 258, ..$name::default_value() };
            // The longer one needs a long parameter header in XCDR1.
            check_everything($name::example(3), key.clone());
            check_everything($name::example(9000), key);
        )*};
    }
    check!(Rigid, Growing, Loose);
}

#[test]
fn damage_never_panics_and_what_is_accepted_can_be_written() {
    let mut rng = fastrand::Rng::with_seed(6);
    let ty = Loose::struct_type().unwrap();
    let keys = KeyHasher::new(&ty, KeyEncoding::Standard).unwrap();
    let filter = Filter::compile::<&str>(&ty, "paints[1].Other[1] = 3", &[]).unwrap();
    let (mut value, mut accepted) = (Loose::default_value(), 0);
    for format in formats().collect::<Vec<_>>().repeat(1000) {
        let mut sample = Loose::example(3).to_bytes(format).unwrap();
        let at = rng.usize(..sample.len());
        sample[at] = [0, 1, 0xff, rng.u8(..)][rng.usize(..4)];
        sample.truncate(if rng.u8(..8) == 0 { rng.usize(..sample.len()) } else { usize::MAX });
        let view = View::from(&sample[..]);
        let (hash, _, _) = (keys.hash(view), keys.sample_of(view), filter.matches(view));
        if value.deserialize(view).is_ok() && !format!("{value:?}").contains("\\0") {
            let again = value.to_bytes(format).unwrap();
            assert_eq!(hash, keys.hash(again[..].into()), "{sample:?}");
            accepted += 1;
        }
    }
    assert!((500..3500).contains(&accepted), "{accepted}");
}

#[test]
fn appendable_and_mutable_types_evolve() {
    macro_rules! evolve {
        ($extensibility:tt, $($old:tt)*) => {{
            #[derive(DdsType, Debug, PartialEq)]
            #[dds(crate = petrel_cdr, $extensibility)]
            struct Old { $($old)* }
            #[derive(DdsType, Debug, PartialEq)]
            #[dds(crate = petrel_cdr, $extensibility)]
            struct New { a: u32, b: u8, c: u8, color: Color, d: Option<u8> }
            let new = || New { a: 1, b: 2, c: 3, color: Color::Blue, d: Some(4) };
            let filter = Filter::compile::<&str>(&New::struct_type().unwrap(), "color = Red", &[]);
            for format in formats() {
                let old = Old::from_bytes(&new().to_bytes(format).unwrap()[..]).unwrap();
                assert_eq!(old, Old { a: 1, b: 2 });
                let (sample, mut reused) = (old.to_bytes(format).unwrap(), new());
                reused.deserialize(sample[..].into()).unwrap();
                assert_eq!(reused, New { a: 1, b: 2, c: 0, color: Color::Red, d: None });
                assert!(filter.as_ref().unwrap().matches(sample[..].into()));
            }
        }};
    }
    evolve!(appendable, a: u32, b: u8);
    evolve!(mutable, #[dds(id = 1)] b: u8, #[dds(id = 0)] a: u32);
}

#[test]
fn xcdr1_parameters_have_the_bytes_of_the_standard() {
    #[derive(DdsType)]
    #[dds(crate = petrel_cdr, mutable)]
    struct List {
        #[dds(key)]
        a: u8,
        #[dds(id = 0x3f00)]
        b: u64,
    }
    let bytes = List { a: 1, b: 2 }.to_bytes(Format { order: ByteOrder::Big, ..Format::XCDR1 });
    let long = [0x7f, 1, 0, 8, 0, 0, 0x3f, 0, 0, 0, 0, 8, 0, 0, 0, 0, 0, 0, 0, 2];
    let parts: [&[u8]; 4] = [&[0, 2, 0, 0], &[0x40, 0, 0, 1, 1, 0, 0, 0], &long, &[0x7f, 2, 0, 0]];
    assert_eq!(bytes.unwrap(), parts.concat());
}

#[test]
fn faults_name_their_field() {
    let fault = |edit: fn(&mut Rigid)| {
        let mut value = Rigid::example(0);
        edit(&mut value);
        value.to_bytes(Format::XCDR2).unwrap_err().to_string()
    };
    assert_eq!(
        fault(|value| value.choices[0] = Choice::Text("12345".into())),
        "field 'choices[0].Text': length 5 exceeds the bound of 4"
    );
    assert!(fault(|value| value.name.push('\0')).starts_with("field 'name': CDR cannot carry"));
    assert_eq!(Color::from_bytes(&[0, 1, 0, 0, 4, 0, 0, 0][..]), Err(Fault::Label(4).into()));
    let growing = Growing::example(0).to_bytes(Format::XCDR2).unwrap();
    assert!(matches!(
        Rigid::from_bytes(&growing[..]).unwrap_err().fault(),
        Fault::Encapsulation(_)
    ));

    #[derive(DdsType, Debug)]
    #[dds(crate = petrel_cdr, mutable)]
    struct Unaware {
        flag: bool,
    }
    for format in formats() {
        let error = Unaware::from_bytes(&Loose::example(0).to_bytes(format).unwrap()[..]);
        assert_eq!(error.unwrap_err().fault(), Fault::NotUnderstood(20_000));
    }
}

#[test]
fn a_type_that_dds_cannot_describe_is_refused() {
    #[derive(DdsType)]
    #[dds(crate = petrel_cdr)]
    struct Tree {
        children: Vec<Tree>,
    }
    #[derive(DdsType)]
    #[dds(crate = petrel_cdr)]
    struct Misplaced {
        #[dds(bound = 3)]
        number: u8,
    }
    assert!(Tree::struct_type().unwrap_err().to_string().contains("contains itself"));
    assert_eq!(Misplaced::struct_type().unwrap_err().to_string(), "'u8' cannot have a bound");
    assert!(Color::struct_type().unwrap_err().to_string().ends_with("is not a struct"));
}

//! The types of `cyclone/types.idl`, and the examples of `cyclone/peer.c`.

use petrel_dds::DdsType;
use std::fmt::Debug;

pub trait Example: DdsType + PartialEq + Debug {
    fn example(key: u8, value: i32) -> Self;
}

#[derive(DdsType, Debug, PartialEq)]
#[dds(name = "test::Color")]
pub enum Color {
    #[dds(name = "RED")]
    Red,
    #[dds(name = "GREEN")]
    Green,
    #[dds(name = "BLUE")]
    Blue,
}

#[derive(DdsType, Debug, PartialEq)]
#[dds(name = "test::Point", nested)]
pub struct Point {
    tag: u8,
    x: f64,
}

#[derive(DdsType, Debug, PartialEq)]
#[dds(name = "test::Choice", nested, switch = i16)]
pub enum Choice {
    #[dds(name = "number", case(3, 1))]
    Number(f64),
    #[dds(name = "text", case = 2)]
    Text(String),
    #[dds(name = "spot", default)]
    Point(Point),
}

#[derive(DdsType, Debug, PartialEq)]
#[dds(name = "test::Paint", nested, switch = Color, appendable)]
pub enum Paint {
    #[dds(name = "shade", case = Color::Red)]
    Shade(i32),
    #[dds(name = "stripes", case = Color::Blue)]
    Stripes(Vec<i16>),
}

#[derive(DdsType, Debug, PartialEq)]
#[dds(name = "test::Note", nested, appendable)]
pub struct Note {
    text: String,
}

#[derive(DdsType, Debug, PartialEq)]
#[dds(name = "test::Mark", nested, mutable)]
pub struct Mark {
    #[dds(id = 7)]
    level: i16,
    #[dds(id = 2)]
    reason: Option<String>,
}

macro_rules! with_common_members {
    ($name:ident, $idl:literal, $extensibility:tt $(, $member:ident: [$($ty:tt)+] = $value:expr)*) => {
        #[derive(DdsType, Debug, PartialEq)]
        #[dds(name = $idl, $extensibility)]
        pub struct $name {
            flag: bool,
            #[dds(key)]
            id: i64,
            letter: char,
            hue: Color,
            #[dds(bound = 16)]
            name: String,
            #[dds(key)]
            unit: i16,
            bytes: Vec<u8>,
            shorts: Vec<i16>,
            #[dds(bound = 4)]
            floats: Vec<f32>,
            doubles: Vec<f64>,
            words: Vec<String>,
            colors: Vec<Color>,
            grid: [[i32; 3]; 2],
            corners: [Point; 2],
            choices: Vec<Choice>,
            $($member: $($ty)+,)*
        }

        impl Example for $name {
            fn example(key: u8, value: i32) -> Self {
                let point = Choice::Point(Point { tag: 7, x: 8.0 });
                Self {
                    flag: true,
                    id: key.into(),
                    letter: 'q',
                    hue: Color::Green,
                    name: "näme".into(),
                    unit: -2,
                    bytes: vec![1, 2, 3],
                    shorts: vec![-4, 5, 6],
                    floats: vec![0.5],
                    doubles: vec![1.25, value.into()],
                    words: vec!["one".into(), String::new()],
                    colors: vec![Color::Blue, Color::Red],
                    grid: [[1, 2, 3], [4, 5, 6]],
                    corners: [Point { tag: 1, x: 1.5 }, Point { tag: 2, x: -2.5 }],
                    choices: vec![Choice::Number(3.5), Choice::Text("two".into()), point],
                    $($member: $value,)*
                }
            }
        }
    };
}

macro_rules! with_all_members {
    ($($head:tt)+) => {
        with_common_members!(
            $($head)+,
            present: [Option<f64>] = Some(2.5),
            absent: [Option<i32>] = None,
            coat: [Paint] = Paint::Stripes(vec![-4, 5, 6]),
            notes: [Vec<Note>] = ["a", "bcdef"].map(|text| Note { text: text.into() }).into(),
            grade: [Mark] = Mark { level: 3, reason: Some("why".into()) }
        );
    };
}

with_common_members!(Classic, "test::Classic", final);
with_all_members!(Rigid, "test::Rigid", final);
with_all_members!(Growing, "test::Growing", appendable);
with_all_members!(Loose, "test::Loose", mutable);

#[derive(DdsType, Debug, PartialEq)]
#[dds(name = "test::Address", nested)]
pub struct Address {
    #[dds(key)]
    floor: u8,
    visits: i32,
    #[dds(key)]
    door: f64,
}

#[derive(DdsType, Debug, PartialEq)]
#[dds(name = "test::Tenant", mutable)]
pub struct Tenant {
    #[dds(id = 9, key)]
    name: String,
    #[dds(id = 5)]
    rent: i32,
    #[dds(id = 3, key)]
    home: Address,
}

impl Example for Tenant {
    fn example(floor: u8, rent: i32) -> Self {
        let home = Address { floor, visits: 4, door: 0.5 };
        Self { name: "a rather long name".into(), rent, home }
    }
}

#[derive(DdsType, Debug, PartialEq)]
#[dds(name = "ShapeType", appendable)]
pub struct Shape {
    #[dds(key, bound = 128)]
    pub color: String,
    pub x: i32,
    y: i32,
    shapesize: i32,
}

impl Example for Shape {
    fn example(key: u8, x: i32) -> Self {
        Self { color: format!("COLOR{key}"), x, y: 2, shapesize: 30 }
    }
}

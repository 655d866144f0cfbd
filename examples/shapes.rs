//! The shapes demo that DDS vendors test each other with.
//!
//! ```sh
//! cargo run -p petrel-dds --features derive --example shapes -- publish Square --color RED
//! cargo run -p petrel-dds --features derive --example shapes -- subscribe Square
//! ```

use petrel_dds::{DdsType, GroupConfig, History, Participant, ParticipantConfig, Qos, Status};
use petrel_dds::{Topic, INFINITE};
use std::error::Error;
use std::io::Write;
use std::time::Duration;

const USAGE: &str = "usage: shapes publish|subscribe TOPIC [--extended] [--color NAME] [--count N]";

#[derive(DdsType)]
#[dds(appendable)]
struct ShapeType {
    #[dds(key, bound = 128)]
    color: String,
    x: i32,
    y: i32,
    shapesize: i32,
}

#[derive(DdsType, Debug)]
enum ShapeFillKind {
    #[dds(name = "SOLID_FILL")]
    Solid,
    #[dds(name = "TRANSPARENT_FILL")]
    Transparent,
    #[dds(name = "HORIZONTAL_HATCH_FILL")]
    HorizontalHatch,
    #[dds(name = "VERTICAL_HATCH_FILL")]
    VerticalHatch,
}

/// In IDL it inherits from `ShapeType`, which on the wire is the same as repeating its members.
#[derive(DdsType)]
#[dds(appendable)]
struct ShapeExtendedType {
    #[dds(key, bound = 128)]
    color: String,
    x: i32,
    y: i32,
    shapesize: i32,
    #[dds(name = "fillKind")]
    fill_kind: ShapeFillKind,
    angle: f32,
}

trait Shape: DdsType {
    /// Where the shape is after some steps.
    fn after(steps: u32, color: &str) -> Self;
    fn color(&self) -> &str;
    fn place(&self) -> String;
}

impl Shape for ShapeType {
    fn after(steps: u32, color: &str) -> Self {
        let bounce = |speed: i32| 240 - (240 - (steps % 480) as i32 * speed % 480).abs();
        Self { color: color.into(), x: bounce(3), y: bounce(2), shapesize: 30 }
    }

    fn color(&self) -> &str {
        &self.color
    }

    fn place(&self) -> String {
        format!("at {}, {}, size {}", self.x, self.y, self.shapesize)
    }
}

impl Shape for ShapeExtendedType {
    fn after(steps: u32, color: &str) -> Self {
        let ShapeType { color, x, y, shapesize } = ShapeType::after(steps, color);
        let angle = (steps % 72 * 5) as f32;
        Self { color, x, y, shapesize, fill_kind: ShapeFillKind::Solid, angle }
    }

    fn color(&self) -> &str {
        &self.color
    }

    fn place(&self) -> String {
        let Self { x, y, shapesize, fill_kind, angle, .. } = self;
        format!("at {x}, {y}, size {shapesize}, {fill_kind:?} at {angle}°")
    }
}

type Outcome = Result<(), Box<dyn Error>>;

struct Options {
    topic: String,
    color: String,
    count: u32,
}

fn qos() -> Qos {
    Qos { history: History::KeepLast(10), ..Qos::default() }
}

fn publish<T: Shape>(participant: &Participant, options: &Options) -> Outcome {
    let publisher = participant.publisher(GroupConfig::default());
    let writer = publisher.typed_writer(&Topic::of::<T>(&options.topic)?, qos())?;
    writer.endpoint().condition().wait_for(Status::Matched, None)?;
    for step in 1..=options.count {
        writer.write(&T::after(step, &options.color))?;
        std::thread::sleep(Duration::from_millis(33));
    }
    Ok(writer.dispose(&T::after(0, &options.color))?)
}

fn subscribe<T: Shape>(
    participant: &Participant,
    options: &Options,
    out: &mut dyn Write,
) -> Outcome {
    let subscriber = participant.subscriber(GroupConfig::default());
    let reader = subscriber.typed_reader(&Topic::of::<T>(&options.topic)?, qos())?;
    for _ in 0..options.count {
        let Some(sample) = reader.take_within(INFINITE)? else { break };
        let color = sample.key().map_or("A shape", T::color).escape_debug();
        writeln!(out, "{color} {}", sample.data().map_or("has gone".into(), T::place))?;
    }
    Ok(())
}

pub fn run(mut arguments: impl Iterator<Item = String>, out: &mut dyn Write) -> Outcome {
    let (role, topic) = arguments.next().zip(arguments.next()).ok_or(USAGE)?;
    let mut options = Options { topic, color: "BLUE".into(), count: u32::MAX };
    let mut is_extended = false;
    while let Some(option) = arguments.next() {
        match &option[..] {
            "--extended" => is_extended = true,
            "--color" => options.color = arguments.next().ok_or(USAGE)?,
            "--count" => options.count = arguments.next().ok_or(USAGE)?.parse().or(Err(USAGE))?,
            _ => return Err(USAGE.into()),
        }
    }
    let participant = Participant::new(ParticipantConfig::from_environment()?)?;
    match (&role[..], is_extended) {
        ("publish", false) => publish::<ShapeType>(&participant, &options),
        ("publish", true) => publish::<ShapeExtendedType>(&participant, &options),
        ("subscribe", false) => subscribe::<ShapeType>(&participant, &options, out),
        ("subscribe", true) => subscribe::<ShapeExtendedType>(&participant, &options, out),
        _ => Err(USAGE.into()),
    }
}

fn main() {
    if let Err(error) = run(std::env::args().skip(1), &mut std::io::stdout()) {
        eprintln!("{error}");
        std::process::exit(1);
    }
}

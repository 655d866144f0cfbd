pub use crate::common::*;
use petrel_dds::*;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub const TOPIC: &str = "xtypes";

#[derive(DdsType, Debug, PartialEq)]
#[dds(name = "ShapeType", appendable)]
pub struct Shape {
    #[dds(key, bound = 128)]
    color: String,
    x: i32,
    y: i32,
    shapesize: i32,
}

#[derive(DdsType, Debug, PartialEq)]
#[dds(name = "ShapeFillKind", appendable)]
pub enum Fill {
    #[dds(name = "SOLID_FILL")]
    Solid,
    #[dds(name = "TRANSPARENT_FILL")]
    Transparent,
    #[dds(name = "HORIZONTAL_HATCH_FILL")]
    Horizontal,
    #[dds(name = "VERTICAL_HATCH_FILL")]
    Vertical,
}

#[derive(DdsType, Debug, PartialEq)]
#[dds(name = "ShapeExtendedType", appendable)]
pub struct Extended {
    #[dds(key, bound = 128)]
    color: String,
    x: i32,
    y: i32,
    shapesize: i32,
    #[dds(name = "fillKind")]
    fill: Fill,
    angle: f32,
}

/// Has the name of a shape, and cannot be read as one.
#[derive(DdsType, Debug, PartialEq)]
#[dds(name = "ShapeType", appendable)]
pub struct Impostor {
    #[dds(key, bound = 128)]
    color: String,
    x: f32,
}

#[derive(DdsType, Debug, PartialEq)]
#[dds(name = "Tiny")]
pub struct Tiny {
    pub level: i8,
}

pub fn shape() -> Shape {
    Shape { color: "BLUE".into(), x: 1, y: 2, shapesize: 30 }
}

pub fn extended() -> Extended {
    Extended { fill: Fill::Vertical, angle: 0.5, ..widened() }
}

/// What a reader of the extended type makes of [`shape`].
pub fn widened() -> Extended {
    Extended { color: "BLUE".into(), x: 1, y: 2, shapesize: 30, fill: Fill::Solid, angle: 0.0 }
}

fn latched() -> Qos {
    Qos { durability: Durability::TransientLocal, ..Qos::default() }
}

pub fn publish<T: DdsType>(participant: &Participant, value: T) -> TypedWriter<T> {
    let (publisher, topic) = (participant.publisher(GroupConfig::default()), Topic::of(TOPIC));
    let writer = publisher.typed_writer(&topic.unwrap(), latched()).unwrap();
    writer.write(&value).unwrap();
    writer
}

pub fn subscribe<T: DdsType>(participant: &Participant) -> TypedReader<T> {
    let (subscriber, topic) = (participant.subscriber(GroupConfig::default()), Topic::of(TOPIC));
    subscriber.typed_reader(&topic.unwrap(), latched()).unwrap()
}

pub fn receive<T: DdsType>(reader: &TypedReader<T>) -> T {
    reader.take_within(PATIENCE).unwrap().expect("no sample came").into_data().unwrap()
}

pub fn assert_refused(endpoint: &Endpoint) {
    await_status(endpoint, Status::IncompatibleType);
    assert_eq!(endpoint.take_status(Status::Matched).unwrap().total, 0);
}

pub fn remote_writer(participant: &Participant) -> Arc<EndpointData> {
    let (writers, start) = (participant.discovery().publications().unwrap(), Instant::now());
    loop {
        participant.turn().unwrap();
        let mut all = writers.read().unwrap().into_iter();
        if let Some(writer) = all.find(|writer| writer.guid.prefix != participant.guid().prefix) {
            return writer;
        }
        assert!(start.elapsed() < PATIENCE, "no writer was discovered");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// The first sample of the remote writer, decoded with the type that it gives out.
pub fn echo(participant: &Participant) -> String {
    let writer = remote_writer(participant);
    let ty = participant.fetch_type(&writer, PATIENCE).unwrap();
    let topic = Topic::dynamic(&writer.topic, &writer.type_name, ty.clone()).unwrap();
    let subscriber = participant.subscriber(GroupConfig::default());
    let reader = subscriber.reader(&topic, latched().into()).unwrap();
    await_status(reader.endpoint(), Status::DataAvailable);
    xtypes::decode(&ty, reader.take().unwrap().unwrap().payload.view()).unwrap().to_string()
}

pub const EXTENDED_JSON: &str =
    r#"{"color":"BLUE","x":1,"y":2,"shapesize":30,"fillKind":"VERTICAL_HATCH_FILL","angle":0.5}"#;

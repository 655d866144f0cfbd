pub use crate::common::*;
use petrel_cdr::{Access, Container, KeyEncoding, Layout, Member, MemberLayout};
use petrel_cdr::{Plan, Primitive, StructLayout, StructType, Type};
use petrel_dds::*;
use std::ffi::c_void;
use std::sync::Arc;

/// Plain, with padding at its end.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    pub value: f64,
    pub id: u32,
}

/// A sequence of at most 4 bytes, which can be written but not filled.
#[repr(C)]
pub struct Bounded(pub *const u8, pub usize);

fn planned(name: &str, size: usize, members: Vec<(Member, usize, Layout)>) -> Topic {
    let (members, places) = members
        .into_iter()
        .map(|(member, offset, layout)| (member, MemberLayout { offset, layout }))
        .unzip();
    let layout = Arc::new(StructLayout { size, members: places });
    let plan =
        Plan::compile(StructType::new(name, members).unwrap(), layout, KeyEncoding::Standard);
    let (name, plan) = (name.to_owned(), Some(Arc::new(plan.unwrap())));
    Topic::new(TopicConfig { type_name: name.clone(), name, plan, ..TopicConfig::default() })
        .unwrap()
}

pub fn readings(is_keyed: bool) -> Topic {
    let value = (Member::new("value", Primitive::F64), 0, Layout::Primitive);
    let id = (Member::new("id", Primitive::U32).key(is_keyed), 8, Layout::Primitive);
    planned("readings", 16, vec![value, id])
}

pub fn bounded() -> Topic {
    unsafe extern "C" fn refuse(_: *const c_void, _: *mut c_void, _: usize, _: usize) -> bool {
        false
    }
    let container = Container {
        size: 16,
        access: Access::Counted { data: 0, len: 8 },
        resize: Some(refuse),
        assign: None,
        context: std::ptr::null(),
    };
    let member = Member::new("data", Type::from(Primitive::U8).sequence(Some(4)));
    planned("bounded", 16, vec![(member, 0, Layout::Sequence(container, Layout::Primitive.into()))])
}

pub fn keep_last(depth: u32) -> Qos {
    Qos { history: History::KeepLast(depth), ..Qos::default() }
}

pub fn writer(participant: &Participant, topic: &Topic, config: impl Into<WriterConfig>) -> Writer {
    participant.publisher(GroupConfig::default()).writer(topic, config.into()).unwrap()
}

pub fn reader(participant: &Participant, topic: &Topic, config: impl Into<ReaderConfig>) -> Reader {
    participant.subscriber(GroupConfig::default()).reader(topic, config.into()).unwrap()
}

/// A matched writer and reader, in a participant each that only they keep alive.
pub fn pair(topic: &Topic, qos: Qos) -> (Writer, Reader) {
    let pair = (writer(&participant(), topic, qos.clone()), reader(&participant(), topic, qos));
    await_matches(pair.0.endpoint(), 1);
    await_matches(pair.1.endpoint(), 1);
    pair
}

pub fn write(writer: &Writer, id: u32) -> Result {
    let reading = Reading { value: f64::from(id) / 2.0, id };
    // SAFETY: it is used on topics of readings.
    unsafe { writer.write_native((&reading as *const Reading).cast(), WriteOptions::default()) }
}

pub fn try_take(reader: &Reader) -> Option<(u32, SampleInfo)> {
    let mut reading = Reading::default();
    // SAFETY: it is used on topics of readings.
    let info = unsafe { reader.take_native((&mut reading as *mut Reading).cast()) }.unwrap()?;
    assert_eq!(reading.value, f64::from(reading.id) / 2.0);
    Some((reading.id, info))
}

pub fn take(reader: &Reader) -> (u32, SampleInfo) {
    loop {
        await_status(reader.endpoint(), Status::DataAvailable);
        if let Some(taken) = try_take(reader) {
            return taken;
        }
    }
}

pub fn take_bytes(reader: &Reader) -> (Vec<u8>, SampleInfo) {
    await_status(reader.endpoint(), Status::DataAvailable);
    let sample = reader.take().unwrap().unwrap();
    (sample.payload.view().to_vec(), sample.info)
}

pub fn sample(number: u32) -> Vec<u8> {
    [[0, 1, 0, 0], number.to_le_bytes()].concat()
}

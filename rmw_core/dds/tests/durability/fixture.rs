use petrel_cdr::{KeyEncoding, Layout, Member, MemberLayout, Plan, Primitive};
use petrel_cdr::{StructLayout, StructType};
use petrel_dds::*;
pub use petrel_transport::testing::PATIENCE;
use std::sync::Arc;

/// Has no socket, and so needs no isolation.
pub fn alone() -> ParticipantConfig {
    ParticipantConfig { range: DiscoveryRange::Off, ..ParticipantConfig::default() }
}

/// Samples of a key and a value, 32 bits each.
pub fn levels() -> Topic {
    let members =
        vec![Member::new("id", Primitive::U32).key(true), Member::new("value", Primitive::U32)];
    let places = [0, 4].map(|offset| MemberLayout { offset, layout: Layout::Primitive });
    let layout = Arc::new(StructLayout { size: 8, members: places.into() });
    let ty = StructType::new("Level", members).unwrap();
    let plan = Some(Arc::new(Plan::compile(ty, layout, KeyEncoding::Standard).unwrap()));
    let (name, type_name) = ("levels".to_owned(), "Level".to_owned());
    Topic::new(TopicConfig { name, type_name, plan, ..TopicConfig::default() }).unwrap()
}

pub fn qos(durability: Durability, history: History) -> Qos {
    Qos { durability, history, ..Qos::default() }
}

pub fn try_writer(home: &Participant, topic: &Topic, qos: Qos) -> Result<Writer> {
    home.publisher(GroupConfig::default()).writer(topic, qos.into())
}

pub fn writer(home: &Participant, qos: Qos) -> Writer {
    try_writer(home, &levels(), qos).unwrap()
}

pub fn reader(home: &Participant, topic: &Topic, durability: Durability) -> Reader {
    let config = qos(durability, History::KeepAll).into();
    home.subscriber(GroupConfig::default()).reader(topic, config).unwrap()
}

pub fn level(id: u32, value: u32) -> Vec<u8> {
    [[0, 1, 0, 0], id.to_le_bytes(), value.to_le_bytes()].concat()
}

pub fn write(writer: &Writer, samples: &[(u32, u32)]) {
    samples.iter().for_each(|&(id, value)| writer.write(&level(id, value)).unwrap());
}

pub fn end(writer: &Writer, id: u32, kind: ChangeKind) {
    let key = Some(KeyHash((u128::from(id) << 96).to_be_bytes()));
    let options = WriteOptions { kind, key, ..WriteOptions::default() };
    writer.write_with(&level(id, 0)[..8], options).unwrap();
}

pub fn take_all(reader: &Reader) -> Vec<Sample> {
    reader.select(true, usize::MAX, |_| true).unwrap()
}

/// What the reader holds, as "id=value" and "id disposed".
pub fn taken(reader: &Reader) -> Vec<String> {
    let describe = |sample: Sample| {
        let word = |at| u32::from_le_bytes(sample.payload.view().read(at).unwrap());
        match sample.info.kind {
            ChangeKind::Write => Some(format!("{}={}", word(4), word(8))),
            ChangeKind::Unregister => None,
            _ => Some(format!("{} disposed", word(4))),
        }
    };
    take_all(reader).into_iter().filter_map(describe).collect()
}

/// What a new reader in the same participant gets.
pub fn history(home: &Participant) -> Vec<String> {
    taken(&reader(home, &levels(), Durability::Transient))
}

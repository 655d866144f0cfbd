//! `store-v1.db` was written by `write_samples`. It must never change: it stands for the stores that
//! users have.

use crate::fixture::*;
use crate::persistent::{open, scratch};
use petrel_dds::{ChangeKind::*, Durability::*, History::*, *};

type Entry = (ChangeKind, u32, Vec<u8>);

/// Each topic with its partitions and its samples, whose timestamps count from 1.
fn contents() -> [(Topic, GroupConfig, Vec<Entry>); 2] {
    let big_endian_xcdr2 = vec![0, 6, 0, 0, 0, 0, 0, 2, 0, 0, 0, 20];
    let keyed = vec![
        (Write, 1, level(1, 10)),
        (Write, 2, big_endian_xcdr2),
        (Dispose, 1, level(1, 0)[..8].into()),
    ];
    let long = [0, 1, 0, 0].into_iter().chain((0..5000).map(|n| n as u8)).collect();
    let arms =
        GroupConfig { partitions: vec!["right".into(), "left".into()], ..Default::default() };
    [
        (levels(), GroupConfig::default(), keyed),
        (Topic::untyped("map", "Bytes").unwrap(), arms, vec![(Write, 0, long)]),
    ]
}

fn key(id: u32) -> KeyHash {
    KeyHash((u128::from(id) << 96).to_be_bytes())
}

fn write_samples(home: &Participant) {
    for (topic, group, entries) in contents() {
        let writer = home.publisher(group).writer(&topic, qos(Persistent, KeepAll).into()).unwrap();
        for (time, (kind, id, bytes)) in (1..).zip(entries) {
            let options =
                WriteOptions { kind, key: Some(key(id)), timestamp: Some(Timestamp(time)) };
            writer.write_with(&bytes, options).unwrap();
        }
    }
}

fn check_samples(home: &Participant) {
    for (topic, group, entries) in contents() {
        let qos = qos(Persistent, KeepAll);
        let _writer = home.publisher(group.clone()).writer(&topic, qos.clone().into()).unwrap();
        let reader = home.subscriber(group).reader(&topic, qos.into()).unwrap();
        let found = take_all(&reader).into_iter().map(|Sample { info, payload }| {
            (info.source_timestamp.0, info.kind, info.instance, payload.view().to_vec())
        });
        let expected =
            (1..).zip(entries).map(|(time, (kind, id, bytes))| (time, kind, key(id), bytes));
        assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    }
}

#[test]
fn the_fixture_of_version_1_opens_whole() {
    let store = scratch("version-1");
    std::fs::write(&store, include_bytes!("store-v1.db")).unwrap();
    check_samples(&open(&store).unwrap());
}

#[test]
fn a_new_store_gives_back_the_same_samples() {
    let store = scratch("version-now");
    write_samples(&open(&store).unwrap());
    check_samples(&open(&store).unwrap());
}

//! Participants that belong together.

use crate::store::*;
use crate::world::*;
use petrel_rtps::*;
use std::sync::Arc;

const KINDS: [&str; 4] =
    ["SIGN", "ENCRYPT", "SIGN_WITH_ORIGIN_AUTHENTICATION", "ENCRYPT_WITH_ORIGIN_AUTHENTICATION"];

/// SROS2's default, then each layer by itself in each of its kinds.
pub fn governances() -> Vec<Vec<String>> {
    let only = |layers: &[&str], kind| {
        let setting =
            |layer| format!("{layer}={}", if layers.contains(&layer) { kind } else { "NONE" });
        ["rtps", "discovery", "liveliness", "metadata", "data"].map(setting).to_vec()
    };
    let mut all = vec![Vec::new()];
    all.extend(KINDS.map(|kind| only(&["rtps"], kind)));
    all.extend(KINDS.map(|kind| only(&["discovery", "liveliness", "metadata"], kind)));
    all.extend(KINDS[..2].iter().map(|kind| only(&["data"], kind)));
    all
}

pub fn enclave_under(store: &Store, governance: &[String]) -> Arc<dyn Enclave> {
    store.load("node", &governance.iter().map(String::as_str).collect::<Vec<_>>())
}

fn pair(seed: u64, weather: Weather, enclave: &Arc<dyn Enclave>) -> World {
    world_of(seed, weather, &[enclave, enclave])
}

#[track_caller]
fn deliver(world: &mut World, writer: &Writer, reader: &Reader, number: u32, len: usize) {
    world.write(writer, number, len);
    world.run_until(ms(20_000), || reader.unread() > 0);
    assert_eq!(take_all(reader), [number]);
}

#[test]
fn samples_cross_under_each_protection_and_only_encryption_hides_them() {
    let store = Store::new(&[]);
    for governance in governances() {
        let mut world = pair(0, CALM, &enclave_under(&store, &governance));
        let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
        for len in [8, 64].into_iter().chain((1100..1400).step_by(4)) {
            deliver(&mut world, &writer, &reader, 0x41, len);
        }
        let capture = take_capture(&world);
        let encrypts = |layer: &str| {
            governance.is_empty()
                || governance.iter().any(|s| s.starts_with(&format!("{layer}=ENC")))
        };
        let hides_data = ["rtps", "metadata", "data"].into_iter().any(encrypts);
        assert_eq!(holds(&capture, &[0x41; 16]), !hides_data, "{governance:?}");
        let hides_names = ["rtps", "discovery"].into_iter().any(encrypts);
        assert_eq!(holds(&capture, b"numbers"), !hides_names, "{governance:?}");
        deliver(&mut world, &writer, &reader, 2, 4 << 20);
        for node in &world.nodes {
            let Counters { malformed, replayed, denied, .. } = node.counters();
            assert_eq!((malformed, replayed, denied), (0, 0, 0), "{governance:?}");
        }
    }
}

#[test]
fn rsa_and_ecdsa_identities_meet_through_an_intermediate_authority() {
    let root = Store::new(&["key=rsa"]);
    let branch = Store::new(&[&format!("parent={}", text(&root.0))]);
    let (direct, mut chained) = (root.enclave("a", &["key=rsa"]), branch.enclave("b", &[]));
    let read = |path| std::fs::read(path).unwrap();
    let xml = read(chained.permissions.with_extension("xml"));
    std::fs::write(&chained.permissions, root.sign(&xml)).unwrap();
    chained.identity_ca.clone_from(&direct.identity_ca);
    chained.permissions_ca.clone_from(&direct.permissions_ca);
    chained.governance.clone_from(&direct.governance);
    assert!(petrel_security::load_at(&chained, 0, NOW).is_err(), "the chain has a gap");
    let chain = [read(chained.certificate.clone()), read(branch.0.join("cert.pem"))].concat();
    std::fs::write(&chained.certificate, chain).unwrap();
    let (direct, chained) = (load(&direct), load(&chained));
    for other in [&chained, &direct] {
        let mut world = world_of(0, CALM, &[&direct, other]);
        let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
        deliver(&mut world, &writer, &reader, 1, 64);
    }
}

#[test]
fn the_handshake_and_the_keys_survive_loss_repeats_and_reordering() {
    let enclave = Store::new(&[]).load("node", &[]);
    for seed in 0..12 {
        let weather = Weather { duplication: 0.1, jitter: ms(5), ..Weather::lossy(0.3) };
        let mut world = pair(seed, weather, &enclave);
        let (writer, reader) =
            (world.writer(0, topic(keep_all())), world.reader(1, topic(keep_all())));
        world.run_until(ms(60_000), || writer.matched_count() + reader.matched_count() == 2);
        (0..20).for_each(|number| world.write(&writer, number, 5000));
        world.run_until(ms(60_000), || reader.unread() == 20);
        assert_eq!(take_all(&reader), Vec::from_iter(0..20));
    }
}

#[test]
fn a_side_that_has_lost_the_other_is_authenticated_again() {
    let enclave = Store::new(&[]).load("node", &[]);
    for deaf in [&[0][..], &[1], &[0, 1]] {
        let mut world = pair(0, CALM, &enclave);
        let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
        for round in 0..2 {
            deaf.iter().for_each(|&node| world.set_weather(1 - node, node, Weather::DOWN));
            world.run(ms(25_000));
            assert!(deaf.iter().all(|&node| world.nodes[node].participants().is_empty()));
            deaf.iter().for_each(|&node| world.set_weather(1 - node, node, CALM));
            world.run(ms(5000));
            deliver(&mut world, &writer, &reader, round, 64);
        }
    }
}

#[test]
fn a_restarted_participant_replaces_the_one_that_left() {
    let enclave = Store::new(&[]).load("node", &[]);
    let mut world = pair(0, CALM, &enclave);
    let (writer, _) = world.connect(1, topic(durable(keep_all())), topic(keep_all()));
    world.write(&writer, 7, 64);
    world.nodes[1].close();
    world.run_until(ms(10), || writer.matched_count() == 0);
    let node = join(&mut world, &enclave);
    let reader = world.reader(node, topic(durable(keep_all())));
    world.run_until(ms(1000), || reader.unread() > 0);
    assert_eq!(take_all(&reader), [7]);
}

#[test]
fn a_participant_that_changes_its_address_is_followed() {
    let mut world = pair(0, CALM, &Store::new(&[]).load("node", &[]));
    let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
    world.move_to(1, &[address(0, 77)]);
    deliver(&mut world, &writer, &reader, 1, 64);
    world.move_to(0, &[address(0, 78)]);
    world.move_to(1, &[address(0, 79)]);
    deliver(&mut world, &writer, &reader, 2, 64);
}

#[test]
fn liveliness_is_asserted_over_the_secure_topic() {
    let mut world = pair(0, CALM, &Store::new(&[]).load("node", &[]));
    let qos =
        Qos { liveliness: Liveliness::ManualByParticipant, lease_duration: ms(100), ..keep_all() };
    let (_writer, reader) = world.connect(1, topic(qos.clone()), topic(qos));
    world.run(ms(300));
    assert_eq!(reader.take_status(Status::Liveliness).current, 0);
    world.nodes[0].assert_liveliness();
    world.run(ms(10));
    assert_eq!(reader.take_status(Status::Liveliness).current, 1);
}

#[test]
fn each_of_many_endpoints_gets_its_samples_whichever_others_come_and_go() {
    let kind = KINDS[3];
    let enclave =
        Store::new(&[]).load("node", &[&format!("rtps={kind}"), &format!("metadata={kind}")]);
    let mut world = world_of(0, CALM, &[&enclave; 3]);
    let writer = world.writer(0, topic(keep_all()));
    let mut readers = vec![(2, world.reader(2, topic(keep_all())))];
    for number in 0..6 {
        readers.push((number % 3, world.reader(number % 3, topic(keep_all()))));
        if number % 2 == 1 {
            let (node, reader) = readers.remove(0);
            world.nodes[node].delete_reader(&reader);
        }
        world.run(ms(500));
        world.write(&writer, number as u32, 3000);
        world.run(ms(50));
        readers.iter().for_each(|(_, reader)| assert_eq!(take_all(reader), [number as u32]));
    }
}

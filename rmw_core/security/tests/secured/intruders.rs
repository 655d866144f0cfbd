//! Participants and packets that do not belong.

use crate::store::*;
use crate::traffic::{enclave_under, governances};
use crate::world::*;
use petrel_rtps::*;
use petrel_security_api::{self as api, Access, Permissions};
use std::net::SocketAddr;
use std::sync::Arc;

/// Checks that nothing passes either way between node 0 and node 1, and that the name of the
/// topic is not given away.
#[track_caller]
fn assert_kept_apart(mut world: World) -> World {
    let qos = || topic(durable(keep_all()));
    let only_remote = || EndpointConfig { ignore_local: true, ..qos() };
    let ends = [0, 1].map(|node| (world.writer(node, qos()), world.reader(node, only_remote())));
    for _ in 0..3 {
        ends.iter().for_each(|(writer, _)| world.write(writer, 0x41, 64));
        world.run(ms(2000));
    }
    assert!(ends.iter().all(|(_, reader)| reader.unread() == 0));
    assert!(world.nodes[0].remote_endpoints().is_empty());
    let mut capture = take_capture(&world);
    capture.retain(|datagram| datagram[8..20] == world.nodes[0].prefix().0);
    assert!(!capture.is_empty() && !holds(&capture, &[0x41; 16]) && !holds(&capture, b"numbers"));
    world
}

/// An enclave that checks nothing of its own, and may pose as another.
struct Rogue {
    inner: Arc<dyn Enclave>,
    guid_start: [u8; 6],
    /// The built-in endpoints that its handshake leaves out.
    hidden_endpoints: u32,
}

impl Rogue {
    fn posing(guid_start: [u8; 6], inner: Arc<dyn Enclave>) -> Arc<dyn Enclave> {
        Arc::new(Self { inner, guid_start, hidden_endpoints: 0 })
    }
}

impl Permissions for Rogue {
    fn check(&self, _: Access, _: i64) -> api::Result<()> {
        Ok(())
    }
}

impl Enclave for Rogue {
    fn domain(&self) -> u32 {
        0
    }

    fn guid_start(&self) -> [u8; 6] {
        self.guid_start
    }

    fn domain_rules(&self) -> api::DomainRules {
        self.inner.domain_rules()
    }

    fn topic_rules(&self, topic: &str) -> api::Result<api::TopicRules> {
        self.inner.topic_rules(topic)
    }

    fn permissions(&self) -> &dyn Permissions {
        self
    }

    fn handshake(
        self: Arc<Self>,
        opening: api::Opening,
        request: Option<&api::Token>,
        now: i64,
    ) -> api::Result<(Box<dyn api::Handshake>, api::Token)> {
        const ENDPOINT_SET: [u8; 4] = [0, 0x58, 0, 4];
        let mut words: Vec<[u8; 4]> =
            opening.announcement.chunks(4).map(|word| word.try_into().unwrap()).collect();
        let set = words.iter_mut().skip_while(|word| **word != ENDPOINT_SET).nth(1).unwrap();
        *set = (u32::from_be_bytes(*set) & !self.hidden_endpoints).to_be_bytes();
        let announcement = &words.concat();
        self.inner.clone().handshake(api::Opening { announcement, ..opening }, request, now)
    }

    fn random(&self, len: usize) -> Option<api::Secret> {
        self.inner.random(len)
    }

    fn cipher(
        &self,
        key: &[u8],
        salt: &[u8],
        id: u32,
        specific: bool,
    ) -> Option<Box<dyn api::Cipher>> {
        self.inner.cipher(key, salt, id, specific)
    }
}

#[test]
fn a_participant_without_a_key_gets_nothing() {
    let mut world = world_of(0, CALM, &[&Store::new(&[]).load("node", &[])]);
    world.add();
    let world = assert_kept_apart(world);
    assert!(world.nodes[0].participants().is_empty() && world.nodes[0].counters().denied > 0);
    assert!(world.nodes[1].remote_endpoints().is_empty());
}

#[test]
fn bad_credentials_get_nothing_whichever_side_begins() {
    let (store, other) = (Store::new(&[]), Store::new(&[]));
    let read = |path| std::fs::read(path).unwrap();
    // The one with the lower GUID begins.
    let mut names = ["a", "b", "c"].map(|name| (store.load(name, &[]).guid_start(), name));
    names.sort();
    let name = names[1].1;
    let long_ago = |files| petrel_security::load_at(&files, 0, 1_600_000_000).unwrap();

    let foreign = other.enclave(name, &[]);
    let both = [read(other.0.join("cert.pem")), read(store.0.join("cert.pem"))].concat();
    std::fs::write(&foreign.identity_ca, &both).unwrap();
    std::fs::write(&foreign.permissions_ca, &both).unwrap();
    let foreign = load(&foreign);
    let expired = long_ago(store.enclave(name, &["until=20210101000000Z"]));
    let inner = long_ago(store.enclave(name, &["granted=2021-01-01T00:00:00"]));
    let lapsed = Rogue::posing(names[1].0, inner);
    let files = store.enclave(name, &[]);
    let own_signature = ["sign", text(&files.certificate), text(&files.private_key)];
    let xml = read(files.permissions.with_extension("xml"));
    std::fs::write(&files.permissions, keystore(&own_signature, &xml)).unwrap();
    std::fs::write(&files.permissions_ca, [read(files.certificate.clone()), both].concat())
        .unwrap();
    let self_granted = load(&files);
    let differently_governed = store.load(name, &["discovery=ENCRYPT_WITH_ORIGIN_AUTHENTICATION"]);
    let impostor = Rogue::posing(names[1].0, store.load("d", &[]));
    let revoked = store.load(name, &[]);
    let revocation_list = store.revoke(name);

    for (_, name) in [names[0], names[2]] {
        let files = store.enclave(name, &[]);
        let good = load(&api::Files { revocation_list: revocation_list.clone(), ..files });
        for bad in
            [&foreign, &expired, &lapsed, &self_granted, &differently_governed, &impostor, &revoked]
        {
            let world = assert_kept_apart(world_of(0, CALM, &[&good, bad]));
            assert!(world.nodes[0].participants().is_empty());
            assert!(world.nodes.iter().any(|node| node.counters().denied > 0));
        }
    }
}

#[test]
fn a_participant_that_ignores_its_own_permissions_gets_nothing() {
    let store = Store::new(&[]);
    let (good, inner) = (store.load("good", &[]), store.load("rogue", &["topics=other"]));
    let mut honest = world_of(0, CALM, &[&inner]);
    honest.run(ms(1));
    let refusal = honest.nodes[0].create_reader(topic(keep_all()), Arc::new(Flags::default()));
    assert!(matches!(refusal, Err(ConfigError::Denied(cause)) if cause.contains("\"numbers\"")));

    let rogue = Rogue::posing(inner.guid_start(), inner);
    let world = assert_kept_apart(world_of(0, CALM, &[&good, &rogue]));
    assert_eq!((world.nodes[0].participants().len(), world.nodes[0].counters().denied), (1, 2));
}

#[test]
fn a_participant_is_dropped_when_its_certificate_ends() {
    let store = Store::new(&[]);
    let brief = store.load("brief", &["until=20231114223200Z"]);
    let mut world = world_of(0, CALM, &[&store.load("lasting", &[]), &brief]);
    let (writer, _reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
    world.run(ms(15_000));
    assert_eq!(writer.matched_count(), 1);
    world.run(ms(15_000));
    assert!(writer.matched_count() == 0 && world.nodes[0].participants().is_empty());
}

#[test]
fn where_the_governance_admits_strangers_they_get_the_public_topics_only() {
    let enclave = Store::new(&[]).load("node", &["unauthenticated=true", "rtps=NONE"]);
    let mut world = world_of(0, CALM, &[&enclave]);
    world.add();
    let hidden = (world.writer(0, topic(keep_all())), world.reader(1, topic(keep_all())));
    let public = || named("rt/public", keep_all());
    let (writer, reader) = world.connect(1, public(), public());
    world.write(&writer, 1, 1 << 20);
    world.run(ms(1000));
    assert_eq!(take_all(&reader), [1]);
    assert_eq!((hidden.0.matched_count(), hidden.1.matched_count()), (0, 0));
}

fn inject(world: &World, datagram: &[u8]) {
    world.nodes[1].receiver().datagram(datagram, SocketAddr::new(address(0, 0), 7410));
}

#[test]
fn changed_and_replayed_packets_are_dropped_and_counted() {
    let store = Store::new(&[]);
    for governance in governances() {
        let enclave = enclave_under(&store, &governance);
        let mut world = world_of(0, CALM, &[&enclave; 2]);
        let qos = || topic(best_effort(keep_all()));
        let (writer, reader) = world.connect(1, qos(), qos());
        world.run(ms(2500));
        world.stopped.push(1);
        take_capture(&world);
        world.write(&writer, 5, 64);
        let datagram = take_capture(&world).pop().unwrap();
        let refused = || {
            let counters = world.nodes[1].counters();
            counters.unauthentic + counters.malformed
        };
        // Without protection of the whole message, what comes before the payload may be bare.
        let is_wrapped = !governance.iter().any(|setting| setting == "rtps=NONE");
        let is_payload_only = governance.iter().any(|s| s.starts_with("data=") && s != "data=NONE");
        let start = if is_wrapped {
            24
        } else if is_payload_only {
            72
        } else {
            52
        };
        for index in start..datagram.len() - 4 * usize::from(is_payload_only) {
            let (mut changed, before) = (datagram.clone(), refused());
            changed[index] ^= 0x81;
            inject(&world, &changed);
            assert_eq!(
                (reader.unread(), refused()),
                (0, before + 1),
                "{governance:?}, byte {index}"
            );
        }
        inject(&world, &datagram);
        assert_eq!((take_all(&reader), world.nodes[1].counters().replayed), (vec![5], 0));
        inject(&world, &datagram);
        assert_eq!((reader.unread(), world.nodes[1].counters().replayed), (0, 1), "{governance:?}");
    }
}

#[test]
fn a_sample_without_its_protection_is_dropped() {
    let store = Store::new(&[]);
    for governance in governances() {
        let enclave = enclave_under(&store, &governance);
        let mut world = world_of(0, CALM, &[&enclave; 2]);
        let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
        let guid = writer.guid().to_bytes();
        let start = [0x15, 5, 84, 0, 0, 0, 16, 0, 0, 0, 0, 0];
        let (sequence, sample) = ([0, 0, 0, 0, 1, 0, 0, 0], world.sample(1, 64));
        let parts = [b"RTPS\x02\x05\x01\xe7", &guid[..12], &start, &guid[12..], &sequence];
        let before = world.nodes[1].counters();
        inject(&world, &[&parts.concat(), sample.as_slice().unwrap()].concat());
        let expected = Counters { unauthentic: before.unauthentic + 1, ..before };
        assert_eq!((reader.unread(), world.nodes[1].counters()), (0, expected), "{governance:?}");
    }
}

#[test]
fn to_replay_a_whole_meeting_or_to_forge_a_farewell_disturbs_nothing() {
    let enclave = Store::new(&[]).load("node", &[]);
    let mut world = world_of(0, CALM, &[&enclave; 2]);
    let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
    world.write(&writer, 1, 64);
    world.run(ms(100));
    let mut capture = take_capture(&world);
    let mut twin = world_of(0, CALM, &[&enclave; 2]);
    twin.run(ms(100));
    twin.nodes.iter().for_each(|node| node.close());
    capture.extend(take_capture(&twin));
    for pause in [0, 30_000] {
        world.run(ms(pause));
        for datagram in &capture {
            let source = SocketAddr::new(address(0, 99), 7410);
            world.nodes.iter().for_each(|node| node.receiver().datagram(datagram, source));
            world.run(ms(1));
        }
    }
    world.write(&writer, 2, 64);
    world.run(ms(100));
    assert_eq!(take_all(&reader), [1, 2]);
    assert_eq!(
        [writer.take_status(Status::Matched).total, reader.take_status(Status::Matched).total],
        [1, 1]
    );
}

/// Tells node 1 in the clear, in the name of node 0's `writer`, that an entity of node 0 has gone.
fn forge_deletion(world: &World, writer: u32, entity: u32) {
    let prefix = &world.nodes[0].prefix().0[..];
    let data = [0x15, 3, 52, 0, 0, 0, 16, 0, 0, 0, 0, 0];
    let sequence = [0, 0, 0, 0, 1, 0, 0, 0];
    let key = [&[0x70, 0, 16, 0], prefix, &entity.to_be_bytes()].concat();
    let disposed = [0x71, 0, 4, 0, 0, 0, 0, 3, 1, 0, 0, 0];
    let header = b"RTPS\x02\x05\x01\xe7";
    let before = world.nodes[1].counters();
    inject(
        world,
        &[header, prefix, &data, &writer.to_be_bytes(), &sequence, &key, &disposed].concat(),
    );
    assert_eq!(world.nodes[1].counters(), before, "the forgery was not even read");
}

#[test]
fn a_forged_deletion_of_a_built_in_endpoint_does_not_erase_its_keys() {
    const PUBLICATIONS: u32 = 0x0000_03c2;
    const SECURE_PUBLICATIONS: u32 = 0xff00_03c2;
    const KEYS: u32 = 0xff02_02c3;
    // Without protection of whole messages, anyone can write to the ordinary built-in topics.
    let enclave = Store::new(&[]).load("node", &["rtps=NONE"]);
    for victim in [SECURE_PUBLICATIONS, KEYS] {
        let mut world = world_of(0, CALM, &[&enclave; 2]);
        world.run(ms(2500));
        forge_deletion(&world, PUBLICATIONS, victim);
        let (writer, reader) = world.connect(1, topic(keep_all()), topic(keep_all()));
        world.write(&writer, 1, 64);
        world.run(ms(100));
        assert_eq!(take_all(&reader), [1]);
    }
}

#[test]
fn a_forged_farewell_that_must_be_believed_repeats_no_sample() {
    const ANNOUNCEMENTS: u32 = 0x0001_00c2;
    const PARTICIPANT: u32 = 0x0000_01c1;
    let enclave = Store::new(&[]).load("node", &[]);
    // Like Fast DDS 2.9, it lacks the endpoints for a secure farewell.
    let (inner, guid_start) = (enclave.clone(), enclave.guid_start());
    let old: Arc<dyn Enclave> = Arc::new(Rogue { inner, guid_start, hidden_endpoints: 0b11 << 26 });
    let mut world = world_of(0, CALM, &[&old, &enclave]);
    let config = || topic(durable(keep_all()));
    let (writer, reader) = world.connect(1, config(), config());
    world.write(&writer, 1, 64);
    world.run(ms(100));
    assert_eq!(take_all(&reader), [1]);
    forge_deletion(&world, ANNOUNCEMENTS, PARTICIPANT);
    assert_eq!(reader.matched_count(), 0);
    world.run_until(ms(20_000), || reader.matched_count() == 1);
    world.write(&writer, 2, 64);
    world.run(ms(1000));
    assert_eq!(take_all(&reader), [2]);
}

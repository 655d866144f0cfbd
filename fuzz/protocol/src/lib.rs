//! A participant with every kind of endpoint, matched with a remote and a local peer.

#[path = "../../seeds.rs"]
pub mod seeds;

use petrel_buffer::{HeapPool, Payload, PayloadMut, View};
use petrel_rtps::*;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

const SUBJECT: u8 = 1;
pub const REMOTE: u8 = 2;
const LINKED: u8 = 3;
pub const VENDORS: [VendorId; 4] =
    [VendorId::PETREL, VendorId::FAST_DDS, VendorId::CYCLONE, VendorId::CONNEXT];

/// A header and a payload.
pub type Frame = (Vec<u8>, Option<Vec<u8>>);

pub fn prefix(number: u8) -> GuidPrefix {
    GuidPrefix([number; 12])
}

fn address(number: u8) -> SocketAddr {
    ([10, 0, 0, number], 7410).into()
}

#[derive(Default)]
struct State {
    now: Moment,
    alarm: Moment,
    datagrams: Vec<Vec<u8>>,
    frames: Vec<Frame>,
}

/// A clock that the caller moves, and paths and links that only record.
#[derive(Clone, Default)]
struct Outside(Arc<Mutex<State>>);

impl Outside {
    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl Environment for Outside {
    fn now(&self) -> Moment {
        self.state().now
    }

    fn wall_time(&self) -> Timestamp {
        Timestamp(self.now().0 as i64)
    }

    fn wake_at(&self, deadline: Moment) {
        self.state().alarm = deadline;
    }

    fn announce(&self, datagram: &[u8], _: Spread, _: &mut dyn Iterator<Item = &Locator>) {
        self.state().datagrams.push(datagram.into());
    }

    fn open(&self, locator: Locator) -> Option<Arc<dyn Path>> {
        locator.address.is_ipv4().then(|| Arc::new(self.clone()) as _)
    }

    fn receive_buffer(&self) -> usize {
        2 * 212_992
    }

    fn take_shared(&self, _: usize) -> Option<PayloadMut> {
        None
    }
}

impl Path for Outside {
    fn reach(&self) -> Reach {
        Reach::Subnet
    }

    /// Small, so that short inputs reach fragments.
    fn max_datagram(&self) -> usize {
        512
    }

    fn send(&self, mut bytes: &[u8], lengths: &[usize]) {
        for len in lengths {
            self.state().datagrams.push(bytes.split_off(..*len).unwrap().into());
        }
    }

    fn is_backlogged(&self) -> bool {
        false
    }
}

impl Link for Outside {
    fn send(&self, header: &[u8], payload: Option<&Payload>, _: Urgency) -> Result<(), LinkFull> {
        self.state().frames.push((header.into(), payload.map(|bytes| bytes.view().to_vec())));
        Ok(())
    }

    fn flush(&self) {}
}

#[derive(Default)]
struct Unobserved(StatusFlags);

impl Observer for Unobserved {
    fn flags(&self) -> &StatusFlags {
        &self.0
    }

    fn notify(&self, _: Status, _: usize) {}
}

/// A sample's key is the first byte of its body, and every filter wants that to be even.
struct FirstByte;

impl SampleType for FirstByte {
    fn key_hash(&self, payload: View<'_>, _: bool) -> Option<KeyHash> {
        payload.read(4).map(|[key]| KeyHash([key; 16]))
    }

    fn compile_filter(&self, _: &ContentFilter) -> Result<Arc<dyn SampleFilter>, String> {
        Ok(Arc::new(FirstByte))
    }
}

impl SampleFilter for FirstByte {
    fn accepts(&self, payload: View<'_>) -> bool {
        payload.read(4).is_some_and(|[key]| key % 2 == 0)
    }
}

fn topic(name: &str, qos: Qos) -> EndpointConfig {
    let sample_type = Some(Arc::new(FirstByte) as _);
    EndpointConfig { topic: name.into(), type_name: "T".into(), qos, sample_type, ..<_>::default() }
}

fn topics() -> [EndpointConfig; 3] {
    let second = Duration::from_secs(1);
    let limits = ResourceLimits { max_samples: Some(4), ..<_>::default() };
    let elaborate = Qos {
        durability: Durability::TransientLocal,
        history: History::KeepLast(2),
        ownership: Ownership::Exclusive,
        destination_order: DestinationOrder::BySource,
        liveliness: Liveliness::ManualByParticipant,
        lease_duration: 2 * second,
        deadline: second,
        lifespan: 5 * second,
        partitions: vec!["a*".into(), "abc".into()],
        ..Qos::default()
    };
    let filter = Some(ContentFilter { expression: "even".into(), parameters: vec!["1".into()] });
    [
        topic("all", Qos { history: History::KeepAll, limits, ..Qos::default() }),
        topic("lossy", Qos { reliability: Reliability::BestEffort, ..Qos::default() }),
        EndpointConfig { keyed: true, filter, ..topic("keyed", elaborate) },
    ]
}

pub struct Node {
    participant: Arc<Participant>,
    outside: Outside,
    heap: Arc<HeapPool>,
    writers: Vec<Arc<Writer>>,
    readers: Vec<Arc<Reader>>,
    server: Server,
    link: Option<LinkPeer>,
}

impl Node {
    fn new(number: u8, linked_to: Option<u8>) -> Self {
        let (outside, heap) = (Outside::default(), Arc::<HeapPool>::default());
        outside.state().now = Moment(1 << 40);
        let at = vec![Locator::udp(address(number))];
        let locators = Locators { discovery: at.clone(), user: at, ..<_>::default() };
        let config = ParticipantConfig { prefix: prefix(number), locators, ..<_>::default() };
        let participant = Participant::new(config, Arc::new(outside.clone()), heap.clone());
        let observer = || Arc::new(Unobserved::default());
        let (mut writers, mut readers) = (Vec::new(), Vec::new());
        for config in topics() {
            writers.push(participant.create_writer(config.clone(), observer()).unwrap());
            readers.push(participant.create_reader(config, observer()).unwrap());
        }
        let [requests, replies] = ["requests", "replies"].map(|name| topic(name, Qos::default()));
        let client = participant
            .create_client(requests.clone(), replies.clone(), observer(), observer())
            .unwrap();
        writers.push(client.writer);
        readers.push(client.reader);
        let server = participant.create_server(requests, replies, observer(), observer()).unwrap();
        let link = linked_to.and_then(|other| {
            participant.receiver().open_link(prefix(other), Arc::new(outside.clone()))
        });
        Self { participant, outside, heap, writers, readers, server, link }
    }

    /// The participant under test, once it has met its peers. The remote one is of `vendor`.
    pub fn subject(vendor: VendorId) -> Self {
        let node = Self::new(SUBJECT, Some(LINKED));
        let Traffic { datagrams, frames } = &recording().meeting;
        // The vendor is named in each header, and in a parameter of the announcement.
        let parameter = [[0x16, 0, 4, 0].as_slice(), &VendorId::PETREL.0].concat();
        for mut datagram in datagrams.iter().cloned() {
            let named = datagram.windows(parameter.len()).position(|bytes| bytes == parameter);
            for at in named.map(|at| at + 4).into_iter().chain([6]) {
                datagram[at..at + 2].copy_from_slice(&vendor.0);
            }
            node.receive(&datagram, REMOTE);
        }
        frames.iter().for_each(|(header, payload)| node.receive_frame(header, payload.as_deref()));
        node.wait(Duration::from_millis(1));
        assert_eq!(node.readers[0].matched_count(), 3, "the peers are not matched");
        node
    }

    pub fn receive(&self, datagram: &[u8], host: u8) {
        self.participant.receiver().datagram(datagram, address(host));
    }

    pub fn receive_frame(&self, header: &[u8], payload: Option<&[u8]>) {
        let payload = payload.and_then(|bytes| self.heap.copy(bytes.into()));
        self.participant.receiver().frame(self.link.as_ref().unwrap(), header, payload);
    }

    /// Lets time pass. Panics if the timers keep ringing without letting it.
    pub fn wait(&self, time: Duration) {
        let now = self.outside.now() + time;
        self.outside.state().now = now;
        let comes_to_rest = (0..20).any(|_| {
            self.participant.handle_timers();
            self.participant.take_discovery_events();
            if self.participant.flush_is_due() {
                self.participant.flush();
            }
            self.outside.state().alarm > now
        });
        assert!(comes_to_rest, "the timers spin");
    }

    /// What an application does: writes on each topic, takes everything, and answers requests.
    pub fn work(&self, choice: u8) {
        let mut sample = vec![choice; if choice % 4 < 2 { 8 } else { 700 }];
        sample[..4].copy_from_slice(&[0, 1, 0, 0]);
        let sample = self.heap.copy(sample[..].into()).unwrap();
        for writer in &self.writers {
            let result = writer.write(&sample, WriteOptions::default());
            assert!(matches!(result, Ok(_) | Err(WriteError::Full)), "{result:?}");
        }
        self.readers.iter().for_each(|reader| while reader.take().is_some() {});
        while let Some(request) = self.server.reader.take() {
            self.server.reply(request.info.request, &sample).unwrap();
        }
    }

    fn take_output(&self) -> Traffic {
        let State { datagrams, frames, .. } = &mut *self.outside.state();
        Traffic { datagrams: std::mem::take(datagrams), frames: std::mem::take(frames) }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.participant.begin_shutdown();
        self.participant.close();
    }
}

#[derive(Default)]
pub struct Traffic {
    pub datagrams: Vec<Vec<u8>>,
    pub frames: Vec<Frame>,
}

/// What two sound peers send to the participant under test.
pub struct Recording {
    pub meeting: Traffic,
    /// Over a path that loses some datagrams, so that there are repairs.
    pub working: Traffic,
}

pub fn recording() -> &'static Recording {
    static RECORDING: OnceLock<Recording> = OnceLock::new();
    RECORDING.get_or_init(|| {
        let subject = Node::new(SUBJECT, Some(LINKED));
        let (remote, linked) = (Node::new(REMOTE, None), Node::new(LINKED, Some(SUBJECT)));
        let record = |rounds: u8, is_working: bool| {
            let mut heard = Traffic::default();
            for round in 0..rounds {
                for node in [&subject, &remote, &linked] {
                    if is_working && round < 6 {
                        node.work(round);
                    }
                    node.wait(Duration::from_millis(if is_working { 30 } else { 1 }));
                }
                let Traffic { datagrams, frames } = subject.take_output();
                let arrives = |(index, _): &(usize, _)| !is_working || index % 3 != 0;
                for (_, datagram) in datagrams.iter().enumerate().filter(arrives) {
                    remote.receive(datagram, SUBJECT);
                }
                frames.iter().for_each(|(head, body)| linked.receive_frame(head, body.as_deref()));
                for datagram in remote.take_output().datagrams {
                    subject.receive(&datagram, REMOTE);
                    heard.datagrams.push(datagram);
                }
                for (header, payload) in linked.take_output().frames {
                    subject.receive_frame(&header, payload.as_deref());
                    heard.frames.push((header, payload));
                }
            }
            heard
        };
        Recording { meeting: record(6, false), working: record(10, true) }
    })
}

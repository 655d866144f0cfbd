//! The pretend network. Time jumps from one event to the next.

use parking_lot::Mutex;
use petrel_buffer::{HeapPool, Payload, PayloadMut, View};
use petrel_rtps::*;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

pub const MTU: usize = 1472;
const LINK_FRAMES: usize = 64;

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// One direction between two hosts.
#[derive(Clone, Copy, Default)]
pub struct Weather {
    pub loss: f32,
    pub duplication: f32,
    pub delay: Duration,
    /// Reorders, being drawn for each datagram.
    pub jitter: Duration,
    /// Bytes a second, behind a queue of one second.
    pub rate: Option<u64>,
}

impl Weather {
    pub const DOWN: Self = Self::lossy(1.0);

    pub const fn lossy(loss: f32) -> Self {
        let delay = Duration::from_micros(200);
        Self { loss, duplication: 0.0, delay, jitter: Duration::ZERO, rate: None }
    }
}

pub type Censor = Box<dyn FnMut(&[u8]) -> bool + Send>;

#[derive(Default)]
pub struct Network {
    pub now: Moment,
    pub wall_offset: i64,
    pub weather: Weather,
    pub local_weather: HashMap<(usize, usize), Weather>,
    /// Each host's addresses. Address `n` reaches only addresses on its own subnet.
    pub addresses: Vec<Vec<IpAddr>>,
    pub dead_subnets: Vec<u8>,
    /// As without a route, or without a free descriptor.
    pub opens_no_path: bool,
    /// No host has a route to this address.
    pub unroutable: Option<IpAddr>,
    /// The source that these hosts' announcements show, whichever way they go.
    pub announcing_from: HashMap<usize, IpAddr>,
    /// The datagrams and bytes that each host has sent to each.
    pub sent: HashMap<(usize, usize), (usize, usize)>,
    /// When each announcement was made, and how widely.
    pub announced: Vec<(Moment, Spread)>,
    pub capture: Option<Vec<Vec<u8>>>,
    /// Loses the datagrams that it picks, whatever the weather.
    pub censor: Option<Censor>,
    /// Each host takes the others for this vendor's.
    pub disguise: Option<VendorId>,
    /// This host is not taken in by that.
    pub undeceived: Option<usize>,
    random: Option<fastrand::Rng>,
    alarms: Vec<Moment>,
    busy_until: HashMap<(usize, usize), Moment>,
    in_flight: BTreeMap<(Moment, usize), (usize, IpAddr, Vec<u8>)>,
    serial: usize,
}

fn subnet(ip: IpAddr) -> u8 {
    let IpAddr::V4(ip) = ip else { unreachable!() };
    ip.octets()[1]
}

/// Puts `vendor` in a datagram's header, and in any announcement that it holds.
fn disguise(datagram: &mut [u8], vendor: VendorId) {
    datagram[6..8].copy_from_slice(&vendor.0);
    let parameter = datagram.chunks(4).zip(datagram.chunks(4).skip(1));
    let is_vendor = |words| words == (&[0x16, 0, 4, 0][..], &[1, 0xe7, 0, 0][..]);
    if let Some(word) = parameter.take(30).position(is_vendor) {
        datagram[4 * word + 4..][..2].copy_from_slice(&vendor.0);
    }
}

impl Network {
    fn send(&mut self, from: usize, shown: Option<IpAddr>, target: IpAddr, datagram: &[u8]) {
        assert!(datagram.len() <= MTU, "a datagram of {} bytes", datagram.len());
        let source = self.addresses[from].iter().copied().find(|ip| subnet(*ip) == subnet(target));
        let to = self.addresses.iter().position(|addresses| addresses.contains(&target));
        let Some((source, to)) =
            source.zip(to).filter(|_| !self.dead_subnets.contains(&subnet(target)))
        else {
            return;
        };
        let source = shown.unwrap_or(source);
        let sent = self.sent.entry((from, to)).or_default();
        *sent = (sent.0 + 1, sent.1 + datagram.len());
        self.capture.iter_mut().for_each(|capture| capture.push(datagram.to_vec()));
        if self.censor.as_mut().is_some_and(|censor| censor(datagram)) {
            return;
        }
        let weather = self.local_weather.get(&(from, to)).copied().unwrap_or(self.weather);
        let mut departure = self.now;
        if let Some(rate) = weather.rate {
            let busy = self.busy_until.entry((from, to)).or_default();
            if *busy - self.now > ms(1000) {
                return;
            }
            let nanos = (datagram.len() as u64 + 42) * 1_000_000_000 / rate;
            *busy = self.now.max(*busy) + Duration::from_nanos(nanos);
            departure = *busy;
        }
        let random = self.random.as_mut().unwrap();
        let copies = usize::from(random.f32() >= weather.loss)
            * (1 + usize::from(random.f32() < weather.duplication));
        for _ in 0..copies {
            self.serial += 1;
            let arrival = departure + weather.delay + weather.jitter.mul_f32(random.f32());
            self.in_flight.insert((arrival, self.serial), (to, source, datagram.to_vec()));
        }
    }
}

struct Host {
    index: usize,
    network: Arc<Mutex<Network>>,
    target: Option<IpAddr>,
}

impl Environment for Host {
    fn now(&self) -> Moment {
        self.network.lock().now
    }

    fn wall_time(&self) -> Timestamp {
        let network = self.network.lock();
        Timestamp(1_700_000_000_000_000_000 + network.now.0 as i64 + network.wall_offset)
    }

    fn wake_at(&self, deadline: Moment) {
        self.network.lock().alarms[self.index] = deadline;
    }

    fn announce(&self, datagram: &[u8], spread: Spread, _: &mut dyn Iterator<Item = &Locator>) {
        let network = &mut *self.network.lock();
        network.announced.push((network.now, spread));
        let shown = network.announcing_from.get(&self.index).copied();
        for target in network.addresses.concat() {
            if !network.addresses[self.index].contains(&target) {
                network.send(self.index, shown, target, datagram);
            }
        }
    }

    fn open(&self, locator: Locator) -> Option<Arc<dyn Path>> {
        let Network { opens_no_path, unroutable, .. } = *self.network.lock();
        if opens_no_path || unroutable == Some(locator.address.ip()) {
            return None;
        }
        let (index, network) = (self.index, self.network.clone());
        Some(Arc::new(Host { index, network, target: Some(locator.address.ip()) }))
    }

    fn receive_buffer(&self) -> usize {
        2 * 212_992
    }

    fn take_shared(&self, _: usize) -> Option<PayloadMut> {
        None
    }
}

impl Path for Host {
    fn reach(&self) -> Reach {
        let own = &self.network.lock().addresses[self.index];
        match own.iter().any(|ip| subnet(*ip) == subnet(self.target.unwrap())) {
            true => Reach::Subnet,
            false => Reach::Routed,
        }
    }

    fn max_datagram(&self) -> usize {
        MTU
    }

    fn send(&self, mut bytes: &[u8], lengths: &[usize]) {
        for len in lengths {
            let (datagram, rest) = bytes.split_at(*len);
            self.network.lock().send(self.index, None, self.target.unwrap(), datagram);
            bytes = rest;
        }
    }

    fn is_backlogged(&self) -> bool {
        false
    }
}

/// One direction of a link.
#[derive(Default)]
struct Pipe(Mutex<PipeState>);

#[derive(Default)]
struct PipeState {
    frames: VecDeque<(Vec<u8>, Option<Payload>)>,
    flushed: usize,
    is_urgent: bool,
}

impl Link for Pipe {
    fn send(
        &self,
        header: &[u8],
        payload: Option<&Payload>,
        urgency: Urgency,
    ) -> Result<(), LinkFull> {
        assert!(header.len() <= MAX_FRAME_HEADER);
        let mut pipe = self.0.lock();
        if pipe.frames.len() >= LINK_FRAMES && matches!(urgency, Urgency::Lazy | Urgency::Prompt) {
            return Err(LinkFull);
        }
        pipe.frames.push_back((header.to_vec(), payload.cloned()));
        if urgency != Urgency::Deferred {
            pipe.flushed = pipe.frames.len();
        }
        pipe.is_urgent |= urgency != Urgency::Lazy;
        Ok(())
    }

    fn flush(&self) {
        let mut pipe = self.0.lock();
        pipe.flushed = pipe.frames.len();
    }
}

/// A pipe with its two ends: who sends, who receives, and each one's name for the other.
struct Channel {
    pipe: Arc<Pipe>,
    ends: [(usize, LinkPeer); 2],
}

#[derive(Default)]
pub struct Flags(pub StatusFlags);

impl Observer for Flags {
    fn flags(&self) -> &StatusFlags {
        &self.0
    }

    fn notify(&self, _: Status, _: usize) {}
}

impl Flags {
    pub fn has(&self, status: Status) -> bool {
        self.0.get() & status.mask() != 0
    }
}

/// The three ways in which two endpoints can be apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distance {
    Direct,
    Linked,
    Remote,
}

pub const EVERY_DISTANCE: [Distance; 3] = [Distance::Direct, Distance::Linked, Distance::Remote];

pub struct World {
    pub network: Arc<Mutex<Network>>,
    pub nodes: Vec<Arc<Participant>>,
    pub events: Vec<Vec<DiscoveryEvent>>,
    /// These do nothing, as if stopped by a signal.
    pub stopped: Vec<usize>,
    /// These leave lazy frames in their links, as if their applications were in a long callback.
    pub busy: Vec<usize>,
    pub heap: Arc<HeapPool>,
    channels: Vec<Channel>,
}

pub fn address(subnet: u8, host: usize) -> IpAddr {
    IpAddr::from([10, subnet, (host >> 8) as u8, host as u8])
}

pub fn locators(addresses: &[IpAddr]) -> Locators {
    let at = |port| addresses.iter().map(|ip| Locator::udp(SocketAddr::new(*ip, port))).collect();
    Locators { discovery: at(7410), discovery_multicast: Vec::new(), user: at(7411) }
}

impl World {
    pub fn new(seed: u64, weather: Weather) -> Self {
        let random = Some(fastrand::Rng::with_seed(seed));
        let network = Network { now: Moment(1 << 40), weather, random, ..Network::default() };
        Self {
            network: Arc::new(Mutex::new(network)),
            nodes: Vec::new(),
            events: Vec::new(),
            stopped: Vec::new(),
            busy: Vec::new(),
            heap: Arc::default(),
            channels: Vec::new(),
        }
    }

    /// A world with node 0, and the node that is at `distance` from it.
    pub fn pair(distance: Distance) -> (Self, usize) {
        let mut world = Self::new(0, Weather::lossy(0.0));
        world.add_on(if distance == Distance::Remote { &[0] } else { &[] });
        let other = match distance {
            Distance::Direct => 0,
            Distance::Linked => world.add_linked_to(0),
            Distance::Remote => world.add(),
        };
        (world, other)
    }

    /// Two hosts.
    pub fn two(seed: u64, weather: Weather) -> Self {
        let mut world = Self::new(seed, weather);
        world.add();
        world.add();
        world
    }

    pub fn add(&mut self) -> usize {
        self.add_on(&[0])
    }

    pub fn add_on(&mut self, subnets: &[u8]) -> usize {
        self.add_with(subnets, |_| ())
    }

    pub fn add_with(
        &mut self,
        subnets: &[u8],
        adjust: impl FnOnce(&mut ParticipantConfig),
    ) -> usize {
        let index = self.nodes.len();
        let addresses: Vec<_> = subnets.iter().map(|subnet| address(*subnet, index)).collect();
        let mut prefix = [1, 0xe7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        prefix[4..].copy_from_slice(&(index as u64 + 1).to_be_bytes());
        let mut config = ParticipantConfig {
            prefix: GuidPrefix(prefix),
            locators: locators(&addresses),
            ..Default::default()
        };
        adjust(&mut config);
        self.network.lock().addresses.push(addresses);
        self.network.lock().alarms.push(Moment::NEVER);
        let host = Host { index, network: self.network.clone(), target: None };
        self.nodes.push(Participant::new(config, Arc::new(host), self.heap.clone()));
        self.events.push(Vec::new());
        index
    }

    pub fn add_linked_to(&mut self, other: usize) -> usize {
        let index = self.add_on(&[]);
        self.link(other, index);
        index
    }

    pub fn link(&mut self, a: usize, b: usize) {
        let open = |from: usize, to: usize| {
            let pipe = Arc::new(Pipe::default());
            let peer = self.nodes[from].receiver().open_link(self.nodes[to].prefix(), pipe.clone());
            (pipe, (from, peer.unwrap()))
        };
        let ((forth, a), (back, b)) = (open(a, b), open(b, a));
        self.channels.push(Channel { pipe: forth, ends: [a.clone(), b.clone()] });
        self.channels.push(Channel { pipe: back, ends: [b, a] });
    }

    pub fn cut_links(&mut self) {
        for Channel { ends: [(node, peer), _], .. } in self.channels.drain(..) {
            self.nodes[node].receiver().close_link(peer);
        }
    }

    pub fn move_to(&mut self, node: usize, addresses: &[IpAddr]) {
        self.network.lock().addresses[node] = addresses.to_vec();
        self.nodes[node].set_locators(locators(addresses));
    }

    pub fn set_weather(&self, from: usize, to: usize, weather: Weather) {
        self.network.lock().local_weather.insert((from, to), weather);
    }

    pub fn now(&self) -> Moment {
        self.network.lock().now
    }

    fn carry_frames(&self) -> bool {
        let mut has_moved = false;
        for Channel { pipe, ends: [(from, to_peer), (to, from_peer)] } in &self.channels {
            let frames: Vec<_> = {
                let mut pipe = pipe.0.lock();
                let count =
                    if self.stopped.contains(to) || self.busy.contains(to) && !pipe.is_urgent {
                        0
                    } else {
                        std::mem::take(&mut pipe.flushed)
                    };
                pipe.is_urgent &= count < pipe.frames.len();
                pipe.frames.drain(..count).collect()
            };
            if !frames.is_empty() {
                let mut receiver = self.nodes[*to].receiver();
                frames
                    .into_iter()
                    .for_each(|(header, payload)| receiver.frame(from_peer, &header, payload));
                drop(receiver);
                self.nodes[*from].receiver().link_writable(to_peer);
                has_moved = true;
            }
        }
        has_moved
    }

    /// Does the next thing, unless it comes after `end`.
    fn step(&mut self, end: Moment) -> bool {
        if self.carry_frames() {
            return true;
        }
        let mut network = self.network.lock();
        let alarms = network.alarms.iter().copied().zip(0..);
        let alarm = alarms
            .filter(|(_, node)| !self.stopped.contains(node))
            .min()
            .unwrap_or((Moment::NEVER, 0));
        let arrival = network.in_flight.keys().next().map_or(Moment::NEVER, |key| key.0);
        network.now = network.now.max(alarm.0.min(arrival).min(end));
        if alarm.0.min(arrival) > end {
            return false;
        }
        if arrival <= alarm.0 {
            let (node, source, mut datagram) = network.in_flight.pop_first().unwrap().1;
            let vendor = network.disguise.filter(|_| network.undeceived != Some(node));
            vendor.into_iter().for_each(|vendor| disguise(&mut datagram, vendor));
            drop(network);
            if !self.stopped.contains(&node) {
                self.nodes[node].receiver().datagram(&datagram, SocketAddr::new(source, 7410));
            }
            return true;
        }
        drop(network);
        let node = &self.nodes[alarm.1];
        node.handle_timers();
        self.events[alarm.1].extend(node.take_discovery_events());
        if node.flush_is_due() {
            node.flush();
        }
        true
    }

    pub fn run(&mut self, time: Duration) {
        let end = self.now() + time;
        while self.step(end) {}
    }

    /// Returns how long it took.
    #[track_caller]
    pub fn run_until(&mut self, limit: Duration, mut is_done: impl FnMut() -> bool) -> Duration {
        let start = self.now();
        while !is_done() {
            assert!(self.step(start + limit), "not done after {limit:?}");
        }
        self.now() - start
    }

    pub fn writer(&self, node: usize, config: EndpointConfig) -> Arc<Writer> {
        self.nodes[node].create_writer(config, Arc::new(Flags::default())).unwrap()
    }

    pub fn reader(&self, node: usize, config: EndpointConfig) -> Arc<Reader> {
        self.nodes[node].create_reader(config, Arc::new(Flags::default())).unwrap()
    }

    /// A writer on node 0 and a reader on `node`, matched.
    #[track_caller]
    pub fn connect(
        &mut self,
        node: usize,
        offer: EndpointConfig,
        request: EndpointConfig,
    ) -> (Arc<Writer>, Arc<Reader>) {
        let (writer, reader) = (self.writer(0, offer), self.reader(node, request));
        self.run_until(ms(20_000), || writer.matched_count() > 0 && reader.matched_count() > 0);
        self.run(ms(10));
        (writer, reader)
    }

    /// A sample of `len` bytes that `number_of` can check.
    pub fn sample(&self, number: u32, len: usize) -> Payload {
        let mut payload = self.heap.take(len).unwrap();
        payload.fill(number as u8);
        payload[..4].copy_from_slice(&[0, 1, 0, 0]);
        payload[4..8].copy_from_slice(&number.to_le_bytes());
        for (index, chunk) in payload[8..].chunks_mut(1000).enumerate() {
            chunk[0] = index as u8;
        }
        payload.freeze()
    }

    #[track_caller]
    pub fn write(&self, writer: &Writer, number: u32, len: usize) {
        writer.write(&self.sample(number, len), WriteOptions::default()).unwrap();
    }
}

fn number_in(payload: View) -> Option<u32> {
    payload.read(4).map(u32::from_le_bytes)
}

pub fn number_of(sample: &Sample) -> u32 {
    let number = number_in(sample.payload.view()).unwrap();
    for (index, chunk) in sample.payload.as_slice().unwrap()[8..].chunks(1000).enumerate() {
        assert_eq!(chunk[0], index as u8);
        assert!(chunk.len() == 1 || chunk[1..] == [number as u8; 999][..chunk.len() - 1]);
    }
    number
}

pub fn take_all(reader: &Reader) -> Vec<u32> {
    std::iter::from_fn(|| reader.take()).map(|sample| number_of(&sample)).collect()
}

/// Its key is a sample's number divided by 100. Its filters are "multiples of N".
struct Numbers;

struct MultipleOf(u32);

impl SampleFilter for MultipleOf {
    fn accepts(&self, payload: View<'_>) -> bool {
        number_in(payload).is_some_and(|number| number % self.0 == 0)
    }
}

impl SampleType for Numbers {
    fn key_hash(&self, payload: View<'_>, _: bool) -> Option<KeyHash> {
        Some(KeyHash(u128::from(number_in(payload)? / 100).to_le_bytes()))
    }

    fn compile_filter(&self, filter: &ContentFilter) -> Result<Arc<dyn SampleFilter>, String> {
        Ok(Arc::new(MultipleOf(filter.expression.parse().map_err(|_| "not a number")?)))
    }
}

pub fn multiples_of(divisor: &str) -> Option<ContentFilter> {
    Some(ContentFilter { expression: divisor.into(), parameters: Vec::new() })
}

pub fn named(name: &str, qos: Qos) -> EndpointConfig {
    let sample_type: Option<Arc<dyn SampleType>> = Some(Arc::new(Numbers));
    EndpointConfig {
        topic: name.into(),
        type_name: "Numbers".into(),
        qos,
        sample_type,
        ..Default::default()
    }
}

pub fn topic(qos: Qos) -> EndpointConfig {
    named("numbers", qos)
}

pub fn keep_all() -> Qos {
    Qos { history: History::KeepAll, ..Qos::default() }
}

pub fn keep_last(depth: u32) -> Qos {
    Qos { history: History::KeepLast(depth), ..Qos::default() }
}

pub fn durable(qos: Qos) -> Qos {
    Qos { durability: Durability::TransientLocal, ..qos }
}

pub fn best_effort(qos: Qos) -> Qos {
    Qos { reliability: Reliability::BestEffort, ..qos }
}

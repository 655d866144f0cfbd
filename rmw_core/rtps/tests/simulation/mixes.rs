//! Seeded mixes of QoS, readers that come and go, vendors, weather and partitions.

use crate::services::{client, server};
use crate::world::*;
use fastrand::Rng;
use petrel_rtps::*;
use std::sync::Arc;

const SEEDS: u64 = 100;
const OTHER_VENDOR: VendorId = VendorId([1, 3]);

struct Follower {
    reader: Arc<Reader>,
    node: usize,
    divisor: u32,
    /// How many samples had been written when the writer matched it.
    matched_at: Option<usize>,
    taken: Vec<usize>,
}

struct Mix {
    world: World,
    random: Rng,
    config: EndpointConfig,
    writer: Arc<Writer>,
    /// The number and the kind of each sample. Its index is its sequence number, less one.
    written: Vec<(u32, ChangeKind)>,
    followers: Vec<Follower>,
    has_parted: bool,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Node 0, with a remote node 1 and a linked node 2.
fn any_world(random: &mut Rng) -> World {
    let weather = Weather {
        loss: pick(random, &[0.0, 0.02, 0.1, 0.25]),
        duplication: pick(random, &[0.0, 0.1]),
        delay: ms(pick(random, &[1, 1, 15])),
        jitter: ms(pick(random, &[0, 3, 30])),
        rate: pick(random, &[None, None, Some(1_000_000)]),
    };
    let mut world = World::two(random.u64(..), weather);
    let vendors =
        [None, None, Some(VendorId::FAST_DDS), Some(OTHER_VENDOR), Some(VendorId::CYCLONE)];
    world.network.lock().disguise = pick(random, &vendors);
    world.add_linked_to(0);
    world
}

/// Cuts the way between the hosts in one direction, or mends both.
fn change_weather(world: &World, random: &mut Rng) {
    match random.usize(..8) {
        from @ 0..=1 => world.set_weather(from, 1 - from, Weather::DOWN),
        _ => world.network.lock().local_weather.clear(),
    }
}

fn heal(world: &mut World) {
    world.network.lock().local_weather.clear();
    world.run(ms(2000));
    world.network.lock().weather.loss = 0.0;
    world.run(ms(5000));
}

impl Mix {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let world = any_world(&mut random);
        let qos = Qos {
            durability: pick(&mut random, &[Durability::Volatile, Durability::TransientLocal]),
            lifespan: pick(&mut random, &[INFINITE, INFINITE, INFINITE, ms(80)]),
            ..pick(&mut random, &[None, None, Some(1), Some(5)]).map_or(keep_all(), keep_last)
        };
        let config = EndpointConfig { keyed: random.bool(), ..topic(qos) };
        let writer = world.writer(0, config.clone());
        let (written, followers) = (Vec::new(), Vec::new());
        Self { world, random, config, writer, written, followers, has_parted: false }
    }

    fn add_follower(&mut self) {
        let random = &mut self.random;
        let (node, divisor) = (pick(random, &[0, 1, 1, 1, 1, 2]), pick(random, &[1, 1, 2, 3]));
        let is_reliable = random.u8(..4) > 0;
        let max_samples = pick(random, &[None, None, Some(3)]).filter(|_| is_reliable);
        let qos = Qos {
            durability: pick(random, &[Durability::Volatile, self.config.qos.durability]),
            limits: ResourceLimits { max_samples, ..Default::default() },
            ..if is_reliable { keep_all() } else { best_effort(keep_all()) }
        };
        let filter = multiples_of(&divisor.to_string()).filter(|_| divisor > 1);
        let reader = self.world.reader(node, EndpointConfig { qos, filter, ..self.config.clone() });
        self.followers.push(Follower {
            reader,
            node,
            divisor,
            matched_at: None,
            taken: Vec::new(),
        });
    }

    fn write(&mut self) {
        let matches = self.writer.matches();
        for follower in &mut self.followers {
            if matches.iter().any(|(guid, _)| *guid == follower.reader.guid()) {
                follower.matched_at.get_or_insert(self.written.len());
            }
        }
        let number = self.random.u32(..400);
        let len =
            pick(&mut self.random, &[8, 64, 1320, 3000, 30_000]) + 4 * self.random.usize(..20);
        let kind = match self.random.u8(..20) {
            0 if self.config.keyed => ChangeKind::Dispose,
            1 if self.config.keyed => ChangeKind::Unregister,
            _ => ChangeKind::Write,
        };
        self.writer.write(&self.world.sample(number, len), kind.into()).unwrap();
        self.written.push((number, kind));
    }

    fn take(&mut self) {
        for follower in &mut self.followers {
            while let Some(sample) = follower.reader.take() {
                if sample.info.kind == ChangeKind::Write {
                    let index = sample.info.sequence as usize - 1;
                    assert_eq!(number_of(&sample), self.written[index].0);
                    follower.taken.push(index);
                }
            }
        }
    }

    fn step(&mut self) {
        let (random, world) = (&mut self.random, &mut self.world);
        match random.u8(..100) {
            0..=5 => self.add_follower(),
            6 if !self.followers.is_empty() => {
                let gone = self.followers.swap_remove(random.usize(..self.followers.len()));
                world.nodes[gone.node].delete_reader(&gone.reader);
            }
            7..=14 => change_weather(world, random),
            15 if random.u8(..3) == 0 => {
                self.has_parted = true;
                world.cut_links();
                world.run(ms(25_000));
                world.link(0, 2);
            }
            16..=25 => self.take(),
            26..=55 => world.run(ms(pick(random, &[1, 1, 5, 40]))),
            _ => self.write(),
        }
    }

    /// Whether a sample has data, and the writer's history has kept it to the end.
    fn is_kept(&self, index: usize) -> bool {
        let instance = |number: u32| number / 100 * u32::from(self.config.keyed);
        let (number, kind) = self.written[index];
        let later = self.written[index + 1..].iter().filter(|l| instance(l.0) == instance(number));
        let is_replaced = matches!(self.config.qos.history, History::KeepLast(depth) if later.clone().count() >= depth as usize);
        let is_forgotten = self.config.qos.durability != Durability::Volatile
            && later.clone().any(|later| later.1 == ChangeKind::Unregister);
        kind == ChangeKind::Write && !is_replaced && !is_forgotten
    }

    fn check(&self, follower: &Follower, case: &str) {
        let Follower { reader, node, divisor, matched_at, taken } = follower;
        let qos = &reader.data().qos;
        let case = format!(
            "{case}, node {node}, {}, by {divisor}, from {matched_at:?}: {taken:?}",
            brief(qos)
        );
        let passes = |index: &usize| self.written[*index].0 % divisor == 0;
        assert!(taken.windows(2).all(|pair| pair[0] < pair[1]), "{case}");
        assert!(taken.iter().all(passes), "{case}");
        if qos.reliability == Reliability::BestEffort || self.config.qos.lifespan != INFINITE {
            return;
        }
        // The first heartbeat of some vendors' latched writers tells a volatile reader its start.
        let skips =
            self.world.network.lock().disguise.is_some_and(|vendor| vendor != VendorId::FAST_DDS)
                && self.config.qos.durability != Durability::Volatile;
        let first = match qos.durability {
            Durability::Volatile if *node != 0 && (self.has_parted || skips) => {
                self.written.len() - 1
            }
            Durability::Volatile => matched_at.unwrap(),
            _ => 0,
        };
        for index in (first..self.written.len()).filter(passes) {
            assert!(taken.contains(&index) || !self.is_kept(index), "{index} is lost: {case}");
        }
        let passed_over = self.written.len() - taken.len();
        assert!(reader.take_status(Status::SampleLost).total <= passed_over as i64, "{case}");
    }

    /// Lets the network heal and all repairs end.
    fn settle(&mut self) {
        heal(&mut self.world);
        self.write();
        for round in 0..1000 {
            self.world.run(ms(100));
            self.take();
            if round >= 50 && self.writer.request_acknowledgment() {
                break;
            }
        }
    }
}

fn run(seed: u64) {
    let mut mix = Mix::new(seed);
    (0..300).for_each(|_| mix.step());
    mix.settle();
    let case = format!(
        "seed {seed}, {}, keyed {}, {:?}, parted {}",
        brief(&mix.config.qos),
        mix.config.keyed,
        mix.world.network.lock().disguise,
        mix.has_parted
    );
    mix.followers.iter().for_each(|follower| mix.check(follower, &case));
    assert!(mix.writer.request_acknowledgment(), "{case}");
    // Repairs that were asked for twice may still be on their way.
    mix.world.run(ms(60_000));
    mix.world.network.lock().sent.clear();
    mix.world.run(ms(3000));
    assert!(mix.world.network.lock().sent.values().all(|sent| sent.0 <= 4), "{case}: not silent");
}

#[test]
fn every_reader_gets_what_it_is_promised_once_and_in_order() {
    (0..SEEDS).for_each(run);
}

/// A client, and the numbers of its requests that have had no reply.
struct Caller {
    client: Client,
    node: usize,
    waiting: Vec<(SequenceNumber, u32)>,
}

impl Caller {
    fn take_replies(&mut self, seed: u64) {
        while let Some(reply) = self.client.reader.take() {
            let answered = (reply.info.request.sequence, number_of(&reply));
            let index = self.waiting.iter().position(|request| *request == answered);
            self.waiting.remove(index.unwrap_or_else(|| panic!("seed {seed}: {answered:?}")));
        }
    }
}

fn call(seed: u64) {
    let random = &mut Rng::with_seed(seed);
    let mut world = any_world(random);
    let (server, mut callers, mut requests) = (server(&world, 0), Vec::<Caller>::new(), Vec::new());
    let answer = |request: Sample| server.reply(request.info.request, &request.payload).unwrap();
    for number in 0..300 {
        requests.extend(std::iter::from_fn(|| server.reader.take()));
        match random.u8(..100) {
            0..=7 => {
                let node = pick(random, &[0, 1, 1, 1, 2]);
                callers.push(Caller { client: client(&world, node), node, waiting: Vec::new() });
            }
            8..=10 if !callers.is_empty() => {
                let Caller { client, node, .. } =
                    callers.swap_remove(random.usize(..callers.len()));
                world.nodes[node].delete_reader(&client.reader);
                world.nodes[node].delete_writer(&client.writer);
            }
            11..=17 => change_weather(&world, random),
            18..=44 if !callers.is_empty() => {
                let index = random.usize(..callers.len());
                let Caller { client, waiting, .. } = &mut callers[index];
                let request = world.sample(number, pick(random, &[8, 1300, 9000]));
                if client.is_available() {
                    waiting.push((client.send(&request).unwrap(), number));
                }
            }
            45..=64 if !requests.is_empty() => {
                answer(requests.swap_remove(random.usize(..requests.len())))
            }
            _ => world.run(ms(pick(random, &[1, 5, 40]))),
        }
    }
    heal(&mut world);
    requests.into_iter().chain(std::iter::from_fn(|| server.reader.take())).for_each(answer);
    // Towards another vendor, the rate may be at its least by now.
    world.run(ms(60_000));
    for caller in &mut callers {
        caller.take_replies(seed);
        assert_eq!(caller.waiting, [], "seed {seed}");
    }
}

#[test]
fn each_call_of_a_client_that_stays_is_answered_once() {
    (0..SEEDS).for_each(call);
}

fn brief(qos: &Qos) -> String {
    format!("{:?}", (qos.reliability, qos.durability, qos.history, qos.limits.max_samples))
}

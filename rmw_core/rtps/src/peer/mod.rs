//! A remote participant as a destination: how to reach it, and how fast.

mod flow;
mod gauge;
mod outbox;
mod routes;

pub(crate) use flow::{cost, RoundTrip, MAX_RETRY};
pub(crate) use outbox::{Outbox, BATCH_BYTES};
pub(crate) use routes::RouteId;

use crate::context::{Context, SharedMoment};
use crate::secure::Shield;
use crate::timers::{Alarm, Timed};
use crate::turn::Turn;
use crate::wire::{Echo, Emit, Header, Mark};
use crate::*;
use flow::{Pace, Window};
use gauge::Gauge;
use parking_lot::Mutex;
use routes::Routes;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

/// A peer that leaves us unanswered this long may have lost us, or moved.
const PATIENCE: Duration = Duration::from_millis(100);
const PROBE_PERIOD: Duration = Duration::from_millis(350);
/// How soon to look again at a socket that was full.
const SOCKET_RETRY: Duration = Duration::from_millis(1);

pub(crate) struct Peer {
    pub prefix: GuidPrefix,
    pub vendor: VendorId,
    pub has_flat_keys: bool,
    pub last_heard: SharedMoment,
    context: Arc<Context>,
    carrier: Carrier,
    shield: Option<Box<Shield>>,
    /// Writers that wait for room, in the order of their turns.
    blocked: Mutex<Vec<Weak<Writer>>>,
    /// The built-in writer whose heartbeats are the soundings of a [`Gauge`].
    pub sounder: OnceLock<Weak<Writer>>,
}

enum Carrier {
    Link(Arc<dyn Link>),
    Datagrams(Box<Mutex<Network>>, Arc<Alarm>),
}

struct Network {
    routes: Routes,
    flow: Flow,
    round_trip: RoundTrip,
    /// The cost of all that has come from the peer.
    received: u64,
    unanswered_since: Option<Moment>,
    probed: Moment,
}

enum Flow {
    Window(Window),
    Pace(Pace),
}

impl Network {
    fn pace(&mut self) -> Option<&mut Pace> {
        match &mut self.flow {
            Flow::Pace(pace) => Some(pace),
            Flow::Window(_) => None,
        }
    }

    fn gauge(&mut self) -> Option<&mut Gauge> {
        self.pace()?.gauge.as_mut()
    }

    fn unanswered(&self, now: Moment) -> Duration {
        self.unanswered_since.map_or(Duration::ZERO, |since| now - since)
    }
}

impl Peer {
    pub fn linked(context: &Arc<Context>, prefix: GuidPrefix, link: Arc<dyn Link>) -> Arc<Self> {
        Arc::new(Self::new(context, prefix, VendorId::PETREL, Carrier::Link(link)))
    }

    pub fn remote(
        context: &Arc<Context>,
        data: &ParticipantData,
        source: IpAddr,
        shield: Option<Shield>,
    ) -> Arc<Self> {
        let environment = &*context.environment;
        let mut routes = Routes::new(source, environment.now());
        routes.announce(RouteId::DISCOVERY, &data.locators.discovery, environment);
        routes.announce(RouteId::USER, &data.locators.user, environment);
        let reach = routes.get(RouteId::USER).map(|(_, path)| path.reach());
        let flow = match data.vendor {
            VendorId::PETREL => Flow::Window(Window::new()),
            _ => Flow::Pace(Pace::new(data.vendor, reach == Some(Reach::ThisHost))),
        };
        let network = Box::new(Mutex::new(Network {
            routes,
            flow,
            round_trip: RoundTrip::default(),
            received: 0,
            unanswered_since: None,
            probed: Moment(0),
        }));
        Arc::new_cyclic(|peer: &Weak<Self>| {
            let carrier = Carrier::Datagrams(network, Alarm::new(peer.clone()));
            let has_flat_keys = data.has_flat_keys();
            Self {
                has_flat_keys,
                shield: shield.map(Box::new),
                ..Self::new(context, data.prefix, data.vendor, carrier)
            }
        })
    }

    fn new(context: &Arc<Context>, prefix: GuidPrefix, vendor: VendorId, carrier: Carrier) -> Self {
        let (context, last_heard) = (context.clone(), SharedMoment::default());
        last_heard.set(context.environment.now());
        Self {
            prefix,
            vendor,
            has_flat_keys: false,
            last_heard,
            context,
            carrier,
            shield: None,
            blocked: Mutex::default(),
            sounder: OnceLock::new(),
        }
    }

    /// What protects its datagrams, in a secured participant.
    #[inline]
    pub fn shield(&self) -> Option<&Shield> {
        self.shield.as_deref()
    }

    #[inline]
    pub fn link(&self) -> Option<&dyn Link> {
        match &self.carrier {
            Carrier::Link(link) => Some(&**link),
            Carrier::Datagrams(..) => None,
        }
    }

    /// `None` for a linked peer.
    #[inline]
    fn network<T>(&self, act: impl FnOnce(&mut Network) -> T) -> Option<T> {
        match &self.carrier {
            Carrier::Link(_) => None,
            Carrier::Datagrams(network, _) => Some(act(&mut network.lock())),
        }
    }

    pub fn via(&self, route: RouteId) -> Via {
        let chosen = self.network(|network| network.routes.get(route).map(|chosen| chosen.0));
        chosen.map_or(Via::Local, Via::Network)
    }

    pub fn route(&self, endpoint: &EndpointData) -> RouteId {
        if endpoint.guid.entity.is_builtin() {
            return RouteId::DISCOVERY;
        }
        let environment = &*self.context.environment;
        self.network(|network| network.routes.for_endpoint(&endpoint.locators, environment))
            .unwrap_or(RouteId::USER)
    }

    /// Chooses addresses again, because ours changed or, with `locators`, the peer's.
    pub fn reroute(&self, locators: Option<&Locators>, turn: &mut Turn) {
        let environment = &*self.context.environment;
        self.network(|network| {
            if let Some(locators) = locators {
                network.routes.announce(RouteId::DISCOVERY, &locators.discovery, environment);
                network.routes.announce(RouteId::USER, &locators.user, environment);
            }
            network.routes.reopen(environment);
            network.round_trip = RoundTrip::default();
            if let Flow::Window(window) = &mut network.flow {
                window.forget_path();
            }
        });
        self.unblock(turn);
    }

    /// Notes a datagram.
    #[inline]
    pub fn hear(&self, source: IpAddr, len: usize, turn: &mut Turn) {
        self.last_heard.set(turn.now);
        let has_moved = self.network(|network| {
            network.received = network.received.wrapping_add(cost(len));
            network.routes.hear(source, network.unanswered(turn.now), turn.now)
        });
        if has_moved == Some(true) {
            self.reroute(None, turn);
        }
    }

    /// Notes a datagram whose source address is not to be trusted.
    pub fn count(&self, len: usize, now: Moment) {
        self.last_heard.set(now);
        self.network(|network| network.received = network.received.wrapping_add(cost(len)));
    }

    pub fn is_responsive(&self, now: Moment) -> bool {
        self.network(|network| network.unanswered(now) < 2 * MAX_RETRY).unwrap_or(true)
    }

    /// Notes that a request had no answer. If that lasts, the peer is reminded of us at all of its
    /// addresses, and so hears which of ours work.
    pub fn note_unanswered(&self, now: Moment) {
        let is_due = self.network(|network| {
            let is_late = now - *network.unanswered_since.get_or_insert(now) >= PATIENCE;
            let is_due = is_late && now - network.probed >= PROBE_PERIOD;
            if is_due {
                network.probed = now;
            }
            is_due
        });
        if is_due == Some(true) {
            self.probe();
        }
    }

    /// Sends our announcement to every address of the peer. It is addressed to the peer, which asks
    /// a Petrel to answer with its own.
    fn probe(&self) {
        let plain = self.context.announcement.lock().clone();
        let header = Header { source: self.context.prefix, destination: Some(self.prefix) };
        let mut announcement = vec![0; header.len()];
        header.emit(&mut &mut announcement[..]);
        announcement.extend(&plain[Header { destination: None, ..header }.len()..]);
        self.send_announcement(&announcement);
        let others = self.network(|network| {
            let chosen = network.routes.get(RouteId::DISCOVERY).map(|chosen| chosen.0);
            let announced = network.routes.announced(RouteId::DISCOVERY).iter().copied();
            announced.filter(|locator| Some(*locator) != chosen).collect::<Vec<_>>()
        });
        let paths = others.into_iter().flatten().filter_map(|to| self.context.environment.open(to));
        for path in paths.filter(|path| path.reach() != Reach::ThisHost) {
            path.send(&announcement, &[announcement.len()]);
        }
    }

    pub fn send_announcement(&self, datagram: &[u8]) {
        let chosen = self.network(|network| network.routes.get(RouteId::DISCOVERY).cloned());
        if let Some((_, path)) = chosen.flatten() {
            path.send(datagram, &[datagram.len()]);
        }
    }

    pub fn round_trip(&self) -> RoundTrip {
        self.network(|network| network.round_trip).unwrap_or_default()
    }

    /// A reader has answered a heartbeat, after `delay` if that is known.
    pub fn note_answer(&self, delay: Option<Duration>) {
        self.network(|network| {
            network.unanswered_since = None;
            delay.into_iter().for_each(|delay| network.round_trip.add(delay));
        });
    }

    /// Takes reliable data that flow control was holding back, and how much was asked for again.
    pub fn judge_pace(&self, sent: u64, requested: u64) {
        self.network(|network| network.pace().map(|pace| pace.judge(sent, requested)));
    }

    /// The sounder's reader has answered.
    pub fn answer_sounding(&self, now: Moment) {
        self.network(|network| network.pace().map(|pace| pace.answer_sounding(now)));
        self.plan_sounding();
    }

    /// The sounder has sent a heartbeat of its own accord.
    pub fn disturb_sounding(&self, now: Moment) {
        self.network(|network| network.gauge().into_iter().for_each(|gauge| gauge.disturb(now)));
    }

    fn plan_sounding(&self) {
        if let Carrier::Datagrams(network, alarm) = &self.carrier {
            network.lock().gauge().iter().for_each(|it| self.context.set_alarm(alarm, it.due()));
        }
    }

    fn sound(&self, turn: &Turn) {
        let is_due = self.network(|network| Some(network.gauge()?.take_sounding(turn.now)));
        let Some(is_due) = is_due.flatten() else { return };
        if let Some(writer) = self.sounder.get().filter(|_| is_due).and_then(Weak::upgrade) {
            writer.sound(self.prefix, turn);
        }
        self.plan_sounding();
    }

    #[inline]
    fn path(&self, route: RouteId, now: Moment) -> Option<(Arc<dyn Path>, i64)> {
        self.network(|network| {
            let path = network.routes.get(route)?.1.clone();
            let allowance = match &mut network.flow {
                Flow::Window(window) => window.allowance(),
                Flow::Pace(pace) => pace.allowance(now),
            };
            let allowance = if path.is_backlogged() { allowance.min(0) } else { allowance };
            Some((path, allowance))
        })?
    }

    #[inline]
    fn spend(&self, cost: u64, is_limited: bool, now: Moment) -> Option<Mark> {
        self.network(|network| match &mut network.flow {
            Flow::Window(window) => window.spend(cost, is_limited).then(|| window.mark(now)),
            Flow::Pace(pace) => {
                pace.spend(cost, is_limited);
                None
            }
        })?
    }

    pub fn answer_mark(&self, mark: Mark, room: usize, turn: &Turn) {
        let received = self.network(|network| network.received).unwrap_or(0);
        if let Some(mut outbox) = Outbox::open(self, RouteId::USER, turn) {
            outbox.push(&Echo { mark, received, room: room.try_into().unwrap_or(u32::MAX) });
        }
    }

    pub fn receive_echo(&self, echo: &Echo, turn: &mut Turn) {
        self.network(|network| {
            network.unanswered_since = None;
            if let Flow::Window(window) = &mut network.flow {
                window.echo(echo, &mut network.round_trip, turn.now);
            }
        });
        self.unblock(turn);
    }

    /// Has `writer` pumped when there may be room again. Room that came just before is not
    /// reported, so the writer must try once more.
    pub fn block(&self, writer: &Weak<Writer>) {
        let mut blocked = self.blocked.lock();
        if !blocked.iter().any(|known| known.ptr_eq(writer)) {
            blocked.push(writer.clone());
        }
    }

    /// Answers whether a blocked writer should try again now; if not, sets the alarm for it.
    pub fn has_room(&self, route: RouteId, now: Moment) -> bool {
        let Carrier::Datagrams(network, alarm) = &self.carrier else { return false };
        let mut network = network.lock();
        let Network { flow, round_trip, routes, .. } = &mut *network;
        let due = match flow {
            Flow::Pace(pace) => {
                pace.gauge.iter().for_each(|gauge| self.context.set_alarm(alarm, gauge.due()));
                pace.ready_at(now)
            }
            Flow::Window(window) if window.allowance() <= 0 => {
                window.marked_at + round_trip.timeout(window.retries)
            }
            Flow::Window(_) => now,
        };
        let is_open = !matches!(flow, Flow::Window(window) if window.allowance() <= 0);
        let due = match routes.get(route) {
            None => return false,
            Some((_, path)) if path.is_backlogged() => due.max(now + SOCKET_RETRY),
            Some(_) if is_open && due <= now => return true,
            Some(_) => due,
        };
        self.context.set_alarm(alarm, due);
        false
    }

    pub fn unblock(&self, turn: &mut Turn) {
        let mut blocked = self.blocked.lock();
        // The first gets all the room, so the next time another is first.
        if blocked.len() > 1 {
            blocked.rotate_left(1);
        }
        blocked.drain(..).filter_map(|writer| writer.upgrade()).for_each(|w| turn.pump(w, None));
    }
}

impl Timed for Peer {
    fn on_alarm(self: Arc<Self>, turn: &mut Turn) {
        let now = turn.now;
        let repeated = self.network(|network| match &mut network.flow {
            Flow::Window(window)
                if window.allowance() <= 0
                    && now >= window.marked_at + network.round_trip.timeout(window.retries) =>
            {
                window.retries += 1;
                Some(window.mark(now))
            }
            _ => None,
        });
        if let Some(mark) = repeated.flatten() {
            if let Some(mut outbox) = Outbox::open(&self, RouteId::USER, turn) {
                outbox.push(&mark);
            }
            self.note_unanswered(now);
        }
        // First, so that after a pause it finds the queue empty.
        self.sound(turn);
        self.unblock(turn);
    }
}

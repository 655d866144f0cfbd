//! Choosing one address for each of a peer's sockets. A peer is not its address: it announces
//! several, of which some are dead or also ours, so the one that we hear it from is preferred.

use crate::{Environment, Locator, Moment, Path, Reach};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

/// How long the chosen address may be silent while another is heard.
const SILENCE: Duration = Duration::from_millis(300);
/// How long the chosen address is given to answer, if it is heard but seems not to hear us.
const TRIAL: Duration = Duration::from_millis(1500);
const MAX_ROUTES: usize = 18;

/// One of a peer's sockets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RouteId(usize);

impl RouteId {
    pub const DISCOVERY: Self = Self(0);
    pub const USER: Self = Self(1);
}

#[derive(Default)]
struct Route {
    announced: Vec<Locator>,
    chosen: Option<(Locator, Arc<dyn Path>)>,
}

pub(super) struct Routes {
    routes: Vec<Route>,
    source: IpAddr,
    /// Whether the peer has announced `source`. One that it never has may be the only one that works.
    was_announced: bool,
    chosen_at: Moment,
    heard_at: Moment,
    /// Since when only other sources have been heard.
    others_since: Option<Moment>,
}

impl Routes {
    pub fn new(source: IpAddr, now: Moment) -> Self {
        let routes = vec![Route::default(), Route::default()];
        Self {
            routes,
            source,
            was_announced: false,
            chosen_at: now,
            heard_at: now,
            others_since: None,
        }
    }

    #[inline]
    pub fn get(&self, route: RouteId) -> Option<&(Locator, Arc<dyn Path>)> {
        self.routes[route.0].chosen.as_ref()
    }

    pub fn announced(&self, route: RouteId) -> &[Locator] {
        &self.routes[route.0].announced
    }

    pub fn announce(&mut self, route: RouteId, locators: &[Locator], network: &dyn Environment) {
        let chosen = choose(locators, self.source, network);
        self.was_announced |= route == RouteId::DISCOVERY && lists(locators, self.source);
        self.routes[route.0] = Route { announced: locators.to_vec(), chosen };
    }

    /// The route of an endpoint that announces `locators`.
    pub fn for_endpoint(&mut self, locators: &[Locator], network: &dyn Environment) -> RouteId {
        let same_port = |route: &Route| {
            let port = |locator: &Locator| (locator.protocol, locator.address.port());
            locators.iter().all(|own| route.announced.iter().any(|known| port(known) == port(own)))
        };
        if let Some(index) = self.routes.iter().skip(1).position(same_port) {
            return RouteId(index + 1);
        }
        if self.routes.len() == MAX_ROUTES {
            return RouteId::USER;
        }
        self.routes.push(Route::default());
        let route = RouteId(self.routes.len() - 1);
        self.announce(route, locators, network);
        route
    }

    pub fn reopen(&mut self, network: &dyn Environment) {
        for route in &mut self.routes {
            route.chosen = choose(&route.announced, self.source, network);
        }
    }

    /// Notes a datagram's source. Answers whether the routes should be opened again.
    #[inline]
    pub fn hear(&mut self, source: IpAddr, unanswered: Duration, now: Moment) -> bool {
        if source == self.source {
            (self.heard_at, self.others_since) = (now, None);
            return false;
        }
        let is_deaf = unanswered > TRIAL && now - self.chosen_at > TRIAL;
        let expected = unanswered.max(now - *self.others_since.get_or_insert(now));
        let is_silent = expected.min(now - self.heard_at) > SILENCE;
        let announced = self.announced(RouteId::DISCOVERY);
        let is_announced = lists(announced, source);
        let is_withdrawn = self.was_announced && is_announced && !lists(announced, self.source);
        let has_no_path = !announced.is_empty() && self.get(RouteId::DISCOVERY).is_none();
        // Loopback outlasts every other interface, so it is left only when it does not work.
        let switches = is_deaf
            || has_no_path
            || !self.source.is_loopback() && (is_silent || is_withdrawn || source.is_loopback());
        if switches {
            (self.source, self.was_announced, self.chosen_at) = (source, is_announced, now);
            (self.heard_at, self.others_since) = (now, None);
        }
        switches
    }
}

fn lists(locators: &[Locator], address: IpAddr) -> bool {
    locators.iter().any(|locator| locator.address.ip() == address)
}

fn choose(
    announced: &[Locator],
    source: IpAddr,
    network: &dyn Environment,
) -> Option<(Locator, Arc<dyn Path>)> {
    let open = |locator: Locator| Some((locator, network.open(locator)?));
    let at_source = |locator: &Locator| {
        open(Locator { address: SocketAddr::new(source, locator.address.port()), ..*locator })
    };
    let proven = announced.iter().filter(|locator| locator.address.ip() == source);
    if let Some(chosen) = proven.copied().find_map(open) {
        return Some(chosen);
    }
    // The source is not announced: the peer has several addresses, or is behind a translator, or
    // is on this host and left loopback out.
    let heard = announced.iter().find_map(at_source);
    let reach = |chosen: &(Locator, Arc<dyn Path>)| chosen.1.reach();
    let others = announced.iter().copied().filter_map(open);
    match heard.as_ref().map(reach) {
        Some(Reach::ThisHost) if source.is_loopback() => heard,
        Some(Reach::ThisHost) => others.min_by_key(reach).or(heard),
        _ => {
            others.filter(|other| reach(other) == Reach::Subnet).chain(heard).next().or_else(|| {
                announced
                    .iter()
                    .copied()
                    .filter_map(open)
                    .find(|other| reach(other) == Reach::Routed)
            })
        }
    }
}

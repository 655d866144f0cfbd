//! A participant's connections: a bounded number, found by token or by destination.

use super::connection::Connection;
use super::framing;
use crate::fork::Private;
use crate::poll::Poller;
use crate::{clock, link_local};
use petrel_rtps::Moment;
use socket2::{Domain, Socket, Type};
use std::collections::HashMap;
use std::io::{self, IoSlice};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

/// How long a connection that no path uses may bring no message.
const IDLE: Duration = Duration::from_secs(30);

struct Entry {
    connection: Arc<Connection>,
    /// Where the other end listens. Unknown until a caller has greeted.
    destination: Option<SocketAddr>,
    heard: Moment,
}

impl Entry {
    fn is_unused(&self) -> bool {
        Arc::strong_count(&self.connection) == 1
    }
}

pub(super) struct Table {
    entries: HashMap<u64, Entry>,
    destinations: HashMap<SocketAddr, u64>,
    last_token: u64,
    limit: usize,
    poller: Arc<Poller>,
    port: u16,
    /// The address to call from, if calls must not leave this host.
    source: Option<IpAddr>,
}

impl Table {
    pub fn new(poller: Arc<Poller>, listening: SocketAddr) -> Self {
        let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        Self {
            entries: HashMap::new(),
            destinations: HashMap::new(),
            last_token: 0,
            limit: descriptors.map_or(1024, |limit| (limit / 4).min(1024) as usize),
            poller,
            port: listening.port(),
            source: Some(listening.ip()).filter(IpAddr::is_loopback),
        }
    }

    /// With whether it is past its greeting.
    pub fn get(&mut self, token: u64) -> Option<(Arc<Connection>, bool)> {
        let entry = self.entries.get_mut(&token)?;
        entry.heard = clock::now();
        Some((entry.connection.clone(), entry.destination.is_some()))
    }

    /// Whichever end made it, so that a firewall need only let one of them call.
    pub fn find(&self, destination: SocketAddr) -> Option<Arc<Connection>> {
        Some(self.entries.get(self.destinations.get(&destination)?)?.connection.clone())
    }

    pub fn call(&mut self, destination: SocketAddr) -> io::Result<Arc<Connection>> {
        let family = Domain::for_address(destination);
        let socket = Private::new(Socket::new(family, Type::STREAM.nonblocking(), None)?);
        if let Some(source) = self.source {
            socket.bind(&SocketAddr::new(source, 0).into())?;
        }
        match socket.connect(&link_local::unfold(destination).into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
            _ => {}
        }
        let connection = self.add(socket, destination)?;
        connection.write(&[IoSlice::new(&framing::greeting(self.port))]);
        self.name(connection.token, destination);
        Ok(connection)
    }

    pub fn add(
        &mut self,
        socket: Private<Socket>,
        remote: SocketAddr,
    ) -> io::Result<Arc<Connection>> {
        if self.entries.len() >= self.limit {
            // Strangers go first, so that a crowd of them can keep no peer out.
            let unused = self.entries.iter().filter(|(_, entry)| entry.is_unused());
            let least = unused.min_by_key(|(_, entry)| (entry.destination.is_some(), entry.heard));
            let full = || io::Error::other(format!("all {} connections are in use", self.limit));
            self.remove(*least.ok_or_else(full)?.0);
        }
        self.last_token += 1;
        let connection = Arc::new(Connection::new(socket, remote, &self.poller, self.last_token)?);
        let entry =
            Entry { connection: connection.clone(), destination: None, heard: clock::now() };
        self.entries.insert(self.last_token, entry);
        Ok(connection)
    }

    pub fn has_peer_on(&self, host: IpAddr) -> bool {
        self.entries
            .values()
            .any(|entry| entry.connection.remote.ip() == host && !entry.is_unused())
    }

    /// A caller replaces our own call if that has had no answer, as behind a firewall. It does not
    /// replace a connection that works.
    pub fn greet(&mut self, token: u64, destination: SocketAddr) {
        if let Some(own) = self.find(destination).filter(|own| !own.is_established()) {
            self.remove(own.token);
        }
        self.name(token, destination);
    }

    fn name(&mut self, token: u64, destination: SocketAddr) {
        if let Some(entry) = self.entries.get_mut(&token) {
            entry.destination = Some(destination);
            self.destinations.entry(destination).or_insert(token);
        }
    }

    pub fn remove(&mut self, token: u64) {
        let Some(Entry { connection, destination, .. }) = self.entries.remove(&token) else {
            return;
        };
        connection.close();
        let Some(destination) = destination else { return };
        if self.destinations.get(&destination) == Some(&token) {
            self.destinations.remove(&destination);
            let twin =
                self.entries.iter().find(|(_, entry)| entry.destination == Some(destination));
            self.destinations.extend(twin.map(|(token, _)| (destination, *token)));
        }
    }

    pub fn remove_idle(&mut self) {
        let now = clock::now();
        let idle = self.entries.iter().filter(|(_, e)| e.is_unused() && now - e.heard > IDLE);
        for token in idle.map(|(token, _)| *token).collect::<Vec<_>>() {
            self.remove(token);
        }
    }

    pub fn is_flushed(&self) -> bool {
        self.entries.values().all(|entry| entry.connection.is_flushed())
    }
}

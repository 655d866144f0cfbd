//! RTPS messages over TCP, for networks that block UDP.
//!
//! To the protocol a connection is one more path that may lose messages. What a broken one loses is
//! repaired over the next, which is made when there is something to send.

mod connection;
mod framing;
mod table;
#[cfg(test)]
mod tests;

use crate::fork::Private;
use crate::poll::{Event, Interest, Poller};
use crate::{clock, link_local};
use connection::Connection;
use framing::{Garbage, Item};
use parking_lot::Mutex;
use petrel_rtps::{GuidPrefix, Moment, Path, Reach};
use socket2::{Domain, SockFilter, Socket, Type};
use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;
use table::Table;

const LISTENER: u64 = 0;
/// Callers that may wait, and that are accepted before other work gets its turn.
const CALLERS: usize = 128;
const READ_BYTES: usize = 256 << 10;
/// The least time between two calls by one path.
const REDIAL: Duration = Duration::from_millis(100);

pub(crate) struct Tcp {
    listener: Private<Socket>,
    prefix: GuidPrefix,
    poller: Arc<Poller>,
    table: Arc<Mutex<Table>>,
    /// Held while receiving, which keeps each connection's messages in order.
    scratch: Mutex<Vec<u8>>,
}

impl Tcp {
    /// Takes no call until `listen`, so that a filter can come first.
    pub fn bind(address: SocketAddr, is_dual: bool, prefix: GuidPrefix) -> io::Result<Self> {
        let family = Domain::for_address(address);
        let listener = Private::new(Socket::new(family, Type::STREAM.nonblocking(), None)?);
        crate::udp::prepare_to_bind(&listener, address.ip(), is_dual)?;
        listener.set_reuse_address(true)?;
        listener.bind(&address.into())?;
        let poller = Arc::new(Poller::new()?);
        let table = Arc::new(Mutex::new(Table::new(poller.clone(), address)));
        Ok(Self { listener, prefix, poller, table, scratch: Mutex::new(vec![0; READ_BYTES]) })
    }

    pub fn filter_callers(&self, program: &[SockFilter]) -> io::Result<()> {
        self.listener.attach_filter(program)
    }

    pub fn listen(&self) -> io::Result<()> {
        self.listener.listen(CALLERS as _)?;
        // Not for as long as it is readable, which would spin while descriptors are short.
        self.poller.add(self.listener.as_fd(), LISTENER, Interest::Arrival)
    }

    /// Readable when `receive` has work.
    pub fn events(&self) -> BorrowedFd<'_> {
        self.poller.as_fd()
    }

    pub fn path(&self, to: SocketAddr, reach: Reach) -> TcpPath {
        TcpPath { table: self.table.clone(), to, reach, line: Mutex::default() }
    }

    /// Accepts callers, sends backlogs, and delivers what has come.
    pub fn receive(&self, deliver: &mut dyn FnMut(&[u8], SocketAddr)) {
        let (mut scratch, mut events) = (self.scratch.lock(), [Event::NONE; 32]);
        for event in self.poller.wait(&mut events, Some(Duration::ZERO)).unwrap_or_default() {
            if event.token() == LISTENER {
                self.accept();
                continue;
            }
            let Some((connection, is_greeted)) = self.table.lock().get(event.token()) else {
                continue;
            };
            if event.is_writable() {
                connection.flush();
            }
            if event.is_readable()
                && self.read(&connection, is_greeted, &mut scratch, deliver).is_err()
            {
                self.table.lock().remove(connection.token);
            }
        }
    }

    fn accept(&self) {
        for _ in 0..CALLERS {
            let flags = libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC;
            let Ok((socket, caller)) = self.listener.accept4(flags) else { return };
            if let Some(caller) = caller.as_socket().map(link_local::fold) {
                // A caller for whom there is no room sees its connection close, and calls again.
                let _ = self.table.lock().add(Private::new(socket), caller);
            }
        }
        self.look_for_callers();
    }

    fn look_for_callers(&self) {
        // Fails only in a forked child.
        let _ = self.poller.modify(self.listener.as_fd(), LISTENER, Interest::Arrival);
    }

    /// An error means that the connection is of no further use.
    fn read(
        &self,
        connection: &Connection,
        mut is_greeted: bool,
        scratch: &mut [u8],
        deliver: &mut dyn FnMut(&[u8], SocketAddr),
    ) -> Result<(), Garbage> {
        let mut partial = connection.partial.lock();
        let len = match (&*connection.socket).read(&mut scratch[partial.len()..]) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
            Ok(0) | Err(_) => return Err(Garbage),
            Ok(len) => partial.len() + len,
        };
        scratch[..partial.len()].copy_from_slice(&partial);
        let (mut rest, remote) = (&scratch[..len], connection.remote);
        while let Some(item) = framing::next(&mut rest, is_greeted)? {
            match item {
                Item::Greeting { port } => {
                    self.table.lock().greet(connection.token, (remote.ip(), port).into());
                    is_greeted = true;
                }
                Item::Message(message) if self.has_link_to(message, connection) => {
                    return Err(Garbage)
                }
                Item::Message(message) => deliver(message, remote),
            }
        }
        partial.clear();
        partial.extend(rest);
        Ok(())
    }

    /// Whether a message is from our own realm on this host, as the filter of the UDP sockets asks.
    fn has_link_to(&self, message: &[u8], connection: &Connection) -> bool {
        let own = || Some(link_local::fold(connection.socket.local_addr().ok()?.as_socket()?).ip());
        let remote = connection.remote.ip();
        message[8..14] == self.prefix.0[..6] && (remote.is_loopback() || own() == Some(remote))
    }

    pub fn has_peer_on(&self, host: IpAddr) -> bool {
        self.table.lock().has_peer_on(host)
    }

    /// Call now and then.
    pub fn tidy(&self) {
        self.table.lock().remove_idle();
        self.look_for_callers();
    }

    pub fn is_flushed(&self) -> bool {
        self.table.lock().is_flushed()
    }
}

pub(crate) struct TcpPath {
    table: Arc<Mutex<Table>>,
    to: SocketAddr,
    reach: Reach,
    line: Mutex<Line>,
}

#[derive(Default)]
struct Line {
    connection: Option<Arc<Connection>>,
    next_call: Moment,
}

impl Path for TcpPath {
    fn reach(&self) -> Reach {
        self.reach
    }

    fn max_datagram(&self) -> usize {
        petrel_rtps::limits::DATAGRAM_BYTES
    }

    fn send(&self, bytes: &[u8], lengths: &[usize]) {
        let Line { connection, next_call } = &mut *self.line.lock();
        if connection.as_ref().map_or(true, |known| known.is_closed()) {
            let (mut table, now) = (self.table.lock(), clock::now());
            *connection = table.find(self.to);
            if connection.is_none() && now >= *next_call {
                (*connection, *next_call) = (table.call(self.to).ok(), now + REDIAL);
            }
        }
        connection.iter().for_each(|connection| connection.send(bytes, lengths));
    }

    fn is_backlogged(&self) -> bool {
        let line = self.line.lock();
        line.connection.as_ref().is_some_and(|known| !known.is_closed() && known.is_backlogged())
    }
}

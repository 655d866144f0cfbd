//! The bytes that wait for a link's socket.

use super::limits::{IDLE_BUFFER_BYTES, OUTBOX_BYTES};
use super::record::{Kind, Record};
use super::socket::Socket;
use super::Hub;
use crate::poll::Interest;
use rustix::io::Errno;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

pub struct Outbox {
    hub: Arc<Hub>,
    socket: Arc<Socket>,
    token: u64,
    bytes: Vec<u8>,
    /// The socket is full. Only `unblock` tries it again.
    is_blocked: bool,
    /// The socket cannot be read for now, and must not be reported over and over.
    is_paused: bool,
    is_closed: bool,
    interest: Interest,
}

impl Outbox {
    /// `socket` is in the hub's poller under `token`. `first` goes out before any record.
    pub fn new(hub: Arc<Hub>, socket: Arc<Socket>, token: u64, first: &[u8]) -> Self {
        let (bytes, interest) = (first.to_vec(), Interest::Read);
        Self {
            hub,
            socket,
            token,
            bytes,
            is_blocked: false,
            is_paused: false,
            is_closed: false,
            interest,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Queues a record for the next `flush`. Refuses only while the socket is full.
    pub fn push(&mut self, record: &Record<'_>) -> bool {
        if self.bytes.len() >= OUTBOX_BYTES {
            self.flush();
        }
        let has_room = self.bytes.len() < OUTBOX_BYTES && !self.is_closed;
        if has_room {
            record.append_to(&mut self.bytes);
        }
        has_room
    }

    /// Sends a record about the link itself.
    pub fn notify(&mut self, kind: Kind, body: &[u8]) {
        // Only a peer that asks for answers and reads none gets this far.
        if self.bytes.len() >= 2 * OUTBOX_BYTES {
            self.overflow();
        }
        if !self.is_closed {
            Record::notice(kind, body).append_to(&mut self.bytes);
            self.flush();
        }
    }

    /// Passes a descriptor now or not at all: the socket may be full, or the user may have too
    /// many descriptors in flight. Whatever needs one has a slower way without it.
    pub fn pass(&mut self, kind: Kind, body: &[u8], file: BorrowedFd<'_>) -> bool {
        if !self.flush() {
            return false;
        }
        Record::notice(kind, body).append_to(&mut self.bytes);
        let sent = self.socket.send_with(&self.bytes, &[file]);
        self.bytes.drain(..sent.unwrap_or(self.bytes.len()));
        self.flush();
        sent.is_ok()
    }

    /// Sends what the socket takes, and tells whether that was all.
    pub fn flush(&mut self) -> bool {
        while !self.bytes.is_empty() && !self.is_blocked {
            match self.socket.send(&self.bytes) {
                Ok(sent) => drop(self.bytes.drain(..sent)),
                Err(Errno::AGAIN) => self.is_blocked = true,
                Err(_) => self.close(),
            }
        }
        if self.bytes.is_empty() {
            self.bytes.shrink_to(IDLE_BUFFER_BYTES);
        }
        self.update_interest();
        self.bytes.is_empty() && !self.is_closed
    }

    pub fn unblock(&mut self) {
        self.is_blocked = false;
        self.flush();
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
        self.update_interest();
    }

    fn update_interest(&mut self) {
        let interest = match (self.is_paused, self.is_blocked) {
            (true, _) => Interest::Arrival,
            (false, true) => Interest::ReadWrite,
            (false, false) => Interest::Read,
        };
        if std::mem::replace(&mut self.interest, interest) != interest {
            // Fails only once the link is out of the poller.
            let _ = self.hub.poller.modify(self.socket.as_fd(), self.token, interest);
        }
    }

    /// Gives up on a peer that has stopped reading.
    pub fn overflow(&mut self) {
        self.hub.note_overflow();
        self.close();
    }

    /// The background threads at both ends see the hang-up, and close the link.
    pub fn close(&mut self) {
        self.socket.hang_up();
        self.bytes = Vec::new();
        self.is_closed = true;
        self.is_blocked = false;
        self.update_interest();
    }
}

//! One connection, which never blocks and has a bounded backlog.

use super::framing::{self, LENGTH_LEN};
use crate::fork::Private;
use crate::poll::{Interest, Poller};
use crate::udp::BACKLOG_BYTES;
use parking_lot::Mutex;
use smallvec::SmallVec;
use socket2::{Socket, TcpKeepalive};
use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::Arc;
use std::time::Duration;

/// A connection that makes no progress for this long is given up. A new one does not have to sit
/// out TCP's doubling timer.
const STALL: Duration = Duration::from_secs(5);
/// What may wait unsent in the kernel, where a newer sample cannot replace it.
const UNSENT_BYTES: u32 = 256 << 10;
/// Messages in one system call.
const BATCH: usize = 32;

pub(super) struct Connection {
    pub socket: Private<Socket>,
    pub token: u64,
    /// In the protocol's form.
    pub remote: SocketAddr,
    /// The start of an item whose rest has not come.
    pub partial: Mutex<Vec<u8>>,
    poller: Arc<Poller>,
    is_closed: AtomicBool,
    /// Whether the backlog holds anything, and so whether the poller watches for room.
    is_backlogged: AtomicBool,
    backlog: Mutex<VecDeque<u8>>,
}

impl Connection {
    /// The socket may still be connecting.
    pub fn new(
        socket: Private<Socket>,
        remote: SocketAddr,
        poller: &Arc<Poller>,
        token: u64,
    ) -> io::Result<Self> {
        socket.set_tcp_nodelay(true)?;
        socket.set_tcp_user_timeout(Some(STALL))?;
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(STALL).with_interval(STALL / 5))?;
        socket.set_tcp_notsent_lowat(UNSENT_BYTES)?;
        poller.add(socket.as_fd(), token, Interest::Read)?;
        Ok(Self {
            socket,
            token,
            remote,
            partial: Mutex::default(),
            poller: poller.clone(),
            is_closed: false.into(),
            is_backlogged: false.into(),
            backlog: Mutex::default(),
        })
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    pub fn is_established(&self) -> bool {
        self.socket.peer_addr().is_ok()
    }

    pub fn is_backlogged(&self) -> bool {
        self.is_backlogged.load(Relaxed)
    }

    /// Whether all that was written has left this host, or never will.
    pub fn is_flushed(&self) -> bool {
        const SIOCOUTQNSD: u32 = 0x894b;
        let mut unsent: libc::c_int = 0;
        // SAFETY: this request stores one int.
        unsafe { libc::ioctl(self.socket.as_raw_fd(), SIOCOUTQNSD as _, &mut unsent) };
        !self.is_established() || (unsent == 0 && !self.is_backlogged())
    }

    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
        // Neither can be undone or retried, and a path may keep the descriptor for a moment.
        let _ = (self.poller.remove(self.socket.as_fd()), self.socket.shutdown(Shutdown::Both));
    }

    /// Frames and sends messages that lie end to end.
    pub fn send(&self, mut bytes: &[u8], lengths: &[usize]) {
        for lengths in lengths.chunks(BATCH) {
            let headers: SmallVec<[[u8; LENGTH_LEN]; BATCH]> =
                lengths.iter().map(|len| framing::length(*len)).collect();
            let mut parts = SmallVec::<[IoSlice; 2 * BATCH]>::new();
            for (header, len) in headers.iter().zip(lengths) {
                let message;
                (message, bytes) = bytes.split_at(*len);
                parts.extend([IoSlice::new(header), IoSlice::new(message)]);
            }
            self.write(&parts);
        }
    }

    /// Sends or queues all of `parts`, or none if the backlog is full.
    pub fn write(&self, parts: &[IoSlice]) {
        let mut backlog = self.backlog.lock();
        let mut sent = match backlog.len() {
            0 => self.try_write(parts),
            len if len + parts.iter().map(|part| part.len()).sum::<usize>() > BACKLOG_BYTES => {
                return
            }
            _ => 0,
        };
        for part in parts {
            backlog.extend(part.get(sent..).unwrap_or_default());
            sent = sent.saturating_sub(part.len());
        }
        self.watch(&mut backlog);
    }

    pub fn flush(&self) {
        let mut backlog = self.backlog.lock();
        let (front, back) = backlog.as_slices();
        let sent = self.try_write(&[IoSlice::new(front), IoSlice::new(back)]);
        backlog.drain(..sent);
        self.watch(&mut backlog);
    }

    /// A broken connection also becomes readable, and is closed by the thread that receives.
    fn try_write(&self, parts: &[IoSlice]) -> usize {
        self.socket.send_vectored_with_flags(parts, libc::MSG_NOSIGNAL).unwrap_or(0)
    }

    fn watch(&self, backlog: &mut VecDeque<u8>) {
        let is_backlogged = !backlog.is_empty();
        if self.is_backlogged.swap(is_backlogged, Relaxed) != is_backlogged {
            backlog.shrink_to(UNSENT_BYTES as usize);
            let interest = if is_backlogged { Interest::ReadWrite } else { Interest::Read };
            // Fails only once the connection is closed.
            let _ = self.poller.modify(self.socket.as_fd(), self.token, interest);
        }
    }
}

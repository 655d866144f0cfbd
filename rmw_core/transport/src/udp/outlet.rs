//! Sending datagrams with as few system calls as the kernel allows.

use super::socket::{self, UDP_SEGMENT};
use crate::fork::Private;
use smallvec::SmallVec;
use socket2::{SockAddr, Socket};
use std::io;
use std::mem::{size_of, zeroed};
use std::net::IpAddr;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

/// Messages in one system call.
const MESSAGES: usize = 32;
/// The kernel's limits for a message that it cuts into datagrams.
const MAX_SEGMENTS: usize = 64;
const MAX_MESSAGE: usize = 65_507;
/// The stock limit, which the kernel doubles. More would only move the queue to where a slow link
/// cannot be seen, and where fresh samples wait behind stale ones.
const SEND_BUFFER: usize = 212_992;

/// Datagrams that lie end to end.
#[derive(Clone, Copy)]
pub(super) struct Datagrams<'a> {
    pub bytes: &'a [u8],
    pub lengths: &'a [usize],
}

impl Datagrams<'_> {
    pub fn skip(self, count: usize) -> Self {
        let (skipped, lengths) = self.lengths.split_at(count);
        Self { bytes: &self.bytes[skipped.iter().sum()..], lengths }
    }

    /// How many of the first can be one message: all of one length, but for a shorter last one.
    fn run(self) -> usize {
        let first = self.lengths[0];
        let most = (MAX_MESSAGE / first.max(1)).clamp(1, MAX_SEGMENTS);
        let equal = self.lengths.iter().take(most).take_while(|len| **len == first).count();
        let has_tail = equal < most && self.lengths.get(equal).is_some_and(|len| *len < first);
        equal + usize::from(has_tail)
    }
}

/// The control message that asks for segmentation.
#[repr(C)]
struct SegmentSize {
    header: libc::cmsghdr,
    bytes: u16,
}

struct Message {
    datagrams: usize,
    bytes: libc::iovec,
    control: SegmentSize,
}

impl Message {
    fn new(start: Datagrams<'_>, datagrams: usize) -> Self {
        let bytes = &start.bytes[..start.lengths[..datagrams].iter().sum()];
        // SAFETY: all zeros is a valid header, and `CMSG_LEN` only computes.
        let (mut header, len) = unsafe { (zeroed::<libc::cmsghdr>(), libc::CMSG_LEN(2)) };
        (header.cmsg_len, header.cmsg_level, header.cmsg_type) =
            (len as _, libc::IPPROTO_UDP, UDP_SEGMENT);
        Self {
            datagrams,
            bytes: libc::iovec { iov_base: bytes.as_ptr() as _, iov_len: bytes.len() },
            control: SegmentSize { header, bytes: start.lengths[0] as u16 },
        }
    }

    fn header(&self, to: &SockAddr) -> libc::mmsghdr {
        // SAFETY: all zeros is a valid header.
        let mut header: libc::msghdr = unsafe { zeroed() };
        (header.msg_name, header.msg_namelen) = (to.as_ptr() as _, to.len());
        (header.msg_iov, header.msg_iovlen) = (std::ptr::addr_of!(self.bytes).cast_mut(), 1);
        if self.datagrams > 1 {
            header.msg_control = std::ptr::addr_of!(self.control) as _;
            header.msg_controllen = size_of::<SegmentSize>() as _;
        }
        libc::mmsghdr { msg_hdr: header, msg_len: 0 }
    }
}

/// A socket that only sends.
pub(super) struct Outlet {
    pub socket: Private<Socket>,
    /// The `errno` for which datagrams were last lost, or zero.
    pub last_error: AtomicI32,
    can_segment: AtomicBool,
    has_sendmmsg: AtomicBool,
}

impl Outlet {
    pub fn new(family: IpAddr) -> io::Result<Self> {
        let socket = socket::open(family)?;
        socket.set_send_buffer_size(SEND_BUFFER)?;
        socket.set_recv_buffer_size(0)?;
        // A kernel that does not know the option would ignore the control message too.
        let can_segment = socket::set_option(&socket, libc::IPPROTO_UDP, UDP_SEGMENT, 0).is_ok();
        Ok(Self {
            socket,
            last_error: 0.into(),
            can_segment: can_segment.into(),
            has_sendmmsg: true.into(),
        })
    }

    /// Returns the datagrams for which the socket has no room yet. Those that the kernel refuses
    /// for another reason, such as a missing route, are lost like any others.
    #[inline]
    pub fn send<'a>(&self, to: &SockAddr, mut rest: Datagrams<'a>) -> Datagrams<'a> {
        while let Some(first) = rest.lengths.first() {
            let sent = if rest.lengths.len() == 1 {
                self.socket.send_to(&rest.bytes[..*first], to).map(|_| 1)
            } else {
                self.send_batch(to, rest)
            };
            rest = match sent {
                Ok(count) => rest.skip(count),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) => {
                    self.last_error.store(error.raw_os_error().unwrap_or(0), Relaxed);
                    rest.skip(rest.lengths.len())
                }
            };
        }
        rest
    }

    /// Returns how many datagrams went, which is none if it has just given up a fast path.
    fn send_batch(&self, to: &SockAddr, mut rest: Datagrams<'_>) -> io::Result<usize> {
        let (can_segment, has_sendmmsg) =
            (self.can_segment.load(Relaxed), self.has_sendmmsg.load(Relaxed));
        let mut messages = SmallVec::<[Message; MESSAGES]>::new();
        while !rest.lengths.is_empty() && messages.len() < if has_sendmmsg { MESSAGES } else { 1 } {
            let count = if can_segment { rest.run() } else { 1 };
            messages.push(Message::new(rest, count));
            rest = rest.skip(count);
        }
        let mut headers: SmallVec<[_; MESSAGES]> = messages.iter().map(|m| m.header(to)).collect();
        let socket = self.socket.as_raw_fd();
        // SAFETY: the headers point into `to`, `messages` and the caller's bytes, which all outlive
        // the call. The kernel writes only to the headers.
        let sent = crate::checked(unsafe {
            match &mut headers[..] {
                [only] => match libc::sendmsg(socket, &only.msg_hdr, 0) {
                    0.. => 1,
                    failure => failure,
                },
                all => libc::sendmmsg(socket, all.as_mut_ptr(), all.len() as _, 0) as isize,
            }
        });
        let refused = match sent {
            Ok(count) => return Ok(messages[..count].iter().map(|m| m.datagrams).sum()),
            Err(error) if messages.len() > 1 && socket::is_unavailable(&error) => {
                &self.has_sendmmsg
            }
            Err(error) if messages[0].datagrams > 1 && is_refusal_to_segment(&error) => {
                &self.can_segment
            }
            Err(error) => return Err(error),
        };
        refused.store(false, Relaxed);
        Ok(0)
    }
}

/// EIO: the device cannot compute checksums, or IPsec is in use. The others: the path's MTU has
/// shrunk below the segment size.
fn is_refusal_to_segment(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EIO | libc::EINVAL | libc::EMSGSIZE))
}

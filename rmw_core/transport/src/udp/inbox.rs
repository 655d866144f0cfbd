//! Receiving datagrams in batches.

use super::socket::{self, UDP_GRO};
use crate::fork::Private;
use parking_lot::Mutex;
use rustix::mm::{mmap_anonymous, munmap, MapFlags, ProtFlags};
use socket2::Socket;
use std::mem::{size_of, zeroed};
use std::net::{IpAddr, SocketAddr, SocketAddrV6};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::{io, ptr};

/// Messages in one system call.
const SLOTS: usize = 16;
/// Holds any datagram, and any run of them that the kernel has merged.
const SLOT_BYTES: usize = 1 << 16;
/// The kernel lowers this to `net.core.rmem_max`, and spends it only on what is waiting.
const WANTED_BUFFER: usize = 64 << 20;

/// A socket that receives. Its readers take turns, so datagrams stay in order.
pub struct Inbox {
    pub(super) socket: Private<Socket>,
    /// The TCP connections to the same port number.
    pub(super) streams: Option<Box<crate::tcp::Tcp>>,
    slots: Mutex<Slots>,
}

impl Inbox {
    /// Not yet bound.
    pub(super) fn new(address: IpAddr, is_dual: bool) -> io::Result<Self> {
        let socket = socket::open(address)?;
        socket::prepare_to_bind(&socket, address, is_dual)?;
        socket.set_recv_buffer_size(WANTED_BUFFER)?;
        // Where this fails, each message is one datagram.
        let _ = socket::set_option(&socket, libc::IPPROTO_UDP, UDP_GRO, 1);
        Ok(Self { socket, streams: None, slots: Mutex::new(Slots::new()?) })
    }

    /// Delivers one batch, and returns whether more may be waiting.
    #[inline]
    pub fn receive(&self, mut deliver: impl FnMut(&[u8], SocketAddr)) -> bool {
        if let Some(streams) = &self.streams {
            streams.receive(&mut deliver);
        }
        let mut slots = self.slots.lock();
        let count = slots.fill(&self.socket);
        for index in 0..count {
            let Some((bytes, segment, source)) = slots.take(index) else { continue };
            bytes.chunks(segment).for_each(|datagram| deliver(datagram, source));
        }
        count == SLOTS
    }
}

impl AsFd for Inbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// Where one message's facts go.
#[repr(C)]
struct Envelope {
    /// Large enough for either family.
    source: libc::sockaddr_in6,
    bytes: libc::iovec,
    control: SegmentSize,
}

/// The one control message that the socket asks for.
#[repr(C)]
struct SegmentSize {
    header: libc::cmsghdr,
    bytes: libc::c_int,
}

/// Lies in fresh anonymous pages, which cost no memory until the kernel first fills them. The
/// first slot shares a page with the headers.
#[repr(C)]
struct Layout {
    headers: [libc::mmsghdr; SLOTS],
    envelopes: [Envelope; SLOTS],
    bytes: [[u8; SLOT_BYTES]; SLOTS],
}

struct Slots {
    layout: *mut Layout,
    /// How many headers must be set up before the next call.
    used: usize,
    has_recvmmsg: bool,
}

// SAFETY: the mapping belongs to this value alone.
unsafe impl Send for Slots {}

impl Slots {
    fn new() -> io::Result<Self> {
        let (access, len) = (ProtFlags::READ | ProtFlags::WRITE, size_of::<Layout>());
        // SAFETY: a new mapping, wherever the kernel likes. The advice changes no contents: it
        // keeps a huge page from making the whole mapping resident.
        let start = unsafe {
            let start = mmap_anonymous(ptr::null_mut(), len, access, MapFlags::PRIVATE)?;
            libc::madvise(start, len, libc::MADV_NOHUGEPAGE);
            start
        };
        Ok(Self { layout: start.cast(), used: SLOTS, has_recvmmsg: true })
    }

    /// Returns how many slots now hold a message.
    fn fill(&mut self, socket: &Socket) -> usize {
        (0..self.used).for_each(|index| self.prepare(index));
        self.used = self.receive(socket);
        self.used
    }

    fn prepare(&mut self, index: usize) {
        // SAFETY: the mapping holds a `Layout`, for which all zeros is valid, and nothing borrows it.
        unsafe {
            let envelope = ptr::addr_of_mut!((*self.layout).envelopes[index]);
            let iov_base = ptr::addr_of_mut!((*self.layout).bytes[index]).cast();
            (*envelope).bytes = libc::iovec { iov_base, iov_len: SLOT_BYTES };
            let mut header: libc::msghdr = zeroed();
            header.msg_name = ptr::addr_of_mut!((*envelope).source).cast();
            header.msg_namelen = size_of::<libc::sockaddr_in6>() as _;
            header.msg_iov = ptr::addr_of_mut!((*envelope).bytes);
            header.msg_iovlen = 1;
            header.msg_control = ptr::addr_of_mut!((*envelope).control).cast();
            header.msg_controllen = size_of::<SegmentSize>() as _;
            (*self.layout).headers[index].msg_hdr = header;
        }
    }

    fn receive(&mut self, socket: &Socket) -> usize {
        let (socket, headers) = (socket.as_raw_fd(), self.layout.cast::<libc::mmsghdr>());
        if self.has_recvmmsg {
            // SAFETY: the layout starts with the headers, and all of them are prepared.
            let count = unsafe { libc::recvmmsg(socket, headers, SLOTS as _, 0, ptr::null_mut()) };
            match crate::checked(count as isize) {
                Err(error) if socket::is_unavailable(&error) => self.has_recvmmsg = false,
                result => return result.unwrap_or(0),
            }
        }
        // SAFETY: as above.
        let receive_one = |index: &usize| unsafe {
            let header = &mut *headers.add(*index);
            let len = libc::recvmsg(socket, &mut header.msg_hdr, 0);
            header.msg_len = len as _;
            len >= 0
        };
        (0..SLOTS).take_while(receive_one).count()
    }

    /// A filled slot's bytes, the length of each datagram in them, and their source.
    fn take(&self, index: usize) -> Option<(&[u8], usize, SocketAddr)> {
        // SAFETY: the kernel writes to the mapping only during `fill`, which borrows `self` mutably.
        let Layout { headers, envelopes, bytes } = unsafe { &*self.layout };
        let (header, Envelope { source, control, .. }) = (&headers[index], &envelopes[index]);
        let bytes = bytes[index].get(..header.msg_len as usize)?;
        let is_merged = header.msg_hdr.msg_controllen != 0 && control.header.cmsg_type == UDP_GRO;
        let segment = if is_merged { control.bytes as usize } else { SLOT_BYTES };
        Some((bytes, segment.max(1), address(source)))
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        // SAFETY: mapped in `new`, and no longer borrowed.
        let _ = unsafe { munmap(self.layout.cast(), size_of::<Layout>()) };
    }
}

fn address(source: &libc::sockaddr_in6) -> SocketAddr {
    let port = u16::from_be(source.sin6_port);
    match i32::from(source.sin6_family) {
        libc::AF_INET6 => {
            let ip = source.sin6_addr.s6_addr.into();
            crate::link_local::fold(SocketAddrV6::new(ip, port, 0, source.sin6_scope_id).into())
        }
        // An IPv4 address lies where IPv6 has its flow label.
        _ => (source.sin6_flowinfo.to_ne_bytes(), port).into(),
    }
}

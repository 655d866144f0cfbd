//! Unix stream sockets that never block, raise no signal and pass descriptors.

use super::Fault;
use crate::fork::Private;
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags,
    SendAncillaryBuffer, SendAncillaryMessage, SendFlags, Shutdown, SocketAddrUnix, SocketFlags,
    SocketType,
};
use std::io::{IoSlice, IoSliceMut};
use std::mem::{size_of, MaybeUninit};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

pub enum Received {
    Bytes(usize, Option<Private<OwnedFd>>),
    Nothing,
    /// A descriptor is next, and this process has no number left for it, or a security module
    /// forbids it. The kernel does not say which. Nothing was consumed.
    Starved,
    End,
}

pub struct Socket(Private<OwnedFd>);

impl Socket {
    pub fn new() -> Result<Self, Errno> {
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, FLAGS, None)?;
        Ok(Self(Private::new(socket)))
    }

    pub fn listen(&self, address: &SocketAddrUnix) -> Result<(), Errno> {
        net::bind(self, address)?;
        net::listen(self, libc::SOMAXCONN)
    }

    pub fn accept(&self) -> Result<Self, Errno> {
        Ok(Self(Private::new(net::accept_with(self, FLAGS)?)))
    }

    /// After a failure the socket can try another address.
    pub fn connect(&self, address: &SocketAddrUnix) -> Result<(), Errno> {
        net::connect(self, address)
    }

    pub fn peer_user(&self) -> Option<u32> {
        // Not through rustix, whose type cannot hold the pid 0 of a peer in another pid namespace.
        let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
        let mut len = size_of::<libc::ucred>() as libc::socklen_t;
        let value = std::ptr::addr_of_mut!(peer).cast();
        // SAFETY: the kernel stores at most `len` bytes, which is the size of `peer`.
        let result = unsafe {
            libc::getsockopt(
                self.0.as_raw_fd(),
                libc::SOL_SOCKET,
                libc::SO_PEERCRED,
                value,
                &mut len,
            )
        };
        (result == 0).then_some(peer.uid)
    }

    pub fn send(&self, bytes: &[u8]) -> Result<usize, Errno> {
        net::send(self, bytes, SendFlags::NOSIGNAL)
    }

    pub fn send_with(&self, bytes: &[u8], files: &[BorrowedFd<'_>]) -> Result<usize, Errno> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !control.push(SendAncillaryMessage::ScmRights(files)) {
            return Err(Errno::TOOBIG);
        }
        net::sendmsg(self, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL)
    }

    pub fn receive(&self, buffer: &mut [u8]) -> Result<Received, Fault> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        // A plain read would destroy a descriptor that cannot be installed. A peek leaves it queued.
        let flags = RecvFlags::PEEK | RecvFlags::CMSG_CLOEXEC;
        let message = match net::recvmsg(self, &mut [IoSliceMut::new(buffer)], &mut control, flags)
        {
            Ok(message) if message.bytes != 0 => message,
            Err(Errno::AGAIN) => return Ok(Received::Nothing),
            Err(Errno::NOMEM | Errno::NOBUFS) => return Ok(Received::Starved),
            // A reset is reported only after everything that was queued.
            Ok(_) | Err(_) => return Ok(Received::End),
        };
        let mut file = None;
        for item in control.drain() {
            let RecvAncillaryMessage::ScmRights(mut files) = item else { continue };
            file = files.next().map(Private::new);
            if files.count() != 0 {
                return Err(Fault::Malformed("several descriptors at once"));
            }
        }
        if file.is_none() && message.flags.contains(ReturnFlags::CTRUNC) {
            return Ok(Received::Starved);
        }
        // A peek that fills the buffer also brings the descriptor of later bytes. A read with no
        // room for one tells whether it came with these.
        let (bytes, mut no_room) = (&mut buffer[..message.bytes], RecvAncillaryBuffer::default());
        Ok(
            match net::recvmsg(
                self,
                &mut [IoSliceMut::new(bytes)],
                &mut no_room,
                RecvFlags::empty(),
            ) {
                Ok(read) => Received::Bytes(
                    read.bytes,
                    file.filter(|_| read.flags.contains(ReturnFlags::CTRUNC)),
                ),
                Err(_) => Received::End,
            },
        )
    }

    /// As [`Self::receive`], but has the kernel discard any descriptor.
    pub fn receive_bytes(&self, buffer: &mut [u8]) -> Received {
        match self.receive_plain(buffer) {
            Ok(len @ 1..) => Received::Bytes(len, None),
            Err(Errno::AGAIN) => Received::Nothing,
            Ok(0) | Err(_) => Received::End,
        }
    }

    /// Reads bytes that come without a descriptor. Zero is the end.
    pub fn receive_plain(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        net::recv(self, buffer, RecvFlags::empty()).map(|(len, _)| len)
    }

    /// Both ends can still read what was sent, and then find the end.
    pub fn hang_up(&self) {
        let _ = net::shutdown(self, Shutdown::Both);
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_descriptor_comes_once_and_with_its_own_bytes() {
        let pair = net::socketpair(AddressFamily::UNIX, SocketType::STREAM, FLAGS, None).unwrap();
        let [sender, receiver] = [pair.0, pair.1].map(|end| Socket(Private::new(end)));
        sender.send(&[0; 8]).unwrap();
        sender.send_with(&[0; 8], &[std::fs::File::open("/dev/null").unwrap().as_fd()]).unwrap();
        let has_file = [(); 4].map(|()| match receiver.receive(&mut [0; 4]) {
            Ok(Received::Bytes(4, file)) => file.is_some(),
            _ => panic!("bytes are missing"),
        });
        assert_eq!(has_file, [false, false, true, false]);
    }
}

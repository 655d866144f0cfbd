//! Where a participant answers questions about itself, from its own user and from root.
//!
//! To connect is to ask. The answer is a file in memory, passed with one byte, so giving it never
//! waits for the asker, whatever its size.

use super::realm::own_user;
use super::socket::{Received, Socket};
use petrel_rtps::GuidPrefix;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{memfd_create, MemfdFlags};
use rustix::net::SocketAddrUnix;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::time::Instant;

const NAME: &str = "petrel/desk/";
const ROOT: u32 = 0;
/// Connections taken at one time, which is all that the kernel lets wait.
const ASKERS: i32 = libc::SOMAXCONN;
const ANSWER_BYTES: u64 = 256 << 20;

fn address(domain: u32, prefix: GuidPrefix) -> SocketAddrUnix {
    SocketAddrUnix::new_abstract_name(format!("{NAME}{domain}/{prefix}").as_bytes())
        .expect("the name is short")
}

/// The domain and the name of each participant in this network namespace.
pub fn list() -> io::Result<Vec<(u32, GuidPrefix)>> {
    let parse = |line: &str| {
        let (domain, prefix) = line.split_once(" @")?.1.strip_prefix(NAME)?.split_once('/')?;
        let [_, _, _, _, prefix @ ..] = u128::from_str_radix(prefix, 16).ok()?.to_be_bytes();
        Some((domain.parse().ok()?, GuidPrefix(prefix)))
    };
    let table = std::fs::read("/proc/thread-self/net/unix")?;
    let mut desks: Vec<_> = String::from_utf8_lossy(&table).lines().filter_map(parse).collect();
    desks.sort_unstable();
    desks.dedup();
    Ok(desks)
}

/// Watch it by arrival.
pub struct Desk(Socket);

impl Desk {
    pub fn open(domain: u32, prefix: GuidPrefix) -> io::Result<Self> {
        let socket = Socket::new()?;
        socket.listen(&address(domain, prefix))?;
        Ok(Self(socket))
    }

    /// Gives one answer to all who wait. Whoever may not have it, or cannot, is hung up on.
    pub fn serve(&self, answer: impl FnOnce() -> Vec<u8>) -> io::Result<()> {
        let own = own_user().ok();
        let may_ask = |user| Some(user) == own || user == ROOT;
        let askers = (0..ASKERS).map_while(|_| self.0.accept().ok());
        let mut askers = askers.filter(|asker| asker.peer_user().is_some_and(may_ask)).peekable();
        if askers.peek().is_some() {
            let mut file = File::from(memfd_create("petrel-report", MemfdFlags::CLOEXEC)?);
            file.write_all(&answer())?;
            for asker in askers {
                // It may have given up.
                let _ = asker.send_with(&[0], &[file.as_fd()]);
            }
        }
        Ok(())
    }
}

impl AsFd for Desk {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A question that has been put.
pub struct Question(Socket);

impl Question {
    /// Does not wait. Another user's desk gives [`ErrorKind::PermissionDenied`], unless we are root.
    pub fn ask(domain: u32, prefix: GuidPrefix) -> io::Result<Self> {
        let socket = Socket::new()?;
        socket.connect(&address(domain, prefix))?;
        let own = own_user()?;
        if own != ROOT && socket.peer_user() != Some(own) {
            return Err(ErrorKind::PermissionDenied.into());
        }
        Ok(Self(socket))
    }

    pub fn answer(self, deadline: Instant) -> io::Result<Vec<u8>> {
        loop {
            match self.0.receive(&mut [0]) {
                Ok(Received::Bytes(_, Some(file))) => return read(&file.try_clone()?.into()),
                Ok(Received::Nothing) => {}
                _ => return Err(ErrorKind::ConnectionReset.into()),
            }
            let left = deadline.checked_duration_since(Instant::now());
            let left = crate::clock::timespec(left.ok_or(ErrorKind::TimedOut)?.as_nanos() as u64);
            // After a signal, or any other failure, the deadline still holds.
            let _ = rustix::event::poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&left));
        }
    }
}

fn read(file: &File) -> io::Result<Vec<u8>> {
    let status = file.metadata()?;
    if !status.is_file() || status.len() > ANSWER_BYTES {
        return Err(ErrorKind::InvalidData.into());
    }
    let mut bytes = vec![0; status.len() as usize];
    // Askers share the file's position, so none may use it.
    file.read_exact_at(&mut bytes, 0).map(|()| bytes)
}

//! One end of the local path, and a peer that is written by hand.

use petrel_buffer::Payload;
use petrel_rtps::{GuidPrefix, Link, Urgency};
use petrel_transport::local::limits::{LAYOUT_VERSION, RING_BYTES};
use petrel_transport::local::{Local, Sink};
use rustix::event::{poll, PollFd, PollFlags, Timespec};
use rustix::fs::{fcntl_add_seals, memfd_create, MemfdFlags, SealFlags};
use rustix::net::{sendmsg, SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use std::cell::RefCell;
use std::fs::File;
use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::Arc;

/// The kinds of record that valid input starts from.
pub const FRAME: u8 = 2;
pub const PART: u8 = 3;
pub const LEASE: u8 = 4;
pub const RING: u8 = 6;
pub const SEGMENT: u8 = 8;
pub const RETIRE: u8 = 9;
pub const WAKE: u8 = 10;
/// Where a ring's records start, after the words that its two sides share.
pub const RECORDS: u64 = 384;
pub const RING_FILE_BYTES: u64 = RECORDS + RING_BYTES as u64;

pub fn record(kind: u8, body: &[u8]) -> Vec<u8> {
    let mut bytes = [&[kind, 0, 0, 0], &(body.len() as u32).to_le_bytes(), body].concat();
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}

pub fn sealed_memory(len: u64) -> File {
    let file = File::from(memfd_create("fuzz", MemfdFlags::ALLOW_SEALING).unwrap());
    file.set_len(len).unwrap();
    fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW).unwrap();
    file
}

/// Reads every frame, and sends it back.
#[derive(Default)]
struct Mirror {
    links: usize,
    frames: usize,
}

impl Sink for Mirror {
    type Peer = Arc<dyn Link>;

    fn open_link(&mut self, _: GuidPrefix, link: Arc<dyn Link>) -> Option<Self::Peer> {
        self.links += 1;
        Some(link)
    }

    fn frame(&mut self, link: &Self::Peer, header: &[u8], payload: Option<Payload>) {
        self.frames += 1;
        std::hint::black_box(payload.as_ref().map(|payload| payload.view().to_vec()));
        // A full link may refuse.
        let _ = link.send(header, payload.as_ref(), Urgency::Prompt);
    }

    fn link_writable(&mut self, _: &Self::Peer) {}

    fn close_link(&mut self, _: Self::Peer) {
        self.links -= 1;
    }
}

thread_local! {
    static LOCAL: Local<Arc<dyn Link>> = {
        let local = Local::start(0, Arc::default()).unwrap();
        local.join(GuidPrefix([1; 12])).unwrap();
        local
    };
    static MIRROR: RefCell<Mirror> = RefCell::default();
}

pub fn greeting() -> Vec<u8> {
    let realm = LOCAL.with(Local::realm);
    [&b"PTL"[..], &[LAYOUT_VERSION], &realm, &[0; 4], &[1, 0], &[2; 12]].concat()
}

/// Has the local end handle all that waits. Returns how many frames it got.
pub fn settle() -> usize {
    LOCAL.with(|local| {
        let has_events = || {
            let events = local.events();
            poll(&mut [PollFd::new(&events, PollFlags::IN)], Some(&Timespec::default())) != Ok(0)
        };
        MIRROR.with_borrow_mut(|mirror| {
            local.drain(mirror);
            while has_events() {
                local.handle_events(mirror);
            }
            std::mem::take(&mut mirror.frames)
        })
    })
}

/// Hangs up when it is dropped, after which the local end must have let go of it.
pub struct Peer(UnixStream);

impl Peer {
    pub fn connect() -> Self {
        let realm = u32::from_be_bytes(LOCAL.with(Local::realm));
        let name = format!("petrel/{LAYOUT_VERSION}/0/{realm:08x}/0");
        Self(UnixStream::connect_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap())
    }

    pub fn send(&self, bytes: &[u8], file: Option<&File>) {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        let file = file.map(AsFd::as_fd);
        if file.is_some() {
            control.push(SendAncillaryMessage::ScmRights(file.as_slice()));
        }
        // The other end may have hung up.
        let _ = sendmsg(&self.0, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL);
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.0.shutdown(std::net::Shutdown::Both);
        settle();
        assert_eq!(MIRROR.with_borrow(|mirror| mirror.links), 0);
    }
}

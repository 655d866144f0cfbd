//! The bounds and periods of the local path.

use std::time::Duration;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Raised with any change to the handshake, the records, the ring or the protocol's frames.
/// Participants of different versions use UDP.
pub const LAYOUT_VERSION: u8 = 2;

/// Participants of one user and domain on one host. Further ones use UDP.
pub const SLOTS: u16 = 512;
/// Links and unfinished handshakes.
pub const CONNECTIONS: usize = 2 * SLOTS as usize;
/// The first scan ends after this many empty slots in a row.
pub const SCAN_GAP: u16 = 16;
/// How long after the first scan, or a failed one, all slots are tried.
pub const SWEEP_DELAY: Duration = Duration::from_millis(100);
/// The wait before a lost or refused peer is tried again. It doubles up to the next.
pub const FIRST_REDIAL: Duration = Duration::from_millis(10);
pub const LONGEST_REDIAL: Duration = Duration::from_secs(10);
/// The wait before trying again what failed for lack of a descriptor.
pub const RESUME_DELAY: Duration = Duration::from_millis(50);
/// Such tries to take a descriptor from a peer, after which the link does without shared memory.
pub const DESCRIPTOR_TRIES: u32 = 5;

/// Data frames that a link sends on its socket before it makes a ring.
pub const FRAMES_BEFORE_RING: u32 = 16;
/// A payload that gets a ring at once.
pub const RING_PAYLOAD_BYTES: usize = 32 * KIB;
/// Bytes that wait for a socket, past which its link is full.
pub const OUTBOX_BYTES: usize = 64 * KIB;
/// Frames that a full link cannot refuse. Past this the peer counts as stuck, and is dropped.
pub const WAITING_BYTES: usize = 64 * MIB;
/// One read from a socket.
pub const READ_BYTES: usize = 16 * KIB;
/// Reads from one socket before the others get their turn.
pub const READS_PER_TURN: usize = 16;
/// What a socket's buffers keep allocated while they are empty.
pub const IDLE_BUFFER_BYTES: usize = 512;

/// One direction of a link. A power of two.
pub const RING_BYTES: usize = 256 * KIB;
/// How often a producer looks for an empty ring, to start again on its first page.
pub const REWIND_BYTES: u64 = 2 * KIB as u64;
/// The most of a payload that one record carries.
pub const PART_BYTES: usize = 16 * KIB;
/// One payload.
pub const PAYLOAD_BYTES: usize = petrel_rtps::limits::SAMPLE_BYTES;

/// Smaller payloads are copied, not lent. A power of two.
pub const SHARED_FROM_BYTES: usize = 4 * KIB;
/// Payloads on loan over one link. The borrower keeps at most half, and copies the rest.
pub const LEASES: usize = 512;
/// Their bytes, under the same rule.
pub const LEASED_BYTES: usize = 256 * MIB;
/// The most that one payload counts towards a byte bound, so that the largest still passes.
pub const CHARGE_BYTES: usize = 32 * MIB;
/// Lent bytes that a borrower has not seen, past which it is woken.
pub const UNSEEN_BYTES: usize = 16 * MIB;

/// Segments in a pool, each with a descriptor. Past this, payloads are copied.
pub const SEGMENTS: usize = 128;
/// The first segment for a size of payload. Each further one doubles the room, up to the next.
pub const FIRST_SEGMENT_BYTES: usize = 64 * KIB;
pub const GROWN_SEGMENT_BYTES: usize = 256 * MIB;
/// The largest segment that a peer may pass.
pub const SEGMENT_BYTES: usize = PAYLOAD_BYTES + MIB;
/// Payloads from this size have their pages mapped in one call.
pub const PREFAULT_BYTES: usize = 64 * KIB;
/// A segment that nothing used for this long is freed.
pub const TRIM_PERIOD: Duration = Duration::from_secs(10);

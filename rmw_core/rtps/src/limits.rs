//! The bounds on everything that a peer or an application can grow.

const MIB: usize = 1 << 20;

/// One serialized sample.
pub const SAMPLE_BYTES: usize = 1024 * MIB;
/// One datagram, or one message on a stream.
pub const DATAGRAM_BYTES: usize = 65_500;
/// Remote participants known at once.
pub const PARTICIPANTS: usize = 4096;
/// Remote endpoints known at once.
pub const REMOTE_ENDPOINTS: usize = 262_144;
/// The announcements of those endpoints together.
pub const REMOTE_ENDPOINT_BYTES: usize = 256 * MIB;
/// One participant or endpoint announcement.
pub const ANNOUNCEMENT_BYTES: usize = 60_000;
/// Handshakes under way at once. One more displaces the one that has been idle longest.
pub const HANDSHAKES: usize = 256;
/// One handshake message, with its certificate and permissions.
pub const HANDSHAKE_BYTES: usize = MIB;
/// The endpoints of one secured peer.
pub const KEYED_ENDPOINTS: usize = 65_536;
/// Addresses kept for each participant or endpoint.
pub const LOCATORS: usize = 16;
/// Instances in one reader or writer.
pub const INSTANCES: usize = 1 << 20;
/// Unsent and unacknowledged samples for one destination, past which a keep-all writer waits.
pub const WRITER_BACKLOG_BYTES: usize = 16 * MIB;
/// The history of a durable keep-all writer.
pub const DURABLE_HISTORY_BYTES: usize = 1024 * MIB;
/// Replies that wait for one client process, and those that wait for clients to be matched. Also
/// the requests for one server process, of a keep-all client that may not wait.
pub const REPLY_BACKLOG_BYTES: usize = 64 * MIB;
/// Untaken samples in a keep-all reader, past which it holds its writers back.
pub const READER_QUEUE_BYTES: usize = 64 * MIB;
/// Samples from one writer that wait for room in that queue: more than a link has on its way.
pub const HELD_BYTES: usize = 1024 * MIB;
/// Incomplete and out-of-order samples from one writer, beside the one that is due next.
pub const REORDER_BYTES: usize = 64 * MIB;
/// Incomplete and out-of-order samples in a participant.
pub const REASSEMBLY_BYTES: usize = 1536 * MIB;
/// Up to here in that memory, a sample's claimed length is believed as far as `CLAIMED_BYTES`.
/// Beyond either, a sample gets memory only in proportion to the bytes that have come.
pub const CREDULOUS_BYTES: usize = 64 * MIB;
pub const CLAIMED_BYTES: usize = 16 * MIB;
/// Repairs and gaps that wait for one destination. A reader asks again for those past this.
pub const REPAIRS: usize = 16_384;
/// The parameters of one announcement that are kept without being understood.
pub const OTHER_PARAMETERS: usize = 256;
/// What each queued sample counts towards a byte bound, beside its payload.
pub const SAMPLE_OVERHEAD: usize = 256;

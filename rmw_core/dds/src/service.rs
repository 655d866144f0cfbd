//! Clients and servers. Each speaks, with each peer, that peer's dialect of requests and replies.

use crate::{
    Endpoint, Error, Participant, Publisher, Reader, ReaderConfig, Result, Subscriber, Topic,
    Writer, WriterConfig,
};
use petrel_buffer::Payload;
use petrel_rtps::{RequestId, SequenceNumber};
use std::ffi::c_void;

/// A client writes `requests` and reads `replies`, and a server does the reverse.
pub struct ServiceConfig<'a> {
    pub publisher: &'a Publisher,
    /// Of the same participant as the publisher.
    pub subscriber: &'a Subscriber,
    pub requests: &'a Topic,
    pub replies: &'a Topic,
    pub writer: WriterConfig,
    pub reader: ReaderConfig,
}

impl<'a> ServiceConfig<'a> {
    fn participant(&self) -> Result<&'a Participant> {
        if self.publisher.participant.guid() != self.subscriber.participant.guid() {
            return Err(Error::Invalid(
                "the publisher and subscriber are of different participants",
            ));
        }
        if self.writer.qos.durability >= crate::Durability::Transient {
            return Err(Error::Unsupported("a service cannot be TRANSIENT or PERSISTENT"));
        }
        self.publisher.participant.check_process()?;
        Ok(&self.publisher.participant)
    }
}

/// Sends requests, and takes their replies from [`Client::reader`]. With keep-all history and a
/// `max_blocking_time` of zero, it drops the oldest of 64 MiB of unsent requests, and never fails
/// for lack of room.
pub struct Client {
    protocol: petrel_rtps::Client,
    writer: Writer,
    reader: Reader,
}

impl Client {
    pub fn new(config: ServiceConfig) -> Result<Self> {
        let (participant, order) = (config.participant()?, config.writer.byte_order);
        let (requests, on_write) = config.publisher.prepare(config.requests, config.writer)?;
        let (replies, on_read) = config.subscriber.prepare(config.replies, config.reader)?;
        let observers = (on_write.clone(), on_read.clone());
        let protocol =
            participant.protocol()?.create_client(requests, replies, observers.0, observers.1)?;
        Ok(Self {
            writer: Writer::new(
                participant,
                config.requests,
                protocol.writer.clone(),
                on_write,
                order,
            ),
            reader: Reader::new(participant, config.replies, protocol.reader.clone(), on_read),
            protocol,
        })
    }

    /// A reply's `info.request.sequence` is the number that sending its request gave.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// The endpoint that sends requests. It raises [`crate::Status::Availability`].
    pub fn writer_endpoint(&self) -> &Endpoint {
        self.writer.endpoint()
    }

    /// Whether a request sent now would reach a server that can answer it.
    pub fn is_available(&self) -> Result<bool> {
        self.writer.endpoint().participant.check_process()?;
        Ok(self.protocol.is_available())
    }

    /// Sends a serialized request.
    pub fn send(&self, request: &[u8]) -> Result<SequenceNumber> {
        self.send_payload(&self.writer.copy(request)?)
    }

    /// # Safety
    /// As for [`Writer::write_native`].
    pub unsafe fn send_native(&self, request: *const c_void) -> Result<SequenceNumber> {
        // SAFETY: the caller vouches for the message.
        self.send_payload(&unsafe { self.writer.serialize(request) }?)
    }

    fn send_payload(&self, request: &Payload) -> Result<SequenceNumber> {
        self.writer.with_room(|| self.protocol.send(request))
    }
}

/// Takes requests from [`Server::reader`], and answers them.
pub struct Server {
    protocol: petrel_rtps::Server,
    writer: Writer,
    reader: Reader,
}

impl Server {
    pub fn new(config: ServiceConfig) -> Result<Self> {
        let (participant, order) = (config.participant()?, config.writer.byte_order);
        let (requests, on_read) = config.subscriber.prepare(config.requests, config.reader)?;
        let (replies, on_write) = config.publisher.prepare(config.replies, config.writer)?;
        let observers = (on_write.clone(), on_read.clone());
        let protocol =
            participant.protocol()?.create_server(requests, replies, observers.0, observers.1)?;
        Ok(Self {
            writer: Writer::new(
                participant,
                config.replies,
                protocol.writer.clone(),
                on_write,
                order,
            ),
            reader: Reader::new(participant, config.requests, protocol.reader.clone(), on_read),
            protocol,
        })
    }

    /// A request's `info.request` is what [`Server::reply`] needs.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// The endpoint that sends replies.
    pub fn writer_endpoint(&self) -> &Endpoint {
        self.writer.endpoint()
    }

    /// Sends a serialized reply. It never waits: the reply is kept until its client is matched.
    pub fn reply(&self, request: RequestId, reply: &[u8]) -> Result {
        Ok(self.protocol.reply(request, &self.writer.copy(reply)?)?)
    }

    /// # Safety
    /// As for [`Writer::write_native`].
    pub unsafe fn reply_native(&self, request: RequestId, reply: *const c_void) -> Result {
        // SAFETY: the caller vouches for the message.
        Ok(self.protocol.reply(request, &unsafe { self.writer.serialize(reply) }?)?)
    }
}

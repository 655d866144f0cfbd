//! Type information in discovery, and the TypeLookup service (XTypes 1.3, 7.6.3).
//!
//! All sending happens in [`TypeLookup::serve`], as part of the participant's background work. The
//! locks here are taken inside discovery's, so none is held during a call of the protocol.

mod client;
mod matching;
mod server;

use crate::{Error, Participant, Result, Topic};
use client::{Client, Progress, Question, MAX_OBJECT_BYTES};
use matching::AnnouncedType;
use parking_lot::{Condvar, Mutex};
use petrel_buffer::HeapPool;
use petrel_cdr::{ByteOrder, StructType};
use petrel_rtps::{EndpointConfig, EndpointData, EntityId, Extension, Guid, GuidPrefix, Moment};
use petrel_rtps::{Observer, Parameter, Reader, Sample, Status, StatusFlags, VendorId, Writer};
use petrel_transport::{clock, poll::Alarm};
use petrel_xtypes::lookup::{instance_name, Operation, Reply, Request, RequestId};
use petrel_xtypes::{Family, TypeInformation, Unusable};
use server::Server;
use std::collections::HashSet;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::Arc;
use std::time::Duration;

const REQUEST_WRITER: EntityId = EntityId(0x0003_00c3);
const REPLY_WRITER: EntityId = EntityId(0x0003_01c3);
/// Messages of each kind that are handled before other work gets its turn.
const BATCH: usize = 32;
const MAX_MESSAGE_BYTES: usize = 4 * MAX_OBJECT_BYTES;
const MAX_NOTES: usize = 16;
/// How soon a fetch notices a shutdown.
const FETCH_STEP: Duration = Duration::from_millis(50);

/// Why an endpoint's type is not to be had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LookupError {
    #[error("the endpoint announces no type information")]
    NotAnnounced,
    #[error("the endpoint's participant has not sent its type in time")]
    NoAnswer,
    #[error("the endpoint's type cannot be used: {0}")]
    Unusable(Unusable),
}

fn announced(endpoint: &EndpointData) -> Option<TypeInformation> {
    let ids = [TypeInformation::PARAMETER, Parameter::PRIVATE_TYPE_INFORMATION];
    let parameter = endpoint.parameters.iter().find(|parameter| ids.contains(&parameter.id))?;
    let order = if parameter.little_endian { ByteOrder::Little } else { ByteOrder::Big };
    TypeInformation::from_bytes(&parameter.value, order).ok()
}

/// Watches one of the two built-in readers.
struct Arrivals {
    flags: StatusFlags,
    service: Arc<TypeLookup>,
}

impl Observer for Arrivals {
    fn flags(&self) -> &StatusFlags {
        &self.flags
    }

    fn notify(&self, status: Status, _: usize) {
        if status == Status::DataAvailable {
            self.service.wake();
        }
    }
}

pub(crate) struct TypeLookup {
    alarm: Alarm,
    client: Mutex<Client>,
    has_learnt: Condvar,
    server: Mutex<Server>,
    requests: AtomicU64,
    /// Warnings that arose under discovery's lock.
    notes: Mutex<Vec<String>>,
}

impl TypeLookup {
    pub fn new() -> std::io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            alarm: Alarm::new()?,
            client: Mutex::default(),
            has_learnt: Condvar::new(),
            server: Mutex::default(),
            requests: AtomicU64::new(1),
            notes: Mutex::default(),
        }))
    }

    pub fn extensions(self: &Arc<Self>) -> [Extension; 2] {
        [(REQUEST_WRITER, 12), (REPLY_WRITER, 14)].map(|(writer, bit)| {
            let arrivals = Arrivals { flags: StatusFlags::default(), service: self.clone() };
            Extension { writer, reader: EntityId(writer.0 + 1), bit, observer: Arc::new(arrivals) }
        })
    }

    /// Readable when [`Self::serve`] has work.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.alarm.as_fd()
    }

    fn wake(&self) {
        self.alarm.set(Moment(0));
    }

    fn want(&self, family: &Family, endpoint: &EndpointData) -> Progress {
        let mut client = self.client.lock();
        let progress = client.want(family, endpoint.guid.prefix, &endpoint.topic, clock::now());
        if progress == Progress::Pending {
            self.wake();
        }
        progress
    }

    fn note(&self, warning: String) {
        let mut notes = self.notes.lock();
        if notes.len() < MAX_NOTES && !notes.contains(&warning) {
            notes.push(warning);
            self.wake();
        }
    }

    /// Answers requests, takes in replies, asks what is due and judges again what has changed.
    pub fn serve(&self, protocol: &petrel_rtps::Participant, heap: &HeapPool) {
        let Some((asker, requests)) = protocol.extension(REQUEST_WRITER) else { return };
        let Some((answerer, replies)) = protocol.extension(REPLY_WRITER) else { return };
        // A message that cannot be sent is asked for again, or given up.
        let send = |writer: &Writer, to: GuidPrefix, message: Option<Vec<u8>>| {
            let payload = message.and_then(|bytes| heap.copy(bytes[..].into()));
            payload.map(|payload| writer.write_to(to, &payload));
        };

        let own_name = server_name(protocol.prefix());
        for Sample { payload, info } in batch(&requests) {
            let Ok(request) = Request::from_bytes(payload.view()) else { continue };
            let reply = self.server.lock().answer(&request, &own_name);
            send(&answerer, info.writer.prefix, reply);
        }
        for Sample { payload, info } in batch(&replies) {
            let Ok(reply) = Reply::from_bytes(payload.view()) else { continue };
            self.client.lock().receive(info.writer.prefix, reply, clock::now());
            self.has_learnt.notify_all();
        }

        // A peer's built-in endpoints are matched before any other of its endpoints is judged.
        let now = clock::now();
        let servers: HashSet<_> = asker.matches().iter().map(|(guid, _)| guid.prefix).collect();
        let (questions, stale_topics) = {
            let mut client = self.client.lock();
            let questions = client.poll(now, |peer| servers.contains(&peer));
            self.alarm.set(client.due());
            (questions, std::mem::take(&mut client.stale_topics))
        };
        for question in questions {
            send(&asker, question.server, self.request(asker.guid(), question));
        }
        stale_topics.iter().for_each(|topic| protocol.rematch(topic));

        // Setting the alarm may have undone a wake-up.
        if requests.unread() + replies.unread() > 0 {
            self.wake();
        }
        let notes = std::mem::take(&mut *self.notes.lock());
        notes.iter().for_each(|note| log::warn!("{note}"));
    }

    fn request(&self, writer: Guid, question: Question) -> Option<Vec<u8>> {
        let Question { server, dialect, types } = question;
        let sequence = self.requests.fetch_add(1, Relaxed);
        let id = RequestId { writer: writer.to_bytes(), sequence };
        let (server, operation) = (server_name(server), Operation::GetTypes);
        Request { id, server, dialect, operation, types }.to_bytes().ok()
    }
}

/// RTPS has every prefix start with the vendor's id.
fn vendor_of(GuidPrefix([major, minor, ..]): GuidPrefix) -> VendorId {
    VendorId([major, minor])
}

fn server_name(participant: GuidPrefix) -> String {
    instance_name(participant.with(EntityId::PARTICIPANT).to_bytes())
}

fn batch(reader: &Reader) -> impl Iterator<Item = Sample> + '_ {
    let samples = std::iter::from_fn(|| reader.take()).take(BATCH);
    samples.filter(|sample| sample.payload.len() <= MAX_MESSAGE_BYTES)
}

impl Participant {
    /// Makes an endpoint announce its topic's type, and match by it.
    pub(crate) fn announce_type(
        &self,
        topic: &Topic,
        is_writer: bool,
        config: &mut EndpointConfig,
    ) {
        let Some(service) = self.runtime.driver().type_lookup.clone() else { return };
        let Some((ty, inner)) = topic.announced_type().zip(config.sample_type.clone()) else {
            return;
        };
        let offer = service.server.lock().offer(ty);
        match offer {
            Ok(offer) => {
                config.parameters.push(offer.parameter.clone());
                config.sample_type =
                    Some(Arc::new(AnnouncedType { inner, offer, is_writer, service }));
            }
            Err(error) => log::warn!(
                "topic {:?} is matched by name, as XTypes cannot describe its type: {error}",
                config.topic
            ),
        }
    }

    /// The type of a discovered endpoint, from its participant's TypeLookup service.
    ///
    /// Asking goes on for at least two seconds and the answer is kept, so a `timeout` of zero polls.
    /// Hooks and listeners must only poll, since they hold up the work that this waits for.
    pub fn fetch_type(
        &self,
        endpoint: &EndpointData,
        timeout: Duration,
    ) -> Result<Arc<StructType>> {
        self.protocol()?;
        let driver = self.runtime.driver();
        let service = driver.type_lookup.as_ref();
        let service = service
            .ok_or(Error::Unsupported("fetching a type needs type_lookup on, and no security"))?;
        let family = announced(endpoint).and_then(|all| all.complete.or(all.minimal));
        let family = family.ok_or(LookupError::NotAnnounced)?;
        if let Some(ty) = service.server.lock().find(family.root.0) {
            return Ok(ty);
        }
        let deadline = clock::now() + timeout;
        service.client.lock().insist(&family, endpoint.guid.prefix, clock::now(), deadline);
        service.wake();
        loop {
            self.protocol()?;
            let mut client = service.client.lock();
            if let Some(outcome) = client.outcome(family.root.0) {
                return Ok(outcome.map_err(LookupError::Unusable)?);
            }
            let step = FETCH_STEP.min(deadline - clock::now());
            if step.is_zero() {
                return Err(LookupError::NoAnswer.into());
            } else if driver.is_external() {
                drop(client);
                driver.turn(Some(step));
            } else {
                service.has_learnt.wait_for(&mut client, step);
            }
        }
    }
}

//! A participant: the root of the protocol's state, and what its driver calls.

use crate::context::Context;
use crate::directory::Directory;
use crate::discovery::{Builtins, Discovery};
use crate::service::{Role, CLIENT_TAG, SERVICE_TAG};
use crate::timers::{Alarm, Timed};
use crate::turn::Turn;
use crate::*;
use parking_lot::{Mutex, RwLock};
use petrel_buffer::HeapPool;
use std::sync::{Arc, Weak};

/// Locks nest in this order: discovery, the directory, a writer, a reader, a peer, the timers.
pub struct Participant {
    pub(crate) context: Arc<Context>,
    pub(crate) directory: Arc<RwLock<Directory>>,
    pub(crate) discovery: Mutex<Discovery>,
    /// The peers that have lately sent in bulk, and so share the receive buffer.
    pub(crate) senders: Mutex<Vec<(GuidPrefix, Moment)>>,
}

impl Participant {
    /// Sends nothing until the first [`Self::handle_timers`], which it asks for at once.
    pub fn new(
        config: ParticipantConfig,
        environment: Arc<dyn Environment>,
        heap: Arc<HeapPool>,
    ) -> Arc<Self> {
        let context = Arc::new(Context::new(&config, environment, heap));
        let builtins = Arc::new(Builtins::new(&context, &config.extensions));
        let mut directory = Directory::default();
        for topic in builtins.all() {
            directory.writers.insert(topic.writer.guid().entity, topic.writer.clone());
            directory.readers.insert(topic.reader.guid().entity, topic.reader.clone());
        }
        let directory = Arc::new(RwLock::new(directory));
        Arc::new_cyclic(|participant: &Weak<Self>| {
            let alarm = Alarm::new(participant.clone());
            context.set_alarm(&alarm, context.environment.now());
            let discovery =
                Discovery::new(config, context.clone(), directory.clone(), builtins, alarm);
            Self { context, directory, discovery: Mutex::new(discovery), senders: Mutex::default() }
        })
    }

    /// Runs `act` under discovery's lock, and tells the observers after it.
    fn discover<T>(&self, act: impl FnOnce(&mut Discovery, &mut Turn) -> T) -> T {
        let mut turn = self.context.turn();
        let mut discovery = self.discovery.lock();
        act(&mut discovery, &mut turn)
    }

    pub fn prefix(&self) -> GuidPrefix {
        self.context.prefix
    }

    /// What it announces.
    pub fn data(&self) -> Arc<ParticipantData> {
        self.discovery.lock().announcer.data.clone()
    }

    pub fn create_writer(
        &self,
        config: EndpointConfig,
        observer: Arc<dyn Observer>,
    ) -> Result<Arc<Writer>, ConfigError> {
        self.create_topic_writer(&config, observer, |writer| Ok(writer.clone()))
    }

    /// Creates a writer for a durability service. `fill` runs under discovery's lock, before the
    /// writer has any reader. If it fails, there is no writer.
    pub fn create_kept_writer<T, E: From<ConfigError>>(
        &self,
        config: &EndpointConfig,
        observer: Arc<dyn Observer>,
        fill: impl FnOnce(&KeptWriter) -> Result<T, E>,
    ) -> Result<T, E> {
        self.create_topic_writer(config, observer, |writer| fill(&KeptWriter::new(writer.clone())))
    }

    /// The writer is announced and matched only once `prepare` has succeeded.
    fn create_topic_writer<T, E: From<ConfigError>>(
        &self,
        config: &EndpointConfig,
        observer: Arc<dyn Observer>,
        prepare: impl FnOnce(&Arc<Writer>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.discover(|discovery, turn| {
            let data = Arc::new(discovery.describe(config, true)?);
            let announcement = discovery.encode(&data)?;
            let writer = Writer::new(&self.context, data, config, Role::Topic, observer);
            let prepared = prepare(&writer)?;
            discovery.add_writer(&writer, &announcement, turn);
            Ok(prepared)
        })
    }

    pub fn create_reader(
        &self,
        config: EndpointConfig,
        observer: Arc<dyn Observer>,
    ) -> Result<Arc<Reader>, ConfigError> {
        let filter = crate::reader::compile(&config.sample_type, &config.filter)?;
        self.discover(|discovery, turn| {
            let data = Arc::new(discovery.describe(&config, false)?);
            let announcement = discovery.encode(&data)?;
            let reader =
                Reader::new(&self.context, data, &config, filter, Role::Topic, observer, None);
            discovery.add_reader(&reader, &announcement, turn);
            Ok(reader)
        })
    }

    /// [`Status::Availability`] is raised on the writer's observer.
    pub fn create_client(
        &self,
        requests: EndpointConfig,
        replies: EndpointConfig,
        writer_observer: Arc<dyn Observer>,
        reader_observer: Arc<dyn Observer>,
    ) -> Result<Client, ConfigError> {
        let (writer, reader) =
            self.create_pair(true, (requests, writer_observer), (replies, reader_observer))?;
        Ok(Client { writer, reader })
    }

    pub fn create_server(
        &self,
        requests: EndpointConfig,
        replies: EndpointConfig,
        writer_observer: Arc<dyn Observer>,
        reader_observer: Arc<dyn Observer>,
    ) -> Result<Server, ConfigError> {
        let (writer, reader) =
            self.create_pair(false, (replies, writer_observer), (requests, reader_observer))?;
        Ok(Server { writer, reader })
    }

    fn create_pair(
        &self,
        is_client: bool,
        (writing, writer_observer): (EndpointConfig, Arc<dyn Observer>),
        (reading, reader_observer): (EndpointConfig, Arc<dyn Observer>),
    ) -> Result<(Arc<Writer>, Arc<Reader>), ConfigError> {
        let filter = crate::reader::compile(&reading.sample_type, &reading.filter)?;
        self.discover(|discovery, turn| {
            let mut pair =
                [discovery.describe(&writing, true)?, discovery.describe(&reading, false)?];
            let (role, name) = match is_client {
                true => (Role::Client { writer: pair[0].guid, reader: pair[1].guid }, CLIENT_TAG),
                false => (Role::Server, SERVICE_TAG),
            };
            let id = pair[1].guid.to_bytes().map(|byte| format!("{byte:x}")).join(".");
            for data in &mut pair {
                data.qos.user_data.extend(format!("{name}{id};").bytes());
            }
            let announcements = [discovery.encode(&pair[0])?, discovery.encode(&pair[1])?];
            let ([offer, request], context) = (pair.map(Arc::new), &self.context);
            let availability = is_client.then(|| writer_observer.clone());
            let reader = Reader::new(
                context,
                request,
                &reading,
                filter,
                role,
                reader_observer,
                availability,
            );
            let writer = Writer::new(context, offer, &writing, role, writer_observer);
            discovery.add_reader(&reader, &announcements[1], turn);
            discovery.add_writer(&writer, &announcements[0], turn);
            Ok((writer, reader))
        })
    }

    /// Returns at once. The writer goes on delivering what it has written, until it stalls.
    pub fn delete_writer(&self, writer: &Arc<Writer>) {
        self.discover(|discovery, turn| discovery.delete_writer(writer, turn));
    }

    pub fn delete_reader(&self, reader: &Arc<Reader>) {
        self.discover(|discovery, turn| discovery.delete_reader(reader, turn));
    }

    /// Replaces a reader's content filter. On an error the old one stays.
    pub fn set_filter(
        &self,
        reader: &Arc<Reader>,
        filter: Option<ContentFilter>,
    ) -> Result<(), ConfigError> {
        self.discover(|discovery, turn| {
            if !self.directory.read().readers.contains_key(&reader.guid().entity) {
                return Err(ConfigError::Closed);
            }
            let data = Arc::new(EndpointData { filter, ..(*reader.data()).clone() });
            let announcement = discovery.encode(&data)?;
            reader.change(data)?;
            discovery.announce(reader.guid(), ChangeKind::Write, &announcement, turn);
            discovery.flush(turn);
            Ok(())
        })
    }

    /// The endpoints of the [`Extension`] that has this writer.
    pub fn extension(&self, writer: EntityId) -> Option<(Arc<Writer>, Arc<Reader>)> {
        self.discovery.lock().extension(writer)
    }

    /// Judges a topic's remote endpoints again, as [`SampleType::relate`] has learnt more.
    pub fn rematch(&self, topic: &str) {
        self.discover(|discovery, turn| discovery.rematch(topic, turn));
    }

    /// Renews the leases of all writers whose liveliness is manual by participant.
    pub fn assert_liveliness(&self) {
        self.discover(|discovery, turn| {
            self.context.asserted.set(turn.now);
            discovery.assert_liveliness(turn);
        });
    }

    pub fn ignore_participant(&self, prefix: GuidPrefix) {
        self.discover(|discovery, turn| discovery.ignore_participant(prefix, turn));
    }

    /// Forgets a remote endpoint for good.
    pub fn ignore_endpoint(&self, guid: Guid) {
        self.discover(|discovery, turn| discovery.ignore_endpoint(guid, turn));
    }

    /// Forgets a topic's remote endpoints for good.
    pub fn ignore_topic(&self, name: &str) {
        self.discover(|discovery, turn| discovery.ignore_topic(name, turn));
    }
}

/// Looking at it.
impl Participant {
    pub fn participants(&self) -> Vec<PeerInfo> {
        self.discover(|discovery, turn| discovery.participants(turn.now))
    }

    pub fn remote_endpoints(&self) -> Vec<Arc<EndpointData>> {
        self.discovery.lock().remote_endpoints()
    }

    pub fn writers(&self) -> Vec<Arc<Writer>> {
        let directory = self.directory.read();
        directory.writers.values().filter(|w| !w.guid().entity.is_builtin()).cloned().collect()
    }

    pub fn readers(&self) -> Vec<Arc<Reader>> {
        let directory = self.directory.read();
        directory.readers.values().filter(|r| !r.guid().entity.is_builtin()).cloned().collect()
    }

    pub fn counters(&self) -> Counters {
        self.context.counters()
    }
}

/// Driving it.
impl Participant {
    pub fn receiver(&self) -> Receiver<'_> {
        Receiver::new(self)
    }

    /// Call when the deadline given to [`Environment::wake_at`] has come.
    pub fn handle_timers(&self) {
        self.context.timers.run(&mut self.context.turn(), &*self.context.environment);
        self.context.log_warnings();
    }

    /// Call after any change of interfaces: all paths are opened again.
    pub fn set_locators(&self, locators: Locators) {
        self.discover(|discovery, turn| discovery.set_locators(locators, turn));
    }

    /// The timers fire when there is something to take.
    pub fn take_discovery_events(&self) -> Vec<DiscoveryEvent> {
        std::mem::take(&mut self.discovery.lock().events)
    }

    /// Makes a flush due soon, as creating an endpoint does.
    pub fn request_flush(&self) {
        self.discover(|discovery, turn| discovery.request_flush(turn.now));
    }

    /// Answers true once for each flush, which the caller must then make. A request that comes
    /// between the two leads to another.
    pub fn flush_is_due(&self) -> bool {
        self.discover(|discovery, turn| {
            let is_due = discovery.flush_due <= turn.now;
            if is_due {
                discovery.note_flushed(turn.now);
            }
            is_due
        })
    }

    /// Sends the announcements that have been waiting for others to join them.
    pub fn flush(&self) {
        self.discover(Discovery::flush);
    }

    /// Deletes all endpoints. Keep driving until [`Self::is_drained`], then [`Self::close`].
    pub fn begin_shutdown(&self) {
        self.readers().iter().for_each(|reader| self.delete_reader(reader));
        self.writers().iter().for_each(|writer| self.delete_writer(writer));
    }

    /// Whether no deleted writer is still delivering.
    pub fn is_drained(&self) -> bool {
        self.discovery.lock().lingering.is_empty()
    }

    /// Says farewell, and lets go of every peer, path and link.
    pub fn close(&self) {
        self.discover(Discovery::close);
        self.context.log_warnings();
    }
}

impl Timed for Participant {
    fn on_alarm(self: Arc<Self>, turn: &mut Turn) {
        self.discovery.lock().on_alarm(turn);
    }
}

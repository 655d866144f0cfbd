//! Participants.

use crate::durability::Keeper;
use crate::runtime::Runtime;
use crate::settings::{blame_variable, RateLimit};
use crate::{Error, GroupConfig, ParticipantConfig, Publisher, Result, Subscriber, WaitSet};
use petrel_rtps::{limits, EntityId, Guid, Locators};
use std::os::fd::BorrowedFd;
use std::sync::Arc;

/// A member of a DDS domain. Clones are the same participant, which stays in the domain until
/// [`Participant::shutdown`], or until it and all that was made from it are dropped.
#[derive(Clone)]
pub struct Participant {
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) keeper: Arc<Keeper>,
    pub(crate) rate_limits: Arc<[RateLimit]>,
    guid: Guid,
}

impl Participant {
    /// Joins the domain. To honour the environment, start from
    /// [`ParticipantConfig::from_environment`].
    pub fn new(config: ParticipantConfig) -> Result<Self> {
        if config.security.as_ref().is_some_and(|enclave| enclave.domain() != config.domain) {
            return Err(Error::Invalid("the enclave was loaded for another domain"));
        }
        check_announcement(&config)?;
        let keeper = Arc::new(Keeper::new(config.store.as_deref())?);
        let rate_limits = config.rate_limits[..].into();
        let runtime = Runtime::start(config).map_err(blame_variable)?;
        Ok(Self {
            guid: runtime.protocol().prefix().with(EntityId::PARTICIPANT),
            runtime,
            keeper,
            rate_limits,
        })
    }

    pub fn guid(&self) -> Guid {
        self.guid
    }

    pub fn publisher(&self, group: GroupConfig) -> Publisher {
        Publisher { participant: self.clone(), group }
    }

    pub fn subscriber(&self, group: GroupConfig) -> Subscriber {
        Subscriber { participant: self.clone(), group }
    }

    /// Makes no system call, so a wait set may be made for a single wait.
    pub fn wait_set(&self) -> WaitSet {
        WaitSet::new(&self.runtime)
    }

    /// Where the participant receives.
    pub fn locators(&self) -> Result<Locators> {
        self.check_process()?;
        Ok(self.runtime.locators())
    }

    /// Asks for a call of [`crate::Hooks::on_flush`] soon. Close requests share one call.
    pub fn request_flush(&self) -> Result {
        self.protocol().map(|protocol| protocol.request_flush())
    }

    /// Renews the lease of the writers whose liveliness is manual by participant.
    pub fn assert_liveliness(&self) -> Result {
        self.protocol().map(|protocol| protocol.assert_liveliness())
    }

    /// With [`crate::Drive::External`]: call [`Participant::turn`] whenever this is readable.
    ///
    /// ```
    /// # petrel_transport::testing::isolate_example();
    /// # use petrel_dds::*;
    /// # use std::os::fd::AsRawFd;
    /// # let _other = Participant::new(ParticipantConfig::default())?;
    /// let config = ParticipantConfig { drive: Drive::External, ..Default::default() };
    /// let participant = Participant::new(config)?;
    /// let fd = participant.descriptor().as_raw_fd();
    /// while participant.discovery().peers()?.is_empty() {
    ///     // SAFETY: there is one entry.
    ///     unsafe { libc::poll(&mut libc::pollfd { fd, events: libc::POLLIN, revents: 0 }, 1, -1) };
    ///     participant.turn()?;
    /// }
    /// # Ok::<(), petrel_dds::Error>(())
    /// ```
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.runtime.descriptor()
    }

    /// Does the background work that is due, without blocking.
    pub fn turn(&self) -> Result {
        self.protocol().map(|_| self.runtime.turn())
    }

    /// Waits briefly for unacknowledged samples, leaves the domain and ends the thread. Writing and
    /// creating then give [`Error::Closed`]. Guards and wait sets keep working.
    pub fn shutdown(&self) {
        self.runtime.shutdown();
        self.keeper.close();
    }

    /// Whether this process is a fork of the one that made the participant. If so, the participant
    /// and all that was made from it give [`Error::Forked`].
    #[inline]
    pub fn is_forked(&self) -> bool {
        self.runtime.is_forked()
    }

    /// A forked child must take none of the protocol's locks, which may be held for ever.
    #[inline]
    pub(crate) fn check_process(&self) -> Result {
        if self.is_forked() {
            return Err(Error::Forked);
        }
        Ok(())
    }

    /// The protocol, while it runs.
    #[inline]
    pub(crate) fn protocol(&self) -> Result<&Arc<petrel_rtps::Participant>> {
        self.check_process()?;
        if self.runtime.is_shut_down() {
            return Err(Error::Closed);
        }
        Ok(self.runtime.protocol())
    }
}

/// It must fit one datagram, or no other host would ever hear of the participant.
fn check_announcement(config: &ParticipantConfig) -> Result {
    /// The length, terminator and padding of a string.
    const FRAMING: usize = 8;
    let properties = || config.properties.iter().flat_map(|(name, value)| [name, value]);
    if properties().chain([&config.name]).any(|text| text.contains('\0')) {
        return Err(Error::Invalid("the participant's name or a property contains NUL"));
    }
    let size: usize = properties().map(|text| text.len() + FRAMING).sum();
    if size + config.name.len() + config.user_data.len() > limits::ANNOUNCEMENT_BYTES {
        let cause = "a participant's name, user data and properties exceed 60,000 bytes";
        return Err(crate::ConfigError::Limit(cause).into());
    }
    Ok(())
}

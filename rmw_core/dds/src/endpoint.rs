//! What writers and readers have in common.

use crate::loans::Loans;
use crate::wait::Awaiting;
use crate::{Condition, Listener, Participant, Result, Topic};
use petrel_rtps::{Counts, EndpointData, Guid, Qos, Status, Traffic, Veto, Via};
use std::sync::{Arc, Once};
use std::task::Poll;

/// Passes over the remote endpoints whose user data does not contain `bytes`.
pub fn require_user_data(bytes: &[u8]) -> Veto {
    let required = bytes.to_vec();
    Arc::new(move |remote| {
        let data = &remote.qos.user_data;
        !(0..=data.len()).any(|start| data[start..].starts_with(&required))
    })
}

#[derive(Clone)]
pub(crate) enum Side {
    Writer(Arc<petrel_rtps::Writer>),
    Reader(Arc<petrel_rtps::Reader>),
}

/// Calls a method that both sides have.
macro_rules! on_either {
    ($side:expr, $($call:tt)+) => {
        match $side {
            Side::Writer(writer) => writer.$($call)+,
            Side::Reader(reader) => reader.$($call)+,
        }
    };
}

/// The identity, policies and statuses of a [`crate::Writer`] or a [`crate::Reader`].
pub struct Endpoint {
    side: Side,
    /// As first announced.
    data: Arc<EndpointData>,
    condition: Arc<Condition>,
    is_awaited: Once,
    topic: Topic,
    pub(crate) loans: Loans,
    /// For a writer whose samples outlive it.
    pub(crate) kept: Option<Box<crate::durability::Kept>>,
    // Last, so that the rest is gone when the last handle ends the participant.
    pub(crate) participant: Participant,
}

impl Endpoint {
    pub(crate) fn new(
        participant: &Participant,
        topic: &Topic,
        side: Side,
        condition: Arc<Condition>,
    ) -> Self {
        participant.runtime.driver().builtin_conditions.trigger();
        Self {
            data: on_either!(&side, data()),
            side,
            condition,
            is_awaited: Once::new(),
            topic: topic.clone(),
            loans: Loans::default(),
            kept: None,
            participant: participant.clone(),
        }
    }

    pub fn guid(&self) -> Guid {
        self.data.guid
    }

    /// The policies as announced.
    #[inline]
    pub fn qos(&self) -> &Qos {
        &self.data.qos
    }

    #[inline]
    pub fn topic(&self) -> &Topic {
        &self.topic
    }

    /// What a wait set waits on for this endpoint's statuses.
    #[inline]
    pub fn condition(&self) -> &Condition {
        &self.condition
    }

    pub fn matched_count(&self) -> Result<usize> {
        Ok(on_either!(self.side()?, matched_count()))
    }

    /// The matched endpoints, and how samples travel to or from each.
    pub fn matches(&self) -> Result<Vec<(Guid, Via)>> {
        Ok(on_either!(self.side()?, matches()))
    }

    pub fn traffic(&self) -> Result<Traffic> {
        Ok(on_either!(self.side()?, traffic()))
    }

    /// The counts of `status`. Clears the status and the changes.
    pub fn take_status(&self, status: Status) -> Result<Counts> {
        Ok(on_either!(self.side()?, take_status(status)))
    }

    /// Resolves once `status` is raised, on any executor. Fails if the participant shuts down.
    pub async fn raised(&self, status: Status) -> Result {
        self.participant.check_process()?;
        let awaited = &self.participant.runtime.driver().awaited_conditions;
        self.is_awaited.call_once(|| awaited.add(&self.condition));
        let awaiting = Awaiting::new(&self.condition);
        std::future::poll_fn(|task| match awaiting.poll(status.mask(), task.waker()) {
            Poll::Ready(1..) => Poll::Ready(Ok(())),
            _ => {
                self.participant.protocol().err().map_or(Poll::Pending, |end| Poll::Ready(Err(end)))
            }
        })
        .await
    }

    /// Sets or clears the listener of `status`. If there are unread samples, or the status came
    /// while nobody listened, the listener is called at once with their number. On return, the old
    /// listener is not running on another thread.
    ///
    /// No sample goes untold, but one that arrives around this call can be told twice, or after it
    /// has been taken.
    pub fn set_listener(&self, status: Status, listener: Option<Listener>) -> Result {
        let side = self.side()?;
        self.condition.set_listener(status, listener, || match (side, status) {
            (Side::Reader(reader), Status::DataAvailable) => reader.unread(),
            _ => self.condition.untold(status),
        });
        Ok(())
    }

    fn side(&self) -> Result<&Side> {
        self.participant.check_process().map(|()| &self.side)
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        if self.participant.is_forked() {
            // Freeing these would take locks that the parent's other threads may have held.
            let held = (std::mem::take(&mut self.loans), self.kept.take());
            return std::mem::forget((self.side.clone(), self.condition.clone(), held));
        }
        self.condition.close();
        if let Some(kept) = self.kept.take() {
            return kept.leave();
        }
        let protocol = self.participant.runtime.protocol();
        match &self.side {
            Side::Writer(writer) => protocol.delete_writer(writer),
            Side::Reader(reader) => protocol.delete_reader(reader),
        }
        self.participant.runtime.driver().builtin_conditions.trigger();
    }
}

//! A writer whose history a durability service decides: it holds each sample until it is told to
//! forget it.

use super::*;
use std::time::Duration;

/// A sample that a writer has room for and has not sent yet. Observers are told when it is dropped,
/// so drop it after any lock that they might need.
pub struct Admitted<'a> {
    writer: &'a Writer,
    change: Change,
    turn: Turn,
}

impl Admitted<'_> {
    /// With the key and the timestamp filled in.
    pub fn options(&self) -> WriteOptions {
        let Change { kind, key, timestamp, .. } = self.change;
        WriteOptions { kind, key, timestamp: Some(timestamp) }
    }

    pub fn payload(&self) -> &Payload {
        &self.change.payload
    }

    pub fn publish(&mut self) -> SequenceNumber {
        self.turn.now = self.writer.terms.context.environment.now();
        let change = Change { queued: self.turn.now, ..self.change.clone() };
        self.writer.publish(&mut self.writer.state.lock(), change, Audience::All, &mut self.turn)
    }
}

/// The calls of a durability service on a writer from [`Participant::create_kept_writer`].
#[derive(Clone)]
pub struct KeptWriter(pub Arc<Writer>);

impl KeptWriter {
    pub(crate) fn new(writer: Arc<Writer>) -> Self {
        writer.state.lock().books.history = Queue::new(usize::MAX);
        Self(writer)
    }

    /// The first half of a write, which does all that can fail. The caller lets no other write come
    /// between the halves.
    pub fn admit(
        &self,
        payload: &Payload,
        options: WriteOptions,
    ) -> Result<Admitted<'_>, WriteError> {
        let (writer, turn) = (&*self.0, self.0.terms.context.turn());
        let change = writer.prepare(payload, options, turn.now)?;
        writer.admit(&mut writer.state.lock(), &change)?;
        Ok(Admitted { writer, change, turn })
    }

    /// Puts an old sample in the history, for the `lifespan` that it has left, and sends nothing.
    pub fn restore(
        &self,
        payload: &Payload,
        options: WriteOptions,
        lifespan: Duration,
    ) -> Result<SequenceNumber, WriteError> {
        let now = self.0.terms.context.environment.now();
        let change = self.0.prepare(payload, options, now)?;
        let State { books, instances, .. } = &mut *self.0.state.lock();
        instances
            .extend(change.key.filter(|_| self.0.terms.data.qos.limits.max_instances.is_some()));
        books.last += 1;
        books.history.push(Change { sequence: books.last, expires: now + lifespan, ..change });
        Ok(books.last)
    }

    pub fn forget(&self, sequence: SequenceNumber) {
        self.0.state.lock().books.history.remove(sequence);
    }

    /// Starts the statuses afresh for a new observer, to which the present readers are news.
    pub fn adopt(&self, observer: Arc<dyn Observer>) {
        let mut turn = self.0.terms.context.turn();
        let mut state = self.0.state.lock();
        let old = &mut std::mem::replace(&mut state.board, Board::new(observer));
        let Counts { current, last_peer, .. } = old.take(Status::Matched);
        if current > 0 {
            state.board.record(Status::Matched, (current, current), last_peer, &mut turn);
        }
    }
}

//! Which writers and readers of a topic talk to each other.

use super::*;
use crate::peer::Peer;
use crate::writer::Place;

#[derive(Default)]
pub(super) struct Topic {
    pub writers: Vec<Arc<Writer>>,
    pub readers: Vec<Arc<Reader>>,
    remote: Map<Guid, Arc<EndpointData>>,
    remote_writers: usize,
}

impl Topic {
    /// Call when a writer has come or gone.
    fn update_rivalry(&self) {
        let count = self.writers.len() + self.remote_writers;
        // Beyond two, only the newest can be out of date.
        let outdated = if count > 2 { 1 } else { count };
        self.writers.iter().rev().take(outdated).for_each(|writer| writer.set_rivalry(count > 1));
    }
}

enum Verdict {
    Match,
    /// They are not meant to meet.
    Apart,
    /// For this policy, or without one for their types.
    Refuse(Option<Policy>),
}

fn judge(
    context: &Context,
    local_type: &Option<Arc<dyn SampleType>>,
    writer: &EndpointData,
    reader: &EndpointData,
    is_vetoed: bool,
) -> Verdict {
    if is_vetoed || !writer.qos.shares_partition(&reader.qos) {
        return Verdict::Apart;
    }
    let (topic, from, to) = (&writer.topic, writer.guid, reader.guid);
    let kind = |data: &EndpointData| if data.guid.entity.is_keyed() { "keyed " } else { "" };
    let is_assignable = match local_type.as_ref().map(|local| local.relate(writer, reader)) {
        Some(TypeRelation::Pending) => return Verdict::Apart,
        None | Some(TypeRelation::ByName) => writer.type_name == reader.type_name,
        Some(relation) => relation == TypeRelation::Assignable,
    };
    if !is_assignable || kind(writer) != kind(reader) {
        context.warn(format!(
            "topic {topic:?}: writer {from} has {}type {:?}, but reader {to} has {}type {:?}",
            kind(writer),
            writer.type_name,
            kind(reader),
            reader.type_name,
        ));
        return Verdict::Refuse(None);
    }
    let Some(policy) = writer.qos.conflicts(&reader.qos).next() else { return Verdict::Match };
    context.warn(format!(
        "topic {topic:?}: writer {from} offers {policy:?} {}, but reader {to} requests {}",
        writer.qos.describe(policy),
        reader.qos.describe(policy),
    ));
    Verdict::Refuse(Some(policy))
}

fn is_vetoed(veto: &Option<Veto>, remote: &EndpointData) -> bool {
    veto.as_ref().is_some_and(|veto| veto(remote))
}

fn pair_locally(context: &Context, writer: &Arc<Writer>, reader: &Arc<Reader>, turn: &mut Turn) {
    let (offer, request) = (writer.data(), reader.data());
    match judge(context, &reader.sample_type, &offer, &request, false) {
        Verdict::Match => {
            // The reader first, as the writer starts with its history.
            reader.add_writer(&offer, Place::Here(Arc::downgrade(writer)), turn);
            writer.add_reader(&request, Place::Here(reader.clone()), turn);
        }
        Verdict::Apart => {}
        Verdict::Refuse(policy) => {
            writer.refuse(policy, request.guid, turn);
            reader.refuse(policy, offer.guid, turn);
        }
    }
}

impl Discovery {
    fn topic(&mut self, name: &str) -> &mut Topic {
        if !self.topics.contains_key(name) {
            self.topics.insert(name.to_owned(), Topic::default());
        }
        self.topics.get_mut(name).expect("inserted above")
    }

    pub(super) fn prune(&mut self, name: &str) {
        let is_unused =
            |t: &Topic| t.writers.is_empty() && t.readers.is_empty() && t.remote.is_empty();
        if self.topics.get(name).is_some_and(is_unused) {
            self.topics.remove(name);
        }
    }

    fn remote_of(&self, topic: &str, writers: bool) -> Vec<(Arc<EndpointData>, Arc<Peer>)> {
        let all = self.topics.get(topic).into_iter().flat_map(|topic| topic.remote.values());
        all.filter(|data| data.guid.entity.is_writer() == writers)
            .filter_map(|data| {
                Some((data.clone(), self.peers.get(&data.guid.prefix)?.peer.clone()))
            })
            .collect()
    }

    pub(super) fn match_writer(&mut self, writer: &Arc<Writer>, turn: &mut Turn) {
        let data = writer.data();
        let context = self.context.clone();
        let topic = self.topic(&data.topic);
        topic.writers.push(writer.clone());
        topic.update_rivalry();
        topic.readers.iter().for_each(|reader| pair_locally(&context, writer, reader, turn));
        for (reader, peer) in self.remote_of(&data.topic, false) {
            self.pair_with_reader(writer, &reader, &peer, turn);
        }
    }

    pub(super) fn match_reader(&mut self, reader: &Arc<Reader>, turn: &mut Turn) {
        let data = reader.data();
        let context = self.context.clone();
        let topic = self.topic(&data.topic);
        topic.readers.push(reader.clone());
        topic.writers.iter().for_each(|writer| pair_locally(&context, writer, reader, turn));
        for (writer, peer) in self.remote_of(&data.topic, true) {
            self.pair_with_writer(reader, &writer, &peer, turn);
        }
    }

    pub(super) fn match_remote(
        &mut self,
        data: &Arc<EndpointData>,
        peer: &Arc<Peer>,
        turn: &mut Turn,
    ) {
        let topic = self.topic(&data.topic);
        let is_new = topic.remote.insert(data.guid, data.clone()).is_none();
        if data.guid.entity.is_writer() {
            topic.remote_writers += usize::from(is_new);
            topic.update_rivalry();
            for reader in topic.readers.clone() {
                self.pair_with_writer(&reader, data, peer, turn);
            }
        } else {
            for writer in topic.writers.clone() {
                self.pair_with_reader(&writer, data, peer, turn);
            }
        }
    }

    pub fn rematch(&mut self, topic: &str, turn: &mut Turn) {
        for (data, peer) in [true, false].map(|writers| self.remote_of(topic, writers)).concat() {
            self.match_remote(&data, &peer, turn);
        }
    }

    pub(super) fn pair_with_reader(
        &mut self,
        writer: &Arc<Writer>,
        reader: &Arc<EndpointData>,
        peer: &Arc<Peer>,
        turn: &mut Turn,
    ) {
        let verdict = judge(
            &self.context,
            &writer.sample_type,
            &writer.data(),
            reader,
            is_vetoed(&writer.veto, reader),
        );
        if let Verdict::Refuse(policy) = verdict {
            writer.refuse(policy, reader.guid, turn);
        }
        if !matches!(verdict, Verdict::Match) {
            self.part(writer.guid().entity, reader.guid);
            return writer.remove_reader(reader.guid, turn);
        }
        if self.secure_pair(&writer.data(), reader.guid.entity, peer, turn)
            && writer.add_reader(reader, Place::At(peer.clone()), turn)
            && writer.holds_requests(peer.prefix)
        {
            let announced = self.announcers().map(|announcer| announcer.last_sequence()).collect();
            self.unconfirmed.push((writer.clone(), peer.prefix, announced));
            self.confirm_clients(turn);
        }
    }

    fn announcers(&self) -> impl Iterator<Item = &Writer> {
        let keys = self.builtins.secure.iter().map(|secure| &secure.keys);
        self.builtins.announcing().flatten().chain(keys).map(|topic| &*topic.writer)
    }

    /// Lets clients send to the servers that now know both of their endpoints. Other vendors'
    /// servers drop a reply whose reader they do not know yet.
    pub fn confirm_clients(&mut self, turn: &mut Turn) {
        for (writer, peer, announced) in std::mem::take(&mut self.unconfirmed) {
            let has = |(announcer, last): (&Writer, _)| announcer.is_acknowledged_by(peer, last);
            if self.announcers().zip(announced.iter().copied()).all(has) {
                writer.release_requests(peer, turn);
            } else {
                self.unconfirmed.push((writer, peer, announced));
            }
        }
    }

    pub(super) fn pair_with_writer(
        &mut self,
        reader: &Arc<Reader>,
        writer: &Arc<EndpointData>,
        peer: &Arc<Peer>,
        turn: &mut Turn,
    ) {
        let verdict = judge(
            &self.context,
            &reader.sample_type,
            writer,
            &reader.data(),
            is_vetoed(&reader.veto, writer),
        );
        if let Verdict::Refuse(policy) = verdict {
            reader.refuse(policy, writer.guid, turn);
        }
        if !matches!(verdict, Verdict::Match) {
            self.part(reader.guid().entity, writer.guid);
            self.unfollow(reader, writer.guid, false, turn);
        } else if self.secure_pair(&reader.data(), writer.guid.entity, peer, turn) {
            self.follow(reader, writer, peer, turn);
        }
    }

    pub(super) fn follow(
        &self,
        reader: &Arc<Reader>,
        writer: &Arc<EndpointData>,
        peer: &Arc<Peer>,
        turn: &mut Turn,
    ) {
        if peer.link().is_none() {
            // Before the reader greets the writer, so that the answer finds it.
            let mut directory = self.directory.write();
            directory.unfollow(writer.guid, reader);
            directory.followers.entry(writer.guid).or_default().push(reader.clone());
        }
        reader.add_writer(writer, Place::At(peer.clone()), turn);
    }

    pub(super) fn unfollow(
        &self,
        reader: &Arc<Reader>,
        writer: Guid,
        may_return: bool,
        turn: &mut Turn,
    ) {
        self.directory.write().unfollow(writer, reader);
        reader.remove_writer(writer, may_return, turn);
    }

    pub(super) fn unmatch_writer(&mut self, writer: &Arc<Writer>, turn: &mut Turn) {
        let topic = self.topic(&writer.data().topic);
        topic.writers.retain(|known| !Arc::ptr_eq(known, writer));
        topic.update_rivalry();
        topic.readers.iter().for_each(|reader| reader.remove_writer(writer.guid(), false, turn));
    }

    pub(super) fn unmatch_reader(&mut self, reader: &Arc<Reader>, turn: &mut Turn) {
        let topic = self.topic(&reader.data().topic);
        topic.readers.retain(|known| !Arc::ptr_eq(known, reader));
        topic.writers.iter().for_each(|writer| writer.remove_reader(reader.guid(), turn));
        let writers = reader.matched_writers();
        let mut directory = self.directory.write();
        writers.iter().for_each(|writer| directory.unfollow(writer.guid, reader));
    }

    pub(super) fn unmatch_remote(
        &mut self,
        data: &EndpointData,
        may_return: bool,
        turn: &mut Turn,
    ) {
        let topic = self.topic(&data.topic);
        let was_known = topic.remote.remove(&data.guid).is_some();
        if data.guid.entity.is_writer() {
            topic.remote_writers -= usize::from(was_known);
            topic.update_rivalry();
            for reader in topic.readers.clone() {
                self.unfollow(&reader, data.guid, may_return, turn);
            }
        } else {
            topic.writers.iter().for_each(|writer| writer.remove_reader(data.guid, turn));
        }
    }
}

use super::*;
use petrel_cdr::{Member, Primitive, Type};
use petrel_xtypes::lookup::RequestId;
use petrel_xtypes::{Description, Equivalence, TypeObject};

const PEER: GuidPrefix = GuidPrefix([7; 12]);
const CYCLONE: GuidPrefix = GuidPrefix([1, 0x10, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
const START: Moment = Moment(1);

/// `depth` structs inside each other, announced without the inner ones.
fn nested(name: &str, depth: usize) -> (Description, Family) {
    let wrap = |ty: Type| StructType::new(name, vec![Member::new("inner", ty)]).unwrap();
    let ty = (1..depth).fold(wrap(Primitive::I32.into()), |ty, _| wrap(Type::Struct(ty)));
    let description = Description::new(&ty).unwrap();
    let family = description.information().complete.unwrap();
    (description, Family { dependencies: Vec::new(), ..family })
}

fn reply(objects: Vec<TypeObject>, dialect: Dialect) -> Reply {
    let request = RequestId { writer: [0; 16], sequence: 1 };
    Reply { request, dialect, objects, dependencies: Vec::new() }
}

fn answer(description: &Description, question: &Question) -> Reply {
    let objects = question.types.iter().map(|id| description.objects()[id].clone());
    reply(objects.collect(), question.dialect)
}

/// Lets time pass until nothing is due, and returns the requests.
fn run_out(client: &mut Client) -> Vec<Question> {
    let mut questions = Vec::new();
    while client.due() != Moment::NEVER {
        questions.extend(client.poll(client.due(), |_| true));
    }
    questions
}

#[test]
fn inner_types_are_fetched_as_they_show_in_the_dialect_that_was_answered() {
    let (mut client, (description, family)) = (Client::default(), nested("T", 3));
    assert_eq!(client.want(&family, CYCLONE, "topic", START), Progress::Pending);
    let mut dialects = Vec::new();
    while client.stale_topics.is_empty() {
        let now = client.due();
        for question in client.poll(now, |_| true) {
            dialects.push(question.dialect);
            if question.dialect == Dialect::Final {
                client.receive(CYCLONE, answer(&description, &question), now);
            }
        }
    }
    assert_eq!(dialects, [Dialect::Appendable, Dialect::Final, Dialect::Final, Dialect::Final]);
    let known = Progress::Known(Ok(description.ty().clone()));
    assert_eq!(client.want(&family, PEER, "topic", START), known);
    assert_eq!(client.due(), Moment::NEVER);
}

#[test]
fn a_silent_peer_is_waited_for_once_and_a_late_answer_still_counts() {
    let (mut client, (description, family)) = (Client::default(), nested("T", 1));
    client.want(&family, PEER, "topic", START);
    let questions = run_out(&mut client);
    assert_eq!(questions.len(), 6);
    assert_eq!(std::mem::take(&mut client.stale_topics), ["topic".to_owned()].into());

    let later = START + PATIENCE * 2;
    client.insist(&family, PEER, later, later);
    assert_eq!(client.want(&family, PEER, "topic", later), Progress::Silent);
    assert_eq!(client.poll(later, |_| true).len(), 1);
    client.receive(PEER, answer(&description, &questions[0]), later);
    assert_eq!(client.stale_topics.len(), 1);
    assert_eq!(client.outcome(family.root.0), Some(Ok(description.ty().clone())));
}

#[test]
fn a_peer_without_the_service_is_not_waited_for() {
    let (mut client, (_, family)) = (Client::default(), nested("T", 1));
    client.want(&family, PEER, "topic", START);
    assert_eq!(client.poll(START, |_| false), []);
    assert_eq!(client.want(&family, PEER, "topic", START), Progress::Silent);
    assert_eq!(client.stale_topics.len(), 1);
}

#[test]
fn objects_that_nobody_asked_for_are_not_kept() {
    let (mut client, (_, family)) = (Client::default(), nested("T", 1));
    client.want(&family, PEER, "topic", START);
    let others = nested("Other", 5).0.objects().values().cloned().collect();
    client.receive(PEER, reply(others, Dialect::Appendable), START);
    assert_eq!(client.weight(), ID_BYTES);
}

#[test]
fn a_type_that_is_too_large_is_given_up() {
    let object = TypeObject::new(Equivalence::Minimal, vec![0; MAX_OBJECT_BYTES]);
    let family = Family { root: (object.id(), 0), dependency_count: 0, dependencies: Vec::new() };
    let mut client = Client::default();
    client.want(&family, PEER, "topic", START);
    client.receive(PEER, reply(vec![object], Dialect::Appendable), START);
    assert!(matches!(client.outcome(family.root.0), Some(Err(Unusable::Limit(_)))));
    assert_eq!(client.weight(), 0);
}

#[test]
fn a_full_cache_takes_a_new_type_only_in_place_of_an_idle_one() {
    let (mut client, family) = (Client::default(), |number| nested(&format!("T{number}"), 1).1);
    for number in 0..MAX_TYPES {
        assert_eq!(client.want(&family(number), PEER, "topic", START), Progress::Pending);
    }
    assert_eq!(client.want(&family(MAX_TYPES), PEER, "topic", START), Progress::Silent);
    assert_eq!(client.want(&family(MAX_TYPES), PEER, "topic", START + KEEP), Progress::Pending);
    assert_eq!(client.lookups.len(), MAX_TYPES);
}

#[test]
fn a_cache_that_is_full_of_large_objects_takes_no_more() {
    let mut client = Client::default();
    let mut fetch = |number: &u8| {
        let object = TypeObject::new(Equivalence::Complete, vec![*number; 1_000_000]);
        let dependencies = vec![(object.id(), 0)];
        let family = Family { dependencies, ..nested(&format!("T{number}"), 1).1 };
        let progress = client.want(&family, PEER, "topic", START);
        client.receive(PEER, reply(vec![object], Dialect::Appendable), START);
        progress == Progress::Pending
    };
    assert_eq!((0..50).filter(&mut fetch).count(), MAX_CACHE_BYTES.div_ceil(1_000_000));
    assert!(client.weight() < MAX_CACHE_BYTES + MAX_OBJECT_BYTES);
}

//! Damaged and outsized input gives errors, and never a panic or a hang.

use crate::dynamic::{default_sample, formats};
use crate::random::Generator;
use fastrand::Rng;
use petrel_cdr::{ByteOrder, Member, Primitive, StructType, Type, Version};
use petrel_xtypes::lookup::{Dialect, Operation, Reply, Request, RequestId};
use petrel_xtypes::*;
use std::sync::Arc;

fn mutate(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.u8(1..4) {
        let at = rng.usize(..bytes.len());
        match rng.u8(..8) {
            0 => bytes.truncate(at + 1),
            1 => bytes[at] = 0xff,
            2 => bytes[at] = 0,
            3 | 4 => bytes[at] = rng.u8(..),
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
    }
    bytes
}

/// Counts outcomes, to show that the damage is neither always nor never fatal.
#[derive(Default)]
struct Tally([usize; 2]);

impl Tally {
    fn count<T, E>(&mut self, outcome: Result<T, E>) -> Option<T> {
        self.0[usize::from(outcome.is_ok())] += 1;
        outcome.ok()
    }

    fn finish(self) {
        assert!(self.0.iter().all(|count| *count > 100), "{:?}", self.0);
    }
}

fn request(description: &Description, dialect: Dialect, operation: Operation) -> Request {
    let mut types: Vec<_> = description.objects().keys().copied().collect();
    types.sort();
    let id = RequestId { writer: [3; 16], sequence: 1 << 40 | 5 };
    Request { id, server: lookup::instance_name([1; 16]), dialect, operation, types }
}

#[test]
fn damaged_objects_give_errors_or_usable_types() {
    let (mut generator, mut tally) = (Generator::new(3), Tally::default());
    for _ in 0..60 {
        let ty = generator.topic_type();
        let (description, sample) =
            (Description::new(&ty).unwrap(), default_sample(&ty, formats()[3]));
        for equivalence in [Equivalence::Minimal, Equivalence::Complete].repeat(40) {
            let (root, rng) = (description.id(equivalence), &mut generator.rng);
            let (closure, mut objects) = (description.closure(root), description.objects().clone());
            let victim = closure[rng.usize(..closure.len())];
            objects.insert(victim.id(), TypeObject::new(equivalence, mutate(rng, victim.bytes())));
            if let Some(Resolution::Done { ty: other, .. }) = tally.count(resolve(root, &objects)) {
                assert_eq!(check_assignable(&other, &other, Version::Xcdr2), Ok(()));
                let _ = (check_assignable(&ty, &other, Version::Xcdr2), idl(&other));
                let _ = decode(&other, sample[..].into());
            }
        }
    }
    tally.finish();
}

#[test]
fn damaged_samples_give_errors_or_values() {
    let (mut generator, mut tally) = (Generator::new(4), Tally::default());
    for _ in 0..60 {
        let ty = generator.topic_type();
        for sample in formats().map(|format| default_sample(&ty, format)) {
            for _ in 0..10 {
                tally.count(decode(&ty, mutate(&mut generator.rng, &sample)[..].into()));
            }
        }
    }
    tally.finish();
}

#[test]
fn messages_come_back_whole_and_damage_never_passes_for_an_object() {
    let (mut generator, mut tally) = (Generator::new(5), Tally::default());
    for dialect in [Dialect::Appendable, Dialect::Final].repeat(15) {
        let description = Description::new(&generator.topic_type()).unwrap();
        let (objects, rng) =
            (description.closure(description.id(Equivalence::Complete)), &mut generator.rng);
        let information = description.information().to_bytes().unwrap();
        for operation in [Operation::GetTypes, Operation::GetDependencies] {
            let request = request(&description, dialect, operation);
            let (asked, answer) = (request.to_bytes().unwrap(), request.reply(&objects).unwrap());
            assert_eq!(Request::from_bytes(asked[..].into()).as_ref(), Ok(&request));
            let reply = Reply::from_bytes(answer[..].into()).unwrap();
            assert_eq!((reply.request, reply.dialect), (request.id, dialect));
            let ids = reply.objects.iter().map(TypeObject::id);
            let ids = ids.chain(reply.dependencies.iter().map(|(id, _)| *id));
            assert!(ids.eq(objects.iter().map(|object| object.id())));
            for _ in 0..40 {
                tally.count(Request::from_bytes(mutate(rng, &asked)[..].into()));
                tally.count(TypeInformation::from_bytes(
                    &mutate(rng, &information),
                    ByteOrder::Little,
                ));
                if let Some(reply) = tally.count(Reply::from_bytes(mutate(rng, &answer)[..].into()))
                {
                    let is_true =
                        |got: &TypeObject| objects.iter().any(|o| o.bytes() == got.bytes());
                    assert!(reply.objects.iter().all(is_true));
                }
            }
        }
    }
    tally.finish();
}

fn holding(ty: Type) -> Arc<StructType> {
    StructType::new("T", vec![Member::new("m", ty)]).unwrap()
}

fn round_trip(ty: &Arc<StructType>) -> String {
    let description = Description::new(ty).unwrap();
    resolve(description.id(Equivalence::Complete), description.objects()).unwrap_err().to_string()
}

#[test]
fn depth_and_size_are_bounded() {
    let leaf = || Type::from(Primitive::I32);
    let deep = holding((0..70).fold(leaf(), |ty, _| Type::Struct(holding(ty))));
    assert!(round_trip(&deep).contains("more than 64 levels"));
    let lists = holding((0..17).fold(leaf(), |ty, _| ty.sequence(None)));
    assert!(round_trip(&lists).contains("more than 16 collections"));
    let members = (0..15_000).map(|index| Member::new(format!("{index:0250}"), leaf()));
    assert!(round_trip(&StructType::new("T", members.collect()).unwrap()).contains("8 MiB"));
}

#[test]
fn a_type_that_contains_itself_is_refused() {
    let inner = holding(Primitive::I32.into());
    let description = Description::new(&holding(Type::Struct(inner))).unwrap();
    let [outer, inner] = description.closure(description.id(Equivalence::Minimal))[..] else {
        panic!()
    };
    let objects = [(inner.id(), outer.clone())].into();
    assert!(resolve(inner.id(), &objects).unwrap_err().to_string().contains("contains itself"));
}

#[test]
fn type_information_never_starts_as_an_encapsulation_header_would() {
    let information = Description::new(&holding(Primitive::I32.into())).unwrap().information();
    for count in 0..64 {
        let mut information = information.clone();
        let family = information.minimal.as_mut().unwrap();
        family.dependencies = vec![family.root; count];
        let bytes = information.to_bytes().unwrap();
        assert_ne!(bytes[0], 0);
        assert_eq!(TypeInformation::from_bytes(&bytes, ByteOrder::Little), Ok(information));
    }
}

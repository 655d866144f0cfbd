//! Random types, layouts and values against the reference encoder.

use crate::memory::{Message, BUDGET};
use crate::reference::*;
use fastrand::Rng;
use petrel_cdr::*;
use std::sync::Arc;

struct Case {
    seed: u64,
    rng: Rng,
    ty: Arc<StructType>,
    message: Message,
}

impl Case {
    fn value(&mut self, is_full: bool) -> Value {
        random_value(&mut self.rng, &Type::Struct(self.ty.clone()), is_full)
    }
}

fn cases(count: u64) -> impl Iterator<Item = Case> {
    (0..count).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let ty = random_struct(&mut rng, 3, false);
        Case { seed, message: Message::new(&ty, seed), rng, ty }
    })
}

#[test]
fn serializing_gives_the_reference_bytes() {
    for mut case in cases(2000) {
        let value = case.value(false);
        let sample = case.message.set(&value).serialize().unwrap();
        assert_eq!(sample, encode_native(&case.ty, &value), "seed {}", case.seed);
    }
}

#[test]
fn deserializing_replaces_whatever_the_message_held() {
    for mut case in cases(1000) {
        for (big_endian, is_full) in [(false, false), (true, true), (false, true), (true, false)] {
            let value = case.value(is_full);
            let mut sample = encode(&case.ty, &value, big_endian);
            sample.resize(sample.len() + case.rng.usize(..4), 0xcc);
            assert_eq!(case.message.deserialize(&sample), Ok(value), "seed {}", case.seed);
        }
    }
}

#[test]
fn the_tree_agrees_with_the_program_in_every_format() {
    for mut case in cases(600) {
        let (value, mut other) = (case.value(false), Message::new(&case.ty, case.seed + 1));
        let mut reference = encode(&case.ty, &value, true);
        let hash = other.plan.key_hash(reference[..].into());
        case.message.set(&value);
        for order in [ByteOrder::Big, ByteOrder::Little] {
            let sample = case.message.serialize_as(Format { order, ..Format::XCDR2 });
            assert_eq!(other.deserialize(&sample).as_ref(), Ok(&value), "seed {}", case.seed);
            assert_eq!(other.plan.key_hash(sample[..].into()), hash, "seed {}", case.seed);
        }
        reference[3] = reference.len().wrapping_neg() as u8 & 3;
        reference.resize(reference.len() + usize::from(reference[3]), 0);
        let big = Format { order: ByteOrder::Big, ..Format::XCDR1 };
        assert_eq!(case.message.serialize_as(big), reference, "seed {}", case.seed);
    }
}

#[test]
fn the_fullest_message_has_the_maximum_size() {
    let mut bounded = 0;
    for mut case in cases(1000) {
        let Some(most) = case.message.plan.max_serialized_size() else { continue };
        let (full, any) = (case.value(true), case.value(false));
        assert_eq!(case.message.set(&full).size(), most, "seed {}", case.seed);
        assert!(case.message.set(&any).size() <= most, "seed {}", case.seed);
        bounded += 1;
    }
    assert!(bounded > 300);
}

#[test]
fn a_type_is_plain_exactly_if_its_memory_is_a_sample() {
    let mut plain = 0;
    for mut case in cases(2000).filter(|case| case.message.plan.fixed_size().is_some()) {
        let mut other = Message::new(&case.ty, 0);
        let is_sample = (0..24).all(|_| {
            let value = case.value(false);
            let sample = [&Plan::HEADER[..], case.message.set(&value).memory()].concat();
            other.deserialize(&sample) == Ok(value)
        });
        assert_eq!(case.message.plan.is_plain(), is_sample, "seed {}", case.seed);
        plain += usize::from(is_sample);
    }
    assert!(plain > 100);
}

#[test]
fn every_short_sample_and_short_buffer_is_refused() {
    for mut case in cases(300) {
        let value = case.value(false);
        let sample = case.message.set(&value).serialize().unwrap();
        let mut target = Message::new(&case.ty, case.seed);
        for len in 0..sample.len() {
            let error = target.deserialize(&sample[..len]).unwrap_err();
            assert_eq!(error.fault(), Fault::Truncated, "seed {}", case.seed);
            assert_eq!(error.path().is_empty(), len < 4, "seed {}", case.seed);
            let mut buffer = vec![0xee; len + 16];
            let error = case.message.serialize_into(&mut buffer[..len]).unwrap_err();
            assert_eq!(error.fault(), Fault::BufferTooSmall, "seed {}", case.seed);
            assert_eq!(buffer[len..], [0xee; 16], "seed {}", case.seed);
        }
        assert_eq!(target.deserialize(&sample), Ok(value), "seed {}", case.seed);
    }
}

#[test]
fn a_damaged_sample_is_refused_or_becomes_a_valid_message() {
    let (mut accepted, mut refused) = (0, 0);
    for mut case in cases(600) {
        let value = case.value(false);
        for _ in 0..20 {
            let mut sample = encode(&case.ty, &value, case.rng.bool());
            for _ in 0..case.rng.usize(1..4) {
                let at = case.rng.usize(..sample.len());
                sample[at] = [0, 1, 0xff, case.rng.u8(..)][case.rng.usize(..4)];
            }
            // A container takes 24 bytes for its 4, and each of three levels can claim the rest.
            BUDGET.set(sample.len() * 48);
            let hash = case.message.plan.key_hash(sample[..].into());
            match case.message.deserialize(&sample) {
                Ok(read) => {
                    let again = case.message.serialize().unwrap();
                    assert_eq!(again, encode_native(&case.ty, &read), "seed {}", case.seed);
                    assert_eq!(hash, case.message.plan.key_hash(again[..].into()));
                    accepted += 1;
                }
                Err(error) => {
                    assert_ne!(error.fault(), Fault::OutOfMemory, "seed {}", case.seed);
                    refused += 1;
                }
            }
        }
    }
    assert!(accepted > 1000 && refused > 1000);
}

#[test]
fn a_filter_finds_a_field_behind_anything() {
    for mut case in cases(1000) {
        let before = Type::Struct(case.ty.clone()).sequence(None);
        let ty = structure([("before", before), ("last", Primitive::U16.into())]);
        let value = crate::list![crate::list![case.value(false), case.value(false)], 4660u16];
        let sample = encode(&ty, &value, case.rng.bool());
        let filter = Filter::compile(&ty, "last = %0", &["4660"]).unwrap();
        assert!(filter.matches(sample[..].into()), "seed {}", case.seed);
        assert!(!filter.matches(sample[..case.rng.usize(..sample.len())].into()));
    }
}

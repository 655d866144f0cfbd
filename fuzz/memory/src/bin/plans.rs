//! A damaged sample through the plan of a random type. The input is a seed, then the damage.
#![no_main]

use libfuzzer_sys::fuzz_target;
use petrel_cdr::{Fault, Type};
use petrel_fuzz_memory::memory::{Message, BLOCKS, BUDGET};
use petrel_fuzz_memory::reference::{encode, encode_native, random_struct, random_value};
use petrel_fuzz_memory::{damaged, seeds};

fn check(seed: u64, damage: &[u8]) {
    BUDGET.set(usize::MAX);
    let mut random = fastrand::Rng::with_seed(seed);
    let ty = random_struct(&mut random, 3, false);
    let value = random_value(&mut random, &Type::Struct(ty.clone()), false);
    let sample = damaged(encode(&ty, &value, random.bool()), damage);
    let mut message = Message::new(&ty, seed);
    // Whatever lengths it claims, a sample gets memory only in proportion to its size.
    BUDGET.set(sample.len() * 48);
    let hash = message.plan.key_hash(sample[..].into());
    match message.deserialize(&sample) {
        Ok(read) => {
            let again = message.serialize().unwrap();
            assert_eq!(again, encode_native(&ty, &read));
            assert_eq!(hash, message.plan.key_hash(again[..].into()));
        }
        Err(error) => assert_ne!(error.fault(), Fault::OutOfMemory),
    }
}

fuzz_target!(init: seeds::plant((0..64).map(|seed| [&[seed][..], &[0; 64]].concat())), |input: &[u8]| {
    let [low, high, damage @ ..] = input else { return };
    check(u16::from_le_bytes([*low, *high]).into(), damage);
    BLOCKS.take();
});

//! What the targets for the codec and for the local path share.

pub mod link;
// The codec's own tests make the types, values and messages.
#[path = "../../../rmw_core/cdr/tests/codec/memory.rs"]
pub mod memory;
#[path = "../../../rmw_core/cdr/tests/codec/reference.rs"]
pub mod reference;
#[path = "../../seeds.rs"]
pub mod seeds;

/// Flips the bits of a valid `sample` that are set in `damage`, whose first byte may shorten it.
pub fn damaged(mut sample: Vec<u8>, damage: &[u8]) -> Vec<u8> {
    let [cut, flips @ ..] = damage else { return sample };
    sample.resize(sample.len().max(flips.len()), 0);
    sample.iter_mut().zip(flips).for_each(|(byte, flip)| *byte ^= flip);
    // A block of its own size, so that the sanitizer sees a read past its end.
    sample[..sample.len().saturating_sub((*cut).into())].to_vec()
}

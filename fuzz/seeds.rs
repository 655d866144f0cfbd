//! Gives the fuzzer valid input to start from.

use std::path::Path;

/// Writes `seeds` into the folder that fuzz/run names, before libFuzzer reads it.
pub fn plant(seeds: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    let Some(corpus) = std::env::var_os("PETREL_FUZZ_CORPUS") else { return };
    for (number, seed) in seeds.into_iter().enumerate() {
        std::fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).unwrap();
    }
}

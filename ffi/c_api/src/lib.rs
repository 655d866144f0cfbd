//! `libpetrel.so`: the C ABI. It converts, and leaves all logic to `petrel-dds`.
//!
//! Every exported function has the same safety contract, which heads `include/petrel.h`.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]
#![allow(dead_code)]

mod error;
mod pointer;
mod types;

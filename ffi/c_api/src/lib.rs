//! `libpetrel.so`: the C ABI.

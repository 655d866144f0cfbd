mod bytes;
mod derived;
mod filters;
mod keys;
mod memory;
mod properties;
mod reference;
mod types;

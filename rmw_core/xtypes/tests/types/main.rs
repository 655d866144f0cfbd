mod assignability;
mod bad_input;
mod dynamic;
mod idlc;
mod random;

mod fixture;
#[cfg(feature = "persistence")]
mod persistent;
#[cfg(feature = "persistence")]
mod stores;
mod transient;
#[cfg(feature = "persistence")]
mod version_1;

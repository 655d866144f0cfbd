//! The background thread's loop.

use super::driver::Driver;
use super::source::{Source, Sources};
use crate::wait::SpinAccount;
use petrel_transport::clock;
use std::time::Duration;

pub(super) fn run(driver: &Driver) {
    let mut account = SpinAccount::default();
    while !driver.is_stopping() {
        match driver.has_eager_readers() {
            true => driver.work(await_samples(driver, &mut account)),
            false => driver.turn(None),
        }
    }
    driver.finish();
}

/// For listeners and tasks this thread is the one that receives, so it waits as a wait set does.
fn await_samples(driver: &Driver, account: &mut SpinAccount) -> Sources {
    let mut ready = Sources::default();
    let has_come = || {
        ready = driver.poll(Some(Duration::ZERO));
        ready != Sources::default()
    };
    if !account.spin_yielding(has_come) {
        ready = account.sleep(|| driver.poll(None));
    }
    if ready.has(Source::User) || ready.has(Source::Doorbell) {
        account.ended(clock::now(), true);
    }
    ready
}

//! Where the library's log goes: one sink for the whole process.

use crate::error::{boundary, petrel_result_t, Result};
use crate::values::{c_string, choice, Context};
use log::{LevelFilter, Log, Metadata, Record};
use parking_lot::RwLock;
use std::ffi::{c_char, c_void};
use std::io::Write;
use std::sync::Once;

pub type petrel_log_level_t = u32;
pub const PETREL_LOG_OFF: petrel_log_level_t = 0;
pub const PETREL_LOG_ERROR: petrel_log_level_t = 1;
pub const PETREL_LOG_WARN: petrel_log_level_t = 2;
pub const PETREL_LOG_INFO: petrel_log_level_t = 3;
pub const PETREL_LOG_DEBUG: petrel_log_level_t = 4;

/// Receives one line, with control characters escaped. It must not call Petrel.
pub type petrel_log_callback_t = Option<
    unsafe extern "C" fn(context: *mut c_void, level: petrel_log_level_t, message: *const c_char),
>;

struct Sink(RwLock<(petrel_log_callback_t, Context)>);

static SINK: Sink = Sink(RwLock::new((None, Context::NULL)));

impl Log for Sink {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &Record) {
        let mut line = String::new();
        for character in record.args().to_string().chars() {
            if character.is_control() {
                line.extend(character.escape_default());
            } else {
                line.push(character);
            }
        }
        match *self.0.read() {
            // SAFETY: the contract; the lock keeps the callback from being replaced meanwhile.
            (Some(callback), context) => unsafe {
                callback(context.get(), record.level() as u32, c_string(&line).as_ptr());
            },
            // There is nowhere to report a closed stderr.
            (None, _) => drop(writeln!(std::io::stderr(), "petrel: {}: {line}", record.level())),
        }
    }

    fn flush(&self) {}
}

fn install() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        log::set_logger(&SINK).expect("the library has its own copy of the log crate");
        log::set_max_level(LevelFilter::Warn);
    });
}

/// Readies the log for a new participant.
pub(crate) fn start() -> Result {
    install();
    if let Some(level) = petrel_dds::log_level()? {
        log::set_max_level(level);
    }
    Ok(())
}

/// Sends the log to `callback`, or with null to stderr, as at the start. On return, the old
/// callback is not running.
#[no_mangle]
pub unsafe extern "C" fn petrel_set_log_callback(
    callback: petrel_log_callback_t,
    context: *mut c_void,
) {
    *SINK.0.write() = (callback, Context::new(context));
}

/// The level starts as `PETREL_LOG_WARN`. The variable `PETREL_LOG`, if set, overrides this call.
#[no_mangle]
pub extern "C" fn petrel_set_log_level(level: petrel_log_level_t) -> petrel_result_t {
    use LevelFilter::*;
    boundary(|| {
        let level = choice(&[Off, Error, Warn, Info, Debug], level, "log level")?;
        install();
        log::set_max_level(petrel_dds::log_level()?.unwrap_or(level));
        Ok(())
    })
}

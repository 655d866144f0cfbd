//! Output that no name from the network can break, and the terminal's signals.

use log::{LevelFilter, Log, Metadata, Record};
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// False for what a terminal would obey or hide: controls, direction marks and the like.
fn is_printable(character: char) -> bool {
    matches!(character, '"' | '\'' | '\\') || character.escape_debug().len() == 1
}

fn escape(text: &str, escape_one: impl Fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match is_printable(character) {
            true => escaped.push(character),
            false => escaped += &escape_one(character),
        }
    }
    escaped
}

pub fn plain(text: &str) -> String {
    escape(text, |character| character.escape_debug().to_string())
}

/// Prints a line of JSON, which itself needs only the ASCII controls escaped.
pub fn print_json(json: &impl ToString) -> io::Result<()> {
    let line = escape(&json.to_string(), |character| {
        let mut units = [0; 2];
        character
            .encode_utf16(&mut units)
            .iter()
            .fold(String::new(), |text, unit| format!("{text}\\u{unit:04x}"))
    });
    writeln!(io::stdout(), "{line}")
}

/// Tells the user something beside the output.
pub fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "petrel: {}", plain(text));
}

/// "1 node", "2 nodes".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The items with commas between them, cut short if they are many.
pub fn listed<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 8;
    let items: Vec<T> = items.into_iter().collect();
    let text = items.iter().take(SHOWN).map(T::as_ref).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(SHOWN) {
        0 => text,
        rest => format!("{text} and {rest} more"),
    }
}

/// The end of `text`, so that `spare` columns of a terminal's line stay free.
pub fn shortened(text: &str, spare: usize) -> String {
    const LEAST: usize = 16;
    let (text, room) =
        (plain(text), size().map(|(columns, _)| columns.saturating_sub(spare).max(LEAST)));
    match room.and_then(|room| text.chars().count().checked_sub(room)) {
        None | Some(0) => text,
        Some(excess) => "...".chars().chain(text.chars().skip(excess + 3)).collect(),
    }
}

/// The numbers are those of ANSI's graphic renditions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain = 0,
    Heading = 1,
    Fault = 31,
    Good = 32,
    Note = 33,
}

/// Lines to print. All text is escaped as it comes in.
#[derive(Default)]
pub struct Page(Vec<(Style, String)>);

impl Page {
    pub fn line(&mut self, style: Style, text: impl AsRef<str>) {
        self.0.push((style, plain(text.as_ref())));
    }

    pub fn blank(&mut self) {
        self.line(Style::Plain, "");
    }

    /// `text` after `label`, wrapped to the terminal with a hanging indent.
    pub fn paragraph(&mut self, label: &str, text: &str) {
        let width = size().map_or(usize::MAX, |(columns, _)| columns);
        let mut line = label.to_owned();
        for word in plain(text).split(' ') {
            if line.len() > label.len() && line.chars().count() + 1 + word.chars().count() > width {
                self.0.push((Style::Plain, std::mem::replace(&mut line, " ".repeat(label.len()))));
            }
            line = format!("{line} {word}");
        }
        self.0.push((Style::Plain, line));
    }

    /// Aligned columns. Those in `numeric` are flush right.
    pub fn table(&mut self, rows: Vec<(Style, Vec<String>)>, numeric: std::ops::Range<usize>) {
        let escape_all = |cells: &[String]| cells.iter().map(|cell| plain(cell)).collect();
        let rows: Vec<(Style, Vec<String>)> =
            rows.iter().map(|(style, cells)| (*style, escape_all(cells))).collect();
        let width = |column: usize| rows.iter().map(|row| row.1[column].chars().count()).max();
        let widths: Vec<_> =
            (0..rows.first().map_or(0, |row| row.1.len())).flat_map(width).collect();
        for (style, cells) in &rows {
            let pad = |(column, cell): (usize, &String)| match numeric.contains(&column) {
                true => format!("{cell:>0$}", widths[column].min(WIDEST)),
                false => format!("{cell:<0$}", widths[column].min(WIDEST)),
            };
            let cells: Vec<_> = cells.iter().enumerate().map(pad).collect();
            self.0.push((*style, cells.join("  ").trim_end().to_owned()));
        }
    }

    pub fn print(self) -> io::Result<()> {
        io::stdout().write_all(self.render("\n").as_bytes())
    }

    /// Replaces what a terminal shows, cut to its size. Anywhere else it only prints.
    pub fn redraw(mut self) -> io::Result<()> {
        let Some((columns, rows)) = size() else {
            self.blank();
            return self.print();
        };
        if self.0.len() >= rows {
            let hidden = self.0.split_off(rows.saturating_sub(2)).len();
            self.line(Style::Plain, format!("... and {hidden} more"));
        }
        self.0.iter_mut().for_each(|(_, line)| *line = line.chars().take(columns - 1).collect());
        let mut out = io::stdout().lock();
        write!(out, "\x1b[H{}\x1b[J", self.render("\x1b[K\n")).and_then(|()| out.flush())
    }

    fn render(&self, ending: &str) -> String {
        let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let has_colour = io::stdout().is_terminal() && !is_refused;
        self.0.iter().fold(String::new(), |text, (style, line)| {
            match has_colour && *style != Style::Plain {
                true => text + &format!("\x1b[{}m{line}\x1b[0m{ending}", *style as u8),
                false => text + line + ending,
            }
        })
    }
}

/// A longer cell pushes its own row out of line, not the whole table.
const WIDEST: usize = 60;

/// The columns and rows, if the output goes to a terminal.
fn size() -> Option<(usize, usize)> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the kernel stores one `winsize`, or nothing.
    unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &mut size) };
    (size.ws_col > 0 && size.ws_row > 0).then_some((size.ws_col.into(), size.ws_row.into()))
}

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Lets the command leave the domain in order. A second signal ends it at once.
pub fn catch_interrupts() {
    extern "C" fn note(signal: libc::c_int) {
        IS_INTERRUPTED.store(true, Relaxed);
        // SAFETY: `signal` may be called in a handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: the handler does only what is async-signal-safe.
        unsafe { libc::signal(signal, note as extern "C" fn(_) as libc::sighandler_t) };
    }
}

pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Relaxed)
}

/// How often a loop that waits looks for an interruption.
pub const TICK: Duration = Duration::from_millis(50);

/// False if it was interrupted.
pub fn sleep(time: Duration) -> bool {
    let end = Instant::now() + time;
    while let Some(left) = end.checked_duration_since(Instant::now()).filter(|_| !is_interrupted())
    {
        std::thread::sleep(left.min(TICK));
    }
    !is_interrupted()
}

pub fn install_logger(level: Option<LevelFilter>) {
    struct Remarks;
    impl Log for Remarks {
        fn enabled(&self, _: &Metadata) -> bool {
            true
        }

        fn log(&self, record: &Record) {
            remark(&record.args().to_string());
        }

        fn flush(&self) {}
    }
    log::set_max_level(level.unwrap_or(LevelFilter::Warn));
    log::set_logger(&Remarks).expect("it is the only logger");
}

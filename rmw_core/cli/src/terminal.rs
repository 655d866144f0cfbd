//! Output that no name from the network can break, and the terminal's signals.

use log::{LevelFilter, Log, Metadata, Record};
use std::cell::Cell;
use std::io::{self, IsTerminal, Write};
use std::ops::Range;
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

/// The columns that a printable character takes: two for most of those of East Asia.
fn character_width(character: char) -> usize {
    extern "C" {
        fn wcwidth(character: libc::wchar_t) -> libc::c_int;
    }
    if character.is_ascii() {
        return 1;
    }
    thread_local!(static HAS_LOCALE: Cell<bool> = const { Cell::new(false) });
    // SAFETY: the name is terminated, and the locale that it makes is this thread's for good.
    // Without one, `uselocale` changes nothing. `wcwidth` takes any number.
    let width = unsafe {
        if !HAS_LOCALE.replace(true) {
            let name = b"C.UTF-8\0".as_ptr().cast();
            libc::uselocale(libc::newlocale(libc::LC_CTYPE_MASK, name, std::ptr::null_mut()));
        }
        wcwidth(character as libc::wchar_t)
    };
    width.try_into().unwrap_or(1)
}

fn width(text: &str) -> usize {
    text.chars().map(character_width).sum()
}

/// As many of the characters as `room` columns hold.
fn fitting(characters: impl Iterator<Item = char>, room: usize) -> Vec<char> {
    let mut used = 0;
    let fits = |character: &char| {
        used += character_width(*character);
        used <= room
    };
    characters.take_while(fits).collect()
}

/// The end of `text`, in at most `room` columns.
fn shortened(text: &str, room: usize) -> String {
    if width(text) <= room {
        return text.into();
    }
    "...".chars().chain(fitting(text.chars().rev(), room - 3).into_iter().rev()).collect()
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
        let room = size().map_or(usize::MAX, |(columns, _)| columns);
        let mut line = label.to_owned();
        for word in plain(text).split(' ') {
            if line.len() > label.len() && width(&line) + 1 + width(word) > room {
                self.0.push((Style::Plain, std::mem::replace(&mut line, " ".repeat(label.len()))));
            }
            line = format!("{line} {word}");
        }
        self.0.push((Style::Plain, line));
    }

    /// Aligned columns. Those in `numeric` are flush right.
    pub fn table(&mut self, rows: Rows, numeric: Range<usize>) {
        self.align(escaped(rows), numeric);
    }

    /// A heading, then rows of a name, numbers and a last column that may be cut. To fit a line of `room` columns,
    /// the names are shortened, and then whole columns are left out.
    pub fn figures(&mut self, rows: Rows, room: Option<usize>) {
        const LEAST: usize = 16;
        let mut rows = escaped(rows);
        let widths = widths(&rows);
        let numeric = 1..widths.len() - 1;
        if let Some(room) = room {
            let needed = |end: usize| widths[1..end].iter().map(|width| GAP.len() + width).sum();
            let names = room.saturating_sub(needed(numeric.end)).max(LEAST).min(widths[0]);
            let last = room.saturating_sub(names + needed(numeric.end) + GAP.len());
            let hidden = numeric.clone().find(|column| names + needed(column + 1) > room);
            let hidden = hidden.or((last < width(&rows[0].1[numeric.end])).then_some(numeric.end));
            for (_, cells) in &mut rows {
                cells[0] = shortened(&cells[0], names);
                cells[numeric.end] = String::from_iter(fitting(cells[numeric.end].chars(), last));
                cells.truncate(hidden.unwrap_or(usize::MAX));
            }
        }
        self.align(rows, numeric);
    }

    fn align(&mut self, rows: Rows, numeric: Range<usize>) {
        let widths = widths(&rows);
        for (style, cells) in &rows {
            let pad = |(column, cell): (usize, &String)| {
                let padding = " ".repeat(widths[column].saturating_sub(width(cell)));
                if numeric.contains(&column) {
                    padding + cell
                } else {
                    format!("{cell}{padding}")
                }
            };
            let cells: Vec<_> = cells.iter().enumerate().map(pad).collect();
            self.0.push((*style, cells.join(GAP).trim_end().to_owned()));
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
        for (_, line) in &mut self.0 {
            *line = String::from_iter(fitting(line.chars(), columns - 1));
        }
        let mut out = io::stdout().lock();
        // What the terminal showed before moves to its history, rather than being overwritten.
        static HAS_DRAWN: AtomicBool = AtomicBool::new(false);
        if !HAS_DRAWN.swap(true, Relaxed) {
            out.write_all("\n".repeat(rows - 1).as_bytes())?;
        }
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
const GAP: &str = "  ";

type Rows = Vec<(Style, Vec<String>)>;

fn escaped(mut rows: Rows) -> Rows {
    rows.iter_mut().flat_map(|row| &mut row.1).for_each(|cell| *cell = plain(cell));
    rows
}

fn widths(rows: &Rows) -> Vec<usize> {
    let widest = |column: usize| rows.iter().map(|row| width(&row.1[column]).min(WIDEST)).max();
    (0..rows.first().map_or(0, |row| row.1.len())).flat_map(widest).collect()
}

/// The columns and rows, if the output goes to a terminal.
pub fn size() -> Option<(usize, usize)> {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn figures(room: usize) -> Vec<String> {
        let long = "/long".repeat(20);
        let rows = [["/温度", "7", "123456", "a"], [&long, "10", "0", "b"]];
        let mut page = Page::default();
        page.figures(
            rows.map(|row| (Style::Plain, row.map(String::from).into())).into(),
            Some(room),
        );
        page.0.into_iter().map(|(_, line)| line).collect()
    }

    #[test]
    fn figures_stay_in_line_and_are_shown_whole_or_not_at_all() {
        assert_eq!(
            figures(30),
            ["/温度                7  123456", ".../long/long/long  10       0"]
        );
        assert_eq!(figures(24), ["/温度              7", "...ong/long/long  10"]);
        let wide = figures(200);
        assert!(wide[1].ends_with('b') && width(&wide[0]) == width(&wide[1]));
    }
}

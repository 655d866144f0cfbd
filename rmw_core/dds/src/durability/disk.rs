//! The backend on disk: one SQLite file, whose format docs/durability.md defines.

use super::backend::{Backend, Record, SeriesName, StoreError, StoreFault};
use crate::{Error, Result};
use parking_lot::Mutex;
use petrel_buffer::HeapPool;
use petrel_rtps::{ChangeKind, KeyHash, Timestamp};
use petrel_transport::fork::Private;
use rusqlite::{params, Connection, ErrorCode, OpenFlags, Row};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const APPLICATION_ID: u32 = u32::from_be_bytes(*b"PTRL");
const VERSION: u32 = 1;

const TABLE: &str = "CREATE TABLE samples (
    topic TEXT NOT NULL, type TEXT NOT NULL, keyed INTEGER NOT NULL, partitions BLOB NOT NULL,
    number INTEGER NOT NULL, disposed INTEGER NOT NULL, instance BLOB NOT NULL,
    timestamp INTEGER NOT NULL, expires INTEGER NOT NULL, checksum INTEGER NOT NULL,
    payload BLOB NOT NULL,
    PRIMARY KEY (topic, type, keyed, partitions, number))";
const COLUMNS: &str =
    "topic, type, keyed, partitions, number, disposed, instance, timestamp, expires, checksum, payload";
const IN_SERIES: &str = "topic = ?1 AND type = ?2 AND keyed = ?3 AND partitions = ?4";

type Outcome<T = ()> = std::result::Result<T, StoreFault>;

impl From<rusqlite::Error> for StoreFault {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::*;
        match error.sqlite_error_code() {
            // Without a code, a value has the wrong type. `Unknown` is a missing table or column.
            None | Some(DatabaseCorrupt | NotADatabase | Unknown) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::System(error.to_string()),
        }
    }
}

impl From<io::Error> for StoreFault {
    fn from(error: io::Error) -> Self {
        Self::System(error.to_string())
    }
}

/// Keeps out other participants and SQLite's own tools. Unlike SQLite's locks, it also works within
/// one process, and survives the closing of another descriptor for the file.
struct Lock(Private<File>);

impl Lock {
    fn take(file: File) -> Outcome<Self> {
        let lock = Self(Private::new(file));
        match lock.set(libc::F_WRLCK) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(StoreFault::InUse),
            result => Ok(result.map(|()| lock)?),
        }
    }

    fn set(&self, kind: i32) -> io::Result<()> {
        // SAFETY: all zeros is a valid `flock` that spans the file, and the kernel only reads it.
        let result = unsafe {
            let range = libc::flock { l_type: kind as _, ..std::mem::zeroed() };
            libc::fcntl(self.0.as_raw_fd(), libc::F_OFD_SETLK, &range)
        };
        (result == 0).then_some(()).ok_or_else(io::Error::last_os_error)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started shares the descriptor.
        let _ = self.set(libc::F_UNLCK);
    }
}

pub(super) struct Disk {
    path: PathBuf,
    open: Mutex<Option<(Connection, Lock)>>,
}

impl Disk {
    pub fn open(path: &Path) -> Result<Self> {
        let mut disk = Self { path: path.to_owned(), open: Mutex::new(None) };
        *disk.open.get_mut() = Some(connect(path).map_err(|fault| disk.error(fault))?);
        Ok(disk)
    }

    fn error(&self, fault: StoreFault) -> Error {
        StoreError { path: self.path.clone(), fault }.into()
    }

    fn with<T>(&self, act: impl FnOnce(&mut Connection) -> Outcome<T>) -> Result<T> {
        let mut open = self.open.lock();
        act(&mut open.as_mut().ok_or(Error::Closed)?.0).map_err(|fault| self.error(fault))
    }
}

fn connect(path: &Path) -> Outcome<(Connection, Lock)> {
    let mut options = File::options();
    let file =
        options.read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
    let lock = Lock::take(file)?;
    check_header(&lock.0)?;
    // An absolute path is never one of SQLite's special names, such as ":memory:".
    let path = path.canonicalize()?;
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags_and_vfs(path, flags, "unix-none")?;
    // With a rollback journal the file alone holds all that was committed; damage to a write-ahead
    // log would drop samples in silence.
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = TRUNCATE;
         PRAGMA synchronous = FULL; PRAGMA cell_size_check = ON",
    )?;
    // Only now, as SQLite may just have undone an interrupted creation.
    if connection.query_row("PRAGMA application_id", [], |row| row.get::<_, u32>(0))? == 0 {
        connection.execute_batch(&format!(
            "BEGIN; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};
             {TABLE}; COMMIT"
        ))?;
    }
    check_contents(&connection)?;
    Ok((connection, lock))
}

/// Comes before SQLite sees the file, since opening another program's database can change it.
fn check_header(file: &File) -> Outcome {
    let facts = file.metadata()?;
    if facts.is_file() && facts.len() == 0 {
        return Ok(());
    }
    let mut header = [0; 72];
    if !facts.is_file() || facts.len() < header.len() as u64 {
        return Err(StoreFault::Foreign);
    }
    file.read_exact_at(&mut header, 0)?;
    let number = |at: usize| u32::from_be_bytes([0, 1, 2, 3].map(|byte| header[at + byte]));
    if !header.starts_with(b"SQLite format 3\0") || number(68) != APPLICATION_ID {
        return Err(StoreFault::Foreign);
    }
    match (number(60), &header[18..20]) {
        (VERSION, [1, 1]) => Ok(()),
        (VERSION, _) => Err(StoreFault::Damaged("its journal mode has been changed".into())),
        (other, _) => Err(StoreFault::Version(other)),
    }
}

/// Reads the whole store, so that nothing is written to one that is damaged anywhere.
fn check_contents(connection: &Connection) -> Outcome {
    let verdict: String =
        connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(StoreFault::Damaged(verdict));
    }
    let mut statement = connection.prepare(&format!("SELECT {COLUMNS} FROM samples"))?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        Stored::read(row)?;
    }
    Ok(())
}

/// A row, without its series.
struct Stored<'a> {
    number: i64,
    is_disposed: bool,
    instance: [u8; 16],
    timestamp: i64,
    expires: i64,
    payload: &'a [u8],
}

impl<'a> Stored<'a> {
    fn read(row: &'a Row) -> Outcome<Self> {
        let (topic, type_name) = (row.get(0)?, row.get(1)?);
        let series =
            SeriesName { topic, type_name, is_keyed: row.get(2)?, partitions: row.get(3)? };
        let stored = Self {
            number: row.get(4)?,
            is_disposed: row.get(5)?,
            instance: row.get(6)?,
            timestamp: row.get(7)?,
            expires: row.get(8)?,
            payload: row.get_ref(10)?.as_blob().map_err(rusqlite::Error::from)?,
        };
        if stored.checksum(&series) != row.get::<_, u32>(9)? {
            let (number, topic) = (stored.number, series.topic);
            return Err(StoreFault::Damaged(format!(
                "sample {number} of {topic} fails its checksum"
            )));
        }
        Ok(stored)
    }

    /// SQLite checks its structure, but not the values in it.
    fn checksum(&self, series: &SeriesName) -> u32 {
        let mut sum = crc32fast::Hasher::new();
        for part in [
            series.topic.as_bytes(),
            series.type_name.as_bytes(),
            &[series.is_keyed.into()],
            &series.partitions,
            &self.number.to_le_bytes(),
            &[self.is_disposed.into()],
            &self.instance,
            &self.timestamp.to_le_bytes(),
            &self.expires.to_le_bytes(),
            self.payload,
        ] {
            sum.update(part);
        }
        sum.finalize()
    }
}

fn insert(connection: &Connection, series: &SeriesName, record: &Record) -> Outcome {
    let payload = record.payload.view().to_vec();
    let row = Stored {
        number: record.number,
        is_disposed: record.kind == ChangeKind::Dispose,
        instance: record.instance.0,
        timestamp: record.timestamp.0,
        expires: record.expires.0,
        payload: &payload,
    };
    let insert = format!("INSERT INTO samples ({COLUMNS}) VALUES (?,?,?,?,?,?,?,?,?,?,?)");
    connection.prepare_cached(&insert)?.execute(params![
        series.topic,
        series.type_name,
        series.is_keyed,
        series.partitions,
        row.number,
        row.is_disposed,
        row.instance,
        row.timestamp,
        row.expires,
        row.checksum(series),
        row.payload,
    ])?;
    Ok(())
}

impl Backend for Disk {
    fn load(&self, series: &SeriesName, heap: &HeapPool) -> Result<Vec<Record>> {
        let SeriesName { topic, type_name, is_keyed, partitions } = series;
        let records = self.with(|connection| {
            let select = format!("SELECT {COLUMNS} FROM samples WHERE {IN_SERIES} ORDER BY number");
            let mut statement = connection.prepare(&select)?;
            let rows = statement.query(params![topic, type_name, is_keyed, partitions])?;
            let records = rows.and_then(|row| {
                let row = Stored::read(row)?;
                Ok(heap.copy(row.payload.into()).map(|payload| Record {
                    number: row.number,
                    kind: if row.is_disposed { ChangeKind::Dispose } else { ChangeKind::Write },
                    instance: KeyHash(row.instance),
                    timestamp: Timestamp(row.timestamp),
                    expires: Timestamp(row.expires),
                    payload,
                }))
            });
            records.collect::<Outcome<Option<_>>>()
        });
        records?.ok_or(Error::OutOfMemory)
    }

    fn commit(&self, series: &SeriesName, added: Option<&Record>, removed: &[i64]) -> Result {
        let SeriesName { topic, type_name, is_keyed, partitions } = series;
        self.with(|connection| {
            let transaction = connection.transaction()?;
            let delete = format!("DELETE FROM samples WHERE {IN_SERIES} AND number = ?5");
            for number in removed {
                let mut delete = transaction.prepare_cached(&delete)?;
                delete.execute(params![topic, type_name, is_keyed, partitions, number])?;
            }
            added.map_or(Ok(()), |record| insert(&transaction, series, record))?;
            Ok(transaction.commit()?)
        })
    }

    fn close(&self) {
        self.open.lock().take();
    }
}

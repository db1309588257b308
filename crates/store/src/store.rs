//! Opening the store, and its transactions.

use std::cell::RefCell;
use std::fs::{self};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use crate::blobs::PendingBlobs;
use crate::lock::Access;
use crate::{Error, Lock, Result, schema, sums};

/// The file names of the database and of its write-ahead log.
pub const DATABASE: &str = "journal.sqlite";
pub const LOG: &str = "journal.sqlite-wal";
pub(crate) const SHARED_MEMORY: &str = "journal.sqlite-shm";
/// Each process reads the write-ahead log when it opens the store, so the log is kept short.
const LOG_LIMIT: u64 = 512 * 1024;
/// How long to wait for another process's transaction.
pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// What a committed transaction survives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// The transaction survives the process being killed at any instant.
    Crash,
    /// The transaction also survives a power cut, as does every earlier one.
    PowerLoss,
}

/// One repository's journal and blobs.
pub struct Store {
    pub(crate) dir: PathBuf,
    pub(crate) db: Connection,
    pub(crate) pending: RefCell<PendingBlobs>,
    /// True on a network file system, where a rollback journal replaces the write-ahead log.
    is_on_network: bool,
    /// Keeps a salvage from replacing the database, where the file system can lock a folder.
    _in_use: Option<Lock>,
}

/// An open write transaction. It has the methods that change rows, and derefs to its [`Store`].
pub struct Transaction<'a>(&'a Store);

impl Deref for Transaction<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.0
    }
}

impl Store {
    pub fn exists(dir: &Path) -> bool {
        // An inaccessible store counts as existing, so that opening it reports the cause.
        [DATABASE, LOG]
            .iter()
            .any(|name| dir.join(name).try_exists().unwrap_or(true))
    }

    /// The files that an open store in `dir` holds on to.
    pub fn database_files(dir: &Path) -> [PathBuf; 3] {
        [DATABASE, LOG, SHARED_MEMORY].map(|name| dir.join(name))
    }

    /// Opens the store in `dir`, creating or migrating it where needed.
    pub fn open(dir: &Path) -> Result<Self> {
        let is_new = !Self::exists(dir);
        if is_new {
            create_private_dir(dir)?;
            // Outside a repository the store sits among the user's files; `git init` may follow.
            let ignore = dir.join(".gitignore");
            fs::write(&ignore, "*\n").map_err(Error::at(&ignore))?;
        }
        let in_use = match Lock::on_store(dir, Access::Shared) {
            Err(Error::Locked) => return Err(Error::Locked),
            taken => taken.ok(),
        };
        refuse_orphaned_log(dir)?;
        let mut db = Connection::open(dir.join(DATABASE))?;
        db.busy_handler(Some(crate::lock::wait_for_database))?;
        sums::define(&db)?;
        // Checkpointing the log on every exit would cost each short-lived process two syncs.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        // On macOS, a plain sync leaves the data in the drive's cache. `File::sync_all` does the same as this.
        db.pragma_update(None, "fullfsync", true)?;
        let store = Self {
            dir: dir.to_owned(),
            is_on_network: schema::is_on_network(&db),
            db,
            pending: RefCell::default(),
            _in_use: in_use,
        };
        // SQLite does not wait for other processes while it switches a new database to WAL mode.
        let _creating = match fs::metadata(dir.join(LOG)) {
            Ok(_) => None,
            Err(_) => store.lock("create", LOCK_TIMEOUT).ok(),
        };
        if store.is_on_network {
            store.db.pragma_update(None, "journal_mode", "DELETE")?;
        }
        schema::upgrade(&store.db)?;
        if is_new {
            let parent = dir.parent().unwrap_or(dir);
            belay_platform::sync_paths(&[parent.to_owned()]).map_err(Error::at(parent))?;
        }
        Ok(store)
    }

    /// Fails if a later release has migrated the database since it was opened.
    pub fn require_own_format(&self) -> Result<()> {
        schema::upgrade(&self.db)
    }

    /// Loads the schema early, to save the first query that time. Errors are left to that query.
    pub fn read_schema_ahead(&self) {
        let _ = self.db.prepare("SELECT 1 FROM runs");
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Runs `change` in one transaction, which first writes the pending blobs that it may refer to.
    pub fn write<T, E: From<Error>>(
        &self,
        durability: Durability,
        change: impl FnOnce(&Transaction<'_>) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let transaction = self.begin(durability)?;
        self.insert_pending()?;
        let result = change(&Transaction(self))?;
        transaction.commit().map_err(Error::from)?;
        self.pending.take();
        if fs::metadata(self.dir.join(LOG)).is_ok_and(|log| log.len() > LOG_LIMIT) {
            self.checkpoint_wal();
        }
        Ok(result)
    }

    /// Runs `queries`, which write nothing, on one state of the store and under one lock.
    pub fn read<T, E: From<Error>>(
        &self,
        queries: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let _transaction =
            rusqlite::Transaction::new_unchecked(&self.db, TransactionBehavior::Deferred)
                .map_err(Error::from)?;
        queries()
    }

    /// Runs `copy` while no process can commit, so that the database's files belong together.
    pub fn while_unchanged<T>(&self, copy: impl FnOnce() -> T) -> Result<T> {
        let _transaction = self.begin(Durability::Crash)?;
        Ok(copy())
    }

    fn begin(&self, durability: Durability) -> Result<rusqlite::Transaction<'_>> {
        self.db.execute_batch(match durability {
            // Without a log, a transaction commits when its journal is deleted.
            _ if self.is_on_network => "PRAGMA synchronous = EXTRA",
            Durability::Crash => "PRAGMA synchronous = NORMAL",
            Durability::PowerLoss => "PRAGMA synchronous = FULL",
        })?;
        let behavior = TransactionBehavior::Immediate;
        Ok(rusqlite::Transaction::new_unchecked(&self.db, behavior)?)
    }

    /// Moves the write-ahead log into the database. Errors are ignored: the data is committed
    /// anyway.
    pub fn checkpoint_wal(&self) {
        let fold = || self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        let _ = crate::lock::without_waiting(fold);
    }

    /// Fails where the store can be read but not written, as in a sandbox.
    pub fn require_writable(&self) -> Result<()> {
        let scratch = self.scratch_dir()?;
        tempfile::tempfile_in(&scratch)
            .map(drop)
            .map_err(Error::at(&scratch))
    }

    /// A private folder for files on their way into or out of the store.
    pub fn scratch_dir(&self) -> Result<PathBuf> {
        self.subdir("tmp")
    }

    pub(crate) fn subdir(&self, name: &str) -> Result<PathBuf> {
        let dir = self.dir.join(name);
        create_private_dir(&dir)?;
        Ok(dir)
    }
}

/// Fails if there is a write-ahead log but no database. SQLite would delete the log, which holds
/// the latest steps, and start an empty store.
fn refuse_orphaned_log(dir: &Path) -> Result<()> {
    let size = |name| fs::metadata(dir.join(name)).map_or(0, |meta| meta.len());
    // In this order: a new store's database gets its header before the log is written.
    if size(LOG) > 0 && size(DATABASE) == 0 {
        Err(Error::Damaged(format!("{DATABASE} is missing or empty")))
    } else {
        Ok(())
    }
}

pub(crate) fn create_private_dir(dir: &Path) -> Result<()> {
    belay_platform::create_private_dir(dir).map_err(Error::at(dir))
}

//! The on-disk store: the journal and the blobs.
//!
//! Internal to Belay: this interface can change in any release.
//!
//! This is the only crate that knows the store's tables. It stores what it is given and interprets none of it;
//! `docs/storage.md` describes the format.

mod blobs;
mod conversations;
mod durable;
mod error;
mod files;
mod frame;
mod imports;
mod integrity;
mod intents;
mod journal;
mod lines;
mod lock;
mod merge;
mod passes;
mod receipts;
mod reviews;
mod runs;
mod salvage;
mod schema;
mod search;
mod store;
mod sums;
mod tracking;
mod usage;

pub use conversations::ConversationKey;
pub use error::{Error, Result};
pub use files::{FileChanges, FileSpan, PathRow};
pub use imports::ImportKey;
pub use journal::{EntryKind, JournalEntry, Mark, Position, RawEntry, StepKey};
pub use lines::{
    Coverage, IndexPlace, LineIndex, OriginId, OriginRow, TurnId, TurnRow, VersionId, VersionRow,
};
pub use lock::{Lock, time_waiting_for_locks};
pub use receipts::ReceiptKey;
pub use runs::{Run, RunId};
pub use salvage::Salvage;
pub use schema::FORMAT_VERSION;
pub use search::{Filter, SearchIndex, Text, Touch};
pub use store::{DATABASE, Durability, LOG, Store, Transaction};
pub use tracking::TrackedRun;
pub use usage::BlobCost;

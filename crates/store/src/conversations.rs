//! What each agent conversation is in the middle of. Unlike the journal, these rows are replaced.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, Store};

/// The keys by which a conversation is found.
pub struct ConversationKey<'a> {
    pub worktree: &'a str,
    pub name: &'a str,
    pub heard_at: Timestamp,
    /// Every step in the worktree needs to know of it.
    pub is_busy: bool,
}

impl Store {
    /// A worktree's busy conversations, and the one called `name`.
    pub fn conversations<T: DeserializeOwned>(&self, worktree: &str, name: &str) -> Result<Vec<T>> {
        let sql = "SELECT body FROM conversations WHERE worktree = ? AND (busy OR name = ?)";
        let mut select = self.db.prepare_cached(sql)?;
        let bodies = select.query_map([worktree, name], |row| row.get::<_, String>(0))?;
        bodies
            .map(|body| Ok(serde_json::from_str(&body?)?))
            .collect()
    }

    /// Call inside [`Store::write`].
    pub fn set_conversation(&self, key: &ConversationKey<'_>, body: &impl Serialize) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO conversations VALUES (?, ?, ?, ?, ?)";
        let (heard_at, body) = (key.heard_at.as_millisecond(), serde_json::to_string(body)?);
        let values = (key.worktree, key.name, heard_at, key.is_busy, body);
        self.db.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    /// Call inside [`Store::write`].
    pub fn forget_conversations(&self, heard_before: Timestamp) -> Result<()> {
        let sql = "DELETE FROM conversations WHERE heard_at < ? AND NOT busy";
        self.db.execute(sql, [heard_before.as_millisecond()])?;
        Ok(())
    }
}

//! The current state of each agent conversation. Unlike journal entries, these rows are replaced.

use jiff::Timestamp;
use rusqlite::Params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, Store, Transaction};

/// The keys by which a conversation is found.
pub struct ConversationKey<'a> {
    pub worktree: &'a str,
    pub name: &'a str,
    /// When a hook last reported on the conversation.
    pub heard_at: Timestamp,
    /// True if it has open or interrupted tool calls, which every step in the worktree must load.
    pub is_busy: bool,
}

impl Store {
    /// A worktree's busy conversations, and the one called `name`.
    pub fn conversations<T: DeserializeOwned>(&self, worktree: &str, name: &str) -> Result<Vec<T>> {
        let rows =
            self.select_conversations("worktree = ? AND (busy OR name = ?)", [worktree, name]);
        rows.map(bodies)
    }

    /// A worktree's conversations that a hook has reported on since `since`.
    pub fn conversations_since<T: DeserializeOwned>(
        &self,
        worktree: &str,
        since: Timestamp,
    ) -> Result<Vec<T>> {
        let values = (worktree, since.as_millisecond());
        self.select_conversations("worktree = ? AND heard_at >= ?", values)
            .map(bodies)
    }

    /// The names of the conversations of every worktree.
    pub fn conversation_names(&self) -> Result<Vec<String>> {
        let mut select = self
            .db
            .prepare_cached("SELECT DISTINCT name FROM conversations")?;
        Ok(select
            .query_map([], |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?)
    }

    /// The busy conversations of every worktree.
    pub fn busy_conversations<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.select_conversations("busy", ()).map(bodies)
    }

    /// The conversation `name` as each other worktree has it, with that worktree's name.
    pub fn conversation_outside<T: DeserializeOwned>(
        &self,
        worktree: &str,
        name: &str,
    ) -> Result<Vec<(String, T)>> {
        // Two ranges of the key, so that this worktree's rows are not read.
        let clause = "(worktree < ?1 OR worktree > ?1) AND name = ?2";
        self.select_conversations(clause, [worktree, name])
    }

    fn select_conversations<T: DeserializeOwned>(
        &self,
        clause: &str,
        values: impl Params,
    ) -> Result<Vec<(String, T)>> {
        let sql = format!("SELECT worktree, body FROM conversations WHERE {clause}");
        let mut select = self.db.prepare_cached(&sql)?;
        let rows = select.query_map(values, |row| <(_, String)>::try_from(row))?;
        rows.map(|row| {
            let (worktree, body) = row?;
            Ok((worktree, serde_json::from_str(&body)?))
        })
        .collect()
    }
}

impl Transaction<'_> {
    pub fn set_conversation(&self, key: &ConversationKey<'_>, body: &impl Serialize) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO conversations VALUES (?, ?, ?, ?, ?)";
        let heard_at = key.heard_at.as_millisecond();
        let body = serde_json::to_string(body)?;
        let values = (key.worktree, key.name, heard_at, key.is_busy, body);
        self.db.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    pub fn forget_conversations(&self, before: Timestamp) -> Result<()> {
        let sql = "DELETE FROM conversations WHERE heard_at < ?";
        self.db.execute(sql, [before.as_millisecond()])?;
        Ok(())
    }
}

fn bodies<T>(rows: Vec<(String, T)>) -> Vec<T> {
    rows.into_iter().map(|(_, body)| body).collect()
}

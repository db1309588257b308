//! The team's index of pushed runs: each run's row in the feed, and its searchable text.

use belay_records::Slug;
use belay_store::Text;
use jiff::Timestamp;
use tokio_postgres::Row;

use super::{Result, Team};

/// Texts in one statement.
const BATCH: usize = 2000;

/// A run as one push left it.
pub struct Listing<'a> {
    pub repository: &'a str,
    pub name: &'a Slug,
    pub uid: &'a str,
    pub machine: &'a str,
    pub push: u32,
    /// The number of entries in the run's journal.
    pub entries: u32,
    /// When the run leaves the feed unless it is pushed again. `None` keeps it out.
    pub listed_until: Option<Timestamp>,
    /// The caller's own description of the run.
    pub card: &'a str,
}

/// A run in the team's feed.
pub struct Listed {
    pub repository: String,
    pub name: String,
    pub machine: String,
    pub pushed_at: Timestamp,
    /// The machine of the team worker that holds the run's lease.
    pub leased_to: Option<String>,
    pub card: String,
}

/// A search of the team's texts.
pub struct TeamFilter<'a> {
    pub words: &'a [String],
    pub name: Option<&'a Slug>,
    pub since: Option<Timestamp>,
    pub agent: Option<&'a str>,
    pub skip: u32,
    pub count: u32,
}

/// A text that a search found, with the run that it is from.
pub struct TeamText {
    pub repository: String,
    pub name: String,
    pub machine: String,
    pub kind: String,
    pub step: Option<u32>,
    pub at: Timestamp,
    pub agent: Option<String>,
    pub id: Option<String>,
    pub text: String,
}

/// PostgreSQL's text has no NUL.
fn storable(text: &str) -> String {
    text.replace('\0', " ")
}

impl Team {
    /// Adds or updates a run's row, and returns how many of its entries are searchable. An earlier
    /// push never replaces a later one, unless it is the first to a remote that is being refilled.
    pub fn list(&self, listing: &Listing<'_>) -> Result<u32> {
        let sql = "
            WITH woken AS (
                UPDATE belay.items SET push = $5, rested = least(rested, $5::int8 - 1)
                WHERE repository = $1 AND name = $2 AND (push < $5 OR $5 = 1)
            )
            INSERT INTO belay.runs AS old (repository, name, uid, machine, push, pushed_at, listed_until, card, entries)
            VALUES ($1, $2, $3, $4, $5, now(), $6, $7, $8)
            ON CONFLICT (repository, name, uid) DO UPDATE
            SET machine = $4, push = $5, pushed_at = now(), listed_until = $6, card = $7, entries = $8
            WHERE (old.entries, old.push) <= ($8, $5) OR $5 = 1
            RETURNING searchable";
        let Listing {
            repository,
            name,
            uid,
            machine,
            push,
            entries,
            listed_until,
            card,
        } = listing;
        let push = i64::from(*push);
        let rows = self.query(
            sql,
            &[
                repository,
                &name.as_str(),
                uid,
                machine,
                &push,
                listed_until,
                card,
                &i64::from(*entries),
            ],
        )?;
        let searchable = rows
            .first()
            .map(|row| self.column::<i64>(row, "searchable"))
            .transpose()?;
        Ok(searchable
            .and_then(|count| count.try_into().ok())
            .unwrap_or(u32::MAX))
    }

    /// Indexes `texts`, and marks the first `entries` entries as searchable. Each text comes with
    /// its entry's number and its position in that entry.
    pub fn add_texts(
        &self,
        listing: &Listing<'_>,
        texts: &[(u32, u32, Text)],
        entries: u32,
    ) -> Result<()> {
        let Listing {
            repository,
            name,
            uid,
            ..
        } = listing;
        let is_this_run = "repository = $1 AND name = $2 AND uid = $3";
        let name = name.as_str();
        let insert = format!(
            "INSERT INTO belay.texts
             SELECT run.id, entry, part, kind, step, to_timestamp(at / 1000.0), agent, source, text, folded
             FROM (SELECT id FROM belay.runs WHERE {is_this_run}) AS run,
                  unnest($4::int8[], $5::int8[], $6::text[], $7::int8[], $8::int8[], $9::text[], $10::text[], $11::text[], $12::text[])
                  AS new (entry, part, kind, step, at, agent, source, text, folded)
             ON CONFLICT DO NOTHING"
        );
        for batch in texts.chunks(BATCH) {
            let (numbers, parts): (Vec<_>, Vec<_>) = batch
                .iter()
                .map(|(entry, part, _)| (i64::from(*entry), i64::from(*part)))
                .unzip();
            let texts = || batch.iter().map(|(.., text)| text);
            let kinds = Vec::from_iter(texts().map(|text| &text.kind));
            let steps = Vec::from_iter(texts().map(|text| text.step.map(i64::from)));
            let times = Vec::from_iter(texts().map(|text| text.at));
            let agents = Vec::from_iter(texts().map(|text| text.agent.as_deref().map(storable)));
            let ids = Vec::from_iter(texts().map(|text| text.id.as_deref().map(storable)));
            let bodies = Vec::from_iter(texts().map(|text| storable(&text.text)));
            let folded = Vec::from_iter(bodies.iter().map(|body| body.to_lowercase()));
            self.query(
                &insert,
                &[
                    repository, &name, uid, &numbers, &parts, &kinds, &steps, &times, &agents,
                    &ids, &bodies, &folded,
                ],
            )?;
        }
        let update = format!(
            "UPDATE belay.runs SET searchable = greatest(searchable, $4) WHERE {is_this_run}"
        );
        self.query(&update, &[repository, &name, uid, &i64::from(entries)])
            .map(drop)
    }

    /// The open runs, the latest push first.
    pub fn listed(&self) -> Result<Vec<Listed>> {
        let sql = "
            SELECT repository, name, machine, pushed_at, card,
                (SELECT machine FROM belay.items
                 WHERE (repository, name) = (runs.repository, runs.name) AND leased_until > now()) AS leased_to
            FROM belay.runs WHERE listed_until > now() ORDER BY pushed_at DESC";
        let read = |row: &Row| {
            Ok(Listed {
                repository: self.column(row, "repository")?,
                name: self.column(row, "name")?,
                machine: self.column(row, "machine")?,
                pushed_at: self.column(row, "pushed_at")?,
                leased_to: self.column(row, "leased_to")?,
                card: self.column(row, "card")?,
            })
        };
        self.query(sql, &[])?.iter().map(read).collect()
    }

    /// The texts that match `filter`, newest first.
    pub fn find(&self, filter: &TeamFilter<'_>) -> Result<Vec<TeamText>> {
        // `LIKE ALL` uses no index, so the longest word is also asked for by itself.
        let sql = "
            SELECT repository, name, machine, kind, step, at, agent, texts.id, text
            FROM belay.texts JOIN belay.runs ON runs.id = run
            WHERE folded LIKE $1 AND folded LIKE ALL ($2) AND ($3::text IS NULL OR name = $3)
                AND ($4::timestamptz IS NULL OR at >= $4) AND ($5::text IS NULL OR agent = $5)
            ORDER BY at DESC, run, entry DESC, part OFFSET $6 LIMIT $7";
        let pattern = |word: &String| {
            format!(
                "%{}%",
                word.to_lowercase()
                    .replace('\\', "\\\\")
                    .replace('%', "\\%")
                    .replace('_', "\\_")
            )
        };
        let patterns = Vec::from_iter(filter.words.iter().map(pattern));
        let longest = patterns.iter().max_by_key(|pattern| pattern.len());
        let name = filter.name.map(Slug::as_str);
        let since = filter.since;
        let agent = filter.agent.map(storable);
        let read = |row: &Row| {
            Ok(TeamText {
                repository: self.column(row, "repository")?,
                name: self.column(row, "name")?,
                machine: self.column(row, "machine")?,
                kind: self.column(row, "kind")?,
                step: self
                    .column::<Option<i64>>(row, "step")?
                    .and_then(|step| step.try_into().ok()),
                at: self.column(row, "at")?,
                agent: self.column(row, "agent")?,
                id: self.column(row, "id")?,
                text: self.column(row, "text")?,
            })
        };
        let rows = self.query(
            sql,
            &[
                &longest,
                &patterns,
                &name,
                &since,
                &agent,
                &i64::from(filter.skip),
                &i64::from(filter.count),
            ],
        )?;
        rows.iter().map(read).collect()
    }
}

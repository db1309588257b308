//! The ledger: an item's history as JSON, hidden at the start of one comment on the forge. It lets
//! a controller with an empty store keep to the bounds.

use std::collections::BTreeSet;

use belay_records::Digest;
use belay_records::internal::control::{
    Choice, ContentId, Fault, Intent, NewFinding, Outcome, Reason, ReviewFact, Time, Token,
};
use belay_worktree::GitId;
use serde::{Deserialize, Serialize};

use super::{Approval, ItemHistory, JobEnd, JobStart, PastJob};

const ANY_VERSION: &str = "<!-- belay:ledger/";
const OPENING: &str = "<!-- belay:ledger/1 ";
const CLOSING: &str = " -->";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// The pull request that an issue became.
    pub pull: Option<u64>,
    /// The digest of the text as it was admitted.
    pub contract: Option<Digest>,
    /// The head commit that `told` and `parked` refer to.
    pub head: Option<String>,
    /// A commit that waits outside every branch for a person's approval.
    pub parked: Option<String>,
    pub events: Vec<Event>,
    pub objections: Vec<Objection>,
    pub told: Option<Told>,
    /// The author's account of the change, for the pull request's description.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub converged: Option<ConvergedHeads>,
}

/// The heads at which one change has converged. They differ only by what Belay itself has merged in
/// from the default branch, so an answer to merge one holds for the later ones.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ConvergedHeads {
    pub content_id: ContentId,
    pub heads: Vec<String>,
    /// The statuses that earlier heads had. A later one waits for them, even before they report.
    pub statuses: BTreeSet<Token>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Event {
    Run(NotedJob),
    Reply(AppliedReply),
}

/// A job in the ledger. It is recorded before it begins, so it counts however it ends.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct NotedJob {
    #[serde(flatten)]
    pub start: JobStart,
    pub ended_at: Option<Time>,
    pub fault: Option<Fault>,
    pub cost_usd: Option<f64>,
}

/// A renewal, a `revise` or an approval, recorded so that it takes effect only once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct AppliedReply {
    pub comment: u64,
    pub choice: Choice,
    pub approval: Option<Approval>,
}

/// A review that did not accept the content `content_id`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Objection {
    pub content_id: ContentId,
    pub review: ReviewFact,
    pub findings: Vec<NewFinding>,
    pub summary: String,
}

/// What Belay last published about an item.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Told {
    pub reason: Reason,
    /// The digest of the `belay.toml` that it was decided under.
    pub settings: Digest,
    /// The tip of the default branch whose merge with the head was judged.
    #[serde(default)]
    pub base: Option<GitId>,
    /// The commit or digest that a reply must name.
    pub mark: Option<String>,
    /// What `approve` would accept.
    pub approval: Option<Approval>,
}

impl Ledger {
    pub fn is_in(body: &str) -> bool {
        body.starts_with(ANY_VERSION)
    }

    /// Reads the ledger from a comment. Returns `None` if it is damaged, or of a later version.
    pub fn parse(body: &str) -> Option<Self> {
        let (json, _) = body.strip_prefix(OPENING)?.split_once(CLOSING)?;
        serde_json::from_str(json).ok()
    }

    /// The ledger as an HTML comment, escaped so that it cannot end early or mention anyone.
    pub fn hidden(&self) -> serde_json::Result<String> {
        let json = serde_json::to_string(self)?;
        let json = ['<', '>', '@', '#'].into_iter().fold(json, |json, c| {
            json.replace(c, &format!("\\u{:04x}", c as u32))
        });
        Ok(format!("{OPENING}{json}{CLOSING}"))
    }

    pub fn has_applied(&self, comment: u64) -> bool {
        self.events
            .iter()
            .any(|event| matches!(event, Event::Reply(reply) if reply.comment == comment))
    }
}

impl ItemHistory {
    /// The events for the ledger. Of the jobs before the last renewal, it keeps only the last
    /// implementation and those that answered a request, so that neither is done again.
    pub(crate) fn events(&self) -> Vec<Event> {
        let renewed_after = self.renewed_after.unwrap_or(0) as usize;
        let implemented = self
            .jobs
            .iter()
            .rposition(|job| job.start.intent == Intent::Implement);
        let mut events = Vec::new();
        for position in 0..=self.jobs.len() {
            let replies = self
                .replies
                .iter()
                .filter(|(before, _)| *before == position);
            events.extend(replies.map(|(_, reply)| Event::Reply(reply.clone())));
            let job = self.jobs.get(position).filter(|job| {
                position >= renewed_after
                    || Some(position) == implemented
                    || job.start.intent.edits() && !job.start.about.is_empty()
            });
            events.extend(job.map(|job| Event::Run(job.into())));
        }
        events
    }

    pub(crate) fn knows(&self, event: &Event) -> bool {
        match event {
            Event::Reply(reply) => self
                .replies
                .iter()
                .any(|(_, known)| known.comment == reply.comment),
            Event::Run(noted) => self.jobs.iter().any(|known| {
                known.start.run == noted.start.run
                    && (known.end.is_some() || noted.ended_at.is_none())
            }),
        }
    }
}

impl From<&PastJob> for NotedJob {
    fn from(job: &PastJob) -> Self {
        Self {
            start: job.start.clone(),
            ended_at: job.end.as_ref().map(|end| end.at),
            fault: job.end.as_ref().and_then(|end| end.outcome.reason),
            cost_usd: job.cost_usd,
        }
    }
}

impl From<NotedJob> for PastJob {
    fn from(
        NotedJob {
            start,
            ended_at,
            fault,
            cost_usd,
        }: NotedJob,
    ) -> Self {
        let end = |at| JobEnd {
            outcome: Outcome::new(start.run.clone(), fault),
            applied: None,
            cost_usd,
            detail: String::new(),
            at,
        };
        Self {
            end: ended_at.map(end),
            start,
            round: None,
            has_returned: false,
            cost_usd,
            detail: String::new(),
            edited_outside: Vec::new(),
        }
    }
}

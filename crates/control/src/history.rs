//! What the controller has done to an item, and what people have answered.

use belay_council::RoundId;
use belay_history::config::checks::CheckName;
use belay_history::repo::Repo;
pub(crate) use belay_history::task_terms::TaskTerms;
use belay_records::internal::control::{
    Act, ActCount, Applied, Choice, ContentId, Fault, Intent, Item, JobId, JobRecord, JobStatus,
    Outcome, RoleName, RoleResult, Time, Token,
};
use belay_records::{Digest, Slug};
use belay_review::base::Baseline;
use belay_review::change::DiffFingerprint;
use belay_store::{EntryKind, JournalEntry, Run};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::forge::{AppliedReply, Event, Objection};

/// In the run's journal. Entries about a job are about the latest one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub(crate) enum Entry {
    HandedOver {
        author: RoleName,
        terms: Option<TaskTerms>,
    },
    Answered {
        choice: Choice,
        approval: Option<Approval>,
        /// The id of the question that it answered.
        question: Option<Digest>,
        at: Time,
    },
    /// The run works on an item of a forge.
    Served {
        terms: TaskTerms,
    },
    /// The worktree goes on from this head of the forge, which is empty before there is any.
    Synced {
        head: String,
    },
    /// From the item's ledger, or a reply to it.
    Learnt {
        learnt: Event,
    },
    Objected(Objection),
    /// Only a worker with the team's lease drives it.
    Shared,
    Leased {
        machine: Slug,
    },
    SetUp,
    Started(JobStart),
    Convened {
        round: RoundId,
    },
    /// Written together with the [`Submission`].
    Returned {
        cost_usd: Option<f64>,
        detail: String,
    },
    Ended(JobEnd),
    Acting {
        act: Act,
        content: Digest,
    },
    /// `is_done` if it did what it was for, and changed no file.
    Acted {
        content: Option<Digest>,
        is_done: bool,
        detail: String,
    },
}

impl JournalEntry for Entry {
    const KIND: EntryKind = EntryKind::Control;
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Approval {
    /// The digest of the protected files.
    ProtectedPaths(Digest),
    /// The changed lines at the time.
    Size(u32),
    /// The rounds or jobs whose reviews were accepted.
    Review(Vec<Token>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct JobStart {
    pub run: JobId,
    pub role: RoleName,
    pub intent: Intent,
    pub content_id: ContentId,
    /// Of the changed files' very bytes.
    pub content: Digest,
    pub at: Time,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct JobEnd {
    pub outcome: Outcome,
    pub applied: Option<Applied>,
    pub cost_usd: Option<f64>,
    pub detail: String,
    pub at: Time,
}

/// A Result, and the change that the controller saw it returned on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Submission {
    pub result: RoleResult,
    pub imprint: DiffFingerprint,
    /// An author left the files as it found them.
    pub is_idle: bool,
}

impl JournalEntry for Submission {
    const KIND: EntryKind = EntryKind::Result;
}

#[derive(Debug, Clone)]
pub(crate) struct PastJob {
    pub start: JobStart,
    pub round: Option<RoundId>,
    pub has_returned: bool,
    pub cost_usd: Option<f64>,
    pub detail: String,
    pub end: Option<JobEnd>,
}

#[derive(Debug, Clone)]
pub(crate) struct PastAnswer {
    pub choice: Choice,
    pub question: Option<Digest>,
    /// How many jobs came before it.
    pub runs: usize,
}

/// All that is known of one job.
#[derive(Debug, Clone, Serialize)]
pub struct JobReport {
    pub record: JobRecord,
    pub result: Option<RoleResult>,
    pub applied: Option<Applied>,
    pub outcome: Option<Outcome>,
    /// The Role's last words, or why it failed.
    pub detail: String,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct ItemHistory {
    pub author: Option<RoleName>,
    pub terms: Option<TaskTerms>,
    pub is_held: bool,
    /// How often a person has given it up.
    pub closes: usize,
    pub is_shared: bool,
    pub is_set_up: bool,
    pub renewed_after: Option<u32>,
    pub approvals: Vec<Approval>,
    pub answers: Vec<PastAnswer>,
    pub runs: Vec<PastJob>,
    pub synced: Option<String>,
    /// Each with how many jobs came before it.
    pub replies: Vec<(usize, AppliedReply)>,
    pub objections: Vec<Objection>,
    acts: Vec<ActCount>,
    /// What the last act left, unless it has not ended.
    left: Option<Digest>,
    /// Why the last act failed.
    pub act_detail: String,
    /// A job or an act has begun and not ended.
    pub is_unfinished: bool,
    pub moved_at: Time,
}

impl ItemHistory {
    pub fn of(repo: &Repo, run: &Run) -> Result<Self> {
        let mut history = Self::default();
        for entry in repo.store().entries(run.id)? {
            history.add(entry);
        }
        Ok(history)
    }

    /// The controller opened it, and it is still handed over or is a forge's.
    pub fn is_task(&self) -> bool {
        self.terms.is_some() && self.author.is_some() || self.origin().is_some()
    }

    pub fn origin(&self) -> Option<&Item> {
        self.terms.as_ref()?.origin.as_ref()
    }

    /// The only branch that the controller judges and commits on.
    /// What its change is measured from.
    pub fn baseline(&self) -> Baseline {
        self.origin().map_or(Baseline::Local, |_| Baseline::Forge)
    }

    pub fn task_branch(&self) -> Option<&str> {
        self.terms
            .as_ref()
            .filter(|_| self.is_task())
            .map(|terms| terms.branch.as_str())
    }

    pub fn criteria(&self) -> &[(CheckName, String)] {
        self.terms.as_ref().map_or(&[], |terms| &terms.criteria)
    }

    /// Acts on content that someone else has edited since are no repeats.
    pub fn acts_on(&self, content: Digest) -> Vec<ActCount> {
        if self.left.is_some_and(|left| left != content) {
            Vec::new()
        } else {
            self.acts.clone()
        }
    }

    /// The jobs that were cut short, one after another, before the latest took up their work.
    pub fn continued(&self) -> &[PastJob] {
        let Some((latest, earlier)) = self.runs.split_last() else {
            return &[];
        };
        let is_taken_up = |run: &&PastJob| {
            (&run.start.role, run.start.intent) == (&latest.start.role, latest.start.intent)
                && run
                    .end
                    .as_ref()
                    .is_none_or(|end| end.outcome.reason == Some(Fault::Interrupted))
        };
        &earlier[earlier.len() - earlier.iter().rev().take_while(is_taken_up).count()..]
    }

    /// `is_claimed` if a living controller is at work on the item.
    pub fn records(&self, item: &Item, is_claimed: bool) -> Vec<JobRecord> {
        let record = |(position, run): (usize, &PastJob)| {
            let JobStart {
                run: id,
                role,
                intent,
                content_id,
                at,
                ..
            } = run.start.clone();
            let is_latest = position + 1 == self.runs.len();
            let is_acting = self.left.is_none() && !self.acts.is_empty();
            JobRecord {
                run: id,
                item: item.clone(),
                role,
                intent,
                content_id,
                status: match &run.end {
                    Some(_) => JobStatus::Completed,
                    None if is_claimed && is_latest && !is_acting => JobStatus::Running,
                    None if run.has_returned => JobStatus::Unapplied,
                    None => JobStatus::Interrupted,
                },
                outcome: run.end.as_ref().map(|end| end.outcome.outcome),
                reason: run.end.as_ref().and_then(|end| end.outcome.reason),
                started_at: at,
                ended_at: run.end.as_ref().map(|end| end.at),
                cost_usd: run.cost_usd,
            }
        };
        self.runs.iter().enumerate().map(record).collect()
    }

    pub fn add(&mut self, entry: Entry) {
        match (entry, self.runs.last_mut()) {
            (Entry::HandedOver { author, terms }, _) => {
                self.author = Some(author);
                self.terms = terms.or(self.terms.take());
            }
            (
                Entry::Answered {
                    choice,
                    approval,
                    question,
                    at,
                },
                _,
            ) => {
                self.add_answer(choice);
                self.approvals.extend(approval);
                self.answers.push(PastAnswer {
                    choice,
                    question,
                    runs: self.runs.len(),
                });
                self.moved_at = at;
            }
            (Entry::Served { terms }, _) => self.terms = Some(terms),
            (Entry::Synced { head }, _) => self.synced = Some(head),
            (Entry::Learnt { learnt }, _) => self.learn(learnt),
            (Entry::Objected(objection), _) => {
                self.objections
                    .retain(|old| old.review.role != objection.review.role);
                self.objections.push(objection);
            }
            (Entry::Shared, _) => self.is_shared = true,
            // What `setup` made is on another machine.
            (Entry::Leased { .. }, _) => self.is_set_up = false,
            (Entry::SetUp, _) => self.is_set_up = true,
            (Entry::Started(start), _) => {
                (self.is_unfinished, self.moved_at) = (true, start.at);
                self.acts.clear();
                self.act_detail.clear();
                self.runs.push(PastJob {
                    start,
                    round: None,
                    has_returned: false,
                    cost_usd: None,
                    detail: String::new(),
                    end: None,
                });
            }
            (Entry::Convened { round }, Some(run)) => run.round = Some(round),
            (Entry::Returned { cost_usd, detail }, Some(run)) => {
                (run.has_returned, run.cost_usd, run.detail) = (true, cost_usd, detail)
            }
            (Entry::Ended(end), Some(run)) => {
                (self.is_unfinished, self.moved_at) = (false, end.at);
                run.cost_usd = end.cost_usd.or(run.cost_usd);
                if !end.detail.is_empty() {
                    run.detail.clone_from(&end.detail);
                }
                run.end = Some(end);
            }
            (Entry::Convened { .. } | Entry::Returned { .. } | Entry::Ended(_), None) => {}
            (Entry::Acting { act, content }, _) => {
                self.acts = self.acts_on(content);
                // The latest comes last.
                let earlier = self.acts.iter().position(|repeated| repeated.act == act);
                let count = earlier.map_or(0, |position| self.acts.remove(position).count) + 1;
                self.acts.push(ActCount { act, count });
                (self.is_unfinished, self.left) = (true, None);
            }
            (
                Entry::Acted {
                    content,
                    is_done,
                    detail,
                },
                _,
            ) => {
                self.acts.pop_if(|_| is_done);
                (self.is_unfinished, self.left, self.act_detail) = (false, content, detail);
            }
        }
    }

    fn learn(&mut self, event: Event) {
        match event {
            Event::Reply(reply) => {
                self.add_answer(reply.choice);
                self.approvals.extend(reply.approval.clone());
                self.replies.push((self.runs.len(), reply));
            }
            Event::Run(noted) => {
                let run = PastJob::from(noted);
                match self
                    .runs
                    .iter_mut()
                    .find(|known| known.start.run == run.start.run)
                {
                    Some(known) => *known = run,
                    None => self.runs.push(run),
                }
            }
        }
    }

    fn add_answer(&mut self, choice: Choice) {
        match choice {
            Choice::Hold => self.is_held = true,
            Choice::EndHold => self.is_held = false,
            Choice::RenewAllowance => {
                // A Result that is yet to be applied belongs to the new allowance.
                let unapplied = self
                    .runs
                    .last()
                    .is_some_and(|run| run.has_returned && run.end.is_none());
                self.renewed_after = Some(self.runs.len() as u32 - u32::from(unapplied));
            }
            Choice::Close => {
                (self.author, self.is_held, self.closes) = (None, false, self.closes + 1)
            }
            _ => {}
        }
        self.acts.clear();
    }
}

/// Oldest first.
pub(crate) fn submissions(repo: &Repo, run: &Run) -> Result<Vec<Submission>> {
    Ok(repo.store().entries(run.id)?)
}

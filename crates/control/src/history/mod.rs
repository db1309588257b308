//! An item's history: the journal entries for its jobs, its acts and people's answers.

pub(crate) mod ledger;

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
use belay_worktree::{GitId, RepoPath};
use serde::{Deserialize, Serialize};

use self::ledger::{AppliedReply, Event, Objection};
use crate::Result;

/// An entry of the controller in a run's journal. An entry about a job is about the latest job.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub(crate) enum Entry {
    HandedOver {
        author: RoleName,
        terms: Option<TaskTerms>,
        /// True if there was no model to review it, so that its checks alone judge it.
        #[serde(default)]
        checks_alone: bool,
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
    /// The worktree continues from this head of the forge, which is empty before there is any.
    Synced {
        head: String,
    },
    /// An event from the item's ledger on the forge, or a person's reply there.
    Learnt {
        learnt: Event,
    },
    Objected(Objection),
    Requested(ChangeRequest),
    /// The author's account of the whole change, written for anyone to read.
    Summarized {
        public_summary: String,
    },
    /// The controller is about to merge the default branch in.
    Merging(BaseMerge),
    CommitRefused(RefusedCommit),
    /// These files of the main worktree changed while the author worked in its own.
    EditedOutside {
        paths: Vec<String>,
    },
    /// The task is shared with a team: only a worker that holds its lease drives it.
    Shared,
    Leased {
        machine: Slug,
    },
    SetUp,
    Started(JobStart),
    Convened {
        round: RoundId,
    },
    /// The role returned a result. This is written together with the [`Submission`].
    Returned {
        cost_usd: Option<f64>,
        detail: String,
    },
    Ended(JobEnd),
    Acting {
        act: Act,
        content: Digest,
    },
    /// An act ended. `is_done` if it succeeded and changed no file, or was cancelled.
    Acted {
        content: Option<Digest>,
        is_done: bool,
        detail: String,
    },
}

impl JournalEntry for Entry {
    const KIND: EntryKind = EntryKind::Control;
}

/// What a person's `approve` accepted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Approval {
    /// The digest of the protected files.
    ProtectedPaths(Digest),
    /// The lost tests, as they were described.
    LostTests(Vec<String>),
    /// The number of changed lines at the time.
    Size(u32),
    /// The rounds or jobs whose reviews were accepted.
    Review(Vec<Token>),
    /// The requests for changes that the work may go without.
    Unrevised(Vec<Token>),
}

/// The most bytes of a request for changes.
pub(crate) const REQUEST_LIMIT: usize = 16 << 10;

/// A change that a person has asked for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChangeRequest {
    pub id: Token,
    pub text: String,
    /// True for `revise`, which the author cannot set aside. A remark in a review may need no edit.
    pub is_binding: bool,
}

/// A merge of the default branch into the item's worktree.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct BaseMerge {
    /// The commit that is merged in.
    pub base: GitId,
    /// The paths that conflict, as bytes, since one need not be text.
    conflicts: Vec<Vec<u8>>,
    /// The digest of each of those files as git left it. It is empty until the merge has begun.
    #[serde(default)]
    pub as_left: Vec<Digest>,
}

impl BaseMerge {
    pub fn new(base: GitId, conflicts: &[RepoPath], as_left: Vec<Digest>) -> Self {
        let conflicts = conflicts
            .iter()
            .map(|path| path.as_bytes().to_vec())
            .collect();
        Self {
            base,
            conflicts,
            as_left,
        }
    }

    pub fn conflicts(&self) -> impl Iterator<Item = RepoPath> {
        self.conflicts
            .iter()
            .filter_map(|path| RepoPath::new(path.as_slice()))
    }
}

/// A commit that one of the user's git hooks refused.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RefusedCommit {
    /// The digest of the changed files that it was to hold.
    pub content: Digest,
    pub message: String,
    /// The end of what the hook printed.
    pub output: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct JobStart {
    /// The job's id. Stored formats call a job a "run".
    pub run: JobId,
    pub role: RoleName,
    pub intent: Intent,
    pub content_id: ContentId,
    /// The digest of the changed files' exact bytes.
    pub content: Digest,
    /// The requests for changes, or the contested findings, that the job was given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub about: Vec<Token>,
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

/// A role's result, with the change as it was when the result came back.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Submission {
    pub result: RoleResult,
    /// The fingerprint of the change.
    pub imprint: DiffFingerprint,
    /// Whether an author left the files as it found them.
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
    pub edited_outside: Vec<String>,
    pub end: Option<JobEnd>,
}

impl PastJob {
    /// Whether the job has ended with this fault, or for `None`, with success.
    pub fn has_ended_in(&self, fault: Option<Fault>) -> bool {
        self.end
            .as_ref()
            .is_some_and(|end| end.outcome.reason == fault)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct PastAnswer {
    pub choice: Choice,
    pub question: Option<Digest>,
    /// How many jobs came before it.
    pub jobs_before: usize,
}

/// All that is known of one job.
#[derive(Debug, Clone, Serialize)]
pub struct JobReport {
    pub record: JobRecord,
    pub result: Option<RoleResult>,
    pub applied: Option<Applied>,
    pub outcome: Option<Outcome>,
    /// The role's final message, or why the job failed.
    pub detail: String,
    /// The files of the main worktree that changed while an author worked in its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edited_outside: Vec<String>,
}

/// The state that results from replaying an item's [`Entry`]s.
#[derive(Debug, Clone, Default)]
pub(crate) struct ItemHistory {
    pub author: Option<RoleName>,
    pub terms: Option<TaskTerms>,
    pub is_held: bool,
    /// How often a person has answered `close`.
    pub closes: usize,
    pub is_shared: bool,
    pub is_set_up: bool,
    pub renewed_after: Option<u32>,
    pub approvals: Vec<Approval>,
    pub answers: Vec<PastAnswer>,
    pub jobs: Vec<PastJob>,
    /// The forge's head that the worktree continues from.
    pub synced: Option<String>,
    /// The applied replies from the forge, each with the number of jobs before it.
    pub replies: Vec<(usize, AppliedReply)>,
    pub objections: Vec<Objection>,
    pub checks_alone: bool,
    pub requests: Vec<ChangeRequest>,
    pub public_summary: Option<String>,
    /// The latest merge of the default branch.
    pub merge: Option<BaseMerge>,
    /// The latest commit that a hook refused.
    pub refused_commit: Option<RefusedCommit>,
    acts: Vec<ActCount>,
    /// The content's digest after the last act, or `None` if that act has not ended.
    after_act: Option<Digest>,
    /// Why the last act failed.
    pub act_detail: String,
    /// Whether a job or an act has begun and not ended.
    pub is_unfinished: bool,
    pub moved_at: Time,
}

impl ItemHistory {
    /// Whether the controller is in charge of the work: it has an author, or came from a forge.
    pub fn is_handed_over(&self) -> bool {
        self.author.is_some() || self.origin().is_some()
    }

    pub fn of(repo: &Repo, run: &Run) -> Result<Self> {
        let mut history = Self::default();
        for entry in repo.store().entries(run.id)? {
            history.add(entry);
        }
        Ok(history)
    }

    /// Whether the controller opened the run, and it is still handed over or is for a forge's item.
    pub fn is_task(&self) -> bool {
        self.terms.is_some() && self.author.is_some() || self.origin().is_some()
    }

    /// The pull request or issue that the run works on, if any.
    pub fn origin(&self) -> Option<&Item> {
        self.terms.as_ref()?.origin.as_ref()
    }

    /// What the run's change is measured from.
    pub fn baseline(&self) -> Baseline {
        self.origin().map_or(Baseline::Local, |_| Baseline::Forge)
    }

    /// The only branch that the controller judges and commits on, if the run is a task.
    pub fn task_branch(&self) -> Option<&str> {
        self.terms
            .as_ref()
            .filter(|_| self.is_task())
            .map(|terms| terms.branch.as_str())
    }

    pub fn criteria(&self) -> &[(CheckName, String)] {
        self.terms.as_ref().map_or(&[], |terms| &terms.criteria)
    }

    /// Whether a person has given the item up, and not handed it over since.
    pub fn is_given_up(&self) -> bool {
        self.closes > 0 && self.author.is_none()
    }

    /// The requests for changes that are neither carried out nor dropped.
    pub fn open_requests(&self) -> impl Iterator<Item = &ChangeRequest> {
        self.requests.iter().filter(|request| {
        let is_dropped = |approval: &Approval| matches!(approval, Approval::Unrevised(ids) if ids.contains(&request.id));
        let has_answered = |job: &PastJob| {
            job.start.about.contains(&request.id)
                && (job.has_ended_in(None) || !request.is_binding && job.has_ended_in(Some(Fault::NoChange)))
        };
        self.author.is_some() && !self.approvals.iter().any(is_dropped) && !self.jobs.iter().any(has_answered)
    })
    }

    /// Whether the author has been given every open request, and changed nothing.
    pub fn has_declined_requests(&self) -> bool {
        let was_declined = |request: &ChangeRequest| {
            let mut jobs = self.jobs.iter();
            jobs.any(|job| {
                job.start.about.contains(&request.id) && job.has_ended_in(Some(Fault::NoChange))
            })
        };
        self.open_requests().next().is_some() && self.open_requests().all(was_declined)
    }

    /// Whether an act has begun and not ended.
    pub fn is_acting(&self) -> bool {
        self.after_act.is_none() && !self.acts.is_empty()
    }

    /// How often each act has been repeated on `content`. Someone else's edit resets the counts.
    pub fn acts_on(&self, content: Digest) -> Vec<ActCount> {
        if self.after_act.is_some_and(|after| after != content) {
            Vec::new()
        } else {
            self.acts.clone()
        }
    }

    /// The interrupted jobs, directly before the latest job, whose work it continues.
    pub fn continued(&self) -> &[PastJob] {
        let Some((latest, earlier)) = self.jobs.split_last() else {
            return &[];
        };
        let is_taken_up = |job: &&PastJob| {
            (&job.start.role, job.start.intent) == (&latest.start.role, latest.start.intent)
                && job
                    .end
                    .as_ref()
                    .is_none_or(|end| end.outcome.reason == Some(Fault::Interrupted))
        };
        &earlier[earlier.len() - earlier.iter().rev().take_while(is_taken_up).count()..]
    }

    /// The jobs as the kernel takes them. `is_claimed` if a live controller is working on the item.
    pub fn records(&self, item: &Item, is_claimed: bool) -> Vec<JobRecord> {
        let record = |(position, job): (usize, &PastJob)| {
            let JobStart {
                run: id,
                role,
                intent,
                content_id,
                at,
                ..
            } = job.start.clone();
            let is_latest = position + 1 == self.jobs.len();

            JobRecord {
                run: id,
                item: item.clone(),
                role,
                intent,
                content_id,
                status: match &job.end {
                    Some(_) => JobStatus::Completed,
                    None if is_claimed && is_latest && !self.is_acting() => JobStatus::Running,
                    None if job.has_returned => JobStatus::Unapplied,
                    None => JobStatus::Interrupted,
                },
                outcome: job.end.as_ref().map(|end| end.outcome.outcome),
                reason: job.end.as_ref().and_then(|end| end.outcome.reason),
                started_at: at,
                ended_at: job.end.as_ref().map(|end| end.at),
                cost_usd: job.cost_usd,
            }
        };
        self.jobs.iter().enumerate().map(record).collect()
    }

    pub fn add(&mut self, entry: Entry) {
        match (entry, self.jobs.last_mut()) {
            (
                Entry::HandedOver {
                    author,
                    terms,
                    checks_alone,
                },
                _,
            ) => {
                self.author = Some(author);
                self.checks_alone = checks_alone;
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
                    jobs_before: self.jobs.len(),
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
            (Entry::Requested(request), _) => self.requests.push(request),
            (Entry::Summarized { public_summary }, _) => self.public_summary = Some(public_summary),
            // The default branch may bring other dependencies.
            (Entry::Merging(merge), _) => (self.merge, self.is_set_up) = (Some(merge), false),
            (Entry::CommitRefused(refused), _) => self.refused_commit = Some(refused),
            (Entry::EditedOutside { paths }, Some(job)) => job.edited_outside = paths,
            (Entry::Shared, _) => self.is_shared = true,
            // What `setup` made is on the previous worker's machine.
            (Entry::Leased { .. }, _) => self.is_set_up = false,
            (Entry::SetUp, _) => self.is_set_up = true,
            (Entry::Started(start), _) => {
                (self.is_unfinished, self.moved_at) = (true, start.at);
                self.acts.clear();
                self.act_detail.clear();
                self.jobs.push(PastJob {
                    start,
                    round: None,
                    has_returned: false,
                    cost_usd: None,
                    detail: String::new(),
                    edited_outside: Vec::new(),
                    end: None,
                });
            }
            (Entry::Convened { round }, Some(job)) => job.round = Some(round),
            (Entry::Returned { cost_usd, detail }, Some(job)) => {
                (job.has_returned, job.cost_usd, job.detail) = (true, cost_usd, detail)
            }
            (Entry::Ended(end), Some(job)) => {
                (self.is_unfinished, self.moved_at) = (false, end.at);
                job.cost_usd = end.cost_usd.or(job.cost_usd);
                if !end.detail.is_empty() {
                    job.detail.clone_from(&end.detail);
                }
                job.end = Some(end);
            }
            (
                Entry::Convened { .. }
                | Entry::Returned { .. }
                | Entry::Ended(_)
                | Entry::EditedOutside { .. },
                None,
            ) => {}
            (Entry::Acting { act, content }, _) => {
                self.acts = self.acts_on(content);
                // Move this act to the end, where `Acted` looks for it.
                let earlier = self.acts.iter().position(|repeated| repeated.act == act);
                let count = earlier.map_or(0, |position| self.acts.remove(position).count) + 1;
                self.acts.push(ActCount { act, count });
                (self.is_unfinished, self.after_act) = (true, None);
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
                (self.is_unfinished, self.after_act, self.act_detail) = (false, content, detail);
            }
        }
    }

    fn learn(&mut self, event: Event) {
        match event {
            Event::Reply(reply) => {
                self.add_answer(reply.choice);
                self.approvals.extend(reply.approval.clone());
                self.replies.push((self.jobs.len(), reply));
            }
            Event::Run(noted) => {
                let job = PastJob::from(noted);
                match self
                    .jobs
                    .iter_mut()
                    .find(|known| known.start.run == job.start.run)
                {
                    Some(known) => *known = job,
                    None => self.jobs.push(job),
                }
            }
        }
    }

    fn add_answer(&mut self, choice: Choice) {
        match choice {
            Choice::Hold => self.is_held = true,
            Choice::EndHold => self.is_held = false,
            Choice::RenewAllowance | Choice::Revise => {
                // A job whose result is yet to be applied counts against the new allowance.
                let unapplied = self
                    .jobs
                    .last()
                    .is_some_and(|job| job.has_returned && job.end.is_none());
                self.renewed_after = Some(self.jobs.len() as u32 - u32::from(unapplied));
            }
            Choice::Close => {
                (self.author, self.is_held, self.closes) = (None, false, self.closes + 1)
            }
            _ => {}
        }
        self.acts.clear();
    }
}

/// The results that roles have returned in `run`, oldest first.
pub(crate) fn submissions(repo: &Repo, run: &Run) -> Result<Vec<Submission>> {
    Ok(repo.store().entries(run.id)?)
}

//! Validating and recording a person's answer to a question in the feed.

use std::time::Duration;

use belay_history::checkpoint::NewCheckpoint;
use belay_history::redaction::text_screen::TextScreen;
use belay_history::repo::{Location, Repo};
use belay_history::{approve, approved_rules, checkpoint, lifecycle, open, steps};
use belay_records::internal::control::{Choice, Decision, ItemState, Reason, Token};
use belay_records::internal::text::printable;
use belay_records::{Digest, Slug, Trigger};
use belay_store::{Durability, Lock};
use serde_json::json;

use crate::facts::ChangeFacts;
use crate::feed::survey;

use crate::forge_actions::answer;
use crate::history::{Approval, ChangeRequest, Entry, PastAnswer, REQUEST_LIMIT};
use crate::item::{OpenItem, claim_name, current_time};
use crate::pause::set_paused;
use crate::{Controller, Error, ItemName, Result, Row, Survey};

/// How long running work gets to notice that it is cancelled, and to take its last step.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);

/// An item that is about to be answered. It holds a lock, so no other answer is taken meanwhile.
pub struct PendingAnswer {
    pub row: Row,
    /// Whether this answer has been given already, so that nothing is left to do.
    pub is_repeat: bool,
    _lock: Lock,
}

impl Row {
    /// A digest of the question that `choice` would answer, and of the content that it is about. It
    /// is `None` for a choice that accepts nothing, such as `hold`.
    pub fn question_id(&self, choice: Choice) -> Option<Digest> {
        use Choice::{Admit, Approve, Merge, RenewAllowance, ResolveGate};
        let Decision {
            reason, evidence, ..
        } = &self.decision;
        // An approval of protected files outlives edits to the others.
        let content = self
            .change_facts
            .as_ref()
            .map(|facts| match (choice, reason) {
                (Approve, Reason::ProtectedPath) => facts.protected,
                _ => facts.content,
            });
        let jobs = (choice == RenewAllowance).then_some(self.history.jobs.len());
        let question = json!([choice, reason, evidence, content, jobs, self.mark(choice)]);
        matches!(
            choice,
            Admit | Approve | Merge | RenewAllowance | ResolveGate
        )
        .then(|| Digest::of(question.to_string().as_bytes()))
    }

    /// The id that `--seen` takes for `choice`. For a forge's item, the forge shows the same id.
    pub fn seen_id(&self, choice: Choice) -> Option<String> {
        match self.on_forge() {
            Some(_) => self.mark(choice),
            None => self.question_id(choice).map(|id| id.to_string()),
        }
    }

    fn is_as_seen(&self, choice: Choice, seen: &str) -> bool {
        let mut marks = self.mark(choice).into_iter();
        marks.any(|mark| is_prefix_of(seen, mark))
            || self
                .question_id(choice)
                .is_some_and(|id| is_prefix_of(seen, id))
    }

    /// Whether `choice` was answered already: to the question with the id `seen`, or without an id,
    /// as the latest answer.
    fn has_answer(&self, choice: Choice, seen: Option<&str>) -> bool {
        if choice == Choice::Revise {
            // Whether this is a repeat depends on its message.
            return false;
        }
        let is_offered = self.is_answerable() && self.choices().contains(&choice);
        if let Some(forge_item) = self.on_forge()
            && choice != Choice::ResolveGate
        {
            return forge_item.replies.last().is_some_and(|last| {
                let is_pending = forge_item
                    .unapplied_replies()
                    .any(|reply| reply.comment == last.comment);
                (last.choice, &last.mark) == (choice, &self.mark(choice))
                    && (is_pending || !is_offered)
            });
        }
        if is_offered && seen.is_none_or(|seen| self.is_as_seen(choice, seen)) {
            return false;
        }
        let answers = &self.history.answers;
        let is_to = |seen, answer: &PastAnswer| {
            answer.choice == choice && answer.question.is_some_and(|id| is_prefix_of(seen, id))
        };
        match (choice, seen) {
            (Choice::Admit, _) => self.facts.author.is_some(),
            (_, Some(seen)) => answers.iter().any(|answer| is_to(seen, answer)),
            (_, None) => answers.last().is_some_and(|last| {
                // If the question is still the same, the settings no longer accept that answer.
                let is_settled =
                    last.question.is_none() || last.question != self.question_id(choice);
                (last.choice, last.jobs_before) == (choice, self.history.jobs.len()) && is_settled
            }),
        }
    }

    fn is_answerable(&self) -> bool {
        self.facts.state == ItemState::Open || self.facts.is_unmerged
    }

    /// A phrase for each test that the change has lost.
    pub fn lost_tests(&self) -> &[String] {
        self.change_facts
            .as_ref()
            .map_or(&[], |facts| &facts.lost_tests)
    }

    /// What `approve` would accept.
    pub(crate) fn approval(&self) -> Option<Approval> {
        let ChangeFacts {
            change,
            protected,
            lost_tests,
            ..
        } = self.change_facts.as_ref()?;
        Some(match self.decision.reason {
            Reason::ProtectedPath => Approval::ProtectedPaths(*protected),
            Reason::TestsLost => Approval::LostTests(lost_tests.clone()),
            Reason::RevisionDeclined => Approval::Unrevised(self.facts.revisions.clone()),
            Reason::TooLarge => Approval::Size(change.diff.lines),
            _ => Approval::Review(
                change
                    .reviews
                    .iter()
                    .filter_map(|review| review.id.clone())
                    .collect(),
            ),
        })
    }

    /// The choices that the item's question offers, then those that are available at any time.
    pub fn choices(&self) -> Vec<Choice> {
        let mut choices = self
            .view
            .decision_required
            .as_ref()
            .map(|asked| asked.choices.clone())
            .unwrap_or_default();
        let hold = if self.facts.is_held {
            Choice::EndHold
        } else {
            Choice::Hold
        };
        let admit = self.facts.author.is_none().then_some(Choice::Admit);

        let anytime = match self.on_forge() {
            Some(forge_item) => forge_item.anytime_choices(),
            None if self.facts.state == ItemState::Closed => vec![Choice::Close],
            None => [hold, Choice::Close].into_iter().chain(admit).collect(),
        };
        let revise = (self.facts.author.is_some() && self.facts.state == ItemState::Open)
            .then_some(Choice::Revise);
        for choice in revise.into_iter().chain(anytime) {
            if !choices.contains(&choice) {
                choices.push(choice);
            }
        }
        choices
    }
}

fn is_prefix_of(start: &str, id: impl ToString) -> bool {
    !start.is_empty() && id.to_string().starts_with(start)
}

fn require_asked(row: &Row, name: &ItemName, choice: Choice, seen: Option<&str>) -> Result<()> {
    if let ItemName::Run(slug) = name
        && !row.is_answerable()
    {
        Err(Error::NotOpen(slug.clone()))
    } else if !row.choices().contains(&choice) {
        Err(Error::NotAsked {
            item: name.clone(),
            choice,
            offered: row.choices(),
        })
    } else if seen.is_some_and(|seen| !row.is_as_seen(choice, seen)) {
        Err(Error::Moved(name.clone()))
    } else {
        Ok(())
    }
}

/// Starts or ends the pause of every item. It reads no settings, so it works if they are broken.
pub fn pause(repo: &Repo, wanted: bool) -> Result<()> {
    approved_rules::require_a_person(repo)?;
    set_paused(repo, wanted)
}

/// Locks the item and checks that `choice` answers it. With `seen`, the id from `--seen`, it fails
/// if the question or its content has changed since.
pub fn pending_answer(
    controller: &Controller,
    name: &ItemName,
    choice: Choice,
    seen: Option<&str>,
) -> Result<PendingAnswer> {
    approved_rules::require_a_person(&controller.repo)?;
    // Long enough for another answer to stop the item's work.
    let lock = controller
        .repo
        .store()
        .lock(&format!("answer {}", name.word()), 2 * STOP_TIMEOUT)?;
    let row = match name {
        ItemName::Run(slug) => own_row(controller, slug)?,
        ItemName::Number(number) => {
            let Survey {
                mut rows, problem, ..
            } = survey::survey(controller, std::slice::from_ref(name))?;
            let row = rows.pop();
            let problem = problem.or_else(|| {
                row.as_ref()?
                    .forge_item
                    .as_ref()?
                    .problem
                    .clone()
                    .filter(|_| choice != Choice::Close)
            });
            problem.map_or(row.ok_or(Error::UnknownItem(*number)), |problem| {
                Err(problem.into())
            })?
        }
    };
    let is_repeat = row.has_answer(choice, seen);
    if !is_repeat {
        require_asked(&row, name, choice, seen)?;
    }
    Ok(PendingAnswer {
        row,
        is_repeat,
        _lock: lock,
    })
}

fn own_row(controller: &Controller, slug: &Slug) -> Result<Row> {
    let row = survey::row_for_landing(controller, slug, None)?;
    match row.history.origin() {
        Some(origin) => Err(Error::OfForge(origin.clone())),
        None => Ok(row),
    }
}

/// Records the answer, locally or on the forge. An approval covers only the content in `row`.
pub fn answer(controller: &Controller, row: &Row, choice: Choice) -> Result<()> {
    if let Some(forge_item) = row.on_forge()
        && choice != Choice::ResolveGate
    {
        return answer::answer_on_forge(controller, row, forge_item, choice);
    }
    let run = row.run.as_ref().ok_or(belay_history::Error::NoRun)?;
    if choice == Choice::ResolveGate {
        let root = row
            .root
            .as_ref()
            .ok_or_else(|| belay_history::Error::RunElsewhere(run.slug.clone()))?;
        let resolution = NewCheckpoint {
            trigger: Some(Trigger::GateResolution),
            ..NewCheckpoint::default()
        };
        checkpoint::checkpoint(
            &OpenItem::open(root, run.clone(), &controller.settings)?.repo,
            resolution,
        )?;
    }
    let approval = row.approval().filter(|_| choice == Choice::Approve);
    // `belay.toml` is a protected file, and nobody should have to approve it twice.
    if let (Some(Approval::ProtectedPaths(_)), Some(root)) = (&approval, &row.root) {
        let location = Location {
            dir: root.clone(),
            run: None,
        };
        let there = open::existing(&location, std::rc::Rc::new(()))?;
        if there.require_config().is_ok() && !approved_rules::unapproved_changes(&there).is_empty()
        {
            approve::approve_changes(&there, approved_rules::unapproved_changes(&there))?;
        }
    }
    steps::append(
        &controller.repo,
        run,
        &Entry::Answered {
            choice,
            approval,
            question: row.question_id(choice),
            at: current_time(),
        },
    )?;
    if choice == Choice::Close {
        // Wait for running work to stop, since a later step would reopen the run.
        let _claim = controller
            .repo
            .store()
            .lock(&claim_name(run), STOP_TIMEOUT)?;
        if lifecycle::closed_at(&controller.repo, run)?.is_none() {
            lifecycle::park(&controller.repo, run)?;
        }
    }
    Ok(())
}

/// Sends the item back to its author with `message`, which also renews its allowance. Returns false,
/// and does nothing, if the author has yet to deal with that same message.
pub fn revise(controller: &Controller, row: &Row, message: &str) -> Result<bool> {
    let repo = &controller.repo;
    if message.trim().is_empty() {
        return Err(Error::usage(
            "the message is empty",
            "Say what the author is to change.",
        ));
    } else if message.len() > REQUEST_LIMIT {
        return Err(Error::usage(
            "the message is over 16 KiB",
            "Put the rest in a file, and name that.",
        ));
    }
    let text = TextScreen::new(repo)?.redact(message.replace("\r\n", "\n").trim());
    let text = printable(&text).into_owned();
    if !row.facts.is_revision_declined
        && row
            .history
            .open_requests()
            .any(|request| request.text == text)
    {
        return Ok(false);
    }
    if let Some(forge_item) = row.on_forge() {
        return answer::revise_on_forge(controller, forge_item, &text).map(|()| true);
    }
    let run = row.run.as_ref().ok_or(belay_history::Error::NoRun)?;
    let id = Token::from_text(&format!("request-{}", row.history.requests.len() + 1));
    repo.store().write(Durability::PowerLoss, |tx| {
        tx.append(
            run.id,
            &Entry::Requested(ChangeRequest {
                id,
                text,
                is_binding: true,
            }),
        )?;
        tx.append(
            run.id,
            &Entry::Answered {
                choice: Choice::Revise,
                approval: None,
                question: None,
                at: current_time(),
            },
        )
    })?;
    Ok(true)
}

/// Turns a slug of bare digits into a number, unless a run has that slug.
pub fn resolve_item_name(controller: &Controller, name: ItemName) -> Result<ItemName> {
    Ok(match &name {
        ItemName::Run(slug)
            if let Ok(number) = slug.as_str().parse()
                && controller.repo.store().run_named(slug)?.is_none() =>
        {
            ItemName::Number(number)
        }
        _ => name,
    })
}

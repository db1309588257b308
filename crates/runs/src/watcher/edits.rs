//! The step after a burst of edits. It is taken only where it is certain whose they are, and where it
//! takes nothing away from the next hook, which has the rest.

use std::time::Duration;

use belay_history::conversation::Editor;
use belay_history::conversation::active::{self, ActiveConversations};
use belay_history::conversation::named_files::was_written;
use belay_history::drift::{self, Drift};
use belay_history::lifecycle::{self, State};
use belay_history::repo::Repo;
use belay_history::scan::{self, ScanPurpose, ScanSinceStep};
use belay_history::spare_copy::{self, TimeLimit};
use belay_history::step::{Cause, Reason};
use belay_history::target::TargetRun;
use belay_history::{command, current, record, step_lock};
use belay_spare::ignored::Attribution;
use belay_store::Run;
use belay_worktree::{Change, Entry};
use jiff::Timestamp;

use crate::Result;

/// How long after a tool's end its hook may come.
pub(super) const HOOK_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum AfterBurst {
    Done,
    /// A tool may have made the burst and ended. Its hook is about to tell.
    AskAgain,
}

/// Who makes the edits that happen now.
pub(super) fn editor(repo: &Repo) -> Result<Editor> {
    Ok(active::load(repo)?.editor())
}

/// Takes a step for a burst, at whose start `editor_then` made the edits, if that is known.
pub(super) fn after_burst(repo: &Repo, editor_then: Option<Editor>) -> Result<AfterBurst> {
    let run = current::find_run(repo, &repo.worktree.head()?)?;
    // A first scan writes nothing and holds no lock, in case the project is being deleted.
    let since_step = scan::since_last_step(repo, run.as_ref(), ScanPurpose::Reading)?;
    let Some(run) = run.filter(|_| has_new_content(&since_step)) else {
        return Ok(AfterBurst::Done);
    };
    let conversations = active::load(repo)?;
    let Some(editor_then) = editor_then.filter(|then| *then == conversations.editor()) else {
        return Ok(AfterBurst::AskAgain);
    };
    if !is_for_a_step(repo, &run, &conversations, &since_step, editor_then)? {
        return Ok(AfterBurst::Done);
    }
    if is_unsure(repo, &conversations, &since_step) {
        return Ok(AfterBurst::AskAgain);
    }
    let (cause, attribution) = match editor_then {
        Editor::Command => (Cause::DuringTool, Attribution::Anything),
        Editor::Person | Editor::Unknown => (Cause::Edit, Attribution::Nobody),
    };
    let lock = step_lock::lock_for_step(repo)?;
    // Another process may have reported a tool, or changed files, since the first scan.
    let mut conversations = active::load(repo)?;
    if conversations.editor() != editor_then {
        return Ok(AfterBurst::AskAgain);
    }
    let since_step = scan::since_last_step(
        repo,
        Some(&run),
        ScanPurpose::attributing(&lock, attribution, &[]),
    )?;
    if conversations.editor() != editor_then || is_unsure(repo, &conversations, &since_step) {
        return Ok(AfterBurst::AskAgain);
    }
    if is_for_a_step(repo, &run, &conversations, &since_step, editor_then)?
        || since_step.ignored.count > 0
    {
        let current = record::ensure_step(
            repo,
            &mut conversations,
            TargetRun::Existing(run),
            since_step,
            cause.into(),
        )?;
        spare_copy::update(repo, &current.since_step.scan.repositories, TimeLimit::None);
    }
    Ok(AfterBurst::Done)
}

/// Whether edits that look like the person's may be those of a tool whose hook is yet to come. An approved tool can be
/// so quick that it is never seen to run.
fn is_unsure(repo: &Repo, conversations: &ActiveConversations, since_step: &ScanSinceStep) -> bool {
    let since = Timestamp::now().checked_sub(HOOK_DELAY).unwrap_or_default();
    let is_recent = |change: &Change| was_written(repo.root(), &change.path, since..Timestamp::MAX);
    conversations.has_asked()
        && conversations.editor() == Editor::Person
        && since_step.scan.changes.iter().any(is_recent)
}

/// Whether a file has content that no step holds. A step of deletions alone would protect nothing, and
/// would have `recover` bring back a project that is half deleted.
fn has_new_content(since_step: &ScanSinceStep) -> bool {
    since_step
        .scan
        .changes
        .iter()
        .any(|change| change.after != Entry::Absent)
}

fn is_for_a_step(
    repo: &Repo,
    run: &Run,
    conversations: &ActiveConversations,
    since_step: &ScanSinceStep,
    editor: Editor,
) -> Result<bool> {
    let Some((last, _)) = &since_step.previous else {
        return Ok(false);
    };
    let head = &since_step.head;
    let changes = &since_step.scan.changes;
    // A tool that waits for approval is about to overwrite the person's edits, whatever they did with git meanwhile.
    let is_at_risk = editor == Editor::Person && conversations.has_open_call();
    let is_head_kept = (last.commit, last.branch()) == (head.commit, head.branch.as_deref());
    let is_git_at_rest = (is_head_kept || is_at_risk)
        && repo.worktree.operation().is_none()
        && !repo.worktree.is_index_locked();
    // A hook tells the person of what is skipped, and a recorder takes its own steps.
    let is_left_to_others = changes
        .iter()
        .any(|change| matches!(change.after, Entry::Skipped(_)))
        || !command::running_commands(repo, run)?.is_empty()
        || belay_store::Store::has_intents(repo.store().dir());
    if !has_new_content(since_step)
        || !is_git_at_rest
        || is_left_to_others
        || lifecycle::state(repo, run, last)? != State::Open
    {
        return Ok(false);
    }
    Ok(match editor {
        Editor::Command => true,
        Editor::Unknown => false,
        Editor::Person if is_at_risk => true,
        Editor::Person => {
            // A person's own work begins no run, and the next brief must still see discarded work.
            let is_attended = active::has_turn_under_way(repo)?
                || !run.is_hidden && active::has_living_agent(repo)?;
            let (drift, reasons) = drift::drift(repo, since_step)?;
            is_attended
                && (drift != Drift::Diverged
                    || reasons
                        .iter()
                        .all(|reason| matches!(reason, Reason::FilesChanged | Reason::Detached)))
        }
    })
}

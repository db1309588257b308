//! The step after a burst of edits. It is taken only where it is certain whose they are, and where it
//! takes nothing away from the next hook, which has the rest.

use belay_history::conversation::Editor;
use belay_history::conversation::active::{self, ActiveConversations};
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
use belay_worktree::Entry;

use crate::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum AfterBurst {
    Done,
    /// A command has begun or ended since the burst began. Its hook is about to tell whose it was.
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
    if conversations.editor() != editor_then {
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
    let is_git_at_rest = (last.commit, last.branch()) == (head.commit, head.branch.as_deref())
        && repo.worktree.operation().is_none()
        && !repo.worktree.is_index_locked();
    // A hook tells the person of what is skipped, and a recorder takes its own steps.
    let is_left_to_others = changes
        .iter()
        .any(|change| matches!(change.after, Entry::Skipped(_)))
        || conversations.is_editing(changes)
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
        Editor::Person => {
            // A person's own work begins no run, and the next brief must still see discarded work.
            let is_at_work = conversations.has_open_call() || active::has_turn_under_way(repo)?;
            let is_attended = is_at_work || !run.is_hidden && active::has_living_agent(repo)?;
            let (drift, reasons) = drift::drift(repo, since_step)?;
            is_attended
                && (drift != Drift::Diverged
                    || reasons
                        .iter()
                        .all(|reason| matches!(reason, Reason::FilesChanged | Reason::Detached)))
        }
    })
}

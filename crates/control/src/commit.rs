//! Committing a task's work. The kernel sees a commit that a git hook refuses as a failed check, so
//! it goes back to the author within the usual bounds.

use belay_history::redaction;
use belay_history::step::Cause;
use belay_history::{current, pinned_step, work};
use belay_records::Digest;
use belay_records::internal::text::list;
use belay_worktree::RepoPath;

use crate::history::{Entry, ItemHistory, RefusedCommit};
use crate::item::OpenItem;
use crate::role::RoleBackend;
use crate::{Error, Result, base, run_evidence, secret_check};

/// The name of the failed check that stands for a refused commit.
pub(crate) const CHECK: &str = "belay:commit";
/// How many bytes from the end of a hook's output are kept.
const OUTPUT_KEPT: usize = 8 << 10;

/// Commits the task's work through the user's hooks, unless it has a secret or a conflict. Returns
/// whether there was anything to commit. `trailers` are lines to follow the message.
pub(crate) fn commit(item: &OpenItem<'_>, message: &str, trailers: &[String]) -> Result<bool> {
    let repo = &item.repo;
    let history = item.history()?;
    secret_check::require_none(repo, &item.run, &history)?;
    let unresolved = base::unresolved(repo, &history)?;
    if !unresolved.is_empty() {
        return Err(Error::usage(
            format!("conflicts are left in {}", list(&unresolved)),
            "Resolve the conflicts.",
        ));
    }
    // A person's branch gets a commit only from `land`, which merges the default branch into it.
    if let Some(branch) = history.task_branch()
        && !current::is_on_task_branch(repo, branch)?
    {
        return Err(Error::usage(
            format!("the worktree has left the branch {branch}"),
            "Switch back to it.",
        ));
    }
    // Git would conclude someone else's merge with its conflict markers in it.
    let is_merging = base::is_merging(repo, &history);
    if let Some(operation) = repo.worktree.operation().filter(|_| !is_merging) {
        return Err(belay_history::Error::OperationInProgress(operation).into());
    }
    let scan = pinned_step::take(repo, Cause::Checkpoint)?.since_step.scan;
    if !is_merging && work::uncommitted_work(repo, &scan).is_empty() {
        return Ok(false);
    }
    let mut except = work::uncommitted_reports(repo, &scan);
    // Git would take a linked worktree inside this one for a submodule.
    let roots = repo.worktree.all_roots();
    let inside = roots.iter().flat_map(|root| root.strip_prefix(repo.root()));
    except.extend(inside.filter_map(|path| RepoPath::new(path.as_os_str().as_encoded_bytes())));

    // Taken before the hooks run: after one that mends files and fails, a second try may pass.
    let content =
        run_evidence::current_fingerprint(repo, &item.run, item.baseline)?.content(|_| true);
    let whole = format!("{}\n\n{}", message.trim(), trailers.join("\n"));
    let committed = repo.worktree.commit_all(&whole, &except);
    if let Err(belay_worktree::Error::CommitRefused(output)) = &committed {
        let output = redaction::redact(repo, output)?;
        let start = output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_KEPT));
        item.record(&Entry::CommitRefused(RefusedCommit {
            content,
            message: message.to_owned(),
            output: output[start..].to_owned(),
        }))?;
    }
    committed?;
    pinned_step::take(repo, Cause::Commit)?;
    Ok(true)
}

/// Commits what a check, a hook or a crash has left uncommitted.
pub(crate) fn commit_leftovers(item: &OpenItem<'_>, history: &ItemHistory) -> Result<bool> {
    let message = if base::is_merging(&item.repo, history) {
        base::merge_message(&item.repo)?
    } else {
        from_template(item, "Commit what was left uncommitted")
    };
    commit(
        item,
        &message,
        &Vec::from_iter(author_trailer(item, history)),
    )
}

/// The refused commit that was to hold `content`, which is still uncommitted.
pub(crate) fn refusal_of(history: &ItemHistory, content: Digest) -> Option<&RefusedCommit> {
    history
        .refused_commit
        .as_ref()
        .filter(|refused| refused.content == content)
}

/// The message that the repository's template makes of `subject`.
pub(crate) fn from_template(item: &OpenItem<'_>, subject: &str) -> String {
    let template = item.settings.base.drive().commit_message.as_deref();
    template
        .unwrap_or("{subject}")
        .replace("{slug}", item.slug().as_str())
        .replace("{subject}", subject)
}

/// The trailer that names the agent, or else the role, which wrote the item's change.
pub(crate) fn author_trailer(item: &OpenItem<'_>, history: &ItemHistory) -> Option<String> {
    let role = history.author.as_ref()?;
    let agent = item
        .settings
        .role(role)
        .ok()
        .and_then(|role| match &role.backend {
            RoleBackend::Program(program) => program.agent,
            RoleBackend::Council { .. } => None,
        });
    Some(format!(
        "Assisted-by: {}",
        agent.map_or(role.as_str(), |agent| agent.as_str())
    ))
}

pub(crate) fn for_author(refused: &RefusedCommit) -> String {
    format!(
        "{}\n\nThe message was:\n{}\n\nThe hook printed:\n{}",
        include_str!("../prompts/refused-commit.md").trim(),
        refused.message,
        refused.output
    )
}

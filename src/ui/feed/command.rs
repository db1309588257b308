//! Chooses the shell command that the feed suggests for an item.

use std::path::{Path, PathBuf};

use belay_control::{ItemName, Row};
use belay_records::internal::control::{Choice, Presence, Reason};

const ID_SHOWN: usize = 12;
const WHOLE_ID: usize = 64;

/// Each choice of `belay answer`, with its help text.
pub const CHOICES: [(Choice, &str); 13] = [
    (
        Choice::RenewAllowance,
        "Count attempts, rounds, jobs and cost afresh",
    ),
    (
        Choice::Approve,
        "Accept what is asked about, such as a protected change or a review, as it is now",
    ),
    (
        Choice::Admit,
        "Let `belay drive` work on it, and run its code",
    ),
    (Choice::Revise, "Send it back to its author, with --message"),
    (
        Choice::ResolveGate,
        "Say that the work may go on after a resume gate",
    ),
    (
        Choice::Merge,
        "Have `belay drive` merge the pull request, if its head stays as it is",
    ),
    (Choice::Hold, "Stop the controller's work on it"),
    (Choice::EndHold, "Let it go on"),
    (Choice::Pause, "Stop the controller's work on every item"),
    (Choice::EndPause, "Let them go on"),
    (
        Choice::Close,
        "Give it up. Its files, branch and steps stay",
    ),
    (
        Choice::FixTheSource,
        "You will mend the cause yourself; this says how",
    ),
    (Choice::SplitTheChange, "You will make it smaller yourself"),
];

/// The command to type in the folder `here` to move the item on. Returns `None` if there is none,
/// as while the item moves by itself.
pub fn command(row: &Row, here: &Path) -> Option<String> {
    let slug = row.name.word();
    let is_on_forge = matches!(row.name, ItemName::Number(_));
    let is_handed_over = row.facts.author.is_some() && !is_on_forge;
    let there = row.root.as_ref().filter(|root| !is_within(here, root));
    let there = there
        .map(|root| format!(" -C {}", quoted(&path_from(here, root).to_string_lossy())))
        .unwrap_or_default();
    let belay = format!("belay{there}");
    let git = format!("git{there}");
    let drive = match is_handed_over {
        _ if row.is_shared() => "belay drive --team".to_owned(),
        true => format!("belay drive --run {slug}"),
        false => "belay drive".to_owned(),
    };
    let is_answer = |choice: &&Choice| is_recorded(**choice) && **choice != Choice::Close;
    if let Some(choice) = row
        .view
        .decision_required
        .iter()
        .flat_map(|asked| &asked.choices)
        .find(is_answer)
    {
        // Admitting takes the whole id: an outside author could craft two commits with one prefix.
        let shown = if *choice == Choice::Admit {
            WHOLE_ID
        } else {
            ID_SHOWN
        };
        let at = row
            .seen_id(*choice)
            .map(|mark| format!(" --seen {mark:.shown$}"));
        let item = if *choice == Choice::EndPause {
            "all"
        } else {
            &slug
        };
        return Some(format!(
            "belay answer {item} {choice}{}",
            at.unwrap_or_default()
        ));
    }
    Some(match row.view.reason {
        Reason::Closed | Reason::Merged | Reason::RunActive | Reason::AuthorAtWork => return None,
        Reason::NotServed => format!("belay review --pr {slug}"),
        Reason::NotReady => format!("belay answer {slug} admit"),
        Reason::ForgeUnread => "belay next".to_owned(),
        _ if is_settled_on_forge(row) => return None,
        _ if is_on_forge && row.decision.act.is_some() => drive,
        Reason::SetAside | Reason::WorktreeMissing => match (row.facts.presence, &row.branch) {
            (Presence::Missing, Some(branch)) if let Some(dir) = &row.task_dir => {
                format!(
                    "git worktree add -f {} {}",
                    quoted(&path_from(here, dir).to_string_lossy()),
                    quoted(branch)
                )
            }
            (Presence::Missing, _) if is_handed_over => format!("belay answer {slug} close"),
            (Presence::Missing, _) => format!("belay --run {slug} fork last DIR"),
            (_, Some(branch)) if row.is_on_other_branch => {
                format!("{git} switch {}", quoted(branch))
            }
            _ => format!("{belay} start {slug}"),
        },
        Reason::AuthorInterrupted | Reason::IntentUndeclared => format!("{belay} resume"),
        Reason::RecordingBroken => format!("{belay} doctor"),
        Reason::NoEvidence => format!("{belay} review"),
        Reason::CheckSkipped | Reason::CheckUnreadable => format!("{belay} check"),
        Reason::RunUnreadable | Reason::ReviewUnreadable => format!("{belay} doctor"),
        Reason::OperationInProgress => format!("{git} status"),
        Reason::Uncommitted if !row.root.as_ref()?.join(".git").exists() => return None,
        Reason::Unmerged if row.facts.presence != Presence::Present && row.is_on_other_branch => {
            format!(
                "{git} switch {} && belay land {slug}",
                quoted(row.branch.as_ref()?)
            )
        }
        Reason::Converged
            if row.is_shared()
                || row.facts.forge.is_some()
                || row.branch == row.base
                || row.branch.is_none() =>
        {
            format!("{belay} close")
        }
        Reason::Converged | Reason::Unmerged => format!("belay land {slug}"),
        Reason::BehindBase | Reason::Conflict if !row.facts.is_task && !is_on_forge => {
            match (row.view.reason, &row.facts.forge) {
                (Reason::BehindBase, None) => format!("belay land {slug}"),
                _ => format!("{git} merge {}", quoted(row.base.as_ref()?)),
            }
        }
        Reason::Uncommitted if row.decision.act.is_none() => {
            // Git would take an agent's worktree for a submodule.
            let root = row.root.as_ref()?;
            let worktrees = belay_agents::profiles().filter_map(|agent| agent.worktrees_dir);
            let excluded: String = worktrees
                .filter(|dir| root.join(dir).is_dir())
                .map(|dir| format!(" ':/!{dir}'"))
                .collect();
            let except = if excluded.is_empty() {
                excluded
            } else {
                format!(" -- :/{excluded}")
            };
            format!("{git} add -A{except} && {git} commit")
        }
        Reason::ChecksMissing if !is_handed_over && !is_on_forge => format!("{belay} check"),
        Reason::CheckFailed | Reason::CheckFlaky | Reason::FindingsOpen
            if !is_on_forge && !row.is_shared() =>
        {
            format!("belay drive --run {slug}")
        }
        _ if row.view.decision_required.is_none()
            || row.view.reason == Reason::EnvironmentFault =>
        {
            drive
        }
        _ => format!("belay answer {slug} close"),
    })
}

/// Whether only something done on the forge, and no local command, can move the item on.
fn is_settled_on_forge(row: &Row) -> bool {
    use Reason::*;
    let is_of_status = row.facts.forge.as_ref().is_some_and(|forge| {
        forge
            .statuses
            .iter()
            .any(|status| row.view.evidence.contains(&status.name))
    });
    match row.view.reason {
        CheckSkipped | CheckUnreadable => is_of_status,
        CheckFailed | CheckFlaky | Conflict | FindingsOpen | Uncommitted => {
            matches!(row.name, ItemName::Number(_)) && row.facts.author.is_none()
        }
        StatusFailed => row.decision.admit.is_none(),
        Draft | NotWritable | AwaitingStatuses | ChangesRequested | AuthorUnnamed => true,
        _ => row
            .facts
            .forge
            .as_ref()
            .is_some_and(|forge| forge.first_gap().is_some()),
    }
}

/// Lists the other choices of the row's question, besides the one that `command` gives.
pub fn other_choices(row: &Row, command: &str) -> Option<String> {
    let answer = format!("belay answer {} ", row.name.word());
    let given = command
        .strip_prefix(&answer)
        .and_then(|rest| rest.split(' ').next());
    let choices = row
        .view
        .decision_required
        .iter()
        .flat_map(|asked| &asked.choices);
    let others = choices.filter(|choice| is_recorded(**choice) && Some(choice.as_str()) != given);
    let others = Vec::from_iter(others.map(|choice| choice.as_str())).join(", ");
    (!others.is_empty()).then(|| {
        format!(
            "(or {}{others})",
            if given.is_some() { "" } else { &answer }
        )
    })
}

/// Whether Belay stores `choice` as an answer. The other choices are work for the person to do.
pub fn is_recorded(choice: Choice) -> bool {
    !matches!(choice, Choice::FixTheSource | Choice::SplitTheChange)
}

/// Whether `here` is in the worktree at `root`, and not in another one nested inside it.
fn is_within(here: &Path, root: &Path) -> bool {
    here.ancestors()
        .find(|dir| *dir == root || dir.join(".git").exists())
        == Some(root)
}

/// `path` relative to `here`, if that is shorter, and otherwise as it is.
pub fn path_from(here: &Path, path: &Path) -> PathBuf {
    let relative = here.ancestors().enumerate().find_map(|(up, dir)| {
        Some(Path::new(&"../".repeat(up)).join(path.strip_prefix(dir).ok()?))
    });
    relative
        .filter(|relative| relative.as_os_str().len() < path.as_os_str().len())
        .unwrap_or_else(|| path.to_owned())
}

/// Quotes `word` for a shell, if it needs that.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}

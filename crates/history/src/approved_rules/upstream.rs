//! Telling an agent's own change to the rules from one that its pull, merge or checkout brought.

use std::collections::{BTreeSet, HashSet};

use belay_worktree::{Ancestry, GitId, HeadLogPosition};

use crate::config::FILE_NAME;
use crate::config::rules::{Rules, RulesFile};
use crate::repo::Repo;
use crate::{Result, committed_text, lifecycle};

/// The keys of the rules whose state in `now` came from commits that HEAD has reached since
/// `since`. Commits that were made in this worktree during that time do not count.
pub(super) fn keys_from_upstream(
    repo: &Repo,
    since: HeadLogPosition,
    now: &Rules,
) -> Result<BTreeSet<String>> {
    let worktree = &repo.worktree;
    let moves = worktree.head_moves_since(since);
    let old = moves.first().and_then(|first| first.from);
    let (Some(old), Some(last)) = (old, moves.last()) else {
        return Ok(BTreeSet::new());
    };
    let made = moves.iter().filter(|step| step.made_commit());
    let made: HashSet<_> = made.map(|step| step.to).collect();
    let is_switch = moves.iter().any(|step| step.is_checkout());

    let mut keys = BTreeSet::new();
    let mut visited = HashSet::new();
    let mut pending = vec![last.to];
    while let Some(id) = pending.pop() {
        if !visited.insert(id) || id == old {
            continue;
        }
        if made.contains(&id) {
            pending.extend(worktree.parents(id)?);
            continue;
        }
        // Going back in the branch's own history drops a rule as an edit would.
        let is_older = worktree.ancestry(Some(id), Some(old))? == Ancestry::Descends;
        let base = if is_switch && (!is_older || is_default_tip(repo, id)?) {
            Some(old)
        } else {
            worktree.merge_base(old, id)?
        };
        let theirs = committed(repo, id)?;
        let before = base.map(|base| committed(repo, base)).transpose()?;
        let (Some(theirs), Some(before)) = (theirs.rules(), before.and_then(|file| file.rules()))
        else {
            continue;
        };
        let changed = before.keys().chain(theirs.keys());
        let changed = changed.filter(|key| before.get(*key) != theirs.get(*key));
        keys.extend(
            changed
                .filter(|key| theirs.get(*key) == now.get(*key))
                .cloned(),
        );
    }
    Ok(keys)
}

fn is_default_tip(repo: &Repo, id: GitId) -> Result<bool> {
    let trunk = lifecycle::default_branch(repo)?;
    Ok(trunk.is_some_and(|trunk| trunk.tips.iter().any(|tip| tip.id == id)))
}

pub(super) fn committed(repo: &Repo, id: GitId) -> Result<RulesFile> {
    let at = Some(("a commit", repo.worktree.commit(id)?));
    let text = committed_text::text_at(repo, at, FILE_NAME);
    Ok(RulesFile::of(text.map(|(_, text)| text)))
}

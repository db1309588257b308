//! Pairing a forge's items with local runs, so that each piece of work is one row.

use belay_forge::Since;
use belay_history::repo::Repo;
use belay_history::{overview, redaction};
use belay_records::internal::control::{Choice, Read, RoleName};
use belay_store::Run;
use belay_worktree::{Ancestry, GitId};

use super::goal::goal_of;
use super::item::ForgeItem;
use super::ledger::Event;
use super::read::OpenItems;
use super::{Link, Problem, worktree};
use crate::history::{Entry, ItemHistory, TaskTerms};
use crate::item::present;
use crate::settings::Settings;
use crate::undecided::UndecidedItem;
use crate::{Controller, ItemName, Result, survey, undecided};

/// Returns why the forge's lists are not whole, and the runs of items that are no longer served.
pub(crate) fn join_forge(
    controller: &Controller,
    undecided_items: &mut Vec<UndecidedItem>,
    reads: &mut Vec<Read>,
    only: &[ItemName],
    is_driving: bool,
) -> Result<(Option<Problem>, Vec<Run>)> {
    let is_number = |name: &ItemName| matches!(name, ItemName::Number(_));
    if controller.link.is_none() && !only.iter().any(is_number) {
        return Ok((None, Vec::new()));
    }
    let reader = controller.reader()?;
    let ages = controller.forge_cache.ages();
    let OpenItems {
        mut remotes,
        reads: lists,
        problem,
    } = reader.board(ages.lists());
    reads.extend(lists);
    let is_named = |remote: &ForgeItem| {
        only.iter().any(|name| match name {
            ItemName::Number(number) => remote.is_numbered(*number),
            ItemName::Run(slug) => {
                let mut named = undecided_items
                    .iter()
                    .filter(|undecided| undecided.is_called(name));
                *slug == remote.slug()
                    || named.any(|undecided| {
                        undecided
                            .run()
                            .is_some_and(|run| run.branch == Some(remote.branch()))
                    })
            }
        })
    };
    remotes.retain(|remote| only.is_empty() || is_named(remote));
    // `drive` does nothing for other people's pull requests, and a job has few requests to spend.
    let is_wanted = |remote: &ForgeItem| {
        let mut runs = undecided_items.iter().filter_map(UndecidedItem::run);
        !is_driving || runs.any(|run| run.branch == Some(remote.branch()))
    };
    reader.fill_all(&mut remotes, is_wanted, &|remote: &ForgeItem| -> Since {
        ages.of(remote)
    });

    let mut joined = Vec::new();
    for mut remote in remotes {
        let served = remote
            .is_served
            .then(|| served_item(controller, reader.link, &remote, undecided_items))
            .transpose()?
            .flatten();
        if let Some(own) = local_item(&controller.repo, &remote, undecided_items)? {
            own.remote = Some(remote);
            continue;
        }
        let item = remote.name(reader.link.name());
        let mut undecided = UndecidedItem {
            item: item.clone(),
            ..served.unwrap_or_else(|| UndecidedItem::of(item))
        };
        if remote.is_served && remote.problem.is_none() {
            add_forge_entries(controller, reader.link, &remote, &mut undecided)?;
        }
        remote.problem = remote
            .problem
            .take()
            .or_else(|| controller.forge_cache.refusal(&remote));
        joined.push(UndecidedItem {
            remote: Some(remote),
            ..undecided
        });
    }
    let is_whole = problem.is_none() && only.is_empty();
    let is_abandoned = |undecided: &UndecidedItem| is_whole && undecided.history.origin().is_some();
    let abandoned = undecided_items
        .iter()
        .filter(|undecided| is_abandoned(undecided))
        .filter_map(UndecidedItem::run)
        .cloned()
        .collect();
    undecided_items.retain(|undecided| !is_abandoned(undecided) || undecided.is_claimed);
    undecided_items.extend(joined);
    Ok((problem, abandoned))
}

/// Takes it out of `readings`, which lack it once it is sealed.
fn served_item(
    controller: &Controller,
    link: &Link,
    remote: &ForgeItem,
    undecided_items: &mut Vec<UndecidedItem>,
) -> Result<Option<UndecidedItem>> {
    let slug = remote.slug();
    if controller.repo.store().run_named(&slug)?.is_none() {
        return Ok(None);
    }
    let undecided =
        survey::undecided_item(controller, overview::run_called(&controller.repo, &slug)?)?;
    let is_ours = match &undecided.history.terms {
        Some(terms) => terms.origin == Some(remote.origin(link.name())),
        // A crash can come between opening it and saying what it is for.
        None => undecided
            .run()
            .and_then(|run| controller.repo.root_of(&run.worktree))
            .is_some_and(|root| root.ends_with(slug.as_str())),
    };
    undecided_items.retain(|other| !(is_ours && other.is_called(&ItemName::Run(slug.clone()))));
    Ok(is_ours.then_some(undecided))
}

/// A person's run on the pull request's branch, if that is where the work now stands.
fn local_item<'a>(
    repo: &Repo,
    remote: &ForgeItem,
    undecided_items: &'a mut Vec<UndecidedItem>,
) -> Result<Option<&'a mut UndecidedItem>> {
    let branch = remote
        .pull
        .as_ref()
        .filter(|pull| !pull.is_from_fork)
        .map(|pull| &pull.branch);
    let is_on_it = |undecided: &UndecidedItem| {
        undecided.remote.is_none()
            && undecided.history.origin().is_none()
            && branch.is_some()
            && undecided
                .run()
                .is_some_and(|run| run.branch.as_ref() == branch)
    };
    let Some((position, run)) = undecided_items
        .iter()
        .rposition(is_on_it)
        .and_then(|position| Some((position, undecided_items[position].run()?)))
    else {
        return Ok(None);
    };
    let is_here = undecided::open_worktree_of(repo, run).is_ok_and(|site| {
        site.is_some_and(|(_, checked_out)| checked_out.run.as_ref() == Some(&run.slug))
    });
    let is_ahead = !has_all_of(repo, remote, run)?;
    let stands_here = if remote.is_served {
        is_here && (is_ahead || undecided_items[position].history.author.is_some())
    } else {
        is_here || is_ahead
    };
    if !stands_here {
        undecided_items.remove(position);
    }
    Ok(undecided_items.get_mut(position).filter(|_| stands_here))
}

/// Whether all of the run's work has been pushed to the pull request.
fn has_all_of(repo: &Repo, remote: &ForgeItem, run: &Run) -> Result<bool> {
    let (worktree, Some(commit)) = (repo.worktree(), worktree::committed_work(repo, run)?) else {
        return Ok(false);
    };
    let head = remote
        .head
        .as_ref()
        .and_then(|head| head.parse::<GitId>().ok())
        .filter(|head| worktree.has_commit(*head));
    let fetched = || {
        Some(
            worktree
                .revision(&format!("refs/remotes/origin/{}", remote.branch()))?
                .id,
        )
    };
    Ok(worktree.ancestry(Some(commit), head.or_else(fetched))? == Ancestry::Descends)
}

/// Belay edits only what has the label, and cannot push to a fork.
fn author_for(settings: &Settings, remote: &ForgeItem) -> Option<RoleName> {
    settings
        .author()
        .filter(|_| remote.is_labelled && !remote.is_from_fork())
}

fn add_forge_entries(
    controller: &Controller,
    link: &Link,
    remote: &ForgeItem,
    UndecidedItem {
        history,
        forge_entries,
        ..
    }: &mut UndecidedItem,
) -> Result<()> {
    let usual_dir = || {
        controller
            .worktrees_dir()
            .join(remote.slug().as_str())
            .to_string_lossy()
            .into_owned()
    };
    let terms = TaskTerms {
        goal: redaction::redact(&controller.repo, &goal_of(&remote.source))?,
        criteria: Vec::new(),
        branch: remote.own_branch(),
        dir: history
            .terms
            .as_ref()
            .map_or_else(usual_dir, |terms| terms.dir.clone()),
        origin: Some(remote.origin(link.name())),
    };
    let mut add = |history: &mut ItemHistory, entry: Entry| {
        history.add(entry.clone());
        forge_entries.push(entry);
    };
    if history.terms.as_ref() != Some(&terms) {
        add(history, Entry::Served { terms });
    }
    let answered = |choice| Entry::Answered {
        choice,
        approval: None,
        question: None,
        at: present(),
    };
    match author_for(&controller.settings, remote) {
        author if author == history.author => {}
        Some(author) => add(
            history,
            Entry::HandedOver {
                author,
                terms: None,
            },
        ),
        None => add(history, answered(Choice::Close)),
    }
    let moved_at = history.moved_at;
    if remote.is_held() != history.is_held {
        add(
            history,
            answered(if remote.is_held() {
                Choice::Hold
            } else {
                Choice::EndHold
            }),
        );
    }
    history.moved_at = moved_at;
    for learnt in remote
        .ledger
        .events
        .iter()
        .cloned()
        .chain(remote.unheeded().map(Event::Reply))
    {
        if !history.knows(&learnt) {
            add(history, Entry::Learnt { learnt });
        }
    }
    for objection in &remote.ledger.objections {
        if !history.objections.contains(objection) {
            add(history, Entry::Objected(objection.clone()));
        }
    }
    Ok(())
}

//! Pairing a forge's items with local runs, so that each piece of work is one row.

use belay_forge::Since;
use belay_history::repo::Repo;
use belay_history::{overview, redaction};
use belay_records::Slug;
use belay_records::internal::control::{Choice, Read, RoleName};
use belay_records::internal::text::printable;
use belay_store::Run;
use belay_worktree::{Ancestry, GitId};

use super::undecided::UndecidedItem;
use super::{survey, undecided};
use crate::error::forge_problem::Problem;
use crate::forge::goal::goal_of;
use crate::forge::item::ForgeItem;
use crate::forge::link::Link;
use crate::forge::read::OpenItems;
use crate::forge::worktree;
use crate::history::ledger::Event;
use crate::history::{ChangeRequest, Entry, ItemHistory, REQUEST_LIMIT, TaskTerms};
use crate::item::current_time;
use crate::settings::Settings;
use crate::{Controller, ItemName, Result};

/// Adds the forge's items to `undecided_items`. Returns why the forge's lists are incomplete, if
/// they are, and the runs of items that are no longer served.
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
        mut forge_items,
        reads: lists,
        problem,
    } = reader.open_items(ages.lists());
    reads.extend(lists);
    let is_named = |forge_item: &ForgeItem| {
        only.iter().any(|name| match name {
            ItemName::Number(number) => forge_item.is_numbered(*number),
            ItemName::Run(slug) => {
                let mut named = undecided_items
                    .iter()
                    .filter(|undecided| undecided.is_called(name));
                *slug == forge_item.slug()
                    || named.any(|undecided| {
                        undecided
                            .run()
                            .is_some_and(|run| run.branch == Some(forge_item.branch()))
                    })
            }
        })
    };
    forge_items.retain(|forge_item| only.is_empty() || is_named(forge_item));
    // `drive` does nothing for other people's pull requests, and a CI token has few requests.
    let is_wanted = |forge_item: &ForgeItem| {
        let mut runs = undecided_items.iter().filter_map(UndecidedItem::run);
        !is_driving || runs.any(|run| run.branch == Some(forge_item.branch()))
    };
    reader.fill_all(
        &mut forge_items,
        is_wanted,
        &|forge_item: &ForgeItem| -> Since { ages.of(forge_item) },
    );

    let mut joined = Vec::new();
    for mut forge_item in forge_items {
        let served = forge_item
            .is_served
            .then(|| served_item(controller, reader.link, &forge_item, undecided_items))
            .transpose()?
            .flatten();
        if let Some(own) = local_item(&controller.repo, &forge_item, undecided_items)? {
            own.forge_item = Some(forge_item);
            continue;
        }
        let item = forge_item.name(reader.link.name());
        let mut undecided = UndecidedItem {
            item: item.clone(),
            ..served.unwrap_or_else(|| UndecidedItem::of(item))
        };
        if forge_item.is_served && forge_item.problem.is_none() {
            add_forge_entries(controller, reader.link, &forge_item, &mut undecided)?;
        }
        forge_item.problem = forge_item
            .problem
            .take()
            .or_else(|| controller.forge_cache.refusal(&forge_item));
        joined.push(UndecidedItem {
            forge_item: Some(forge_item),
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

/// Finds Belay's own run for a served item, and removes it from `undecided_items`. It is looked up
/// by name, since a sealed run is not among the open ones.
fn served_item(
    controller: &Controller,
    link: &Link,
    forge_item: &ForgeItem,
    undecided_items: &mut Vec<UndecidedItem>,
) -> Result<Option<UndecidedItem>> {
    // A task that Belay has opened a pull request for keeps its name, which is that of its branch.
    let of_task = forge_item
        .branch()
        .parse::<Slug>()
        .ok()
        .filter(|_| !forge_item.is_from_fork());
    for slug in of_task.into_iter().chain([forge_item.slug()]) {
        if let Some(found) =
            served_item_called(controller, link, forge_item, slug, undecided_items)?
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

fn served_item_called(
    controller: &Controller,
    link: &Link,
    forge_item: &ForgeItem,
    slug: Slug,
    undecided_items: &mut Vec<UndecidedItem>,
) -> Result<Option<UndecidedItem>> {
    if controller.repo.store().run_named(&slug)?.is_none() {
        return Ok(None);
    }
    let undecided =
        survey::undecided_item(controller, overview::overview_of(&controller.repo, &slug)?)?;
    let is_ours = match &undecided.history.terms {
        Some(terms) => terms.origin == Some(forge_item.origin(link.name())),
        // A crash can come between opening the run and recording its terms.
        None => undecided
            .run()
            .and_then(|run| controller.repo.root_of(&run.worktree))
            .is_some_and(|root| slug == forge_item.slug() && root.ends_with(slug.as_str())),
    };
    undecided_items.retain(|other| !(is_ours && other.is_called(&ItemName::Run(slug.clone()))));
    Ok(is_ours.then_some(undecided))
}

/// Finds a person's run on the pull request's branch, if the latest work is in that run. An
/// outdated one is removed from `undecided_items`.
fn local_item<'a>(
    repo: &Repo,
    forge_item: &ForgeItem,
    undecided_items: &'a mut Vec<UndecidedItem>,
) -> Result<Option<&'a mut UndecidedItem>> {
    let branch = forge_item
        .pull
        .as_ref()
        .filter(|pull| !pull.is_from_fork)
        .map(|pull| &pull.branch);
    let is_on_it = |undecided: &UndecidedItem| {
        undecided.forge_item.is_none()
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
    let is_here = undecided::open_worktree_of(repo, run).is_ok_and(|opened| {
        opened.is_some_and(|(_, checked_out)| checked_out.run.as_ref() == Some(&run.slug))
    });
    let is_ahead = !is_fully_pushed(repo, forge_item, run)?;
    let undecided = &undecided_items[position];
    let is_current = if undecided.is_unmerged() && !undecided.history.is_task() {
        // What is left to do for closed work is on its pull request.
        false
    } else if forge_item.is_served {
        is_here && (is_ahead || undecided.history.author.is_some())
    } else {
        is_here || is_ahead
    };
    if !is_current {
        undecided_items.remove(position);
    }
    Ok(undecided_items.get_mut(position).filter(|_| is_current))
}

/// Whether all of the run's work has been pushed to the pull request.
fn is_fully_pushed(repo: &Repo, forge_item: &ForgeItem, run: &Run) -> Result<bool> {
    let (worktree, Some(commit)) = (repo.worktree(), worktree::committed_work(repo, run)?) else {
        return Ok(false);
    };
    let head = forge_item
        .head
        .as_ref()
        .and_then(|head| head.parse::<GitId>().ok())
        .filter(|head| worktree.has_commit(*head));
    let fetched = || {
        Some(
            worktree
                .revision(&format!("refs/remotes/origin/{}", forge_item.branch()))?
                .id,
        )
    };
    Ok(worktree.ancestry(Some(commit), head.or_else(fetched))? == Ancestry::Descends)
}

/// The author for an item. Belay edits only labelled items, and cannot push to a fork.
fn author_for(
    settings: &Settings,
    forge_item: &ForgeItem,
    of_task: Option<RoleName>,
) -> Option<RoleName> {
    of_task
        .or(settings.author())
        .filter(|_| forge_item.is_labelled && !forge_item.is_from_fork())
}

fn add_forge_entries(
    controller: &Controller,
    link: &Link,
    forge_item: &ForgeItem,
    UndecidedItem {
        history,
        forge_entries,
        ..
    }: &mut UndecidedItem,
) -> Result<()> {
    let default_dir = || {
        controller
            .worktrees_dir()
            .join(forge_item.slug().as_str())
            .to_string_lossy()
            .into_owned()
    };
    let terms = TaskTerms {
        goal: redaction::redact(&controller.repo, &goal_of(&forge_item.source))?,
        criteria: Vec::new(),
        branch: forge_item.own_branch(),
        dir: history
            .terms
            .as_ref()
            .map_or_else(default_dir, |terms| terms.dir.clone()),
        origin: Some(forge_item.origin(link.name())),
    };
    let mut add = |history: &mut ItemHistory, entry: Entry| {
        history.add(entry.clone());
        forge_entries.push(entry);
    };
    // A pull request that began as a task keeps the task's terms and author.
    let is_from_task = history
        .terms
        .as_ref()
        .is_some_and(|own| own.branch != terms.branch);
    if !is_from_task && history.terms.as_ref() != Some(&terms) {
        add(history, Entry::Served { terms });
    }
    let answered = |choice| Entry::Answered {
        choice,
        approval: None,
        question: None,
        at: current_time(),
    };
    match author_for(
        &controller.settings,
        forge_item,
        history.author.clone().filter(|_| is_from_task),
    ) {
        author if author == history.author => {}
        Some(author) => {
            let checks_alone = history.checks_alone;
            add(
                history,
                Entry::HandedOver {
                    author,
                    terms: None,
                    checks_alone,
                },
            )
        }
        None => add(history, answered(Choice::Close)),
    }
    let moved_at = history.moved_at;
    if forge_item.is_held() != history.is_held {
        add(
            history,
            answered(if forge_item.is_held() {
                Choice::Hold
            } else {
                Choice::EndHold
            }),
        );
    }
    history.moved_at = moved_at;
    for learnt in forge_item
        .ledger
        .events
        .iter()
        .cloned()
        .chain(forge_item.unapplied_replies().map(Event::Reply))
    {
        if !history.knows(&learnt) {
            add(history, Entry::Learnt { learnt });
        }
    }
    for request in forge_item.requests() {
        if history.author.is_some() && history.requests.iter().all(|known| known.id != request.id) {
            let text = redaction::redact(
                &controller.repo,
                &printable(&request.text.replace("\r\n", "\n")),
            )?;
            let text = text[..text.floor_char_boundary(REQUEST_LIMIT)].to_owned();
            add(history, Entry::Requested(ChangeRequest { text, ..request }));
        }
    }
    if let (None, Some(summary)) = (&history.public_summary, &forge_item.ledger.summary) {
        add(
            history,
            Entry::Summarized {
                public_summary: summary.clone(),
            },
        );
    }
    for objection in &forge_item.ledger.objections {
        if !history.objections.contains(objection) {
            add(history, Entry::Objected(objection.clone()));
        }
    }
    Ok(())
}

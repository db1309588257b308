//! An item of the feed, with what it takes to put it in words.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use belay_history::overview;
use belay_history::repo::Repo;
use belay_records::internal::control::{Decision, Facts, Item, JobRecord, Path, ViewItem};
use belay_records::internal::text::one_line;
use belay_records::{InvalidValue, Slug};
use belay_store::Run;

use crate::facts::ChangeFacts;
use crate::forge::{Checkout, ForgeItem};
use crate::history::{Entry, ItemHistory};
use crate::undecided::{ItemDetails, UndecidedItem};
use crate::{Controller, Result};

const TITLE_LIMIT: usize = 300;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ItemName {
    Run(Slug),
    /// Of a pull request or an issue.
    Number(u64),
}

pub struct Row {
    pub name: ItemName,
    pub view: ViewItem,
    pub facts: Facts,
    pub decision: Decision,
    pub root: Option<PathBuf>,
    pub branch: Option<String>,
    /// Where the controller opened its worktree.
    pub task_dir: Option<PathBuf>,
    /// Its worktree has another branch checked out.
    pub is_on_other_branch: bool,
    pub last_run: Option<JobRecord>,
    /// The last Role's words, or why something failed. The kernel never saw it.
    pub detail: String,
    pub(crate) run: Option<Run>,
    pub(crate) history: ItemHistory,
    pub(crate) seen: Option<ChangeFacts>,
    pub(crate) remote: Option<ForgeItem>,
    pub(crate) checkout: Option<Checkout>,
    pub(crate) forge_entries: Vec<Entry>,
}

impl ItemName {
    /// For a command line, where `#` would begin a comment.
    pub fn word(&self) -> String {
        match self {
            Self::Run(slug) => slug.to_string(),
            Self::Number(number) => number.to_string(),
        }
    }
}

impl fmt::Display for ItemName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(slug) => slug.fmt(f),
            Self::Number(number) => write!(f, "#{number}"),
        }
    }
}

/// Bare digits can be a slug too; [`Controller::meant_by`] says which.
impl FromStr for ItemName {
    type Err = InvalidValue;

    fn from_str(text: &str) -> std::result::Result<Self, InvalidValue> {
        let number = text
            .strip_prefix('#')
            .and_then(|digits| digits.parse().ok());
        number.map_or_else(
            || text.parse().map(Self::Run),
            |number| Ok(Self::Number(number)),
        )
    }
}

impl Row {
    /// Of the run that holds its files here, if one does.
    pub fn slug(&self) -> Option<&Slug> {
        self.run.as_ref().map(|run| &run.slug)
    }

    /// Whether a team's workers drive it.
    pub fn is_shared(&self) -> bool {
        self.history.is_shared
    }

    /// The kernel wants a job or an act for it.
    pub(crate) fn is_wanted(&self) -> bool {
        self.decision.admit.is_some() || self.decision.act.is_some()
    }

    /// `None` for a person's own run, even if it has a pull request.
    pub(crate) fn on_forge(&self) -> Option<&ForgeItem> {
        self.remote
            .as_ref()
            .filter(|_| matches!(self.name, ItemName::Number(_)))
    }
}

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

pub(crate) fn row_of(
    repo: &Repo,
    mut view: ViewItem,
    (undecided, details, decision): (UndecidedItem, ItemDetails, Decision),
) -> Result<Row> {
    let last_run = undecided.records().pop();
    let UndecidedItem {
        open,
        history,
        remote,
        forge_entries,
        ..
    } = undecided;
    let run = open.map(|open| open.run);
    let name = match &view.item {
        Item::Run { slug, .. } => ItemName::Run(slug.clone()),
        Item::PullRequest { number, .. } | Item::Issue { number, .. } => ItemName::Number(*number),
    };
    let title = match (&remote, &history.terms, &run) {
        (Some(remote), ..) => Some(remote.item.title.clone()),
        (_, Some(terms), _) if history.is_task() => Some(terms.goal.clone()),
        (.., Some(run)) => overview::title(repo, run)?,
        (.., None) => None,
    };
    view.untrusted.title = title.map(|title| one_line(&title, TITLE_LIMIT));
    view.url = remote
        .as_ref()
        .and_then(|remote| remote.item.url.parse().ok());
    view.worktree = details
        .root
        .as_ref()
        .map(|root| Path::from_text(&root.to_string_lossy()));
    let of_act = Some(history.act_detail.clone()).filter(|detail| !detail.is_empty());
    Ok(Row {
        name,
        view,
        facts: details.facts,
        decision,
        root: details.root,
        branch: history
            .task_branch()
            .map(str::to_owned)
            .or(run.as_ref().and_then(|run| run.branch.clone())),
        task_dir: history
            .terms
            .as_ref()
            .map(|terms| PathBuf::from(&terms.dir)),
        is_on_other_branch: details.is_on_other_branch,
        last_run,
        detail: details
            .problem
            .or(of_act)
            .or(history.runs.last().map(|run| run.detail.clone()))
            .unwrap_or_default(),
        seen: details.seen,
        checkout: details.checkout,
        run,
        history,
        remote,
        forge_entries,
    })
}

//! One row of the feed.

use std::path::PathBuf;

use belay_history::overview;
use belay_history::repo::Repo;
use belay_records::Slug;
use belay_records::internal::control::{
    Act, Decision, Facts, Item, JobRecord, Path, Token, ViewItem,
};
use belay_records::internal::text::one_line;
use belay_store::Run;

use super::forge_facts::Checkout;
use super::undecided::{ItemDetails, UndecidedItem};
use crate::Result;
use crate::facts::ChangeFacts;
use crate::forge::item::{ForgeItem, claim_name};
use crate::history::{Entry, ItemHistory};
use crate::item_name::ItemName;

const TITLE_LIMIT: usize = 300;

/// One item of the feed, with its facts, its decision and the details needed to display it.
pub struct Row {
    pub name: ItemName,
    pub view: ViewItem,
    pub facts: Facts,
    pub decision: Decision,
    pub root: Option<PathBuf>,
    pub branch: Option<String>,
    /// Where the controller opened its worktree.
    pub task_dir: Option<PathBuf>,
    /// Whether its worktree has another branch checked out.
    pub is_on_other_branch: bool,
    /// The name of the default branch.
    pub base: Option<String>,
    pub last_job: Option<JobRecord>,
    /// The last role's final message, or why something failed. The kernel never sees this text.
    pub detail: String,
    pub(crate) run: Option<Run>,
    pub(crate) history: ItemHistory,
    pub(crate) change_facts: Option<ChangeFacts>,
    pub(crate) forge_item: Option<ForgeItem>,
    pub(crate) checkout: Option<Checkout>,
    pub(crate) forge_entries: Vec<Entry>,
    /// The statuses that the forge reports or the repository requires, as they are spelt there.
    pub(crate) status_names: Vec<String>,
}

impl Row {
    /// The slug of the item's local run, if it has one.
    pub fn slug(&self) -> Option<&Slug> {
        self.run.as_ref().map(|run| &run.slug)
    }

    /// The names of `tokens` for a reader. A status of the forge has its own spelling.
    pub fn names_of<'a>(&'a self, tokens: impl IntoIterator<Item = &'a Token>) -> Vec<&'a str> {
        let name = |token: &'a Token| {
            let mut names = self.status_names.iter();
            names
                .find(|name| Token::from_text(name) == *token)
                .map_or(token.as_str(), String::as_str)
        };
        tokens.into_iter().map(name).collect()
    }

    /// Whether a team's workers drive it.
    pub fn is_shared(&self) -> bool {
        self.history.is_shared
    }

    /// Whether the decision starts a job or an act.
    pub(crate) fn is_wanted(&self) -> bool {
        self.decision.admit.is_some() || self.decision.act.is_some()
    }

    /// The row's pull request or issue. It is `None` for a person's run, even with a pull request.
    pub(crate) fn on_forge(&self) -> Option<&ForgeItem> {
        self.forge_item
            .as_ref()
            .filter(|_| matches!(self.name, ItemName::Number(_)))
    }
}

pub(crate) fn row_of(
    repo: &Repo,
    mut view: ViewItem,
    undecided: UndecidedItem,
    details: ItemDetails,
    decision: Decision,
) -> Result<Row> {
    let last_job = undecided.records().pop();
    let UndecidedItem {
        open,
        history,
        forge_item,
        forge_entries,
        ..
    } = undecided;
    let run = open.map(|open| open.run);
    let name = match &view.item {
        Item::Run { slug, .. } => ItemName::Run(slug.clone()),
        Item::PullRequest { number, .. } | Item::Issue { number, .. } => ItemName::Number(*number),
    };
    let title = match (&forge_item, &history.terms, &run) {
        (Some(forge_item), ..) => Some(forge_item.item.title.clone()),
        (_, Some(terms), _) if history.is_task() => Some(terms.goal.clone()),
        (.., Some(run)) => overview::title(repo, run)?,
        (.., None) => None,
    };
    view.untrusted.title = title.map(|title| one_line(&title, TITLE_LIMIT));
    view.url = forge_item
        .as_ref()
        .and_then(|forge_item| forge_item.item.url.parse().ok());
    view.worktree = details
        .root
        .as_ref()
        .map(|root| Path::from_text(&root.to_string_lossy()));
    let of_act = Some(history.act_detail.clone()).filter(|detail| !detail.is_empty());
    let reported = forge_item
        .iter()
        .flat_map(|item| &item.statuses)
        .map(|status| &status.name);
    let required = repo.config.forge.required.iter().flatten();
    Ok(Row {
        status_names: reported.chain(required).cloned().collect(),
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
        base: repo.worktree.default_branch(),
        last_job,
        detail: details
            .problem
            .or(of_act)
            .or(history.jobs.last().map(|job| job.detail.clone()))
            .unwrap_or_default(),
        change_facts: details.change_facts,
        checkout: details.checkout,
        run,
        history,
        forge_item,
        forge_entries,
    })
}

impl Row {
    /// The decided act, if the controller does it between passes instead of in a work thread.
    pub(crate) fn forge_action(&self) -> Option<Act> {
        self.decision
            .act
            .filter(|act| matches!(act, Act::CheckOut | Act::Publish | Act::Seal | Act::Merge))
    }

    pub(crate) fn forge_claim(&self) -> Option<String> {
        self.on_forge().map(claim_name)
    }
}

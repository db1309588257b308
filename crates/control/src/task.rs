//! Handing work to the controller: a new task, or a run that exists.

use std::collections::BTreeMap;
use std::path::PathBuf;

use belay_agents::HeadlessAgent;
use belay_council::Alias;
use belay_history::lifecycle::State;
use belay_history::redaction::text_screen::TextScreen;
use belay_history::{overview, redaction, steps};
use belay_records::Slug;
use belay_records::internal::control::RoleName;
use belay_review::base::Baseline;
use belay_review::prepare;
use belay_review::request::ReviewSubject;

use crate::history::{Entry, ItemHistory, TaskTerms};
use crate::role::{Role, RoleBackend, council};
use crate::team::tasks;
use crate::{Controller, Error, Result, task_worktree};

/// The role that is to write a change.
#[derive(Debug, Clone)]
pub struct Author {
    pub role: RoleName,
    /// Whether it is merely the first agent on PATH, since nobody named one.
    pub is_found: bool,
    /// Whether its work is judged by checks alone, since there is no model to review it.
    pub checks_alone: bool,
}

/// Chooses the author: `named`, or else the one that `run` was handed to, the user's, the
/// repository's, or the first agent on PATH.
pub fn choose_author(
    controller: &Controller,
    named: Option<RoleName>,
    run: Option<&Slug>,
) -> Result<Author> {
    let settings = &controller.settings;
    let root = controller.repo.root();
    if !settings.base.is_on_default_branch() {
        return Err(Error::NoDefaultBranch);
    }
    let earlier = run
        .map(|slug| {
            ItemHistory::of(
                &controller.repo,
                &overview::overview_of(&controller.repo, slug)?.run,
            )
        })
        .transpose()?;
    // A review that was due when the work was handed over stays due.
    let was_reviewed = earlier
        .as_ref()
        .is_some_and(|history| history.is_handed_over() && !history.checks_alone);
    let has_no_model = matches!(
        found_models(controller, &RoleName::council()),
        Err(Error::Review(belay_review::Error::NoModel {
            is_configured: false,
            ..
        }))
    );
    let checks_alone =
        has_no_model && !was_reviewed && controller.repo.config.review.require.is_none();
    let chosen = named
        .or(earlier.and_then(|history| history.author))
        .or(settings.author());
    let usable = |name: RoleName| match &settings
        .role_among("author", &name, Role::is_author)?
        .backend
    {
        RoleBackend::Program(program) if program.locate(root).is_none() => Err(Error::NoProgram {
            role: name,
            program: program.name.clone(),
        }),
        _ => Ok(name),
    };
    let declared = || {
        let authors = settings
            .roles
            .iter()
            .filter(|role| role.is_author())
            .map(Role::name);
        authors
            .filter(|name| name.as_str().parse::<HeadlessAgent>().is_err())
            .cloned()
            .collect()
    };
    let found = || {
        HeadlessAgent::ALL
            .into_iter()
            .find_map(|agent| usable(agent.profile().agent.into()).ok())
            .ok_or_else(|| Error::NoAuthor(declared()))
    };
    Ok(Author {
        is_found: chosen.is_none(),
        checks_alone,
        role: chosen.map_or_else(found, usable)?,
    })
}

/// The models that the council `role` would use although nobody configured them, and where each is.
/// It fails if the council could not run.
pub fn found_models(controller: &Controller, role: &RoleName) -> Result<BTreeMap<Alias, String>> {
    let role = controller.settings.role(role)?;
    if matches!(role.backend, RoleBackend::Program(_)) {
        return Ok(BTreeMap::new());
    }
    let goal = Some(String::from("The task."));
    let request = council::request(
        role,
        ReviewSubject::Change { base: None },
        goal,
        controller.settings.kernel.bounds.max_cost_usd,
        Baseline::Local,
    );
    Ok(prepare::plan_review(&controller.repo, &request)?.offered)
}

/// Whether this worktree has uncommitted work, which a new task would not get.
pub fn has_uncommitted_work(controller: &Controller) -> Result<bool> {
    task_worktree::has_uncommitted_work(&controller.repo)
}

/// Checks a task's goal and criteria before [`open_task`], without opening anything.
pub fn validate_task(controller: &Controller, goal: &str, criteria: &[String]) -> Result<()> {
    task_worktree::validate_task(&controller.repo, goal)?;
    for command in criteria {
        let refuse = |cause, hint| Err(belay_history::Error::usage(cause, hint).into());
        if command.trim().is_empty() {
            return refuse(
                "an empty --accept would always pass",
                "Give the command that shows the task done.",
            );
        } else if redaction::redact(&controller.repo, command)? != *command {
            return refuse(
                "--accept has a secret in it, and is stored",
                "Have the command read it from a variable.",
            );
        }
    }
    Ok(())
}

/// Opens a task in a new worktree, hands it to `author`, and returns its slug and folder.
///
/// `criteria` are commands that must pass besides the declared checks. The task is called `name`,
/// or `goal` if that is itself a valid name. The names in `taken` are avoided.
pub fn open_task(
    controller: &Controller,
    goal: &str,
    name: Option<&Slug>,
    criteria: &[String],
    author: &Author,
    taken: &[Slug],
) -> Result<(Slug, PathBuf)> {
    let repo = &controller.repo;
    let parent = controller.worktrees_dir();
    // Two controllers must not pick one name.
    let _lock = repo
        .store()
        .lock("open a task", std::time::Duration::from_secs(600))?;
    let bare_name = TextScreen::new(repo)?.redact(goal).parse().ok();
    let slug = task_worktree::open_task(repo, goal, name.or(bare_name.as_ref()), &parent, taken)?;
    let dir = parent.join(slug.as_str());
    let named = |(command, number): (&String, u32)| {
        Some((format!("accept:{number}").parse().ok()?, command.clone()))
    };
    let terms = TaskTerms {
        branch: slug.to_string(),
        dir: dir.to_string_lossy().into_owned(),
        goal: redaction::redact(repo, goal)?,
        origin: None,
        criteria: criteria.iter().zip(1..).filter_map(named).collect(),
    };
    let entry = Entry::HandedOver {
        author: author.role.clone(),
        terms: Some(terms),
        checks_alone: author.checks_alone,
    };
    let run = overview::overview_of(repo, &slug)?.run;
    if controller.team_worker.is_some() {
        steps::append(repo, &run, &Entry::Shared)?;
    }
    steps::append(repo, &run, &entry)?;
    tasks::share_task(controller, &slug)?;
    Ok((slug, dir))
}

/// Hands a run over, so that the controller may start `author` in its worktree.
pub fn hand_over(controller: &Controller, slug: &Slug, author: &Author) -> Result<()> {
    let open = overview::overview_of(&controller.repo, slug)?;
    let history = ItemHistory::of(&controller.repo, &open.run)?;
    if open.state != State::Open && !(open.is_unmerged && history.terms.is_some()) {
        return Err(Error::NotOpen(slug.clone()));
    }
    if let Some(origin) = history.origin() {
        return Err(Error::OfForge(origin.clone()));
    }
    if history.is_shared {
        return Err(Error::Shared(slug.clone()));
    }
    if (history.author.as_ref(), history.checks_alone) != (Some(&author.role), author.checks_alone)
    {
        steps::append(
            &controller.repo,
            &open.run,
            &Entry::HandedOver {
                author: author.role.clone(),
                terms: None,
                checks_alone: author.checks_alone,
            },
        )?;
    }
    Ok(())
}

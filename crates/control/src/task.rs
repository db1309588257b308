//! Handing work to the controller: a new task, or a run that exists.

use std::collections::BTreeMap;
use std::path::PathBuf;

use belay_council::Alias;
use belay_records::Slug;
use belay_records::internal::Agent;
use belay_records::internal::control::RoleName;
use belay_runs::text::one_line;
use belay_runs::{CheckState, ReviewSubject, State, TextScreen, Workspace};
use belay_store::Kind;

use crate::history::{Entry, History, Terms};
use crate::role::{Means, Role, council};
use crate::{Controller, Error, Result};

#[derive(Debug, Clone)]
pub struct Author {
    pub role: RoleName,
    /// Nobody named it: it is the first agent on PATH.
    pub is_found: bool,
}

impl Controller {
    /// `named`, else the one that `run` was handed to, the user's, the repository's or one on PATH.
    pub fn choose_author(&self, named: Option<RoleName>, run: Option<&Slug>) -> Result<Author> {
        let (settings, root) = (&self.settings, self.workspace.root());
        if !settings.base.is_on_default_branch() {
            return Err(Error::NoDefaultBranch);
        }
        let earlier = run
            .map(|slug| History::of(&self.workspace, &self.workspace.run_called(slug)?.run))
            .transpose()?;
        let chosen = named
            .or(earlier.and_then(|history| history.author))
            .or(settings.author());
        let usable = |name: RoleName| match &settings
            .role_among("author", &name, Role::is_author)?
            .means
        {
            Means::Program(program) if program.locate(root).is_none() => Err(Error::NoProgram {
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
                .filter(|name| name.as_str().parse::<Agent>().is_err())
                .cloned()
                .collect()
        };
        let found = || {
            Agent::ALL
                .into_iter()
                .find_map(|agent| usable(agent.into()).ok())
                .ok_or_else(|| Error::NoAuthor(declared()))
        };
        Ok(Author {
            is_found: chosen.is_none(),
            role: chosen.map_or_else(found, usable)?,
        })
    }

    /// Fails if `role` is a council that could not sit. Returns the models that nobody named, and where each is.
    pub fn found_models(&self, role: &RoleName) -> Result<BTreeMap<Alias, String>> {
        let role = self.settings.role(role)?;
        if matches!(role.means, Means::Program(_)) {
            return Ok(BTreeMap::new());
        }
        let goal = Some(String::from("The task."));
        let request = council::request(
            role,
            ReviewSubject::Change { base: None },
            goal,
            self.settings.kernel.bounds.max_cost_usd,
        );
        Ok(self.workspace.plan_review(&request)?.offered)
    }

    pub fn has_uncommitted_work(&self) -> Result<bool> {
        Ok(self.workspace.has_uncommitted_work()?)
    }

    /// Beside the repository, where no tool of the project looks.
    pub fn worktrees_dir(&self) -> PathBuf {
        let main = self.workspace.main_root();
        let name = main.file_name().unwrap_or_default();
        let home = |path: &PathBuf| Some(std::env::home_dir()?.join(path.strip_prefix("~").ok()?));
        match &self.settings.own.worktrees {
            Some(dir) => home(dir).unwrap_or_else(|| main.join(dir)).join(name),
            None => main.with_added_extension("tasks"),
        }
    }

    /// Refuses what [`Self::open_task`] would, without opening anything.
    pub fn vet_task(&self, goal: &str, criteria: &[String]) -> Result<()> {
        self.workspace.vet_task(goal)?;
        for command in criteria {
            let refuse = |cause, hint| Err(belay_runs::Error::usage(cause, hint).into());
            if command.trim().is_empty() {
                return refuse(
                    "an empty --accept would always pass",
                    "Give the command that shows the task done.",
                );
            } else if self.workspace.redact(command)? != *command {
                return refuse(
                    "--accept has a secret in it, and is stored",
                    "Have the command read it from a variable.",
                );
            }
        }
        Ok(())
    }

    /// `criteria` are commands that must pass besides the declared checks. The task is called `name`,
    /// or `goal` if that is itself a name.
    pub fn open_task(
        &self,
        goal: &str,
        name: Option<&Slug>,
        criteria: &[String],
        author: &RoleName,
        taken: &[Slug],
    ) -> Result<(Slug, PathBuf)> {
        let (workspace, parent) = (&self.workspace, self.worktrees_dir());
        // Two controllers must not pick one name.
        let _turn = workspace
            .store()
            .lock("open a task", std::time::Duration::from_secs(600))?;
        let bare_name = TextScreen::new(workspace)?.redact(goal).parse().ok();
        let slug = workspace.open_task(goal, name.or(bare_name.as_ref()), &parent, taken)?;
        let dir = parent.join(slug.as_str());
        let named = |(command, number): (&String, u32)| {
            Some((format!("accept:{number}").parse().ok()?, command.clone()))
        };
        let terms = Terms {
            branch: slug.to_string(),
            dir: dir.to_string_lossy().into_owned(),
            goal: workspace.redact(goal)?,
            origin: None,
            criteria: criteria.iter().zip(1..).filter_map(named).collect(),
        };
        let entry = Entry::HandedOver {
            author: author.clone(),
            terms: Some(terms),
        };
        let run = workspace.run_called(&slug)?.run;
        if self.crew.is_some() {
            workspace.append(&run, Kind::Control, &Entry::Shared)?;
        }
        workspace.append(&run, Kind::Control, &entry)?;
        self.share(&slug)?;
        Ok((slug, dir))
    }

    /// From here on, the controller may start `author` in the run's worktree.
    pub fn hand_over(&self, slug: &Slug, author: &RoleName) -> Result<()> {
        let open = self.workspace.run_called(slug)?;
        if open.state != State::Open {
            return Err(Error::NotOpen(slug.clone()));
        }
        let history = History::of(&self.workspace, &open.run)?;
        if let Some(origin) = history.origin() {
            return Err(Error::OfForge(origin.clone()));
        }
        if history.is_shared {
            return Err(Error::Shared(slug.clone()));
        }
        if history.author.as_ref() != Some(author) {
            self.workspace.append(
                &open.run,
                Kind::Control,
                &Entry::HandedOver {
                    author: author.clone(),
                    terms: None,
                },
            )?;
        }
        Ok(())
    }
}

/// Fails unless every `--accept` command of the current run has passed on the files as they are.
pub fn require_criteria(mut workspace: Workspace) -> Result<()> {
    let slug = workspace.run_summary()?.run;
    let history = History::of(&workspace, &workspace.run_called(&slug)?.run)?;
    if history.criteria().is_empty() {
        return Ok(());
    }
    workspace.adopt(&workspace.base_branch()?, history.criteria());
    for (name, command) in history.criteria() {
        if let Some(check) = workspace.freshness_of(name.as_str())?
            && check.state != CheckState::Passed
        {
            let (command, summary) = (one_line(command, 80), check.summary);
            return Err(Error::NotAccepted {
                slug,
                command,
                summary,
            });
        }
    }
    Ok(())
}

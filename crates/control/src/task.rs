//! Handing work to the controller: a new task, or a run that exists.

use std::collections::BTreeMap;
use std::path::PathBuf;

use belay_council::Alias;
use belay_records::Slug;
use belay_records::internal::Agent;
use belay_records::internal::control::RoleName;
use belay_runs::text::one_line;
use belay_runs::{CheckState, Repo, ReviewSubject, State, TextScreen};
use belay_store::EntryKind;

use crate::history::{Entry, ItemHistory, TaskTerms};
use crate::role::{Role, RoleBackend, council};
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
        let (settings, root) = (&self.settings, self.repo.root());
        if !settings.base.is_on_default_branch() {
            return Err(Error::NoDefaultBranch);
        }
        let earlier = run
            .map(|slug| ItemHistory::of(&self.repo, &self.repo.run_called(slug)?.run))
            .transpose()?;
        let chosen = named
            .or(earlier.and_then(|history| history.author))
            .or(settings.author());
        let usable = |name: RoleName| match &settings
            .role_among("author", &name, Role::is_author)?
            .backend
        {
            RoleBackend::Program(program) if program.locate(root).is_none() => {
                Err(Error::NoProgram {
                    role: name,
                    program: program.name.clone(),
                })
            }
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
        if matches!(role.backend, RoleBackend::Program(_)) {
            return Ok(BTreeMap::new());
        }
        let goal = Some(String::from("The task."));
        let request = council::request(
            role,
            ReviewSubject::Change { base: None },
            goal,
            self.settings.kernel.bounds.max_cost_usd,
        );
        Ok(self.repo.plan_review(&request)?.offered)
    }

    pub fn has_uncommitted_work(&self) -> Result<bool> {
        Ok(self.repo.has_uncommitted_work()?)
    }

    /// Beside the repository, where no tool of the project looks.
    pub fn worktrees_dir(&self) -> PathBuf {
        let main = self.repo.main_root();
        let name = main.file_name().unwrap_or_default();
        let home = |path: &PathBuf| Some(std::env::home_dir()?.join(path.strip_prefix("~").ok()?));
        match &self.settings.own.worktrees {
            Some(dir) => home(dir).unwrap_or_else(|| main.join(dir)).join(name),
            None => main.with_added_extension("tasks"),
        }
    }

    /// Refuses what [`Self::open_task`] would, without opening anything.
    pub fn vet_task(&self, goal: &str, criteria: &[String]) -> Result<()> {
        self.repo.vet_task(goal)?;
        for command in criteria {
            let refuse = |cause, hint| Err(belay_runs::Error::usage(cause, hint).into());
            if command.trim().is_empty() {
                return refuse(
                    "an empty --accept would always pass",
                    "Give the command that shows the task done.",
                );
            } else if self.repo.redact(command)? != *command {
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
        let (repo, parent) = (&self.repo, self.worktrees_dir());
        // Two controllers must not pick one name.
        let _turn = repo
            .store()
            .lock("open a task", std::time::Duration::from_secs(600))?;
        let bare_name = TextScreen::new(repo)?.redact(goal).parse().ok();
        let slug = repo.open_task(goal, name.or(bare_name.as_ref()), &parent, taken)?;
        let dir = parent.join(slug.as_str());
        let named = |(command, number): (&String, u32)| {
            Some((format!("accept:{number}").parse().ok()?, command.clone()))
        };
        let terms = TaskTerms {
            branch: slug.to_string(),
            dir: dir.to_string_lossy().into_owned(),
            goal: repo.redact(goal)?,
            origin: None,
            criteria: criteria.iter().zip(1..).filter_map(named).collect(),
        };
        let entry = Entry::HandedOver {
            author: author.clone(),
            terms: Some(terms),
        };
        let run = repo.run_called(&slug)?.run;
        if self.team_worker.is_some() {
            repo.append(&run, EntryKind::Control, &Entry::Shared)?;
        }
        repo.append(&run, EntryKind::Control, &entry)?;
        self.share(&slug)?;
        Ok((slug, dir))
    }

    /// From here on, the controller may start `author` in the run's worktree.
    pub fn hand_over(&self, slug: &Slug, author: &RoleName) -> Result<()> {
        let open = self.repo.run_called(slug)?;
        if open.state != State::Open {
            return Err(Error::NotOpen(slug.clone()));
        }
        let history = ItemHistory::of(&self.repo, &open.run)?;
        if let Some(origin) = history.origin() {
            return Err(Error::OfForge(origin.clone()));
        }
        if history.is_shared {
            return Err(Error::Shared(slug.clone()));
        }
        if history.author.as_ref() != Some(author) {
            self.repo.append(
                &open.run,
                EntryKind::Control,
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
pub fn require_criteria(mut repo: Repo) -> Result<()> {
    let slug = repo.run_summary()?.run;
    let history = ItemHistory::of(&repo, &repo.run_called(&slug)?.run)?;
    if history.criteria().is_empty() {
        return Ok(());
    }
    repo.adopt(&repo.base_branch()?, history.criteria());
    for (name, command) in history.criteria() {
        if let Some(check) = repo.freshness_of(name.as_str())?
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

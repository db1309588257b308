//! Which run a command is about, and the name of a new one.

use belay_records::{Bundle, DocumentKind, Slug};
use belay_store::Run;
use belay_worktree::{Ancestry, Commit, GitId, Head, Snapshot};

use crate::{Error, Repo, Result, State};

/// How many branches, each created from the last, a run is followed through.
const BRANCH_CHAIN: usize = 8;

impl Repo {
    /// The run named by `--run`, else the one that belongs to this worktree and branch. Never
    /// one that was only imported.
    pub(crate) fn find_run(&self, head: &Head) -> Result<Option<Run>> {
        if let Some(slug) = &self.location.run {
            return match self.store().run_named(slug)? {
                None if !self.is_imported(slug)? => crate::screen::renamed_run(self, slug)?
                    .map(Some)
                    .ok_or_else(|| Error::UnknownRun(slug.clone())),
                run => Ok(run),
            };
        }
        self.run_of_head(head)
    }

    pub(crate) fn run_of_head(&self, head: &Head) -> Result<Option<Run>> {
        let worktree = self.worktree.name();
        // A detached HEAD, as in a rebase, stays with the run that was in use.
        let Some(branch) = &head.branch else {
            return Ok(self.store().latest_run_in(worktree)?);
        };
        match self.store().latest_run_on(worktree, branch)? {
            Some(run) if !self.predates_branch(&run, branch)? => Ok(Some(run)),
            _ => self.inherited_run(branch),
        }
    }

    pub(crate) fn current_run(&self) -> Result<Run> {
        match self.find_run(&self.worktree.head()?)? {
            Some(run) => Ok(run),
            None => Err(self
                .imported_run()?
                .map_or(Error::NoRun, |run| Error::OnlyImported(run.slug))),
        }
    }

    /// The files here say nothing of a run that was pulled.
    pub(crate) fn require_worktree(&self, run: &Run) -> Result<()> {
        match run.is_away() {
            true => Err(Error::RunAway(run.slug.clone())),
            false => Ok(()),
        }
    }

    /// Only one worktree at a time adds to a run, or its steps would alternate between them.
    pub(crate) fn require_here(&self, run: &Run) -> Result<()> {
        self.require_worktree(run)?;
        match run.worktree == self.worktree.name() {
            true => Ok(()),
            false => Err(Error::RunElsewhere(run.slug.clone())),
        }
    }

    /// `--run` can name a run whose work is on another branch, which HEAD says nothing about.
    pub(crate) fn require_on_branch(&self, run: &Run, head: &Head) -> Result<()> {
        if let (Some(ours), Some(here)) = (&run.branch, &head.branch)
            && ours != here
            && self
                .inherited_run(here)?
                .is_none_or(|other| other.id != run.id)
        {
            return Err(Error::RunOnOtherBranch(run.slug.clone()));
        }
        Ok(())
    }

    /// Fails if `--run` names a run of which the files here say nothing.
    pub(crate) fn require_its_files(&self, run: &Run) -> Result<()> {
        if self.location.run.is_none() {
            return Ok(());
        }
        self.require_here(run)?;
        match &self.task_branch {
            Some(branch) if self.is_on_task_branch(branch)? => Ok(()),
            _ => self.require_on_branch(run, &self.worktree.head()?),
        }
    }

    /// For a command that is about to take a step, which would move the run to this branch.
    pub(crate) fn require_named_run_here(&self) -> Result<()> {
        let named = self.location.run.as_ref();
        let run = named.map(|slug| self.store().run_named(slug)).transpose()?;
        run.flatten()
            .map_or(Ok(()), |run| self.require_its_files(&run))
    }

    /// What to type before commands without `--run` are about `run`. `None` if they are already.
    pub(crate) fn way_to(&self, run: &Run) -> Result<Option<String>> {
        if self.location.run.is_none() {
            return Ok(None);
        }
        if self.require_here(run).is_err() {
            return Ok(Some(format!("belay --run {} fork last DIR", run.slug)));
        }
        let quoted = |word: &str| shlex::try_quote(word).map_or(word.to_owned(), Into::into);
        let (head, mut commands) = (self.worktree.head()?, Vec::new());
        if self.is_visited {
            commands.push(format!("cd {}", quoted(&self.root().to_string_lossy())));
        }
        if self.require_on_branch(run, &head).is_err()
            && let Some(branch) = &run.branch
            && !self.worktree.tips(branch)?.is_empty()
        {
            commands.push(format!("git switch {}", quoted(branch)));
        } else if self
            .run_of_head(&head)?
            .is_none_or(|current| current.id != run.id)
        {
            commands.push(format!("belay start {}", run.slug));
        }
        Ok(Some(commands.join(" && ")).filter(|line| !line.is_empty()))
    }

    /// Where the files here say nothing of `run`: the last that are known to be its own.
    pub(crate) fn files_elsewhere(&self, run: &Run) -> Result<Option<Snapshot>> {
        if self.require_its_files(run).is_ok() {
            return Ok(None);
        }
        let last = self.last_step(run)?;
        let branch = run.branch.as_deref().filter(|_| !run.is_away());
        let tips = branch.map(|name| self.worktree.tips(name)).transpose()?;
        Ok(Some(match tips.into_iter().flatten().next() {
            Some(tip)
                if Some(tip) != last.commit
                    || last.branch().is_some_and(|at| Some(at) != branch) =>
            {
                Snapshot::clean(Some(tip))
            }
            _ => self.snapshot(run, &last)?,
        }))
    }

    /// Whether the run was closed on an earlier branch of the same name.
    fn predates_branch(&self, run: &Run, branch: &str) -> Result<bool> {
        Ok(self.closed_at(run)?.is_some_and(|closed| {
            let created = self.worktree.parent_branch(branch);
            created.is_some_and(|(_, created)| created > closed.as_second())
        }))
    }

    /// The open run that began on this feature branch and moved on, if all its work has come back.
    fn returned_run(&self, branch: &str) -> Result<Option<Run>> {
        if !self.is_on_feature_branch(Some(branch)) {
            return Ok(None);
        }
        let head = self.worktree.head()?.commit;
        let is_merged = |commit: Option<Commit>| -> Result<bool> {
            let [old, new] = [commit, head].map(|commit| commit.map(|commit| commit.id));
            Ok(self.worktree.ancestry(old, new)? == Ancestry::Descends)
        };
        for run in self.runs_here()? {
            let first = self.step(&run, 1)?;
            if first.branch() != Some(branch) {
                continue;
            }
            let created = self.worktree.parent_branch(branch);
            let is_namesake = created.is_some_and(|(_, at)| at > first.at().as_second());
            let last = self.last_step(&run)?;
            let has_left_edits = last.checkpoint.fingerprint.git.dirty && last.commit == head;
            let tips = run.branch.as_deref().map(|side| self.worktree.tips(side));
            let tip = tips.transpose()?.into_iter().flatten().next();
            if !is_namesake
                && !has_left_edits
                && is_merged(last.commit)?
                && is_merged(tip.or(last.commit))?
                && self.state(&run, &last)? == State::Open
            {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    /// The open run that was in use where `branch` was created, or that has come back to it.
    fn inherited_run(&self, branch: &str) -> Result<Option<Run>> {
        let Some(latest) = self.store().latest_run_in(self.worktree.name())? else {
            return Ok(None);
        };
        let last = self.last_step(&latest)?;
        // Before the first commit there is no reflog to ask, and only one line of work.
        if last.commit.is_none() && !last.branch().is_some_and(|b| self.worktree.has_branch(b)) {
            return Ok(Some(latest));
        }
        if let Some(run) = self.returned_run(branch)? {
            return Ok(Some(run));
        }
        let mut branch = branch.to_owned();
        for _ in 0..BRANCH_CHAIN {
            let Some((parent, created)) = self.worktree.parent_branch(&branch) else {
                break;
            };
            let candidate = match parent.parse::<GitId>() {
                Ok(_) => last.branch().is_none().then(|| latest.clone()),
                Err(_) => self.store().latest_run_on(self.worktree.name(), &parent)?,
            };
            if let Some(run) = candidate {
                let last = self.last_step(&run)?;
                // A run that went on after the branch was created has stayed where it was.
                let moves =
                    last.at().as_second() <= created && self.state(&run, &last)? == State::Open;
                return Ok(moves.then_some(run));
            }
            branch = parent;
        }
        Ok(None)
    }

    pub(crate) fn is_on_feature_branch(&self, branch: Option<&str>) -> bool {
        branch.is_some() && branch != self.worktree.default_branch().as_deref()
    }

    /// From a feature branch, else the topic of a conversation, the branch or the folder.
    pub(crate) fn wanted_name(&self, head: &Head, topic: Option<&Slug>) -> Slug {
        let branch = head.branch.as_deref();
        let folder = self
            .worktree
            .root()
            .file_name()
            .map(|name| name.to_string_lossy());
        let feature = branch.filter(|_| topic.is_some() && self.is_on_feature_branch(branch));
        let names = [feature, topic.map(Slug::as_str), branch, folder.as_deref()];
        names
            .into_iter()
            .flatten()
            .find_map(Slug::suggest)
            .unwrap_or_default()
    }

    /// `wanted`, or the first numbered form of it, that no run or bundle has.
    pub(crate) fn free_slug(
        &self,
        wanted: &Slug,
        is_taken: impl Fn(&Slug) -> bool,
    ) -> Result<Slug> {
        let (mut slug, mut number) = (wanted.clone(), 1);
        while self.store().run_named(&slug)?.is_some()
            || self.worktree.root().join(Bundle::path(&slug)).exists()
            || self.is_imported(&slug)?
            || self.store().has_imports(DocumentKind::RunBundle, &slug)?
            || is_taken(&slug)
        {
            number += 1;
            slug = wanted.numbered(number);
        }
        Ok(slug)
    }
}

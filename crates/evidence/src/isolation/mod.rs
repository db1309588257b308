//! Making a check run the content of its own checkout, and no other's.
//!
//! Installed packages, links and variables can point at another checkout of the project. Variables
//! are rewritten. For the rest, the command gets a mount namespace in which the other checkout's
//! path shows this one's files. Without one, dependencies are copied with their references
//! rewritten, and a reference that remains voids the result.

mod cargo;
mod checkouts;
mod copy;
mod folders;
mod paths;
mod python;
mod references;
mod view;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use belay_records::Digest;
use belay_worktree::{RepoPath, Scratch, Worktree, ignores_itself};

use self::checkouts::Checkouts;
use self::folders::Role;
use self::references::{Reference, Survey};
use self::view::View;

/// The folder, in a worktree's git folder, for what checks keep between executions.
const STATE: &str = "belay-checks";
/// The file in `STATE` that marks a task's worktree.
const TASK_MARK: &str = "task";
/// Prefixes of folders in `STATE`: writes to a borrowed folder, and a copied Python environment.
const CHANGES: &str = "changes";
const ENVIRONMENT: &str = "environment";

/// Which ignored files of another checkout a checkout uses where it has none of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Borrowing {
    Nothing,
    Dependencies,
    /// Dependencies, data and settings, but never build output.
    AllIgnored,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// The person's own worktree. A check may write to whatever they have made it share.
    Worktree,
    Task,
    Scratch,
}

/// The checkout whose content a command is to run.
#[derive(Clone)]
pub(crate) struct Checkout<'a> {
    /// This checkout, or the one that a scratch checkout was made from.
    worktree: &'a Worktree,
    root: &'a Path,
    kind: Kind,
    borrowing: Borrowing,
    /// Whether the command is a `setup`, which may install into whatever environment is active.
    is_setup: bool,
    /// A folder that lasts as long as the checkout. It need not exist yet.
    state: PathBuf,
}

/// The parts of a command that can refer to other checkouts.
struct Invocation<'a> {
    dir: &'a Path,
    /// The program and its arguments, one on each line.
    text: String,
    variables: BTreeMap<String, String>,
}

/// An ignored file or folder of another checkout, and the free place for it in this one.
struct BorrowedPath {
    source: PathBuf,
    target: PathBuf,
    is_dependencies: bool,
}

/// What a command needs in order to stay in its checkout. Keep it until the command has ended.
#[derive(Default)]
pub(crate) struct Isolation {
    _view: Option<View>,
    _copies: Option<belay_platform::TempFolder>,
    /// The references that could be neither hidden nor rewritten.
    remaining: Vec<Reference>,
    pub borrowed: BorrowedCopies,
}

/// The copies of borrowed data and settings, or the writes to them. They are deleted on drop, so that the next
/// execution in a kept checkout borrows them as they are then.
#[derive(Default)]
pub(crate) struct BorrowedCopies(Vec<PathBuf>);

impl Drop for BorrowedCopies {
    fn drop(&mut self) {
        for path in &self.0 {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        }
    }
}

impl<'a> Checkout<'a> {
    pub fn of_worktree(worktree: &'a Worktree) -> Self {
        let state = worktree.own_git_dir().join(STATE);
        let (kind, borrowing) = if state.join(TASK_MARK).exists() {
            (Kind::Task, Borrowing::Dependencies)
        } else {
            (Kind::Worktree, Borrowing::Nothing)
        };
        Self {
            worktree,
            root: worktree.root(),
            kind,
            borrowing,
            is_setup: false,
            state,
        }
    }

    pub fn of_scratch(source: &'a Worktree, scratch: &'a Scratch, borrowing: Borrowing) -> Self {
        Self {
            worktree: source,
            root: scratch.root(),
            kind: Kind::Scratch,
            borrowing,
            is_setup: false,
            state: scratch.spare_folder(),
        }
    }

    /// Marks `worktree` as a task's, so that its checks borrow the main worktree's dependencies.
    pub fn mark_as_task(worktree: &Worktree) -> io::Result<()> {
        let state = worktree.own_git_dir().join(STATE);
        fs::create_dir_all(&state)?;
        fs::write(state.join(TASK_MARK), "")
    }

    /// This checkout as `setup` needs it: borrowing nothing, so that it can install dependencies.
    pub fn for_setup(&self) -> Self {
        Self {
            is_setup: true,
            borrowing: Borrowing::Nothing,
            ..self.clone()
        }
    }

    /// Whether there is an ignored file to borrow that is no installed dependency.
    pub fn could_borrow_more(&self) -> io::Result<bool> {
        if self.borrowing == Borrowing::AllIgnored {
            return Ok(false);
        }
        let greedy = Self {
            borrowing: Borrowing::AllIgnored,
            ..self.clone()
        };
        let checkouts = Checkouts::around(self)?;
        Ok(greedy.borrowed_paths(&checkouts)?.len() > self.borrowed_paths(&checkouts)?.len())
    }

    /// Sets up `command`, which is to start in `dir`, so that it runs only this checkout's content.
    pub fn isolate(&self, command: &mut Command, dir: &Path) -> io::Result<Isolation> {
        let checkouts = Checkouts::around(self)?;
        let mut invocation = Invocation::of(command, dir);
        let original = invocation.variables.clone();
        let shared_target = cargo::separate_builds(self, &checkouts, &mut invocation);
        // A command may use another checkout's root to get at its ignored files, which a view
        // keeps.
        let text = invocation.text.clone();
        invocation.redirect(&checkouts, |name| self.is_setup || text.contains(name));

        let borrowed_paths = self.borrowed_paths(&checkouts)?;
        let mut survey = Survey::of(&checkouts, &invocation, shared_target.as_deref());
        // Outside a check, Cargo builds the other checkout's files under the same path.
        if survey.references.iter().any(|found| found.is_crate) {
            cargo::separate_fingerprints(self, &mut invocation);
        }
        python::prefer_source(&survey.installed_copies, &mut invocation);
        survey
            .shared
            .extend(self.environments_to_protect(&checkouts, &invocation));
        let mut isolation = Isolation::default();
        match View::enter(self, &checkouts, &survey, &borrowed_paths, command, dir) {
            Ok(view) => isolation._view = view,
            Err(_) => {
                invocation.redirect(&checkouts, |_| self.is_setup);
                isolation._copies =
                    copy::redirect(self, &checkouts, &borrowed_paths, &mut invocation)?;
                let checkouts = Checkouts::around(self)?;
                survey = Survey::of(&checkouts, &invocation, shared_target.as_deref());
                isolation.remaining = survey.into_certain().collect();
            }
        }
        for path in borrowed_paths
            .into_iter()
            .filter(|path| !path.is_dependencies)
        {
            let is_mounted = isolation._view.is_some() && path.source.is_dir();
            isolation.borrowed.0.push(if is_mounted {
                self.state_for(CHANGES, &path.source)
            } else {
                path.target
            });
        }
        let changed = invocation.variables.iter();
        command.envs(changed.filter(|(name, value)| original.get(*name) != Some(value)));
        Ok(isolation)
    }

    /// Whether `command`, run in `dir` as it is, may use files of another checkout.
    pub fn may_stray(&self, command: &Command, dir: &Path) -> io::Result<bool> {
        let checkouts = Checkouts::around(self)?;
        let mut invocation = Invocation::of(command, dir);
        let original = invocation.variables.clone();
        let shared_target = cargo::separate_builds(self, &checkouts, &mut invocation);
        invocation.redirect(&checkouts, |_| false);
        let survey = Survey::of(&checkouts, &invocation, shared_target.as_deref());
        python::prefer_source(&survey.installed_copies, &mut invocation);
        Ok(invocation.variables != original || survey.into_certain().next().is_some())
    }

    /// A folder under `state` for what stands in for `path`.
    fn state_for(&self, purpose: &str, path: &Path) -> PathBuf {
        self.state.join(format!("{purpose}-{}", short_digest(path)))
    }

    /// The active Python environments that a task or a scratch checkout must not write to.
    fn environments_to_protect(
        &self,
        checkouts: &Checkouts<'_>,
        invocation: &Invocation<'_>,
    ) -> Vec<PathBuf> {
        if self.kind == Kind::Worktree {
            return Vec::new();
        }
        let is_at_risk = |folder: &PathBuf| {
            let survey = Survey::of_dependencies(checkouts, folder);
            let was_set_up = [CHANGES, ENVIRONMENT]
                .iter()
                .any(|purpose| self.state_for(purpose, folder).exists());
            self.is_setup
                || was_set_up
                || !survey.references.is_empty()
                || !survey.shared.is_empty()
        };
        let active = python::active_environments(invocation).into_iter();
        active
            .filter(|folder| !folder.starts_with(self.root))
            .filter(is_at_risk)
            .collect()
    }

    /// The other checkout's ignored files and folders that this one lacks and may borrow.
    fn borrowed_paths(&self, checkouts: &Checkouts<'_>) -> io::Result<Vec<BorrowedPath>> {
        if self.borrowing == Borrowing::Nothing {
            return Ok(Vec::new());
        }
        let Some(source_checkout) = checkouts.source_checkout() else {
            return Ok(Vec::new());
        };
        let mut borrowed_paths = Vec::new();
        for path in &source_checkout.listing().ignored {
            let role = source_checkout.role_of(path);
            let is_wanted = match role {
                Role::Dependencies(_) => true,
                Role::Local(_) => self.borrowing == Borrowing::AllIgnored,
                Role::Content | Role::Built => false,
            };
            let source = source_checkout.root.join(path);
            let target = self.root.join(path);
            if is_wanted
                && is_vacant(&target)
                && !checkouts.holds_a_checkout(&source)
                && self.would_ignore(path, &source)?
                && let Ok(source) = source.canonicalize()
            {
                borrowed_paths.push(BorrowedPath {
                    source,
                    target,
                    is_dependencies: matches!(role, Role::Dependencies(_)),
                });
            }
        }
        Ok(borrowed_paths)
    }

    /// Whether git would ignore `path` here. Borrowed files must stay out of a task's change.
    fn would_ignore(&self, path: &Path, source: &Path) -> io::Result<bool> {
        if self.kind == Kind::Scratch || ignores_itself(source) {
            return Ok(true);
        }
        match RepoPath::new(path.as_os_str().as_encoded_bytes()) {
            Some(path) => self
                .worktree
                .ignores_folder(&path)
                .map_err(io::Error::other),
            None => Ok(false),
        }
    }
}

impl Isolation {
    /// Why the command may run other content than that of `root`, as the files are now.
    pub fn refusal_reason(&self, root: &Path) -> Option<String> {
        let mut remaining = self.remaining.iter();
        let reference =
            remaining.find(|found| !checkouts::have_same_files(root, &found.checkout))?;
        // Only the last name: a receipt may be published, and a whole path has the user's in it.
        let other = reference.checkout.file_name().unwrap_or_default().display();
        Some(format!(
            "{} points at the checkout `{other}`, whose files differ, and this system gives no \
             mount namespace to hide it in; install the project in this checkout, as a `setup` \
             can, or make that path relative",
            reference.holder
        ))
    }
}

impl<'a> Invocation<'a> {
    fn of(command: &Command, dir: &'a Path) -> Self {
        let words = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, _)| !is_bookkeeping(name));
        Self {
            dir,
            text: words.join("\n"),
            variables: variables.collect(),
        }
    }

    /// Points the variables at this checkout. `keeps_root` picks those that may go on naming
    /// another's root.
    fn redirect(&mut self, checkouts: &Checkouts<'_>, keeps_root: impl Fn(&str) -> bool) {
        let is_root = |value: &str| {
            let foreign = value
                .starts_with('/')
                .then(|| checkouts.foreign(value.as_ref()));
            foreign
                .flatten()
                .is_some_and(|foreign| foreign.path.as_os_str().is_empty())
        };
        for (name, value) in &mut self.variables {
            if !(cargo::is_build_variable(name) || keeps_root(name) && is_root(value)) {
                *value = checkouts.redirect(value);
            }
        }
    }

    /// The folders on `PATH`.
    fn search_path(&self) -> Vec<PathBuf> {
        let path = self.variables.get("PATH").map_or("", String::as_str);
        let folders = std::env::split_paths(path);
        folders.map(|folder| self.dir.join(folder)).collect()
    }

    fn home(&self) -> Option<PathBuf> {
        self.variables.get("HOME").map(PathBuf::from)
    }
}

/// Variables that say where something happened or is put, and never where code comes from.
fn is_bookkeeping(name: &str) -> bool {
    matches!(name, "_" | "PWD" | "OLDPWD" | "TMPDIR")
        || ["BELAY_", "GIT_", "DIRENV_", "XDG_"]
            .iter()
            .any(|start| name.starts_with(start))
}

/// Whether at most a folder without packages is at `path`, and no link is on the way to it.
fn is_vacant(path: &Path) -> bool {
    let is_direct = |folder: &Path| folder.canonicalize().is_ok_and(|real| real == folder);
    match path.symlink_metadata() {
        Ok(meta) => meta.is_dir() && is_direct(path) && !folders::has_packages(path),
        Err(_) => path.parent().is_some_and(is_direct),
    }
}

fn short_digest(path: &Path) -> String {
    format!("{:.12}", Digest::of(path.as_os_str().as_encoded_bytes()))
}

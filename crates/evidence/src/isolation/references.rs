//! Finding what can lead a command into another checkout.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::checkouts::Checkouts;
use super::folders::{Role, has_packages, holds_dependencies, name_of};
use super::{Invocation, cargo, paths, python};

/// Files in which a build tool or a test runner is told where code is.
const SETTINGS: &[&str] = &[
    ".env",
    ".envrc",
    ".npmrc",
    ".pnp.cjs",
    "CMakeLists.txt",
    "Cargo.toml",
    "GNUmakefile",
    "Gemfile",
    "Justfile",
    "Makefile",
    "Package.swift",
    "Taskfile.yml",
    "composer.json",
    "conftest.py",
    "go.mod",
    "go.work",
    "justfile",
    "makefile",
    "mix.exs",
    "noxfile.py",
    "package.json",
    "pnpm-workspace.yaml",
    "pubspec.yaml",
    "pubspec_overrides.yaml",
    "pyproject.toml",
    "pytest.ini",
    "requirements.txt",
    "settings.gradle",
    "settings.gradle.kts",
    "setup.cfg",
    "tox.ini",
    "tsconfig.json",
];
/// More such files, inside folders that are often ignored.
const HIDDEN_SETTINGS: &[&str] = &[
    ".bundle/config",
    ".cargo/config",
    ".cargo/config.toml",
    ".dart_tool/package_config.json",
    "build/CMakeCache.txt",
];
/// Files that a tool also looks for in the folders above a checkout.
const INHERITED_SETTINGS: &[&str] = &[".cargo/config", ".cargo/config.toml", "go.work"];
/// Extensions of files that only mention paths, and are not searched.
const PROSE: &[&str] = &[".log", ".md", ".rst"];
/// The system's package manager fills these with thousands of links, and none is to a checkout.
const SYSTEM_PROGRAMS: &[&str] = &["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// Something that points at the content or the build output of another checkout.
#[derive(Debug)]
pub(super) struct Reference {
    /// What contains the reference, such as a file or a variable, worded for a message.
    pub holder: String,
    /// The other checkout's root.
    pub checkout: PathBuf,
    /// False if it is only within the command's reach, like a program on `PATH` that it does not
    /// name.
    pub is_certain: bool,
    /// Whether it points at a Cargo package.
    pub is_crate: bool,
}

/// What a search for references to other checkouts found.
#[derive(Debug, Default)]
pub(super) struct Survey {
    pub references: Vec<Reference>,
    /// Dependencies and other ignored files that the command shares with other checkouts.
    pub shared: BTreeSet<PathBuf>,
    /// This checkout's Python projects of which another checkout's copy is installed.
    pub installed_copies: Vec<PathBuf>,
}

impl Survey {
    /// Searches all that `invocation` can reach, except `harmless_link`, which is already handled.
    pub fn of(
        checkouts: &Checkouts<'_>,
        invocation: &Invocation<'_>,
        harmless_link: Option<&Path>,
    ) -> Self {
        let mut search = Search::new(checkouts);
        search.command(invocation);
        search.variables(invocation);
        search.own_files(harmless_link);
        search.folders_above(invocation);
        search.shared_python(invocation);
        search.is_certain = false;
        for folder in invocation.search_path() {
            if !SYSTEM_PROGRAMS
                .iter()
                .any(|system| folder == Path::new(system))
            {
                search.links_in(&folder);
            }
        }
        search.found
    }

    pub fn of_dependencies(checkouts: &Checkouts<'_>, folder: &Path) -> Self {
        let mut search = Search::new(checkouts);
        search.dependencies(folder);
        search.found
    }

    /// One certain reference for each checkout that has any.
    pub fn into_certain(self) -> impl Iterator<Item = Reference> {
        let mut named = HashSet::new();
        let references = self.references.into_iter();
        references.filter(move |found| found.is_certain && named.insert(found.checkout.clone()))
    }
}

struct Search<'a> {
    checkouts: &'a Checkouts<'a>,
    /// The `is_certain` of the references that are found from here on.
    is_certain: bool,
    visited: HashSet<(PathBuf, bool)>,
    found: Survey,
}

impl<'a> Search<'a> {
    fn new(checkouts: &'a Checkouts<'a>) -> Self {
        Self {
            checkouts,
            is_certain: true,
            visited: HashSet::new(),
            found: Survey::default(),
        }
    }

    /// Searches the command's own text, and the scripts and programs that it names.
    fn command(&mut self, invocation: &Invocation<'_>) {
        self.text(&invocation.text, invocation.dir, "its command");
        let folders = invocation.search_path();
        for word in BTreeSet::from_iter(paths::words(&invocation.text)) {
            if !PROSE.iter().any(|end| word.ends_with(end)) {
                self.script(&invocation.dir.join(word), invocation.dir);
            }
            let mut programs = folders.iter().map(|folder| folder.join(word));
            if let Some(program) = programs.find(|path| !word.contains('/') && path.is_file()) {
                self.follow(&program, &format!("the program `{word}`"));
                self.script(&program, invocation.dir);
            }
        }
    }

    fn script(&mut self, file: &Path, dir: &Path) {
        if let Some(text) = paths::read_text(file) {
            self.text(&text, dir, &describe(file));
        }
    }

    fn variables(&mut self, invocation: &Invocation<'_>) {
        for environment in python::active_environments(invocation) {
            self.dependencies(&environment);
        }
        for (name, value) in &invocation.variables {
            if cargo::is_build_variable(name) {
                continue;
            }
            self.text(value, invocation.dir, &format!("the variable {name}"));
            match name.as_str() {
                "NODE_PATH" => {
                    std::env::split_paths(value).for_each(|folder| self.dependencies(&folder))
                }
                "GOWORK" => self.inherited_settings(Path::new(value)),
                _ => {}
            }
        }
    }

    fn own_files(&mut self, harmless_link: Option<&Path>) {
        let root = self.checkouts.own_root;
        let listing = &self.checkouts.own;
        for link in listing.links.iter().map(|link| root.join(link)) {
            if harmless_link == Some(&link) {
                self.found.shared.extend(link.canonicalize());
            } else {
                self.own_link(&link);
            }
        }
        let listed = listing.files.iter().chain(&listing.ignored);
        let listed = listed.filter(|file| SETTINGS.contains(&name_of(file)));
        for file in listed.map(|file| root.join(file)) {
            self.script(&file, file.parent().unwrap_or(root));
        }
        for file in HIDDEN_SETTINGS {
            self.script(&root.join(file), root);
        }
        for folder in listing.ignored.iter().chain(&listing.links) {
            if holds_dependencies(&root.join(folder)) {
                self.dependencies(&root.join(folder));
            }
        }
    }

    fn own_link(&mut self, link: &Path) {
        let root = self.checkouts.own_root;
        match self.checkouts.foreign(link) {
            // This checkout has no version of its own that could be shown there instead.
            Some(foreign) if foreign.role == Role::Content && root.join(&foreign.path) == link => {
                self.found
                    .shared
                    .insert(foreign.checkout.root.join(foreign.path));
            }
            _ => self.follow(link, &describe(link)),
        }
    }

    /// Searches above the checkout, as Node, Cargo and Go do. It may lie inside another checkout.
    fn folders_above(&mut self, invocation: &Invocation<'_>) {
        let root = self.checkouts.own_root;
        for folder in root.ancestors().skip(1) {
            for name in INHERITED_SETTINGS
                .iter()
                .filter(|name| !root.join(name).exists())
            {
                self.inherited_settings(&folder.join(name));
            }
            self.modules_above(&folder.join("node_modules"));
        }
        if let Some(home) = cargo::home(invocation)
            && self.has_file(|name| name == "Cargo.toml")
        {
            self.script(&home.join("config.toml"), home.parent().unwrap_or(&home));
        }
    }

    /// Searches an outer `node_modules`, which Node uses for the packages that the checkout lacks.
    fn modules_above(&mut self, modules: &Path) {
        let own = self.checkouts.own_root.join("node_modules");
        let is_node = self.has_file(|name| name == "package.json");
        let is_installed = has_packages(&own);
        for link in package_links(modules) {
            if link
                .strip_prefix(modules)
                .is_ok_and(|name| !own.join(name).exists())
            {
                // An installed checkout lacks the link to a package that only the other one has.
                let has_package = self
                    .checkouts
                    .counterpart(&link)
                    .is_some_and(|path| path.exists());
                self.is_certain = is_node && (has_package || !is_installed);
                self.follow(&link, &describe(&link));
            }
        }
        self.is_certain = true;
    }

    /// Searches a settings file outside the checkout, in which even relative paths lead outside.
    fn inherited_settings(&mut self, file: &Path) {
        let (Some(text), Some(folder)) = (paths::read_text(file), file.parent()) else {
            return;
        };
        let (manifest, base) = match name_of(folder) {
            ".cargo" => ("Cargo.toml", folder.parent().unwrap_or(folder)),
            _ => ("go.mod", folder),
        };
        if self.has_file(|name| name == manifest) {
            let named = paths::words(&text).map(|word| base.join(word));
            for package in named.filter(|path| path.join(manifest).is_file()) {
                self.follow(&package, &describe(file));
            }
        }
    }

    /// Searches the packages of a Python outside any virtual environment: system, pyenv or conda.
    fn shared_python(&mut self, invocation: &Invocation<'_>) {
        let is_python = |name: &str| name.ends_with(".py") || name == "pyproject.toml";
        let interpreter = python::shared_interpreter(invocation);
        let Some(interpreter) = interpreter.filter(|_| self.has_file(is_python)) else {
            return;
        };
        let root = self.checkouts.own_root;
        let mut ignored = self.checkouts.own.ignored.iter();
        let has_own = ignored.any(|folder| python::is_virtual_environment(&root.join(folder)));
        let mut programs = paths::words(&invocation.text).filter(|word| word.starts_with("py"));
        self.is_certain =
            !has_own || programs.any(|word| interpreter.with_file_name(word).is_file());
        for folder in python::package_folders_of(&interpreter, invocation.dir) {
            self.python_packages(&folder);
        }
        self.is_certain = true;
    }

    fn dependencies(&mut self, folder: &Path) {
        let Ok(folder) = folder.canonicalize() else {
            return;
        };
        if !self.visited.insert((folder.clone(), self.is_certain)) {
            return;
        }
        self.follow(&folder, &describe(&folder));
        if python::is_virtual_environment(&folder) || folder.join("conda-meta").is_dir() {
            for packages in python::package_folders(&folder) {
                self.python_packages(&packages);
            }
            // In a copied environment, the scripts still start the original's interpreter.
            self.script(&folder.join("bin/pytest"), &folder);
        } else {
            for link in package_links(&folder) {
                self.follow(&link, &describe(&link));
            }
        }
    }

    fn python_packages(&mut self, folder: &Path) {
        self.links_in(folder);
        for path in paths::entries(folder).map(|entry| entry.path()) {
            if python::is_pointer(&path) {
                self.script(&path, folder);
            } else if name_of(&path).ends_with(".dist-info")
                && let Some(project) = python::copied_from(&path)
            {
                self.found
                    .installed_copies
                    .extend(self.checkouts.counterpart(&project));
            }
        }
    }

    fn links_in(&mut self, folder: &Path) {
        for link in links(folder) {
            self.follow(&link, &describe(&link));
        }
    }

    fn text(&mut self, text: &str, base: &Path, holder: &str) {
        for path in paths::outward(text, base) {
            self.follow(&path, holder);
            // A program of an environment, which is itself a link to the system's.
            let prefix = path.parent().and_then(Path::parent);
            for folder in [Some(path.as_path()), prefix].into_iter().flatten() {
                if python::is_virtual_environment(folder) {
                    self.dependencies(folder);
                }
            }
        }
    }

    /// Records `path` if it leads into another checkout.
    fn follow(&mut self, path: &Path, holder: &str) {
        let Some(foreign) = self.checkouts.foreign(path) else {
            return;
        };
        let root = &foreign.checkout.root;
        match foreign.role {
            Role::Content | Role::Built => self.found.references.push(Reference {
                holder: holder.to_owned(),
                checkout: root.clone(),
                is_certain: self.is_certain,
                is_crate: path.join("Cargo.toml").is_file(),
            }),
            Role::Local(entry) => _ = self.found.shared.insert(root.join(entry)),
            Role::Dependencies(folder) => {
                self.found.shared.insert(root.join(&folder));
                // One package of many says nothing about the others.
                if foreign.path == folder || name_of(&foreign.path) == ".bin" {
                    self.dependencies(&root.join(folder));
                }
            }
        }
    }

    fn has_file(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let mut files = self.checkouts.own.files.iter();
        files.any(|file| is_wanted(name_of(file)))
    }
}

fn links(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let links = paths::entries(folder)
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    links.map(|entry| entry.path())
}

/// The links among a folder's packages, which may be grouped as in `@scope/name` or `vendor/name`.
fn package_links(folder: &Path) -> Vec<PathBuf> {
    let is_node = name_of(folder) == "node_modules";
    let groups = paths::entries(folder).map(|entry| entry.path());
    let groups = groups.filter(|group| !is_node || name_of(group).starts_with('@'));
    links(folder)
        .chain(groups.flat_map(|group| links(&group)))
        .collect()
}

/// A file's last two names, which is enough to find it and has no home folder in it.
fn describe(file: &Path) -> String {
    let folder = file.parent().map_or("", name_of);
    format!("`{folder}/{}`", name_of(file))
}

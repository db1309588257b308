//! A first `belay.toml`, with the project's test command.

use std::path::Path;
use std::path::PathBuf;

use belay_agents::setup::{Edit, NewText};
use belay_records::internal::generated;
use belay_worktree::{RepoPath, Worktree};

const WITHOUT_CHECK: &str = "\
# Name the command that tests this project. Belay binds each result to the files it ran on.
# [checks.test]
# run = \"make test\"
";

/// Plans the edit that creates `belay.toml`. Returns `None` if the file exists.
pub fn starter_config(root: &Path) -> belay_agents::Result<Option<Edit>> {
    let path = root.join("belay.toml");
    if path.exists() {
        return Ok(None);
    }
    Edit::plan(path, |_| {
        let text = config(&checks(root));
        let description = text
            .lines()
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect();
        Ok(NewText { text, description })
    })
}

/// How many folders down packages are looked for, as in `services/api`.
const PACKAGE_DEPTH: usize = 2;
/// With more packages than this, checks are better chosen by hand.
const MOST_PACKAGES: usize = 12;
/// Folders whose packages are no part of the project's own work.
const OTHERS_FOLDERS: [&str; 12] = [
    "benches",
    "docs",
    "example",
    "examples",
    "fixtures",
    "fuzz",
    "samples",
    "test",
    "testdata",
    "tests",
    "third_party",
    "vendor",
];

/// A check to propose.
struct Proposal {
    name: String,
    run: String,
    /// The folder of the package, unless that is the root.
    folder: Option<String>,
}

/// The text of a `belay.toml` with these checks.
fn config(checks: &[Proposal]) -> String {
    let table = |Proposal { name, run, folder }: &Proposal| {
        let place = folder
            .as_ref()
            .map(|folder| format!("cwd = \"{folder}\"\npaths = [\"{folder}/**\"]\n"));
        format!(
            "[checks.{name}]\nrun = \"{run}\"\n{}",
            place.unwrap_or_default()
        )
    };
    if checks.is_empty() {
        WITHOUT_CHECK.to_owned()
    } else {
        Vec::from_iter(checks.iter().map(table)).join("\n")
    }
}

/// The tool that `command` runs, which stands for its language.
fn tool_of(command: &str) -> &str {
    match command.split(' ').next().unwrap_or(command) {
        _ if command.ends_with("pytest") => "pytest",
        "./mvnw" => "mvn",
        "./gradlew" => "gradle",
        tool => tool,
    }
}

/// A check for each language at the root, the first of which is called `test`, and one for each
/// package in a subfolder whose language no folder above it covers.
fn checks(root: &Path) -> Vec<Proposal> {
    let commands = test_commands(root);
    let propose = |(position, run): (usize, &String)| Proposal {
        name: if position == 0 { "test" } else { tool_of(run) }.to_owned(),
        run: run.clone(),
        folder: None,
    };
    let mut checks = Vec::from_iter(commands.iter().enumerate().map(propose));
    // A Makefile at the root usually tests the packages.
    if !commands.iter().any(|command| tool_of(command) == "make") {
        let mut packages = Vec::new();
        add_packages(root, "", &commands, &mut packages);
        if packages.len() <= MOST_PACKAGES {
            for mut package in packages {
                if checks.iter().any(|check| check.name == package.name) {
                    package.name += &format!("-{}", checks.len());
                }
                checks.push(package);
            }
        }
    }
    checks
}

/// Adds the packages below `folder`, which is empty or ends in a slash. `above` has the commands
/// of the folders around them.
fn add_packages(root: &Path, folder: &str, above: &[String], found: &mut Vec<Proposal>) {
    let entries = root.join(folder).read_dir().into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut names =
        Vec::from_iter(folders.filter_map(|entry| entry.file_name().into_string().ok()));
    // Only such a name can stand as it is in a check's name, in TOML and in a glob.
    let is_plain = |name: &str| {
        name.len() <= 24
            && name.starts_with(char::is_alphanumeric)
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    names.retain(|name| {
        is_plain(name)
            && !OTHERS_FOLDERS.contains(&name.as_str())
            && !generated::is_dependencies(name)
    });
    names.sort();
    let language = |command: &str| match tool_of(command) {
        "pnpm" | "yarn" | "bun" => "npm".to_owned(),
        tool => tool.to_owned(),
    };
    for name in names {
        let folder = format!("{folder}{name}");
        let path = root.join(&folder);
        let is_ignored = Worktree::discover(root)
            .ok()
            .zip(RepoPath::new(folder.as_str()))
            .is_some_and(|(worktree, path)| worktree.ignores_folder(&path).unwrap_or(false));
        if is_ignored || path.join(".git").exists() {
            continue;
        }
        let mut commands = test_commands(&path);
        commands.retain(|own| {
            tool_of(own) != "make" && above.iter().all(|other| language(other) != language(own))
        });
        for (position, run) in commands.iter().enumerate() {
            let tool = if position == 0 {
                String::new()
            } else {
                format!("-{}", tool_of(run))
            };
            found.push(Proposal {
                name: folder.replace('/', "-") + &tool,
                run: run.clone(),
                folder: Some(folder.clone()),
            });
        }
        if folder.split('/').count() < PACKAGE_DEPTH {
            add_packages(
                root,
                &format!("{folder}/"),
                &[above, &commands].concat(),
                found,
            );
        }
    }
}

struct Project<'a>(&'a Path);

fn test_commands(root: &Path) -> Vec<String> {
    let project = Project(root);
    let go = project.has("go.mod").then(|| "go test ./...".to_owned());
    let commands = [
        project.cargo(),
        go,
        project.node(),
        project.python(),
        project.java(),
    ];
    let commands: Vec<_> = commands.into_iter().flatten().collect();
    // A Makefile counts only alone: beside one of those tools, it usually just calls the tool.
    if commands.is_empty() {
        Vec::from_iter(project.make())
    } else {
        commands
    }
}

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    fn text(&self, name: &str) -> String {
        belay_agents::setup::read_or_empty(&self.0.join(name))
    }

    fn cargo(&self) -> Option<String> {
        let manifest = self.text("Cargo.toml").parse::<toml_edit::DocumentMut>();
        let is_workspace = manifest.is_ok_and(|manifest| manifest.contains_key("workspace"));
        let flag = if is_workspace { " --workspace" } else { "" };
        self.has("Cargo.toml").then(|| format!("cargo test{flag}"))
    }

    fn java(&self) -> Option<String> {
        let wrapper_or = |wrapper: &str, tool: &str| {
            if self.has(wrapper) {
                format!("./{wrapper}")
            } else {
                tool.to_owned()
            }
        };
        if self.has("pom.xml") {
            return Some(format!("{} -B test", wrapper_or("mvnw", "mvn")));
        }
        let scripts = [
            "build.gradle",
            "build.gradle.kts",
            "settings.gradle",
            "settings.gradle.kts",
        ];
        // Without `cleanTest`, Gradle skips tests that it takes to be up to date.
        scripts
            .iter()
            .any(|script| self.has(script))
            .then(|| format!("{} cleanTest test", wrapper_or("gradlew", "gradle")))
    }

    fn node(&self) -> Option<String> {
        let package = belay_agents::setup::read_json(&self.0.join("package.json"));
        // `npm init` writes a script that only fails.
        package["scripts"]["test"]
            .as_str()
            .filter(|script| !script.trim().is_empty() && !script.contains("no test specified"))?;
        let managers = [
            ("pnpm", "pnpm-lock.yaml"),
            ("yarn", "yarn.lock"),
            ("bun", "bun.lock"),
            ("bun", "bun.lockb"),
            ("npm", "package.json"),
        ];
        let named = package["packageManager"]
            .as_str()
            .and_then(|name| name.split('@').next());
        let is_named = |(manager, _): &&(&str, &str)| Some(*manager) == named;
        let (manager, _) = managers
            .iter()
            .find(is_named)
            .or_else(|| managers.iter().find(|(_, file)| self.has(file)))?;
        // `bun test` is its own runner, not the script.
        Some(if *manager == "bun" {
            "bun run test".to_owned()
        } else {
            format!("{manager} test")
        })
    }

    fn python(&self) -> Option<String> {
        let settings = [
            "pyproject.toml",
            "setup.cfg",
            "tox.ini",
            "setup.py",
            "requirements-dev.txt",
            "requirements.txt",
        ];
        let is_test = |name: &str| {
            name.ends_with(".py")
                && (name.starts_with("test_")
                    || name.ends_with("_test.py")
                    || name == "conftest.py")
        };
        let entries = |dir: PathBuf| dir.read_dir().into_iter().flatten().flatten();
        let in_tests = || {
            ["tests", "test"]
                .into_iter()
                .flat_map(|dir| entries(self.0.join(dir)))
        };
        let mut files = entries(self.0.to_owned())
            .chain(in_tests())
            .chain(in_tests().flat_map(|entry| entries(entry.path())));
        let has_tests = self.has("pytest.ini")
            || settings
                .iter()
                .any(|name| self.text(name).contains("pytest"))
            || files.any(|file| is_test(&file.file_name().to_string_lossy()));
        let runners = [("uv.lock", "uv run "), ("poetry.lock", "poetry run ")];
        let runner = runners
            .iter()
            .find(|(lock, _)| self.has(lock))
            .map_or("", |(_, runner)| runner);
        has_tests.then(|| format!("{runner}pytest"))
    }

    fn make(&self) -> Option<String> {
        let text = self.text(
            ["GNUmakefile", "makefile", "Makefile"]
                .into_iter()
                .find(|name| self.has(name))?,
        );
        let rules = text
            .lines()
            .filter(|line| !line.starts_with(['\t', '#']))
            .filter_map(|line| line.split_once(':'));
        let rules = rules.filter(|(targets, rest)| {
            !targets.contains('=') && !rest.trim_start_matches(':').starts_with('=')
        });
        let targets: Vec<_> = rules
            .flat_map(|(targets, _)| targets.split_whitespace())
            .collect();
        ["test", "check"]
            .into_iter()
            .find(|target| targets.contains(target))
            .map(|target| format!("make {target}"))
    }
}

//! A first `belay.toml`, with the project's test command.

use std::path::Path;

use belay_agents::setup::{Edit, NewText};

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
        let text = config(&test_commands(root));
        let description = text
            .lines()
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect();
        Ok(NewText { text, description })
    })
}

/// The text of a `belay.toml` with a check for each command. The first is called `test`, and the
/// others after their tool.
fn config(commands: &[String]) -> String {
    let table = |(position, command): (usize, &String)| {
        let tool = ["pytest"]
            .into_iter()
            .find(|tool| command.ends_with(tool))
            .or(command.split(' ').next());
        let name = tool.filter(|_| position > 0).unwrap_or("test");
        format!("[checks.{name}]\nrun = \"{command}\"\n")
    };
    if commands.is_empty() {
        WITHOUT_CHECK.to_owned()
    } else {
        commands
            .iter()
            .enumerate()
            .map(table)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

struct Project<'a>(&'a Path);

fn test_commands(root: &Path) -> Vec<String> {
    let project = Project(root);
    let go = project.has("go.mod").then(|| "go test ./...".to_owned());
    let commands = [project.cargo(), go, project.node(), project.python()];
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
        let mut files = [".", "tests", "test"]
            .into_iter()
            .filter_map(|dir| self.0.join(dir).read_dir().ok())
            .flatten()
            .flatten();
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

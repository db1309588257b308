//! Reading a test runner's command line: which tests it selects, and how to select others.

use std::path::Path;

/// Words that start another program, and leave its tests as they are.
const LAUNCHERS: [&[&str]; 9] = [
    &["uv", "run"],
    &["poetry", "run"],
    &["pdm", "run"],
    &["pipenv", "run"],
    &["npx"],
    &["bunx"],
    &["pnpm", "exec"],
    &["npm", "exec"],
    &["time"],
];
/// Variables that change only how a runner prints, or what it caches.
const HARMLESS_VARIABLES: [&str; 8] = [
    "CARGO_TERM_COLOR",
    "CI",
    "FORCE_COLOR",
    "NO_COLOR",
    "PYTHONDONTWRITEBYTECODE",
    "PYTHONUNBUFFERED",
    "RUST_BACKTRACE",
    "TERM",
];

/// A program that runs tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Program {
    Pytest,
    CargoTest,
    Nextest,
    GoTest,
    Jest,
    Vitest,
    NodeTest,
    Maven,
    Gradle,
    /// The `test` script of a `package.json` that is more than one known runner.
    PackageScript,
}

/// One command that runs a known test runner, and nothing else.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestCommand {
    program: Program,
    /// The variables and arguments that may change which tests run, or how they end.
    selection: Vec<String>,
}

impl Program {
    /// Splits `words` into a known program and its arguments.
    fn of(words: &[&str]) -> Option<(Self, usize)> {
        let name = words.first()?.rsplit('/').next()?;
        if name.starts_with("python") {
            let module = words.iter().position(|word| *word == "-m")?;
            let is_plain = words[1..module]
                .iter()
                .all(|flag| ["-B", "-u"].contains(flag));
            return (is_plain && words.get(module + 1) == Some(&"pytest"))
                .then_some((Self::Pytest, module + 2));
        }
        Some(match (name, &words[1..]) {
            ("pytest" | "py.test", _) => (Self::Pytest, 1),
            ("cargo", ["test" | "t", ..]) => (Self::CargoTest, 2),
            ("cargo", ["nextest", "run" | "r", ..]) => (Self::Nextest, 3),
            ("go", ["test", ..]) => (Self::GoTest, 2),
            ("jest", _) => (Self::Jest, 1),
            ("vitest", ["run", ..]) => (Self::Vitest, 2),
            ("vitest", _) => (Self::Vitest, 1),
            ("node", ["--test", ..]) => (Self::NodeTest, 2),
            ("mvn" | "mvnw", _) => (Self::Maven, 1),
            ("gradle" | "gradlew", _) => (Self::Gradle, 1),
            ("npm" | "pnpm" | "yarn", ["test" | "t", ..]) => (Self::PackageScript, 2),
            ("npm" | "pnpm" | "yarn" | "bun", ["run" | "run-script", "test", ..]) => {
                (Self::PackageScript, 3)
            }
            _ => return None,
        })
    }

    /// The flags that select no test: those without a value, then those with one. Stopping at the
    /// first failure is among them, since the output shows if that happened.
    fn harmless_flags(self) -> (&'static str, &'static str) {
        match self {
            Self::Pytest => (
                "--quiet --verbose --exitfirst --continue-on-collection-errors --no-header --showlocals --disable-warnings --full-trace",
                "--tb --color --capture --show-capture --durations --maxfail --junitxml --junit-xml -r",
            ),
            Self::CargoTest | Self::Nextest => (
                "-q --quiet -v --verbose --no-fail-fast --offline --locked --frozen -- --nocapture --no-capture --show-output",
                "--color -j --jobs",
            ),
            Self::GoTest => ("-v -failfast -fullpath -count=1", ""),
            Self::Jest => (
                "--verbose --silent --ci --colors --no-colors --runInBand -i --watchAll=false",
                "",
            ),
            Self::Vitest => ("--run --silent --no-color", "--reporter"),
            Self::NodeTest => ("", "--test-reporter"),
            Self::Maven => (
                "-B --batch-mode -q --quiet -ntp --no-transfer-progress -o --offline",
                "",
            ),
            Self::Gradle => (
                "-q --quiet -i --info --no-daemon --offline --stacktrace --continue",
                "--console",
            ),
            Self::PackageScript => ("", ""),
        }
    }

    fn selecting(self, arguments: &[&str]) -> Vec<String> {
        let (plain, valued) = self.harmless_flags();
        let has = |list: &str, flag: &str| list.split_whitespace().any(|known| known == flag);
        let is_pytest_shorthand = |word: &str| {
            let letters = word.strip_prefix('-').filter(|_| self == Self::Pytest);
            letters.is_some_and(|letters| {
                letters.starts_with('r') || letters.chars().all(|c| "qvsxl".contains(c))
            })
        };
        let mut selection = Vec::new();
        let mut words = arguments.iter().copied().peekable();
        while let Some(word) = words.next() {
            if has(valued, word) || word == "-p" && words.peek() == Some(&"no:cacheprovider") {
                words.next();
            } else if !has(plain, word)
                && !has(valued, word.split('=').next().unwrap_or(word))
                && !is_pytest_shorthand(word)
            {
                selection.push(
                    word.trim_start_matches("./")
                        .trim_end_matches('/')
                        .to_owned(),
                );
            }
        }
        selection
    }
}

impl TestCommand {
    /// Reads `line`, which starts in `dir`. `None` unless it is one command of a known runner.
    pub fn parse(line: &str, dir: &Path) -> Option<Self> {
        Self::parse_with(line, &[], Some(dir))
    }

    /// `extra` are further arguments. Without `dir`, a package's script is not looked up.
    fn parse_with(line: &str, extra: &[&str], dir: Option<&Path>) -> Option<Self> {
        if line
            .trim()
            .contains(['\n', ';', '|', '&', '<', '>', '$', '`', '#'])
        {
            return None;
        }
        let words = shlex::split(line)?;
        let words = Vec::from_iter(
            words
                .iter()
                .map(String::as_str)
                .chain(extra.iter().copied()),
        );
        let (variables, words) =
            words.split_at(words.iter().take_while(|word| word.contains('=')).count());
        let words = LAUNCHERS
            .iter()
            .find_map(|launcher| words.strip_prefix(*launcher))
            .unwrap_or(words);
        let (program, length) = Program::of(words)?;
        let mut arguments = words[length..].to_vec();
        let mut script = None;
        if program == Program::PackageScript {
            arguments.retain(|word| !["--", "--silent", "-s"].contains(word));
            script = Self::parse_with(&test_script(dir?).unwrap_or_default(), &arguments, None);
        }
        let mut command = script.unwrap_or_else(|| Self {
            program,
            selection: program.selecting(&arguments),
        });
        let matters = |variable: &&&str| {
            !HARMLESS_VARIABLES.contains(&variable.split('=').next().unwrap_or_default())
        };
        command.selection.extend(
            variables
                .iter()
                .filter(matters)
                .map(|variable| (*variable).to_owned()),
        );
        Some(command)
    }

    /// Whether it is a package's script, which may do more than run tests.
    pub(crate) fn is_script(&self) -> bool {
        self.program == Program::PackageScript
    }

    pub fn has_runner_of(&self, other: &Self) -> bool {
        self.program == other.program
    }

    /// `line`, which this was read from, changed to run little more than the tests called `names`.
    /// It does not fail where one of them is missing. `None` if the runner cannot do that.
    pub(crate) fn narrowed(&self, line: &str, names: &[&str]) -> Option<String> {
        let any_of = || Vec::from_iter(names.iter().map(|name| regex::escape(name))).join("|");
        let is_identifier =
            |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let words = shlex::split(line)?;
        let has = |flag: &str| words.iter().any(|word| word.starts_with(flag));
        let mut arguments = match self.program {
            Program::Pytest if names.iter().all(is_identifier) => {
                vec!["-k".to_owned(), names.join(" or ")]
            }
            Program::CargoTest | Program::Nextest if names.iter().all(is_identifier) => {
                let separator = (!words.iter().any(|word| word == "--")).then_some("--");
                separator
                    .iter()
                    .chain(names)
                    .map(|word| (*word).to_owned())
                    .collect()
            }
            Program::GoTest if !has("-args") => {
                vec!["-run".to_owned(), format!("^({})$", any_of())]
            }
            Program::Jest | Program::Vitest if !has("-t") && !has("--testNamePattern") => {
                vec!["-t".to_owned(), any_of()]
            }
            _ => return None,
        };
        // npm keeps for itself the flags that come before `--`.
        if words.iter().any(|word| word == "npm") && !words.iter().any(|word| word == "--") {
            arguments.insert(0, "--".to_owned());
        }
        let arguments = shlex::try_join(arguments.iter().map(String::as_str)).ok()?;
        Some(format!("{} {arguments}", line.trim()))
    }
}

/// `line`, changed to go on after a failure if it is a plain `cargo test`. Otherwise an old failure
/// would keep all later targets from running.
pub(crate) fn without_fail_fast(line: &str) -> String {
    let command = TestCommand::parse_with(line, &[], None);
    if command.is_some_and(|command| command.program == Program::CargoTest)
        && !line.contains("--no-fail-fast")
    {
        line.replacen("cargo test", "cargo test --no-fail-fast", 1)
    } else {
        line.to_owned()
    }
}

/// `line`, changed to run the other files' tests where pytest cannot import one.
pub(crate) fn past_load_errors(line: &str) -> String {
    match TestCommand::parse_with(line, &[], None) {
        Some(command) if command.program == Program::Pytest && !line.contains(" -- ") => {
            format!("{} --continue-on-collection-errors", line.trim())
        }
        _ => line.to_owned(),
    }
}

/// The `test` script of the package in `dir`, unless other scripts run along with it.
fn test_script(dir: &Path) -> Option<String> {
    let package = belay_agents::setup::read_json(&dir.join("package.json"));
    let scripts = &package["scripts"];
    let is_alone = scripts["pretest"].is_null() && scripts["posttest"].is_null();
    scripts["test"]
        .as_str()
        .filter(|_| is_alone)
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spellings_that_select_the_same_tests_are_equal() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(
            dir.path().join("package.json"),
            r#"{"scripts": {"test": "jest --ci"}}"#,
        )
        .unwrap();
        let parse = |line| TestCommand::parse(line, dir.path());
        for (check, same, others) in [
            (
                "pytest --junitxml=junit.xml",
                &[
                    "pytest -q",
                    "python3 -m pytest -xvv --tb short -rA",
                    "CI=1 uv run pytest",
                    ".venv/bin/pytest -p no:cacheprovider",
                ][..],
                &[
                    "pytest -k a",
                    "pytest --lf",
                    "pytest --co",
                    "pytest tests/a.py",
                    "PYTEST_ADDOPTS=-k pytest",
                    "python -O -m pytest",
                    "pytest | tail",
                    "pytest; true",
                    "pytest $A",
                    "echo pytest",
                ][..],
            ),
            ("pytest tests", &["pytest -q ./tests/"], &["pytest"]),
            (
                "npm test",
                &[
                    "npm run test",
                    "npx jest",
                    "yarn test --verbose",
                    "npm test -- --silent",
                ],
                &["npm test -- a", "npm run test:unit", "bun test"],
            ),
            (
                "cargo test --workspace",
                &["cargo test -q --workspace -- --nocapture"],
                &["cargo test", "cargo test --workspace --no-run"],
            ),
            (
                "go test ./...",
                &["go test -v -count=1 ./..."],
                &["go test -short ./...", "go test -count=0 ./..."],
            ),
        ] {
            assert!(parse(check).is_some());
            for line in same {
                assert_eq!(parse(line), parse(check), "{line}");
            }
            for line in others {
                assert_ne!(parse(line), parse(check), "{line}");
            }
        }
    }
}

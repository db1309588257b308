//! Finding the tests that a source file defines, by how they are usually written.
//!
//! This is no parser. It tells a rename from a deletion, and names a test that a runner only counted.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::LazyLock;

use belay_records::Redactor;
use belay_records::internal::text::one_line;
use regex::Regex;

use super::ids;
use crate::runners::RunnerKind;

/// The most lines and words of a test that are compared.
const BODY_LIMIT: usize = 200;
const WORD_LIMIT: usize = 300;
const NAME_LIMIT: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    Python,
    Go,
    JavaScript,
    Rust,
    /// Java, Kotlin and Groovy.
    Jvm,
}

/// One test in a source file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Definition {
    pub language: Language,
    /// The file, from the check's folder.
    pub file: String,
    /// The classes, modules or `describe` blocks around it, outermost first.
    pub suites: Vec<String>,
    pub name: String,
    /// A hash of its lines, without their indentation and without its name.
    body: u64,
    /// A hash of each word in them, sorted.
    words: Vec<u64>,
    pub is_skipped: bool,
}

/// How one language writes tests. The last group that matches in a pattern is a name.
struct Syntax {
    test: Regex,
    suite: Option<Regex>,
    /// What must stand above a function, or on its line, for it to be a test.
    mark: Option<Regex>,
}

#[expect(
    clippy::expect_used,
    reason = "the patterns are constants, and tests use each"
)]
fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "py" => Self::Python,
            "go" => Self::Go,
            "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => Self::JavaScript,
            "rs" => Self::Rust,
            "java" | "kt" | "groovy" => Self::Jvm,
            _ => return None,
        })
    }

    /// Whether `runner` runs tests of this language, and may leave those that pass unnamed.
    pub fn is_counted_by(self, runner: RunnerKind) -> bool {
        matches!(
            (self, runner),
            (Self::Python, RunnerKind::Pytest)
                | (Self::Go, RunnerKind::Go)
                | (Self::JavaScript, RunnerKind::Jest | RunnerKind::Vitest)
        )
    }

    fn syntax(self) -> &'static Syntax {
        const TITLE: &str =
            r#"(?:\.[a-zA-Z]+(?:\([^()'"]*\))?)*\( *(?:'([^']*)'|"([^"]*)"|`([^`$]*)`)"#;
        fn syntax(test: &str, suite: Option<&str>, mark: Option<&str>) -> Syntax {
            Syntax {
                test: pattern(test),
                suite: suite.map(pattern),
                mark: mark.map(pattern),
            }
        }
        static PYTHON: LazyLock<Syntax> = LazyLock::new(|| {
            syntax(
                r"^(?:async )?def (test[^ (]*)",
                Some(r"^class ([^ (:]+)"),
                None,
            )
        });
        static GO: LazyLock<Syntax> =
            LazyLock::new(|| syntax(r"^func (Test[^ (]*)\([a-z_]* \*testing\.T\)", None, None));
        static JAVASCRIPT: LazyLock<Syntax> = LazyLock::new(|| {
            syntax(
                &format!("^(?:await )?x?(?:it|test){TITLE}"),
                Some(&format!("^x?(?:describe|suite){TITLE}")),
                None,
            )
        });
        static RUST: LazyLock<Syntax> = LazyLock::new(|| {
            syntax(
                r"(?:^| )fn ([^ (<]+)",
                Some(r"^(?:pub )?mod ([^ ;]+) \{"),
                Some(r"#\[[a-z_:]*test"),
            )
        });
        static JVM: LazyLock<Syntax> = LazyLock::new(|| {
            syntax(
                r"(?:^| )(?:void|fun) ([^ (]+)\(",
                Some(r"(?:^| )class ([^ ({<:]+)"),
                Some(r"@[A-Za-z.]*Test"),
            )
        });
        match self {
            Self::Python => &PYTHON,
            Self::Go => &GO,
            Self::JavaScript => &JAVASCRIPT,
            Self::Rust => &RUST,
            Self::Jvm => &JVM,
        }
    }
}

fn is_skip_mark(text: &str) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:pytest|mark|unittest)\.(?:skip|xfail|importorskip|expectedFailure)|skipTest\(|\.Skip(?:Now|f)?\(|(?m:^)(?:it|test|describe|suite)\.(?:skip|todo)|(?m:^)x(?:it|test|describe)\(|#\[ignore|@Disabled|@Ignore|@skip",
        )
    });
    MARK.is_match(text)
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The name that `pattern` finds in `line`, and the rest of the line.
fn name_in<'a>(pattern: &Regex, line: &'a str) -> Option<(&'a str, &'a str)> {
    let found = pattern.captures(line)?;
    let name = found.iter().flatten().last()?;
    Some((name.as_str(), &line[name.end()..]))
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The tests in `text`, the content of `file`. Their names are redacted, as those in a result are.
pub(super) fn definitions(file: &str, text: &str, redactor: &Redactor) -> Vec<Definition> {
    let storable = |name: &str| one_line(&redactor.text(name), NAME_LIMIT);
    let Some(language) = Language::of(file) else {
        return Vec::new();
    };
    let syntax = language.syntax();
    let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
    let mut found = Vec::new();
    // Each open suite's indentation and name, and whether it is skipped.
    let mut suites: Vec<(usize, &str, bool)> = Vec::new();
    // The decorators and attributes since the last statement.
    let mut marks = String::new();
    // A build constraint keeps a file's tests from a plain `go test`.
    let mut is_file_skipped =
        language == Language::Go && lines.iter().any(|line| line.starts_with("//go:build"));
    for (number, line) in lines.iter().enumerate() {
        let indent = indent_of(line);
        let line = line.trim();
        if line.starts_with("//") || line.starts_with('#') && language != Language::Rust {
            continue;
        }
        suites.retain(|(own, ..)| *own < indent || line.starts_with(')'));
        is_file_skipped |= line.starts_with("pytestmark") && is_skip_mark(line);
        marks += line;
        marks.push('\n');
        let is_marked = || {
            syntax
                .mark
                .as_ref()
                .is_none_or(|mark| mark.is_match(&marks))
        };
        if let Some((name, rest)) = name_in(&syntax.test, line).filter(|_| is_marked()) {
            let below = lines[number + 1..].iter().take(BODY_LIMIT);
            let below = below
                .take_while(|line| indent_of(line) > indent || line.trim_start().starts_with(')'));
            let body = Vec::from_iter([rest].iter().chain(below).map(|line| line.trim()));
            let is_skipped = is_file_skipped
                || suites.iter().any(|(.., is_skipped)| *is_skipped)
                || is_skip_mark(&marks)
                || body.iter().any(|line| is_skip_mark(line));
            let words = body
                .iter()
                .flat_map(|line| line.split(|c: char| !c.is_alphanumeric()));
            let mut words = Vec::from_iter(
                words
                    .filter(|word| !word.is_empty())
                    .take(WORD_LIMIT)
                    .map(hash),
            );
            words.sort_unstable();
            found.push(Definition {
                language,
                file: storable(file),
                suites: suites.iter().map(|(_, name, _)| storable(name)).collect(),
                name: storable(name),
                body: hash(&body),
                words,
                is_skipped,
            });
        } else if let Some((name, _)) = syntax.suite.as_ref().and_then(|suite| name_in(suite, line))
        {
            suites.push((indent, name, is_skip_mark(&marks)));
        } else if marks.starts_with(['@', '#'])
            && marks.len() < 4096
            && !line.ends_with([':', '{', ';'])
        {
            continue;
        }
        marks.clear();
    }
    found
}

impl Definition {
    /// Whether the two have the same name in the same place.
    pub fn is_at(&self, other: &Self) -> bool {
        (&self.file, &self.suites, &self.name) == (&other.file, &other.suites, &other.name)
    }

    pub fn has_body_of(&self, other: &Self) -> bool {
        self.body == other.body
    }

    /// Whether `other` is this test under another name or in another place: most of its words are
    /// the same. Words, since a rename often comes with that of the function under test.
    pub fn is_like(&self, other: &Self) -> bool {
        let mut others = other.words.iter().peekable();
        let shared = self.words.iter().filter(|word| {
            while others.next_if(|other| other < word).is_some() {}
            others.next_if_eq(word).is_some()
        });
        self.language == other.language
            && shared.count() * 4 >= self.words.len().max(other.words.len()) * 3
    }

    /// The id that pytest, Jest, Vitest or Go gives it. `module` is the name of the Go module.
    pub fn id(&self, module: &str) -> String {
        let Self {
            file, suites, name, ..
        } = self;
        let path = |separator: &str| {
            [&suites[..], std::slice::from_ref(name)]
                .concat()
                .join(separator)
        };
        match self.language {
            Language::Python => {
                let module = file.trim_end_matches(".py").replace('/', ".");
                format!("{}::{name}", [&[module], &suites[..]].concat().join("."))
            }
            Language::Go => match file.rsplit_once('/') {
                Some((folder, _)) => format!("{module}/{folder}::{name}"),
                None => format!("{module}::{name}"),
            },
            Language::JavaScript => format!("{file}::{}", path(" > ")),
            Language::Rust | Language::Jvm => path("::"),
        }
    }

    /// Whether the test with this `id` is this one, or one of its cases.
    pub fn defines(&self, id: &str) -> bool {
        let (suite, name) = ids::split(id);
        let (folder, file) = self.file.rsplit_once('/').unwrap_or(("", &self.file));
        let stem = file.split('.').next().unwrap_or(file);
        let is_in_place = || match self.language {
            Language::Python => ids::is_meant(
                suite,
                &[&[stem.to_owned()], &self.suites[..]].concat().join("."),
            ),
            Language::Go => suite.ends_with(folder),
            // Node names no file.
            Language::JavaScript => {
                self.suites.iter().all(|own| suite.contains(own))
                    && (suite.contains(file) || !suite.contains('.'))
            }
            Language::Rust | Language::Jvm => {
                self.suites.last().is_none_or(|own| suite.ends_with(own))
            }
        };
        name == self.name && is_in_place()
    }
}

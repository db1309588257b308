//! The first `belay.toml`.

use super::repo;
use crate::checks::assert_has;

const PACKAGE: (&str, &str) = ("package.json", r#"{"scripts": {"test": "jest"}}"#);

/// The checks that `init` proposes for these files.
fn proposed(files: &[(&str, &str)]) -> String {
    let repo = repo();
    files.iter().for_each(|(name, text)| repo.write(name, text));
    repo.belay("init --yes");
    let config = repo.read("belay.toml");
    let lines = config.lines().filter(|line| !line.starts_with('#'));
    lines.collect::<Vec<_>>().join(" ")
}

#[test]
fn each_kind_of_project_gets_its_test_command() {
    let named = r#"{"packageManager": "yarn@4.1.0", "scripts": {"test": "jest"}}"#;
    let cases: &[(&[_], _)] = &[
        (&[("Cargo.toml", "[package]")], "cargo test"),
        (
            &[("Cargo.toml", "\u{feff}[ workspace ]\r\n")],
            "cargo test --workspace",
        ),
        (
            &[("Cargo.toml", "workspace.members = []")],
            "cargo test --workspace",
        ),
        (&[PACKAGE], "npm test"),
        (&[PACKAGE, ("pnpm-lock.yaml", "")], "pnpm test"),
        (&[PACKAGE, ("yarn.lock", "")], "yarn test"),
        (&[PACKAGE, ("bun.lock", "")], "bun run test"),
        (
            &[("package.json", named), ("pnpm-lock.yaml", "")],
            "yarn test",
        ),
        (&[("tests/test_a.py", "")], "pytest"),
        (&[("tests/unit/test_a.py", "")], "pytest"),
        (&[("pom.xml", ""), ("core/pom.xml", "")], "mvn -B test"),
        (
            &[("build.gradle.kts", ""), ("gradlew", "")],
            "./gradlew cleanTest test",
        ),
        (
            &[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")],
            "uv run pytest",
        ),
        (
            &[("pytest.ini", ""), ("poetry.lock", "")],
            "poetry run pytest",
        ),
        (&[("go.mod", ""), ("Makefile", "test:")], "go test ./..."),
        (&[("Makefile", "all test: a\r\n\ttrue\r\n")], "make test"),
        (&[("Makefile", "test ::= 1\ncheck:\n")], "make check"),
    ];
    for (files, command) in cases {
        assert_eq!(
            proposed(files),
            format!("[checks.test] run = \"{command}\""),
            "{files:?}"
        );
    }
}

#[test]
fn each_further_language_gets_a_check_named_after_its_tool() {
    let checks = proposed(&[("go.mod", ""), PACKAGE, ("conftest.py", "")]);
    for name in ["test", "npm", "pytest"] {
        assert_has(&checks, &format!("[checks.{name}]"));
    }
}

#[test]
fn each_package_in_a_subfolder_gets_a_check_of_its_own_files() {
    let checks = proposed(&[
        (".gitignore", "copy"),
        ("copy/go.mod", ""),
        ("examples/hello/go.mod", ""),
        ("services/api/tests/test_a.py", ""),
        ("web/package.json", PACKAGE.1),
        ("web/inner/package.json", PACKAGE.1),
    ]);
    assert_eq!(
        checks,
        r#"[checks.services-api] run = "pytest" cwd = "services/api" paths = ["services/api/**"]  [checks.web] run = "npm test" cwd = "web" paths = ["web/**"]"#
    );
}

#[test]
fn no_test_command_is_made_up() {
    let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    for file in [
        ("package.json", placeholder),
        ("package.json", "{"),
        ("Makefile", "test := 1\n.PHONY: all\n# test:\n"),
        ("pyproject.toml", "[project]"),
    ] {
        assert_eq!(proposed(&[file]), "", "{file:?}");
    }
}

#[test]
fn a_makefile_in_an_older_encoding_is_still_read() {
    let repo = repo();
    repo.write("Makefile", b"# Andr\xe9\ntest:\n");
    assert_has(&repo.belay("init --yes"), "make test");
}

#[test]
fn an_existing_config_is_kept() {
    for config in ["", "[checks.mine]\nrun = 'true'"] {
        let repo = repo();
        repo.write("belay.toml", config);
        repo.write("go.mod", "");
        repo.belay("init --yes");
        assert_eq!(repo.read("belay.toml"), config);
    }
}

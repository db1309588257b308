//! Real projects, installed by their own package managers without a network.

use std::env;
use std::path::{Path, PathBuf};

use super::{SYSTEMS, System, add_worktree, contents, declare, put_on_path};
use crate::support::Sandbox;

/// A project whose check passes while `file` has `a + b` in it.
struct Project {
    repo: Sandbox,
    file: &'static str,
    /// What no bisect or replay may write to.
    installed: &'static str,
}

impl Project {
    fn edit(&self, checkout: &Sandbox, operator: &str) {
        checkout.sh(&format!(
            "rewrite 's/a [-+*] b/a {operator} b/' {}",
            self.file
        ));
    }

    /// Whichever of the two checkouts is broken, only that one fails.
    fn assert_worktree_is_tested(&self, system: System, other: &Sandbox) {
        self.edit(other, "-");
        system.assert_check(&self.repo, "passed");
        system.assert_check(other, "failed");
        self.edit(&self.repo, "*");
        self.edit(other, "+");
        system.assert_check(other, "passed");
        system.assert_check(&self.repo, "failed");
        self.edit(&self.repo, "+");
    }

    fn assert_steps_are_tested(&self, system: System) {
        system.assert_check(&self.repo, "passed");
        self.edit(&self.repo, "-");
        let guilty = self.repo.step();
        let before = contents(&self.repo, self.installed);
        system.assert_bisect_finds(&self.repo, guilty);
        assert_eq!(contents(&self.repo, self.installed), before, "{system:?}");
        self.edit(&self.repo, "+");
    }
}

fn tools() -> PathBuf {
    let python = env::var_os("BELAY_TEST_PYTHON").expect("BELAY_TEST_PYTHON is set");
    Path::new(&python).parent().unwrap().to_owned()
}

/// `install` puts the package into the active environment, which also sees pytest and setuptools.
fn python(environment: &'static str, install: &str, run: &str) -> Project {
    let repo = Sandbox::repo();
    repo.write(".gitignore", ".venv\n__pycache__\n*.egg-info\nbuild\n");
    repo.write(
        "pyproject.toml",
        "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'
        [project]\nname = 'calc'\nversion = '1'\nscripts.calc = 'calc:main'\n",
    );
    repo.write(
        "src/calc/__init__.py",
        "def add(a, b): return a + b\ndef main(): assert add(2, 3) == 5\n",
    );
    repo.write(
        "tests/test_calc.py",
        "import calc\ndef test_add(): assert calc.add(2, 3) == 5\n",
    );
    repo.set_variable("TOOLS", tools().to_str().unwrap());
    repo.set_variable("PYTHONDONTWRITEBYTECODE", "1");
    repo.sh(&format!(
        "$TOOLS/python -m venv --without-pip {environment}; . {environment}/bin/activate
        echo $TOOLS/../lib/python*/site-packages > $(echo {environment}/lib/python*/site-packages)/tools.pth
        {install}"
    ));
    put_on_path(&repo, &format!("{environment}/bin"));
    declare(&repo, run);
    Project {
        repo,
        file: "src/calc/__init__.py",
        installed: environment,
    }
}

const PIP: &str = "python -m pip -q install --no-index --no-build-isolation -e .";
const UV: &str = "$TOOLS/uv -q pip install --offline --no-build-isolation -e .";

#[test]
#[ignore = "needs user namespaces, setpriv, and a Python with pip, uv, setuptools and pytest"]
fn python_editable_installs() {
    for system in SYSTEMS {
        for (environment, install, run) in [
            (".venv", PIP, "python -m pytest -q"),
            ("../env", UV, "calc"),
        ] {
            let project = python(environment, install, run);
            let other = add_worktree(&project.repo, "../other");
            project.assert_worktree_is_tested(system, &other);

            project.edit(&project.repo, "*");
            let (is_verified, said) = system.replay(&other);
            assert!(is_verified, "{system:?}: {said}");
            project.edit(&project.repo, "+");
            other.sh("rm -r src");
            system.assert_check(&other, "failed");
            project.assert_steps_are_tested(system);
        }
    }
}

#[test]
#[ignore = "needs user namespaces, setpriv, and a Python with pip and setuptools"]
fn python_import_hooks_in_a_clone() {
    let flat = format!("mv src/calc .; rmdir src; {PIP}; ls .venv/lib/*/site-packages/*finder.py");
    for system in [System::User, System::UserWithoutNamespaces] {
        let mut project = python(".venv", &flat, "calc");
        project.file = "calc/__init__.py";
        project.repo.sh("git clone -q . ../clone");
        let clone = project.repo.at("../clone");
        project.edit(&clone, "-");
        system.assert_check(&clone, "failed");
        project.assert_steps_are_tested(system);
    }
}

#[test]
#[ignore = "needs a Python with pip, setuptools and pytest"]
fn python_with_a_copy_of_the_first_checkout_installed() {
    let project = python(".venv", &PIP.replace("-e ", ""), "python -m pytest -q");
    let other = add_worktree(&project.repo, "../other");
    System::Host.assert_check(&other, "passed");
    project.edit(&other, "-");
    System::Host.assert_check(&other, "failed");
}

#[test]
#[ignore = "needs user namespaces, setpriv, and a Python with pip and setuptools"]
fn a_setup_does_not_point_the_active_environment_at_a_scratch_checkout() {
    for system in [System::User, System::UserWithoutNamespaces] {
        let project = python("../env", "", "calc");
        let settings = project.repo.read("belay.toml");
        project
            .repo
            .write("belay.toml", format!("{settings}setup = '{PIP}'"));
        project.repo.belay("start again");
        project.edit(&project.repo, "-");
        let (guilty, before) = (project.repo.step(), contents(&project.repo, "../env"));
        system.assert_bisect_finds(&project.repo, guilty);
        assert_eq!(contents(&project.repo, "../env"), before);
    }
}

#[test]
#[ignore = "needs user namespaces, setpriv and Python"]
fn python_without_a_virtual_environment() {
    let repo = Sandbox::repo();
    repo.write("src/calc.py", "def add(a, b): return a + b\n");
    let interpreter = tools().join("python").canonicalize().unwrap();
    std::os::unix::fs::symlink(interpreter, repo.path("../bin/python")).unwrap();
    repo.sh("site=$(python -m site --user-site); mkdir -p $site; echo $PWD/src > $site/easy-install.pth");
    declare(
        &repo,
        "python -B -c 'import calc; assert calc.add(2, 3) == 5' ",
    );
    let other = add_worktree(&repo, "../other");
    other.write("src/calc.py", "def add(a, b): return 0\n");
    System::User.assert_check(&other, "failed");
    System::UserWithoutNamespaces.assert_check(&other, "refused");
}

#[test]
#[ignore = "needs user namespaces, setpriv, node and npm"]
fn npm_workspaces() {
    const INSTALL: &str = "npm install --offline --no-audit --no-fund --no-package-lock";
    for system in SYSTEMS {
        let repo = Sandbox::repo();
        repo.write(".gitignore", "node_modules\n.trees\n");
        repo.write(
            "package.json",
            r#"{"workspaces": ["packages/*"], "scripts": {"test": "node test.js"}}"#,
        );
        repo.write(
            "packages/calc/package.json",
            r#"{"name": "@it/calc", "version": "1.0.0"}"#,
        );
        repo.write(
            "packages/calc/index.js",
            "module.exports = (a, b) => a + b;\n",
        );
        repo.write(
            "test.js",
            "require('assert').equal(require('@it/calc')(2, 3), 5);\n",
        );
        repo.set_variable("npm_config_update_notifier", "false");
        repo.sh(INSTALL);
        declare(&repo, "npm test");
        let project = Project {
            repo,
            file: "packages/calc/index.js",
            installed: "node_modules",
        };
        // Node looks for `node_modules` in the folders above, and finds the main worktree's.
        let nested = add_worktree(&project.repo, ".trees/other");
        nested.sh("mkdir -p node_modules/.cache");
        if !system.has_namespaces() {
            project.edit(&nested, "-");
            system.assert_check(&nested, "refused");
            nested.sh(INSTALL);
        }
        project.assert_worktree_is_tested(system, &nested);
        project.assert_steps_are_tested(system);
    }
}

fn cargo() -> Project {
    let repo = Sandbox::repo();
    let home = env::var("HOME").unwrap_or_default();
    repo.set_variable(
        "RUSTUP_HOME",
        &env::var("RUSTUP_HOME").unwrap_or(format!("{home}/.rustup")),
    );
    if let Ok(toolchain) = env::var("RUSTUP_TOOLCHAIN") {
        repo.set_variable("RUSTUP_TOOLCHAIN", &toolchain);
    }
    repo.write(".gitignore", "target\nCargo.lock\n");
    repo.write(
        "Cargo.toml",
        "[package]\nname = 'it'\nedition = '2021'\n[dependencies]\ncalc.path = 'calc'\n",
    );
    repo.write(
        "src/lib.rs",
        "#[test] fn adds() { assert_eq!(calc::add(2, 3), 5) }\n",
    );
    repo.write(
        "calc/Cargo.toml",
        "[package]\nname = 'calc'\nedition = '2021'\n",
    );
    repo.write(
        "calc/src/lib.rs",
        "pub fn add(a: i32, b: i32) -> i32 { a + b }\n",
    );
    Project {
        repo,
        file: "calc/src/lib.rs",
        installed: "target",
    }
}

const CARGO_TEST: &str = "cargo test -q --offline --lib";

#[test]
#[ignore = "needs user namespaces, setpriv and cargo"]
fn cargo_with_a_shared_target_folder() {
    for (system, variable, share) in [
        (System::User, Some("target"), ""),
        (
            System::UserWithoutNamespaces,
            None,
            "ln -s ../work/target .",
        ),
        (
            System::Root,
            None,
            "mkdir -p ~/.cargo; echo \"build.target-dir = '$HOME/shared'\" > ~/.cargo/config.toml",
        ),
    ] {
        let project = cargo();
        if let Some(folder) = variable {
            project.repo.set_variable(
                "CARGO_TARGET_DIR",
                project.repo.path(folder).to_str().unwrap(),
            );
        }
        declare(&project.repo, CARGO_TEST);
        let other = add_worktree(&project.repo, "../other");
        other.sh(&format!("mkdir ../work/target\n{share}"));
        project.assert_worktree_is_tested(system, &other);
        project.assert_steps_are_tested(system);
    }
}

#[test]
#[ignore = "needs user namespaces, setpriv and cargo"]
fn cargo_with_a_patch_that_names_the_first_checkout() {
    let project = cargo();
    project.repo.sh(
        "rewrite \"s/calc.path.*/calc = '0.0'/\" Cargo.toml; mkdir ~/.cargo
        echo \"patch.crates-io.calc.path = '$PWD/calc'\" > ~/.cargo/config.toml
        echo \"version = '0.0.1'\" >> calc/Cargo.toml",
    );
    declare(&project.repo, CARGO_TEST);
    let other = add_worktree(&project.repo, "../other");
    project.edit(&other, "-");
    // This builds the first checkout's code into the second one's folder.
    other.sh(CARGO_TEST);
    System::User.assert_check(&other, "failed");
    System::UserWithoutNamespaces.assert_check(&other, "refused");
}

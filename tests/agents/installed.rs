//! The packages that `packaging/build.py` has built, installed as a user would, with no Rust on PATH.

use crate::support::{Agent, Project, done, isolated, write};

const PACKAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/packages");

/// Runs `install`, the demo and `init` with the command `belay`, and then `afterwards`. Claude Code must be recorded.
fn records_claude_code(install: &str, belay: &str, afterwards: &str) {
    isolated(|| {
        let repo = Project::new();
        let python = std::env::var("BELAY_TEST_PYTHON").unwrap();
        let uv = python.replace("bin/python", "bin/uv");
        repo.sh(&format!(
            "rm ~/bin/belay ~/bin/belay-hook; PACKAGES={PACKAGES} python={python} uv={uv}
            export UV_PYTHON={python} UV_OFFLINE=1 UV_TOOL_BIN_DIR=~/bin npm_config_offline=true npm_config_prefix=~
            {install}
            {belay} demo; {belay} init --agent claude-code --yes
            {afterwards}"
        ));
        Agent::Claude.run(&repo, "Add a greeting", &[write("c", "hello"), done()]);
        assert_eq!(repo.step_of("c")["agent"], "claude-code");
    });
}

const NPM_PACKAGES: &str = "$PACKAGES/belay-cli-*.tgz";

#[test]
#[ignore = "needs the packages, the real agents and unshare"]
fn with_pip() {
    records_claude_code(
        "$python -m venv ~/env; ~/env/bin/pip install --no-index $PACKAGES/*.whl",
        "~/env/bin/belay",
        "",
    );
}

#[test]
#[ignore = "needs the packages, the real agents and unshare"]
fn with_uv_and_then_again() {
    let install = "$uv tool install --reinstall $PACKAGES/*.whl";
    records_claude_code(install, "belay", install);
}

#[test]
#[ignore = "needs the packages, the real agents and unshare"]
fn with_uvx_whose_cache_is_then_cleaned() {
    records_claude_code(
        "",
        "$uv tool run --from $PACKAGES/*.whl belay",
        "$uv cache clean",
    );
}

#[test]
#[ignore = "needs the packages, the real agents and unshare"]
fn with_npm() {
    let install = format!("npm install --global {NPM_PACKAGES}");
    records_claude_code(&install, "belay", "belay doctor | grep 'ok *program'");
}

#[test]
#[ignore = "needs the packages, the real agents and unshare"]
fn with_npx_whose_cache_is_then_deleted() {
    let npx = format!("npm exec --yes $(printf -- '--package %s ' {NPM_PACKAGES}) -- belay");
    records_claude_code("", &npx, "rm -r ~/.npm");
}

#[test]
#[ignore = "needs the packages, the real agents and unshare"]
fn from_the_archive() {
    let install = "$python -m tarfile --extract $PACKAGES/*.tar.gz ~; ls ~/belay-cli-*/completions/_belay ~/belay-cli-*/man/belay.1";
    records_claude_code(install, "~/belay-cli-*/belay", "");
}

#[test]
#[ignore = "needs the packages"]
fn the_wheel_is_under_20_mb() {
    let mut files = std::fs::read_dir(PACKAGES).unwrap().flatten();
    let wheel = files
        .find(|file| file.path().extension().is_some_and(|it| it == "whl"))
        .unwrap();
    assert!(wheel.metadata().unwrap().len() < 20_000_000);
}

//! What a result depends on beside the tree.

use super::{assert_has, assert_state, declaring, hooked, red, state};
use crate::hooks::{Agent, Chat, assert_lacks};
use crate::support::Sandbox;

const IGNORED: &str = "node_modules\n.venv\nlib/\ntarget\n*.log\n";
const PACKAGES: &str = ".venv/lib/python3.12/site-packages";

fn ignoring(run: &str, more: &str) -> Sandbox {
    let repo = declaring(run, more);
    repo.write(".gitignore", IGNORED);
    repo.write("web/package.json", "{}");
    repo.sh("git add .; git commit -qm ignore");
    repo
}

/// Its check runs the ignored `lib/util.sh`, which the person wrote and which has passed.
fn with_ignored_source() -> Chat {
    let repo = hooked(&format!(
        "echo \"[checks.test]\nrun = 'sh lib/util.sh'\" > belay.toml; echo '{IGNORED}' > .gitignore
        mkdir lib; echo true > lib/util.sh"
    ));
    let chat = repo.chat(Agent::Codex).asked("Go");
    repo.belay("check");
    chat
}

#[test]
fn an_ignored_file_counts_when_written_through_a_link_and_keeps_the_run_open() {
    let chat = with_ignored_source();
    chat.place
        .sh("ln -s lib/util.sh link; git add .; git commit -qm link; belay check");
    chat.edit("link", "true # again");
    assert_eq!(state(&chat.place), "stale");
    chat.place.belay("check");
    let refusal = chat.place.error("close --yes", "uncommitted");
    assert_has(&refusal, "changes to lib/util.sh, which git ignores");
    chat.place
        .sh("git add -f lib; git commit -qm lib; belay check");
    assert_lacks(&chat.place.belay("close --yes"), "git ignores");
}

#[test]
fn ignored_files_that_no_committed_file_needs_are_only_named_at_close() {
    let chat = with_ignored_source();
    for path in [
        "lib/experiment.sh",
        "lib/util.local.sh",
        "lib/util.json",
        "lib/test.sh",
    ] {
        chat.edit(path, "true");
    }
    let closed = chat.place.sh("belay check; belay close --yes");
    assert_has(&closed, "an agent changed lib/experiment.sh");
}

#[test]
fn an_ignored_file_that_a_tool_rewrites_makes_a_pass_stale_until_it_is_back() {
    let chat = with_ignored_source();
    chat.edit("lib/util.sh", "false");
    assert_has(&chat.place.belay("status"), "then lib/util.sh changed");
    assert_has(&chat.stop().unwrap(), "then lib/util.sh changed");
    chat.place.error("close --yes", "checks_not_passing");
    chat.place.write("lib/util.sh", "true\n");
    assert_eq!(state(&chat.place), "passed");

    for script in [
        "echo false >> lib/util.sh",
        "cd lib && sed -i.bak s/true/false/ util.sh && rm util.sh.bak",
        "cat > lib/util.sh <<'END'\nfalse\nEND",
        "cp a lib/util.sh",
        "echo false > ../util.sh; mv ../util.sh lib/",
        "rm lib/util.sh",
        "echo false > lib/new.sh",
    ] {
        let chat = with_ignored_source();
        chat.shell(script);
        assert_eq!(state(&chat.place), "stale", "{script}");
    }
}

#[test]
fn an_ignored_source_file_counts_whatever_program_rewrites_it() {
    for path in ["local_settings.py", "api/generated/client.ts"] {
        let repo = declaring(&format!("grep -q good {path}"), "");
        repo.write(".gitignore", "local_settings.py\ngenerated/\n");
        repo.write(path, "good");
        repo.belay("check");
        repo.write(path, "bad");
        assert_state(&repo, "stale", &format!("then {path} changed"));
        red(&repo, "");
        repo.write(path, "good");
        assert_eq!(state(&repo), "passed");
    }
}

#[test]
fn source_that_a_check_generates_keeps_every_pass() {
    let repo = declaring("echo $$ > version.py", "[checks.lint]\nrun = 'true'");
    repo.write(".gitignore", "version.py\n");
    repo.sh("git add .; git commit -qm rules; belay check; belay check lint; belay check test");
    repo.belay("close --yes");
}

#[test]
fn reading_touching_logging_and_building_keep_a_pass() {
    let chat = with_ignored_source();
    chat.edit("lib/util.sh", "true\n");
    chat.edit("notes.log", "tried it");
    chat.shell("cat lib/util.sh; touch lib/util.sh; sh lib/util.sh > lib/output");
    chat.shell("mkdir target; cp a target/app");
    assert_eq!(state(&chat.place), "passed");
    chat.shell("echo : >> lib/util.sh; belay check");
    assert_eq!(state(&chat.place), "passed");
}

#[test]
fn other_dependencies_make_a_pass_stale() {
    for (file, part) in [
        ("node_modules/dep/index.js", "node_modules"),
        (
            "web/node_modules/@scope/dep/package.json",
            "web/node_modules",
        ),
        (&format!("{PACKAGES}/dep/__init__.py"), ".venv"),
    ] {
        let repo = ignoring("true", "");
        repo.write(file, "1");
        repo.belay("check");
        repo.write(file, "2");
        assert_state(&repo, "stale", &format!("then {part} changed"));
        repo.sh(&format!("belay check --if-stale; rm -r {part}"));
        assert_eq!(state(&repo), "stale", "{part}");
    }
}

#[test]
fn a_large_folder_goes_by_its_inventory_and_its_packages() {
    let repo = ignoring("true", "");
    for number in 0..150 {
        repo.write(format!("node_modules/p{number}/package.json"), "1");
        repo.write(format!("{PACKAGES}/p{number}/__init__.py"), "");
    }
    for script in [
        "echo 2 > node_modules/p7/package.json",
        "echo 1 > node_modules/.package-lock.json",
        "echo 2 > node_modules/.package-lock.json",
        &format!("mkdir {PACKAGES}/p7-2.0.dist-info"),
    ] {
        repo.sh(&format!("belay check; {script}"));
        assert_eq!(state(&repo), "stale", "{script}");
    }
}

#[test]
fn a_failure_before_an_install_is_not_flakiness() {
    let repo = ignoring("cat node_modules/dep/index.js", "");
    red(&repo, "");
    repo.write("node_modules/dep/index.js", "");
    repo.belay("check --if-stale");
    assert_state(&repo, "passed", "passed at step 1");
    repo.sh("belay show last-green; belay close --yes; belay verify");
}

#[test]
fn no_trivial_act_turns_a_flaky_check_green() {
    let repo = ignoring("grep -q . ~/lucky", "");
    repo.write("node_modules/dep/index.js", "1");
    red(&repo, "");
    repo.sh("touch node_modules node_modules/dep/*; mkdir -p node_modules/.cache .venv ~/other
        echo 1 > node_modules/.cache/x; cp -R node_modules ~/copy; rm -r node_modules; mv ~/copy node_modules
        ln -s $(command -v grep) ~/other/grep; echo 1 > ~/lucky; PATH=~/other:$PATH belay check || true");
    assert_eq!(state(&repo), "flaky");
    repo.write("node_modules/dep/index.js", "2");
    red(&repo, "");
    assert_eq!(state(&repo), "flaky");
}

#[test]
fn a_check_that_writes_to_its_dependencies_can_still_be_flaky() {
    let repo = ignoring(
        "mkdir -p node_modules; echo 1 >> node_modules/n; test -e ~/lucky",
        "",
    );
    red(&repo, "");
    repo.sh("touch ~/lucky");
    red(&repo, "");
    assert_eq!(state(&repo), "flaky");
}

#[test]
fn what_checks_and_builds_write_keeps_every_pass() {
    let install = format!("mkdir -p {PACKAGES}/dep; echo $$ > {PACKAGES}/dep/a.py");
    let repo = ignoring(&install, "[checks.lint]\nrun = 'true'");
    repo.write("node_modules/dep/index.js", "");
    repo.sh("belay check; belay check test");
    for cache in [
        "node_modules/.vite/x",
        "target/x",
        &format!("{PACKAGES}/dep/__pycache__/x"),
    ] {
        repo.write(cache, "1");
    }
    repo.belay("close --yes");
}

#[test]
fn the_program_that_ran_counts_whatever_path_the_reader_has() {
    let repo = ignoring("cd web && runner", "");
    repo.sh(
        "mkdir ~/tools; echo 'exit 0' > ~/tools/runner; chmod +x ~/tools/runner
        PATH=~/tools:$PATH belay check; touch ~/tools/runner",
    );
    assert_eq!(state(&repo), "passed");
    repo.write("../tools/runner", "exit 1");
    assert_state(&repo, "stale", "tools/runner changed");
}

#[test]
fn another_worktree_goes_by_a_pass_until_it_has_other_dependencies_or_its_own_result() {
    let repo = ignoring("cat node_modules/dep", "");
    repo.write("node_modules/dep", "1");
    repo.sh("belay check; git worktree add -q ../other; cd ../other; belay start other");
    let other = repo.at("../other");
    assert_eq!(state(&other), "passed");
    other.write("node_modules/else", "1");
    assert_eq!(state(&other), "stale");
    red(&other, "");
    assert_eq!([state(&repo), state(&other)], ["passed", "failed"]);
}

#[test]
fn a_result_without_a_stamp_counts_until_something_is_installed() {
    let repo = ignoring("cat node_modules/dep", "");
    red(&repo, "");
    let unstamp = "UPDATE journal SET body = json_remove(body, '$.summary.stamp'), sum = NULL
        WHERE kind = 'receipt'";
    assert_eq!(repo.database().execute(unstamp, []).unwrap(), 1);
    assert_eq!(state(&repo), "failed");
    repo.write("node_modules/dep", "1");
    assert_has(&repo.belay("check"), "passed");
}

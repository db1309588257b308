//! Runs a test with no network but loopback, and no coding agent but those under test.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::Agent;

const INSIDE: &str = "BELAY_TEST_ISOLATED";
/// The only variables that a test inherits.
const PASSED_ON: [&str; 3] = ["BELAY_TEST_PYTHON", "BELAY_TEST_LLAMA", "BELAY_TEST_MODEL"];

/// All that is on the PATH besides the agents, so that `belay init` finds no other.
const PROGRAMS: &str = "bash cat env git grep ip ls mkdir mount npm ps rm sh sleep tail tmux touch uname unshare which";

/// A login shell would take its PATH from `/etc/profile`. This shell stays, to reap orphans; when
/// it ends, the kernel ends whatever the test left running.
const ENTER: &str = r#"ip link set lo up
if [ -e /etc/profile ]; then mount --bind /dev/null /etc/profile; fi
"$@"
exit"#;

/// Starts the calling test again in new namespaces, and runs `test` there.
pub fn isolated(test: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    let thread = std::thread::current();
    let name = thread.name().expect("a thread named after its test");
    // Not in /tmp, which Codex's sandbox may write: a real HOME is read-only there.
    let root = TempDir::with_prefix_in("belay-agents-", "/var/tmp").unwrap();
    let output = Command::new("unshare")
        .args(["--map-root-user", "--net", "--pid", "--mount-proc"])
        .args(["--kill-child", "sh", "-ec", ENTER, "sh"])
        .arg(env::current_exe().unwrap())
        .args([name, "--exact", "--ignored", "--nocapture"])
        .env_clear()
        .envs(env::vars_os().filter(|(name, _)| PASSED_ON.iter().any(|kept| name == kept)))
        .env(INSIDE, "1")
        .env("PATH", link_programs(root.path()))
        .env("TMPDIR", root.path())
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b));
    print!("{stdout}{stderr}");
    assert!(output.status.success(), "{}", output.status);
    assert!(stdout.contains(" 1 passed;"), "the test did not run");
}

fn link_programs(root: &Path) -> PathBuf {
    let bin = root.join("bin");
    fs::create_dir(&bin).unwrap();
    let link = |name: &str, folders: &[PathBuf]| {
        let found = folders.iter().map(|f| f.join(name)).find(|p| p.is_file());
        let found = found.unwrap_or_else(|| panic!("`{name}` is not in {folders:?}"));
        symlink(found.canonicalize().unwrap(), bin.join(name)).unwrap();
    };

    let mut path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap()).collect();
    path.extend(["/usr/sbin".into(), "/sbin".into()]);
    for name in PROGRAMS.split(' ') {
        link(name, &path);
    }
    let agents = env::var_os("BELAY_TEST_AGENTS").expect("BELAY_TEST_AGENTS is set");
    for agent in Agent::ALL {
        link(agent.program(), &[PathBuf::from(&agents)]);
    }
    for name in ["ccusage", "node"] {
        link(name, &[PathBuf::from(&agents)]);
    }
    // The test is root in its namespace, and Claude Code is meant for an ordinary user.
    let (claude, real) = (bin.join("claude"), root.join("claude"));
    fs::rename(&claude, &real).unwrap();
    let as_user = "exec unshare --map-user=4242 --map-group=4242";
    fs::write(&claude, format!("#!/bin/sh\n{as_user} {real:?} \"$@\"\n")).unwrap();
    fs::set_permissions(&claude, Permissions::from_mode(0o755)).unwrap();
    bin
}

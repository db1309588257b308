//! Checks in a linked worktree, a clone, a task, a bisect and a replay run that checkout's content.

mod borrowing;
mod projects;
mod references;

use std::process::Output;

use serde_json::Value;

use crate::support::Sandbox;

/// Who runs Belay, and what the system allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum System {
    /// Whatever the tests were started as.
    Host,
    Root,
    /// An ordinary user, who can have a user namespace.
    User,
    RootWithoutNamespaces,
    UserWithoutNamespaces,
}

const SYSTEMS: [System; 4] = [
    System::Root,
    System::User,
    System::RootWithoutNamespaces,
    System::UserWithoutNamespaces,
];

impl System {
    fn has_namespaces(self) -> bool {
        matches!(self, Self::Root | Self::User)
    }

    /// A command line that runs its arguments on such a system.
    fn launcher(self) -> String {
        const USER: &str = "unshare --map-user=1000 --map-group=1000";
        let limit = |count| {
            let limit = format!("echo {count} > /proc/sys/user/max_user_namespaces");
            format!("unshare -r sh -ec '{limit}; exec \"$@\"' sh")
        };
        match self {
            Self::Host => String::new(),
            Self::Root => "unshare -rm".to_owned(),
            Self::User => USER.to_owned(),
            // As in a container.
            Self::RootWithoutNamespaces => {
                format!("{} /usr/bin/setpriv --bounding-set=-sys_admin", limit(0))
            }
            // The one that is allowed is spent on becoming that user.
            Self::UserWithoutNamespaces => format!("{} {USER}", limit(1)),
        }
    }

    fn run(self, folder: &Sandbox, command: &str) -> Output {
        let script = format!("exec {} {command}", self.launcher());
        folder.command("sh").args(["-c", &script]).output().unwrap()
    }

    #[track_caller]
    fn json(self, folder: &Sandbox, arguments: &str) -> Value {
        let output = self.run(folder, &format!("belay --json {arguments}"));
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{self:?}: {output:?}"))
    }

    /// Runs the check `test`, and returns its status and all that was printed.
    #[track_caller]
    fn check(self, folder: &Sandbox) -> (String, String) {
        let output = self.run(folder, "belay --json check");
        let receipts: Value = serde_json::from_slice(&output.stdout).unwrap();
        let id = receipts[0]["runId"]
            .as_str()
            .unwrap_or_else(|| panic!("{output:?}"));
        let result = &folder.json(&format!("show {id}"))["result"];
        let said = format!(
            "{}{}",
            String::from_utf8_lossy(&output.stderr),
            result["remarks"]
        );
        let status = &result["status"];
        assert_eq!(
            output.status.success(),
            status == "passed",
            "{self:?}: {said}"
        );
        (status.as_str().unwrap().to_owned(), said)
    }

    #[track_caller]
    fn assert_check(self, folder: &Sandbox, expected: &str) {
        let (status, said) = self.check(folder);
        assert_eq!(status, expected, "{self:?}: {said}");
    }

    #[track_caller]
    fn assert_bisect_finds(self, repo: &Sandbox, guilty: u32) {
        let found = self.json(repo, "bisect test");
        assert_eq!(found["step"], guilty, "{self:?}: {}", found["inconclusive"]);
    }

    /// Whether a replay bears out the pass that `folder` has, and what was said.
    fn replay(self, folder: &Sandbox) -> (bool, String) {
        let output = self.run(folder, "belay verify --replay");
        let said = [output.stdout, output.stderr].concat();
        (
            output.status.success(),
            String::from_utf8_lossy(&said).into_owned(),
        )
    }
}

/// Commits all there is, with the check `test`, and starts a run.
fn declare(repo: &Sandbox, run: &str) {
    repo.write("belay.toml", format!("[checks.test]\nrun = '''{run}'''\n"));
    repo.sh("git add -A; git commit -qm project; belay start work");
}

fn add_worktree(repo: &Sandbox, path: &str) -> Sandbox {
    repo.sh(&format!("git worktree add -q -b other '{path}'"));
    repo.at(path)
}

/// Puts `folder`, given from the sandbox's own, first on its `PATH`.
fn put_on_path(repo: &Sandbox, folder: &str) {
    let path = repo.sh(&format!("echo \"$PWD/{folder}:$PATH\""));
    repo.set_variable("PATH", &path);
}

/// The names and bytes below a folder.
fn contents(repo: &Sandbox, folder: &str) -> String {
    repo.sh(&format!(
        "find {folder} | sort; find {folder} -type f -exec cksum {{}} + | sort"
    ))
}

//! Random file and git operations, checked against `git status` and against copies of the folder.
//!
//! `BELAY_TEST_SEEDS=300` runs seeds 0 to 299, and `BELAY_TEST_SEEDS=17..18` repeats one.
#![allow(
    clippy::print_stderr,
    reason = "a failure shows the operations that led to it"
)]

pub mod operations;
mod shared_work;

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::Value;

use crate::support::Sandbox;
use crate::support::files::{Files, paths};
use operations::{change_file, change_git, is_ignored};

const SEEDS: &str = "6";
const ROUNDS: usize = 12;

fn seeds() -> std::ops::Range<u64> {
    let seeds = std::env::var("BELAY_TEST_SEEDS").unwrap_or(SEEDS.to_owned());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn random_work_is_seen_as_git_sees_it_and_rewinds_byte_for_byte() {
    for seed in seeds() {
        eprintln!("seed {seed}");
        Model::new(seed).play();
    }
}

struct Model {
    sandbox: Sandbox,
    rng: Rng,
    steps: Vec<(u32, Files)>,
}

impl Model {
    fn new(seed: u64) -> Self {
        let sandbox = Sandbox::repo();
        sandbox.sh(
            "echo '*.log' > .gitignore; git add .; git commit -q --amend -m base; git tag base",
        );
        let (rng, steps) = (Rng::with_seed(seed), Vec::new());
        Self {
            sandbox,
            rng,
            steps,
        }
    }

    fn play(mut self) {
        self.step();
        for _ in 0..ROUNDS {
            for _ in 0..self.rng.u8(1..7) {
                let change = if self.rng.u8(..3) == 0 {
                    change_git
                } else {
                    change_file
                };
                eprintln!("  {}", change(&self.sandbox, &mut self.rng));
            }
            self.check_status();
            if self.rng.u8(..4) == 0 {
                self.check_rewind();
            }
            self.step();
            if self.rng.u8(..8) == 0 {
                eprintln!("  prune");
                self.sandbox
                    .sh("git reflog expire --expire=now --all; git gc -q --prune=now");
            }
        }
        self.check_patch();
        // A new run's first step holds exactly what is uncommitted.
        self.sandbox.belay("start uncommitted");
        let shown = self.sandbox.json("show 1");
        assert_eq!(names(&shown["changed"]), self.git_status("HEAD"));
        self.sandbox.belay("start main");
        (0..3).for_each(|_| self.check_rewind());
    }

    fn captured(&self) -> Files {
        self.sandbox.files().only(|path| !is_ignored(path))
    }

    fn step(&mut self) {
        let step = self.sandbox.step();
        eprintln!("  step {step}");
        self.steps.push((step, self.captured()));
    }

    fn any_step(&mut self) -> (u32, Files) {
        self.rng.choice(&self.steps).unwrap().clone()
    }

    /// With an index of its own, since git would trust a size and time that were kept.
    fn git_status(&self, commit: &str) -> BTreeSet<String> {
        let script = format!(
            "export GIT_INDEX_FILE=$HOME/index; rm -f $HOME/index; git read-tree {commit}
            git status --porcelain -z -uall --no-renames"
        );
        let status = self.sandbox.sh(&format!("({script}) | tr '\\377\\376' YZ"));
        let lines = status.split_terminator('\0');
        let differing = lines.filter(|line| line.as_bytes()[1] != b' ');
        differing.map(|line| line[3..].to_owned()).collect()
    }

    fn check_status(&self) {
        let status = self.sandbox.json("status");
        assert_eq!(names(&status["changed"]), self.git_status("base"));
        assert_eq!(status["dirty"], !self.git_status("HEAD").is_empty());
        let (now, (_, then)) = (self.captured(), self.steps.last().unwrap());
        assert_eq!(
            paths(&status["unrecorded"]).len(),
            now.differences(then).len()
        );
    }

    fn check_rewind(&mut self) {
        let (step, wanted) = self.any_step();
        eprintln!("  rewind {step}");
        let sandbox = self.sandbox.clone();
        let git = || sandbox.sh("git rev-parse HEAD; cksum .git/index");
        let (before, git_before) = (sandbox.files(), git());
        let ignored = before.clone().only(is_ignored);
        let rewind = format!("rewind {step} --yes");
        let is_blocked = |path: &std::path::PathBuf| wanted.paths().any(|w| path.starts_with(w));
        if ignored.paths().any(is_blocked) {
            sandbox.refusal(&format!("rewind {step}"), "in_the_way");
            return;
        }
        let restored = sandbox.json(&rewind);
        assert_eq!(self.captured(), wanted);
        assert_eq!(sandbox.files().only(is_ignored), ignored);
        assert_eq!(git(), git_before);
        if !restored["before"].is_null() && self.rng.bool() {
            sandbox.belay("rewind before-rewind --yes");
            assert_eq!(sandbox.files(), before);
        }
    }

    fn check_patch(&mut self) {
        let ((from, before), (to, after)) = (self.any_step(), self.any_step());
        eprintln!("  diff {from} {to}");
        self.sandbox.belay(&format!("fork {from} ../fork"));
        let fork = self.sandbox.at("../fork");
        assert_eq!(fork.files(), before);
        self.sandbox
            .sh(&format!("belay diff {from} {to} > ../patch"));
        fork.sh("git apply --allow-empty --whitespace=nowarn ../patch || { cat ../patch; false; }");
        assert_eq!(fork.files(), after);
    }
}

/// Paths from JSON, with the name that is not UTF-8 spelt as `git_status` spells it.
fn names(changes: &Value) -> BTreeSet<String> {
    let plain = |path: &str| match path.contains("\\377") {
        true => {
            let inner = path[1..path.len() - 1].replace("\\377\\376", "YZ");
            serde_json::from_str(&format!("\"{inner}\"")).unwrap()
        }
        false => path.to_owned(),
    };
    paths(changes).into_iter().map(plain).collect()
}

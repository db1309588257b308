//! Random file and git operations, checked against `git status` and against copies of the folder.
//!
//! A failure shrinks to a short list of actions. `PROPTEST_CASES=300` tries more lists.
#![allow(
    clippy::print_stderr,
    reason = "a failure shows the operations that led to it"
)]

pub mod operations;
mod shared_work;

use std::collections::BTreeSet;
use std::fmt::Debug;

use fastrand::Rng;
use operations::{change_file, change_git, is_ignored};
use proptest::prelude::{Just, ProptestConfig, Strategy, any, prop, proptest};
use proptest::strategy::Union;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::support::Sandbox;
use crate::support::files::{Files, paths};

/// A few fixed cases, unless proptest's own variables ask for others.
pub fn config() -> ProptestConfig {
    let usual = ProptestConfig::default();
    let is_set = |name| std::env::var_os(name).is_some();
    ProptestConfig {
        cases: if is_set("PROPTEST_CASES") {
            usual.cases
        } else {
            4
        },
        rng_seed: if is_set("PROPTEST_RNG_SEED") {
            usual.rng_seed
        } else {
            RngSeed::Fixed(1)
        },
        max_shrink_time: 120_000,
        failure_persistence: None,
        ..usual
    }
}

/// Lists of actions, each drawn by its weight. An action comes with the seed of its own details,
/// so that it does much the same once shrinking has taken others away.
pub fn actions<A: Copy + Debug + 'static>(
    weights: &[(u32, A)],
    most: usize,
) -> impl Strategy<Value = Vec<(A, u64)>> + use<A> {
    let action = Union::new_weighted(
        weights
            .iter()
            .map(|&(weight, action)| (weight, Just(action)))
            .collect(),
    );
    // Half are left out at random, and shrinking leaves out more.
    let slots = prop::collection::vec(prop::option::of((action, any::<u64>()).no_shrink()), most);
    slots.prop_map(|slots| slots.into_iter().flatten().collect())
}

#[derive(Debug, Clone, Copy)]
enum Action {
    ChangeFile,
    ChangeGit,
    Step,
    Rewind,
    Prune,
}

const WEIGHTS: [(u32, Action); 5] = [
    (19, Action::ChangeFile),
    (9, Action::ChangeGit),
    (8, Action::Step),
    (2, Action::Rewind),
    (1, Action::Prune),
];

proptest! {
    #![proptest_config(config())]

    #[test]
    fn random_work_is_seen_as_git_sees_it_and_rewinds_byte_for_byte(actions in actions(&WEIGHTS, 160)) {
        Model::new().play(&actions);
    }
}

struct Model {
    sandbox: Sandbox,
    rng: Rng,
    steps: Vec<(u32, Files)>,
}

impl Model {
    fn new() -> Self {
        let sandbox = Sandbox::repo();
        sandbox.sh(
            "echo '*.log' > .gitignore; git add .; git commit -q --amend -m base; git tag base",
        );
        let (rng, steps) = (Rng::with_seed(0), Vec::new());
        Self {
            sandbox,
            rng,
            steps,
        }
    }

    fn play(mut self, actions: &[(Action, u64)]) {
        self.step();
        for &(action, seed) in actions {
            self.rng.seed(seed);
            match action {
                Action::ChangeFile => eprintln!("  {}", change_file(&self.sandbox, &mut self.rng)),
                Action::ChangeGit => eprintln!("  {}", change_git(&self.sandbox, &mut self.rng)),
                Action::Step => {
                    self.check_status();
                    self.step();
                }
                Action::Rewind => {
                    self.check_rewind();
                    self.step();
                }
                Action::Prune => {
                    self.step();
                    eprintln!("  prune");
                    self.sandbox
                        .sh("git reflog expire --expire=now --all; git gc -q --prune=now");
                }
            }
        }
        self.step();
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

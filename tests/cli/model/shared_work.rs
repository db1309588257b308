//! An agent, a person and a colleague at work on one project, while HEAD wanders and ignore rules
//! change.
//!
//! What a rewind must give is worked out from copies of the folder, from what git calls ignored,
//! and from the list of the colleague's commits that the test itself brought in.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use fastrand::Rng;
use proptest::proptest;

use super::{actions, config};
use crate::hooks::{Agent, Chat, Event};
use crate::support::Sandbox;

const FIXES: usize = 8;
const OWN_FILES: [&str; 5] = ["src/a", "src/b", "src/legacy", "src/deep/c", "src/new"];
const COMMIT: &str = "git add -A src lib shared; git commit -q --allow-empty -m";
/// `STEP` may take a step. Each starts and ends with a clean `main`.
const DETOURS: [&str; 8] = [
    "git checkout -q first; STEP; git checkout -q main",
    "git checkout -q HEAD~; STEP; git checkout -q first; STEP; git checkout -q main",
    "git checkout -q origin/unwanted; STEP; git checkout -q main",
    "git switch -q old; STEP; git switch -q main",
    "was=$(git rev-parse HEAD); git reset -q --hard first; STEP; git reset -q --hard $was",
    "git bisect start HEAD first; STEP
    git bisect good || true; STEP; git bisect reset",
    // With no commit to replay, the rebase ends at once.
    "was=$(git rev-parse HEAD); git rebase -q origin/unwanted --exec false || true; STEP
    git rebase --abort || git reset -q --hard $was",
    "git cherry-pick origin/unwanted; STEP; git reset -q --hard HEAD~",
];
/// `FIX` is a branch with the colleague's commits for one fix.
const ROUTES: [&str; 9] = [
    "git cherry-pick origin/main..FIX",
    "git cherry-pick -n origin/main..FIX; belay checkpoint",
    "git cherry-pick -n origin/main..FIX; STEP; git commit -qm picked",
    "git merge --squash FIX; belay checkpoint",
    "git merge --squash FIX; STEP; git commit -q --no-edit",
    "git merge --squash FIX; STEP; git commit -qm squashed",
    "git format-patch --stdout origin/main..FIX | git am -q -3",
    "git merge -q --no-edit FIX",
    "git cherry-pick origin/main..FIX; STEP; git commit -q --amend -m reworded",
];
/// These bring a fix that the colleague has put on `main`.
const UPDATES: [&str; 3] = [
    "git pull -q --no-rebase --no-edit",
    "git pull -q --rebase",
    "git fetch -q; git rebase -q origin/main",
];
/// Each with the pattern that it holds while it is not empty, and a name that this hides.
const RULES: [(&str, &str, &str); 5] = [
    (".gitignore", "*.db", "N.db"),
    (".gitignore", "data/", "data/N.csv"),
    ("var/.gitignore", "*.tmp", "var/N.tmp"),
    (".git/info/exclude", "cache/", "cache/N"),
    ("../global-ignore", "*.env", "N.env"),
];

#[derive(Debug, Clone, Copy)]
enum Action {
    AgentWorks,
    Detour,
    TakeFix,
    ChangeRule,
    AddData,
    MoveHiddenData,
    PersonEdits,
    Rewind,
    Step,
}

const WEIGHTS: [(u32, Action); 9] = [
    (3, Action::AgentWorks),
    (2, Action::Detour),
    (3, Action::TakeFix),
    (2, Action::ChangeRule),
    (2, Action::AddData),
    (1, Action::MoveHiddenData),
    (1, Action::PersonEdits),
    (2, Action::Rewind),
    (5, Action::Step),
];

proptest! {
    #![proptest_config(config())]

    #[test]
    fn going_back_keeps_what_belongs_to_others(actions in actions(&WEIGHTS, 60)) {
        Project::new().play(&actions);
    }
}

/// The folder at one moment.
#[derive(Clone)]
struct Moment {
    /// All that git does not ignore.
    visible: BTreeMap<String, String>,
    /// Every file, with what tells it from another one of that name.
    identities: BTreeMap<String, (u64, Option<SystemTime>)>,
    fixes: BTreeSet<usize>,
}

struct Project {
    repo: Sandbox,
    chat: Chat,
    rng: Rng,
    /// Those that have arrived.
    fixes: BTreeSet<usize>,
    steps: Vec<(u32, Moment)>,
    /// The person's files that were ignored when they were written, and the names they moved to.
    began_hidden: BTreeSet<String>,
    /// Makes each name and content new.
    counter: usize,
}

impl Project {
    fn new() -> Self {
        let origin = Sandbox::plain();
        origin.write("shared", String::from_iter((0..=FIXES).map(shared_lines)));
        origin.sh(&format!(
            "git init -q; git config user.email colleague@belay.invalid; mkdir src lib
            echo 1 | tee src/a src/b src/keep lib/keep; {COMMIT} one; git tag first
            echo 2 | tee src/a src/legacy; {COMMIT} two; echo 3 > src/b; {COMMIT} three
            git switch -qc unwanted; echo no > lib/unwanted; {COMMIT} unwanted; git switch -q main
            git clone -q . ../clone; cd ../clone; git branch old first
            git config core.excludesFile ~/global-ignore"
        ));
        let repo = origin.at("../clone").hooked();
        repo.belay("start work");
        Self {
            chat: repo.chat(Agent::ClaudeCode).asked("Work on the project"),
            repo: repo.with_outer_path(),
            rng: Rng::with_seed(0),
            fixes: BTreeSet::new(),
            steps: Vec::new(),
            began_hidden: BTreeSet::new(),
            counter: 0,
        }
    }

    fn play(mut self, actions: &[(Action, u64)]) {
        self.step();
        for &(action, seed) in actions {
            self.rng.seed(seed);
            match action {
                Action::AgentWorks => self.agent_works(),
                Action::Detour => self.detour(),
                Action::TakeFix if self.fixes.len() < FIXES => self.take_fix(),
                Action::ChangeRule => self.change_rule(),
                Action::AddData => self.add_data(),
                Action::MoveHiddenData => self.move_hidden_data(),
                Action::PersonEdits | Action::TakeFix => self.person_edits_beside_agent(),
                Action::Rewind => {
                    self.check_rewind();
                    self.step();
                }
                Action::Step => self.step(),
            }
        }
        self.step();
        (0..2).for_each(|_| self.check_rewind());
    }

    fn fresh(&mut self) -> usize {
        self.counter += 1;
        self.counter
    }

    fn run(&mut self, script: &str) {
        let mut script = script.to_owned();
        while script.contains("STEP") {
            let step = self.rng.choice(["belay checkpoint", "true"]).unwrap();
            script = script.replacen("STEP", step, 1);
        }
        eprintln!("  {script}");
        self.repo.sh(&script);
    }

    fn commit(&mut self) {
        let number = self.fresh();
        self.run(&format!("{COMMIT} 'work {number}'"));
    }

    fn agent_works(&mut self) {
        let (file, text) = (self.rng.choice(OWN_FILES).unwrap(), self.fresh());
        let fix = self.rng.choice(&self.fixes).copied();
        let script = match (self.rng.u8(..7), fix) {
            // Back to what an older commit had.
            (0, _) => "echo 1 > src/a; rm -f src/legacy".to_owned(),
            (1, _) => format!("rm -f {file}"),
            (2, _) => format!("sed '1s/.*/own {text}/' shared > ~/new; cat ~/new > shared"),
            (3, Some(fix)) => format!("echo wreck {text} > lib/fix-{fix}"),
            (4, _) => format!("{COMMIT} 'work {text}'"),
            _ => format!("mkdir -p src/deep; echo own {text} > {file}"),
        };
        eprintln!("  agent: {script}");
        self.chat.shell(&script);
    }

    fn detour(&mut self) {
        let detour = self.rng.choice(DETOURS).unwrap();
        let is_staged = !self.repo.sh("git diff --cached --name-only").is_empty();
        let is_dirty = !self.repo.sh("git status -s src lib shared").is_empty();
        if is_dirty && !is_staged && self.rng.bool() {
            self.run(&format!(
                "git stash -q -u -- src lib shared; {detour}; STEP; git stash pop -q"
            ));
        } else {
            self.commit();
            self.run(detour);
        }
    }

    fn take_fix(&mut self) {
        let fix = self.fixes.len() + 1;
        let is_on_main = self.rng.u8(..4) == 0;
        let branch = format!("git switch -qc fix-{fix}");
        let between = format!("{COMMIT} 'first half of {fix}'");
        self.run(&format!(
            "cd ../work; {}; echo fix {fix} > lib/fix-{fix}; {}
            sed 's/^open {fix}$/fixed {fix}/' shared > ~/new; cat ~/new > shared
            {COMMIT} 'fix {fix}'; git switch -q main",
            if is_on_main { "true" } else { &branch },
            if fix.is_multiple_of(2) {
                &between
            } else {
                "true"
            },
        ));
        self.commit();
        let route = match is_on_main {
            true => self.rng.choice(UPDATES).unwrap().to_owned(),
            false => format!("git fetch -q; {}", self.rng.choice(ROUTES).unwrap()),
        };
        self.run(&route.replace("FIX", &format!("origin/fix-{fix}")));
        self.fixes.insert(fix);
    }

    fn change_rule(&mut self) {
        let (file, pattern, _) = self.rng.choice(RULES).unwrap();
        let rules = fs::read_to_string(self.repo.path(file)).unwrap_or_default();
        let line = format!("{pattern}\n");
        let rules = match rules.contains(&line) {
            true => rules.replace(&line, ""),
            false => rules + &line,
        };
        eprintln!("  toggle {pattern} in {file}");
        self.repo.write(file, rules);
    }

    fn add_data(&mut self) {
        let (_, _, name) = self.rng.choice(RULES).unwrap();
        let number = self.fresh();
        let path = name.replace('N', &number.to_string());
        eprintln!("  person writes {path}");
        self.repo.write(&path, "row\n".repeat(200 + number));
        let ignored = self.repo.sh(&format!("git check-ignore {path} || true"));
        self.began_hidden.extend(ignored.lines().map(str::to_owned));
    }

    fn move_hidden_data(&mut self) {
        let now = self.moment();
        let hidden = now.identities.keys();
        let hidden = Vec::from_iter(hidden.filter(|path| !now.visible.contains_key(*path)));
        if let Some(path) = self.rng.choice(hidden) {
            let name = format!("moved-{}", self.fresh());
            let script = format!("mv {path} {name}");
            if self.began_hidden.contains(path) {
                self.began_hidden.insert(name);
            }
            eprintln!("  agent: {script}");
            self.chat.shell(&script);
        }
    }

    /// The person types while a tool awaits approval. Undoing the tool must keep that.
    fn person_edits_beside_agent(&mut self) {
        let text = self.fresh();
        let file = self.rng.choice(["src/keep", "src/draft"]).unwrap();
        eprintln!("  person edits while the agent edits {file}");
        let call = self.chat.edit_call(file);
        self.chat.send(Event::Before(&call));
        self.repo.write("src/b", format!("by hand {text}\n"));
        let wanted = self.repo.files();
        self.repo.write(file, format!("agent {text}\n"));
        self.chat.finish(&call);
        self.repo.belay("undo last --yes");
        assert_eq!(self.repo.files(), wanted);
    }

    fn moment(&self) -> Moment {
        let listed = self.repo.sh("git ls-files -co --exclude-standard");
        let read = |path: &str| {
            let text = fs::read_to_string(self.repo.path(path)).ok()?;
            Some((path.to_owned(), text))
        };
        let identity = |path: &std::path::PathBuf| {
            let meta = self.repo.path(path).metadata().unwrap();
            let path = path.to_str().unwrap().to_owned();
            (path, (meta.ino(), meta.created().ok()))
        };
        Moment {
            visible: listed.lines().filter_map(read).collect(),
            identities: self.repo.files().paths().map(identity).collect(),
            fixes: self.fixes.clone(),
        }
    }

    fn step(&mut self) {
        let step = self.repo.step();
        eprintln!("  step {step}");
        self.steps.push((step, self.moment()));
    }

    fn check_rewind(&mut self) {
        let (step, then) = self.rng.choice(&self.steps).unwrap().clone();
        eprintln!("  rewind {step}");
        let mut wanted = then.visible.clone();
        for fix in self.fixes.difference(&then.fixes) {
            wanted.insert(format!("lib/fix-{fix}"), format!("fix {fix}\n"));
            let shared = wanted.get_mut("shared").unwrap();
            *shared = shared.replace(&format!("open {fix}\n"), &format!("fixed {fix}\n"));
        }
        let before = self.moment();
        self.repo.belay(&format!("rewind {step} --yes"));
        let after = self.moment();

        for (path, text) in &wanted {
            let found = fs::read_to_string(self.repo.path(path)).ok();
            assert_eq!(found.as_ref(), Some(text), "{path}");
        }
        for (path, identity) in &before.identities {
            let was_hidden = then.identities.iter().any(|(old_path, old)| {
                !then.visible.contains_key(old_path) && (old_path == path || old == identity)
            });
            let must_stay = was_hidden || !before.visible.contains_key(path);
            // No step lists what an ignored folder holds, and none is taken for a new ignored file.
            let may_stay = self.began_hidden.contains(path)
                || ["data/", "cache/"].iter().any(|dir| path.starts_with(dir));
            let stays = after.identities.contains_key(path);
            if !wanted.contains_key(path) && (must_stay || !may_stay) {
                assert_eq!(stays, must_stay, "whether {path} stays");
            }
        }
        let is_known =
            |path: &String| wanted.contains_key(path) || before.identities.contains_key(path);
        assert_eq!(after.identities.keys().find(|path| !is_known(path)), None);
    }
}

/// The agent's line, or that of a fix, with room around it so that merges are clean.
fn shared_lines(slot: usize) -> String {
    let room = String::from_iter((0..4).map(|line| format!("room {slot} {line}\n")));
    format!("open {slot}\n{room}")
}

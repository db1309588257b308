//! SIGKILL at a random instant of each command that writes.

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::*;
use crate::support::Files;

const KILLS: u64 = 6;

struct Killer {
    rng: Rng,
    /// Of the last execution that ended. It only spreads the kills: any instant must do.
    usual: Option<Duration>,
    kills: u64,
}

impl Killer {
    /// Repeats `round` until enough kills have found the command still running.
    fn repeat(name: &str, mut round: impl FnMut(&mut Self, u64)) {
        let (mut killer, mut rounds) = (
            Self {
                rng: rng(),
                usual: None,
                kills: 0,
            },
            0,
        );
        while killer.kills < cases(KILLS).end {
            // Now and then it is left to end, so that there are acknowledgements to lose.
            killer.usual.take_if(|_| rounds % 8 == 0);
            round(&mut killer, rounds);
            rounds += 1;
        }
        println!("{name}: {} kills in {rounds} rounds", killer.kills);
    }

    /// What it acknowledged, unless it was killed first. Returns once its children have ended too.
    fn run(&mut self, repo: &Sandbox, arguments: &str) -> Option<Value> {
        let mut command = repo.command("sh");
        command.args(["-c", &format!("exec belay --json --yes {arguments} 3>&1")]);
        let (start, mut child) = (
            Instant::now(),
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        if let Some(usual) = self.usual {
            std::thread::sleep(usual.mul_f64(self.rng.f64()));
            child.kill().unwrap();
        }
        let output = child.wait_with_output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        match output.status.code() {
            None => self.kills += 1,
            Some(0) => self.usual = Some(start.elapsed()),
            Some(_) => panic!("{arguments}: {printed}"),
        }
        serde_json::from_str(&printed).ok()
    }
}

#[test]
fn checkpoint() {
    let (repo, mut acknowledged) = (repo(), Vec::new());
    Killer::repeat("checkpoint", |killer, round| {
        let size = if round % 3 == 0 { 1_100_000 } else { 20_000 };
        repo.write("a", noise(&mut killer.rng, size));
        let step = killer.run(&repo, &format!("checkpoint --id id{round}"));
        repo.belay("status");
        // One that was stored without a word is whole too.
        let is_stored = || repo.belay("--json log").contains(&format!("\"id{round}\""));
        if step.is_some() || is_stored() {
            acknowledged.push((round, repo.sh("cksum < a")));
        }
    });
    for (round, sum) in acknowledged {
        assert_eq!(repo.sh(&format!("belay show id{round}:a | cksum")), sum);
    }
    assert_intact(&repo);
}

/// The watcher is killed at a random instant of a hook. The hook must record the edit all the same.
#[test]
#[cfg(target_os = "linux")]
fn watcher() {
    let repo = repo();
    repo.sh("belay checkpoint; touch .git/belay/hooks-enabled");
    let repo = repo.watched();
    let chat = repo.chat(crate::hooks::Agent::ClaudeCode).asked("Go on");
    let (mut rng, mut usual, mut acknowledged) = (rng(), Duration::ZERO, Vec::new());
    for round in cases(KILLS) {
        let call = chat.begin("edit");
        chat.finish(&call);
        let watcher = repo.watcher();
        let began = Instant::now();
        let call = chat.begin("edit");
        usual = (usual + began.elapsed() * 2) / 2;
        repo.write(
            "a",
            noise(&mut rng, if round % 3 == 0 { 1_100_000 } else { 20_000 }),
        );
        let delay = usual.mul_f64(rng.f64());
        let killer = std::thread::spawn(move || {
            std::thread::sleep(delay);
            crate::watcher::signal(watcher, rustix::process::Signal::KILL);
        });
        chat.finish(&call);
        killer.join().unwrap();
        crate::support::wait_until("it is dead", || !crate::watcher::is_alive(watcher));
        let step = repo.json("show last");
        assert_eq!(step["byAgent"], true, "{step}");
        acknowledged.push((step["step"].clone(), repo.sh("cksum < a")));
    }
    println!("watcher: {} kills", acknowledged.len());
    for (step, sum) in acknowledged {
        assert_eq!(repo.sh(&format!("belay show {step}:a | cksum")), sum);
    }
    repo.belay("uninstall --here --agent claude-code --yes");
    assert_intact(&repo);
}

#[test]
fn check() {
    let (repo, mut acknowledged) = (repo(), Vec::new());
    Killer::repeat("check", |killer, round| {
        repo.write("a", format!("round {round}\n"));
        let receipts = killer.run(&repo, "check");
        let state = repo.json("status")["checks"][0].take();
        assert!(state["state"] == "passed" || receipts.is_none(), "{state}");
        acknowledged.extend(
            (state["state"] == "passed").then(|| (round, text(&state["receipt"]).to_owned())),
        );
    });
    for (round, id) in acknowledged {
        repo.write("a", format!("round {round}\n"));
        repo.belay(&format!("verify {id} --require bytes,inputs,proof"));
    }
    assert_intact(&repo);
}

#[test]
fn rewind() {
    let repo = repo();
    // Each has files that the other lacks, and a folder where the other has a file.
    let states = [("one", "two"), ("two", "one")].map(|(name, other)| {
        repo.sh(&format!("rm -rf one two; echo {name} > {other}"));
        for number in 0..40 {
            repo.write(format!("both/{number}"), format!("{name} {number}"));
            repo.write(format!("{name}/{number}"), number.to_string());
        }
        (repo.step(), repo.files())
    });
    let mut half_done = 0;
    Killer::repeat("rewind", |killer, _| {
        let from = repo.files();
        let (step, to) = states.iter().find(|(_, files)| *files != from).unwrap();
        let is_acknowledged = killer.run(&repo, &format!("rewind {step}")).is_some();
        half_done += usize::from(![&from, to].contains(&&repo.files()));
        assert_eq!(repo.json("status")["drift"], "clean");
        let now: Files = repo.files();
        assert!(now == *to || now == from && !is_acknowledged, "{now:?}");
    });
    println!("rewind: {half_done} were left half done");
    assert_intact(&repo);
}

#[test]
fn close() {
    let repo = repo();
    Killer::repeat("close", |killer, round| {
        let bundle = format!("runs/archive/r{round}.json");
        repo.sh(&format!(
            "belay start r{round}; echo {round} > a; git commit -qam {round}; belay check"
        ));
        let is_acknowledged = killer.run(&repo, "close").is_some();
        if repo.json("status")["state"] != "closed" {
            assert!(!is_acknowledged);
            assert_eq!(repo.sh("git diff --cached --name-only"), "");
            repo.belay("close --yes");
        }
        assert_eq!(
            repo.sh("git status --short; git show --format= --name-only"),
            bundle
        );
        repo.belay(&format!("verify {bundle}"));
    });
    assert_intact(&repo);
}

#[test]
fn import() {
    const LINES: u64 = 100;
    let repo = repo();
    let mut checkpoint = repo.json("checkpoint");
    Killer::repeat("import", |killer, round| {
        let lines = (0..LINES).map(|line| {
            checkpoint["featureCode"] = format!("other-{round}").into();
            checkpoint["id"] = format!("id-{round}-{line}").into();
            format!("{checkpoint}\n")
        });
        repo.write("../log.jsonl", String::from_iter(lines));
        let is_acknowledged = killer.run(&repo, "import ../log.jsonl").is_some();
        assert!(repo.json("import ../log.jsonl")["known"] == LINES || !is_acknowledged);
        assert_eq!(
            repo.belay(&format!("--run other-{round} export checkpoints")),
            repo.read("../log.jsonl")
        );
    });
    assert_intact(&repo);
}

#[test]
fn gc() {
    let (repo, mut kept) = (repo(), Vec::new());
    let mut draft = noise(&mut rng(), 20_000);
    Killer::repeat("gc", |killer, round| {
        repo.write("large", noise(&mut killer.rng, 1_100_000));
        // What is kept is a difference from a version that is not.
        for arguments in ["", &format!("--id id{round} --goal Keep --next Go")] {
            draft.drain(..2000);
            draft.extend(noise(&mut killer.rng, 2000));
            repo.write("a", &draft);
            repo.belay(&format!("checkpoint {arguments}"));
            repo.sh("rm -f large");
        }
        kept.push((round, repo.sh("cksum < a")));
        killer.run(&repo, "gc");
        assert_eq!(repo.json("status")["drift"], "clean");
    });
    repo.sh("rm a; belay gc");
    for (round, sum) in kept {
        assert_eq!(repo.sh(&format!("belay show id{round}:a | cksum")), sum);
    }
    // That of the first step stays.
    assert_eq!(repo.sh("find .git/belay/blobs -type f | wc -l").trim(), "1");
    assert_intact(&repo);
}

#[test]
fn recover() {
    let repo = repo();
    repo.sh("echo .env > .gitignore; git add .; git commit -qm ignore; git clone -q . ../origin; echo KEY=1 > .env
        git init -q web; mkdir d; for n in 1 2 3 4 5 6 7 8; do echo $n > d/$n; echo $n > web/$n; done");
    repo.sh("belay checkpoint; touch .git/belay/hooks-enabled");
    let home = repo.at_home();
    Killer::repeat("recover", |killer, round| {
        let step = repo.step_after(&format!(
            "echo {round} > a; git commit -qam {round}; echo {round} > wip"
        ));
        let (files, log) = (repo.files(), repo.sh("git log"));
        home.sh([
            "rm -rf work",
            "rm -rf work/.git work/d; belay -C work checkpoint",
            "rm -rf work; git clone -q origin work; belay -C work checkpoint",
        ][round as usize % 3]);
        if killer.run(&home, "recover work").is_none() {
            // An agent may still be at work there.
            let chat = repo.chat(crate::hooks::Agent::ClaudeCode);
            chat.through(
                home.belay_command("hook claude-code"),
                &chat.payload(crate::hooks::Event::Start),
            );
            home.belay("recover work --yes");
        }
        assert_eq!(
            (repo.files(), repo.sh("git fsck --no-dangling; git log")),
            (files, log)
        );
        assert_eq!(
            repo.belay(&format!("show {step}:wip")),
            format!("{round}\n")
        );
    });
    // The played agent has no hooks installed.
    repo.belay("uninstall --here --agent claude-code --yes");
    assert_intact(&repo);
}

//! `kill -9` just before and just after each write.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use super::*;

/// Every job that a kill interrupts or has repeated counts.
const ROOMY: &str = "[drive]\nruns = 80\nrounds = 40\n";

on_each_forge!(a_kill_around_each_write_leaves_no_duplicate);

fn a_kill_around_each_write_leaves_no_duplicate(kind: Kind) {
    survive(kind, |_| {});
}

#[test]
#[ignore = "slow"]
fn nor_does_one_that_loses_the_store_too() {
    survive(Kind::Github, Served::start_afresh);
}

/// The same for each try at a write, though the ids in it differ.
fn identity(request: &Request, pushes: usize) -> String {
    let body = String::from_utf8_lossy(&request.body);
    let words = [
        "\"state\":\"pending",
        "\"state\":\"failure",
        "**FAIL",
        "**PASS",
        "goes on in",
        "ended_at\\\":null",
        "must be mended",
        "have passed",
        "to work on it",
    ];
    let push = request
        .path()
        .ends_with("git-receive-pack")
        .then_some(pushes);
    let path = String::from_iter(request.path().split('/').filter(|part| part.len() != 40));
    format!(
        "{} {path} {push:?} {:?}",
        request.method,
        words.map(|word| body.contains(word))
    )
}

fn survive(kind: Kind, after_kill: impl Fn(&Served)) {
    let served = Served::with_issue(kind, TWO_TRIES);
    served.publish_settings(ROOMY);
    let (victim, tries) = (
        Arc::new(AtomicU32::new(0)),
        Arc::new(Mutex::new((BTreeMap::new(), 0))),
    );
    let (aim, seen) = (Arc::clone(&victim), Arc::clone(&tries));
    served.rig.intercept(move |request, forward| {
        let (tries, pushes) = &mut *seen.lock().unwrap();
        if !request.is_write() {
            return Some(forward());
        }
        let tried: &mut u32 = tries.entry(identity(request, *pushes)).or_default();
        *tried += 1;
        match *tried {
            1 => {}
            2 => {
                *pushes += usize::from(
                    forward().status == 200 && request.path().ends_with("git-receive-pack"),
                )
                .min(3_usize.saturating_sub(*pushes))
            }
            _ => return Some(forward()),
        }
        let kill = format!("kill -9 {}", aim.load(Ordering::SeqCst));
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        None
    });
    let drive_to_rest = || {
        for _ in 0..100 {
            let driver = {
                let _unseen = tries.lock().unwrap();
                let driver = served.start("");
                victim.store(driver.id(), Ordering::SeqCst);
                driver
            };
            let output = driver.wait_with_output().unwrap();
            match output.status.code() {
                Some(code) => return assert_eq!(code, 0, "{output:?}"),
                None => after_kill(&served),
            }
        }
        panic!("it does not come to rest");
    };

    drive_to_rest();
    assert_eq!(served.reason(2), "awaiting_merge");
    let (rig, head) = (&served.rig, served.head("belay/issue-1"));
    rig.comment("maintainer", 2, &format!("/belay merge {head}"));
    drive_to_rest();

    assert!(rig.is_merged(2));
    assert_eq!(rig.list("pulls?state=all").len(), 1);
    // On the pull request: the ledger, the person's command, and the answer to it.
    assert_eq!((rig.comments(1).len(), rig.comments(2).len()), (1, 3));
    assert_eq!(served.verdicts(2), ["FAIL", "PASS"]);
    let person = served.at("../person");
    assert_eq!(
        person.sh("git pull -q; git rev-list --count --merges HEAD; cat answer; ls runs/archive"),
        "1\n42\nbelay-issue-1.json"
    );
    for commit in person.sh(&format!("git rev-list {head}")).lines() {
        let statuses = rig.statuses(commit);
        assert!(
            statuses.windows(2).all(|pair| pair[0] != pair[1]),
            "{statuses:?}"
        );
    }
    let killed_at = Vec::from_iter(tries.lock().unwrap().0.keys().cloned()).join("\n");
    assert_has_all(
        &killed_at,
        &[
            "git-receive-pack",
            "pulls ",
            "reviews",
            "statuses",
            "POST",
            "PATCH",
            "labels",
            "merge",
        ],
    );
}

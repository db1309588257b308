//! `kill -9` in the middle of a push or a pull.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use super::*;

/// Every acknowledged step is there to be pulled, and nothing that was not recorded.
fn assert_readable(shared: &Shared, recorded: &[String], acknowledged: usize) {
    let reader = shared.machine("reader");
    reader.belay("pull go");
    let pulled = steps(&reader, "go");
    assert!(
        pulled.len() >= acknowledged && recorded.starts_with(&pulled),
        "{acknowledged} {pulled:?}"
    );
    reader.belay("fork last ../there");
}

/// Runs `belay`, and kills it before the request with this number is sent on, or just after.
/// Returns whether it ended by itself, and its requests.
fn kill_at(
    shared: &Shared,
    machine: &Sandbox,
    arguments: &str,
    moment: usize,
) -> (bool, Vec<Request>) {
    let (victim, requests) = (
        Arc::new(AtomicU32::new(0)),
        Arc::new(Mutex::new(Vec::new())),
    );
    let (aim, seen) = (Arc::clone(&victim), Arc::clone(&requests));
    shared.intercept(move |request, forward| {
        let mut seen = seen.lock().unwrap();
        seen.push(request.clone());
        let reply = (moment / 2 + 1 != seen.len() || moment % 2 == 1).then(forward);
        if moment / 2 + 1 != seen.len() {
            return reply;
        }
        Command::new("sh")
            .args(["-c", &format!("kill -9 {}", aim.load(Ordering::SeqCst))])
            .status()
            .unwrap();
        None
    });
    let mut child = {
        let _unseen = requests.lock().unwrap();
        let child = machine
            .belay_command(arguments)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        victim.store(child.id(), Ordering::SeqCst);
        child
    };
    let status = child.wait().unwrap();
    assert!(status.code().is_none_or(|code| code == 0), "{status}");
    shared.intercept(|_, forward| Some(forward()));
    (
        status.success(),
        std::mem::take(&mut requests.lock().unwrap()),
    )
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_kill_around_each_request_loses_nothing() {
    let shared = Shared::s3();
    let one = shared.machine("one");
    begin(&one);
    one.belay("push --snapshots");
    let acknowledged = steps(&one, "go").len();
    let pushed_at = (0..).find(|moment| {
        one.write("answer", moment.to_string());
        let (has_ended, _) = kill_at(&shared, &one, "push --snapshots", *moment);
        assert_readable(&shared, &steps(&one, "go"), acknowledged);
        has_ended
    });
    assert_eq!(pushed_at, Some(8));

    let pulled_at = (0..).find(|moment| {
        let two = shared.machine("two");
        let (has_ended, _) = kill_at(&shared, &two, "pull go", *moment);
        two.belay("pull go");
        assert_eq!(steps(&two, "go"), steps(&one, "go"));
        has_ended
    });
    assert!(pulled_at >= Some(14), "{pulled_at:?}");
}

#[test]
#[ignore = "needs SeaweedFS"]
fn what_was_moved_before_a_kill_is_not_moved_again() {
    let shared = Shared::s3();
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    begin(&one);
    one.write("large", noise(9 << 20, 1));
    let large_ones = |requests: &[Request]| {
        requests
            .iter()
            .filter(|request| request.body.len() > 1 << 20)
            .count()
    };
    // The listing, and a question and a write for each of two pieces.
    assert_eq!(
        large_ones(&kill_at(&shared, &one, "push --snapshots", 9).1),
        2
    );
    let (has_ended, requests) = kill_at(&shared, &one, "push --snapshots", 99);
    assert!(has_ended && large_ones(&requests) == 0);

    // It fails once every object is here.
    two.sh("belay checkpoint; touch .git/belay/blobs");
    assert!(
        !two.belay_command("pull go")
            .output()
            .unwrap()
            .status
            .success()
    );
    two.sh("rm .git/belay/blobs");
    assert_eq!(pull(&two, "go")["bytes"], 0);
    two.belay("fork last ../there");
    assert_eq!(
        std::fs::read(two.path("../there/large")).unwrap(),
        noise(9 << 20, 1)
    );
}

#[test]
fn a_kill_at_any_instant_loses_nothing_in_a_folder() {
    let (shared, mut random) = (Shared::folder(), fastrand::Rng::with_seed(1));
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    begin(&one);
    let start = Instant::now();
    one.belay("push --snapshots");
    let (span, mut acknowledged) = (start.elapsed(), 2);
    let mut ends_by_itself = |machine: &Sandbox, arguments| {
        let mut child = machine
            .belay_command(arguments)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(Duration::mul_f64(span, random.f64() * 1.3));
        child.kill().unwrap();
        let status = child.wait().unwrap();
        assert!(status.code().is_none_or(|code| code == 0), "{status}");
        status.success()
    };
    for round in 0..20 {
        one.write("answer", format!("{round}\n"));
        if ends_by_itself(&one, "push --snapshots") {
            acknowledged = steps(&one, "go").len();
        }
        ends_by_itself(&two, "pull go");
        assert!(pull(&two, "go")["step"].as_u64().unwrap() >= acknowledged as u64);
    }
    one.belay("push --snapshots");
    assert_readable(&shared, &steps(&one, "go"), steps(&one, "go").len());
    assert_eq!(shared.hub.sh("ls ../remote/*/runs"), "go");
}

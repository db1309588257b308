//! The store keeps to its budget by itself.

use crate::checks::declaring;
use crate::faults::noise;
use crate::support::{Sandbox, wait_until};

fn store_bytes(repo: &Sandbox) -> u64 {
    repo.json("status")["store"]["bytes"].as_u64().unwrap()
}

#[test]
fn hooks_have_the_oldest_steps_thinned_in_the_background() {
    let repo = declaring("true", "[limits]\nstore_mib = 8").hooked();
    let (chat, mut rng) = (repo.at_work(), fastrand::Rng::with_seed(1));
    for _ in 0..10 {
        let call = chat.begin("make");
        repo.write("generated", noise(&mut rng, 1_100_000));
        chat.finish(&call);
    }
    chat.stop();
    wait_until("gc has ended", || {
        store_bytes(&repo) <= 8 << 20 && repo.sh("cat .git/belay/checks/gc-*").contains("Left")
    });
    repo.error("show 2:generated", "content_missing");
    repo.belay("undo last --yes");
}

#[test]
fn an_edit_to_a_large_file_is_stored_as_a_difference() {
    let (repo, mut rng) = (Sandbox::repo(), fastrand::Rng::with_seed(1));
    let mut lines = Vec::from_iter(
        (0..24_000).map(|number| format!("package-{number} {:x}{:x}\n", rng.u64(..), rng.u128(..))),
    );
    repo.write("lock", lines.concat());
    repo.step_after("git add lock; git commit -qm lock");
    let mut versions = Vec::new();
    let mut sizes = Vec::new();
    for line in [100, 12_000, 23_000] {
        lines[line] = "edited\n".to_owned();
        repo.write("lock", lines.concat());
        versions.push((repo.step(), lines.concat()));
        repo.belay("gc");
        sizes.push(store_bytes(&repo));
    }
    assert!(
        sizes[2] - sizes[0] < 20_000 && sizes[0] < 1_000_000,
        "{sizes:?}"
    );
    for (step, text) in versions {
        assert!(repo.belay(&format!("show {step}:lock")) == text);
    }
}

//! Many processes at once.

use std::process::Stdio;

use super::*;

const WRITERS: usize = 32;

#[test]
fn thirty_two_writers_in_four_worktrees_lose_nothing_to_each_other_or_to_gc() {
    let repo = repo();
    repo.sh("for n in 1 2 3; do git worktree add -q ../w$n; done");
    let places = [".", "../w1", "../w2", "../w3"].map(|dir| repo.at(dir));
    for round in cases(1) {
        // Each brings back bytes that only a thinned step has, while `gc` is deleting them.
        for place in &places {
            (0..WRITERS).for_each(|n| place.write(format!("f{n}"), format!("{round} {n}")));
            place.sh("belay checkpoint; rm f*; belay checkpoint");
        }
        let start = |n: usize| {
            let script = format!(
                "printf '{round} {n}' > f{n}; belay checkpoint --id id{round}-{n}- --goal Keep --next Go; belay note n{round}-{n}."
            );
            let script = if n % 8 == 3 {
                format!("belay gc; {script}")
            } else {
                script
            };
            places[n % 4]
                .command("sh")
                .args(["-ec", &script])
                .stdout(Stdio::null())
                .spawn()
                .unwrap()
        };
        for mut writer in Vec::from_iter((0..WRITERS).map(start)) {
            assert!(writer.wait().unwrap().success());
        }
        let logs = places.each_ref().map(|place| place.sh("rm f*; belay log"));
        for n in 0..WRITERS {
            assert_eq!(
                places[n % 4].belay(&format!("show id{round}-{n}-:f{n}")),
                format!("{round} {n}")
            );
            assert_has(&logs[n % 4], &format!("n{round}-{n}."));
        }
    }
    assert_intact(&repo);
}

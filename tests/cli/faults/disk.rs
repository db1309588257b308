//! A disk that fills up at any point.

use super::*;

/// Leaves `room` KiB for each command. It either succeeds or says that the disk is full.
const SCRIPT: &str = r#"mount -t tmpfs -o size=12m none ~/work; cd ~/work; git init -q
printf "[checks.test]\nrun = 'cat a'\n[limits]\nkeep_days = 0\n" > belay.toml
echo kept > a; git add .; git commit -qm base; belay checkpoint > /dev/null
for room in $ROOMS; do
    for command in checkpoint "note words" check "rewind 1" gc; do
        head -c 40000 /dev/urandom | od > a; cp a ~/before
        cat /dev/zero > .git/filler 2> /dev/null || true
        truncate -s -${room}K .git/filler
        outcome=$(belay --json --yes $command 2> /dev/null) && echo done || echo "$outcome" | grep '"code"'
        rm .git/filler; belay status > /dev/null 2>&1
        cmp -s a ~/before || belay show before-rewind:a | cmp - ~/before
        belay checkpoint > /dev/null; belay show last:a | cmp - a
    done
done
belay show 1:a"#;

#[test]
#[ignore = "needs a mount namespace"]
fn a_command_succeeds_or_says_so_and_the_next_one_goes_on() {
    let (folder, mut rng) = (Sandbox::plain(), rng());
    let rooms = cases(3).map(|_| format!(" {}", rng.u32(..400)));
    folder.set_variable("ROOMS", &format!("0 4000{}", String::from_iter(rooms)));
    folder.write("../script", SCRIPT);
    let output = folder.sh("unshare -rm sh -e ../script");
    let outcomes = std::collections::BTreeSet::from_iter(output.lines().map(str::trim));
    assert_eq!(
        Vec::from_iter(outcomes),
        ["\"code\": \"disk_full\",", "done", "kept"],
        "{output}"
    );
}

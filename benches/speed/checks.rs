//! What a receipt costs.

use std::fs;

use crate::measure::{race, report, run};
use crate::repository::{Repository, megabytes};

const ROUNDS: usize = 30;
const LOG_LINE: &str = "test client::retries_a_failed_request_three_times ... ok (0.012s)";

fn declare(repository: &Repository, command: &str) {
    let config = format!("[checks.test]\nrun = '{command}'\n");
    fs::write(repository.path("belay.toml"), config).unwrap();
}

pub fn overhead_and_output() {
    let repository = Repository::with_files(5_000);
    declare(&repository, "true");
    let bare = || run(&mut repository.command("bash", "-c true")).wall;
    let recorded = || {
        repository.edit();
        repository.belay("check").wall
    };
    let [bare, recorded] = race(ROUNDS, [&bare, &recorded]);
    report(
        "added to a check on 5,000 files",
        format!("{:.0} ms", recorded - bare),
    );

    declare(
        &repository,
        &format!("{{ yes \"{LOG_LINE}\" || :; }} | head -c 1000000000"),
    );
    let usage = repository.belay("check");
    let (seconds, peak) = (usage.wall.as_secs_f64(), usage.peak_megabytes);
    let stored = megabytes(&repository.path(".git/belay/output"));
    report(
        "1 GB of output",
        format!("{seconds:.1} s, peak memory {peak:.0} MB, {stored:.0} MB stored"),
    );

    let sum = || run(&mut repository.command("sh", "-c 'exec sha256sum .git/belay/output/*'")).wall;
    let verify = || repository.belay("verify --require bytes").wall;
    let [sum, verify] = race(ROUNDS, [&sum, &verify]);
    report("sha256sum of that output", format!("{sum:.0} ms, 1.00x"));
    report(
        "belay verify",
        format!("{verify:.0} ms, {:.2}x", verify / sum),
    );
}

//! What a long list of tests costs, in `status`, in the store and in memory.

use std::fmt::Write;
use std::fs;

use crate::measure::{Usage, race, report, run};
use crate::repository::program;
use crate::repository::{Repository, megabytes};

const RECEIPTS: usize = 1_000;
const CHANGED: usize = 10;

/// A repository whose check copies a JUnit report from outside the tree, and prints nothing.
struct Suite {
    repository: Repository,
    is_failing: Vec<bool>,
    random: fastrand::Rng,
}

impl Suite {
    fn of(tests: usize) -> Self {
        let repository = Repository::with_files(16);
        let config = "[checks.test]\nrun = 'cp ../report.xml junit.xml'\njunit = 'junit.xml'\n";
        fs::write(repository.path("belay.toml"), config).unwrap();
        // Until the settings are committed, the feed counts the report as work, and diffs it.
        repository.git("add belay.toml");
        repository.git("-c user.name=Bench -c user.email=bench@belay.invalid commit -qm checks");
        Self {
            repository,
            is_failing: vec![false; tests],
            random: fastrand::Rng::with_seed(4),
        }
    }

    /// Edits a file, mends half of `CHANGED` tests, breaks as many, and runs the check.
    fn check(&mut self) -> Usage {
        self.is_failing.fill(false);
        for _ in 0..CHANGED / 2 {
            let broken = self.random.usize(..self.is_failing.len());
            self.is_failing[broken] = true;
        }
        let mut xml = "<testsuite>\n".to_owned();
        for (number, is_failing) in self.is_failing.iter().enumerate() {
            let failure = if *is_failing {
                "<failure message='too few'/>"
            } else {
                ""
            };
            let id = fastrand::Rng::with_seed(number as u64).u32(..);
            let suite = number / 50;
            writeln!(xml, "<testcase classname='tests.module_{suite}' name='test_case_{id:08x}'>{failure}</testcase>").unwrap();
        }
        fs::write(self.repository.path("../report.xml"), xml + "</testsuite>").unwrap();
        self.repository.edit();
        let mut command = self
            .repository
            .command("sh", "-c '\"$0\" check; test $? = 1'");
        run(command.arg(program("belay")))
    }

    fn store_megabytes(&self) -> f64 {
        megabytes(&self.repository.path(".git/belay"))
    }
}

pub fn many_beside_few() {
    let [mut few, mut many] = [100, 100_000].map(Suite::of);
    many.check();
    let before = many.store_megabytes();
    let mut peak = 0_f64;
    let mut seconds = 0.0;
    for _ in 0..RECEIPTS {
        few.check();
        let usage = many.check();
        peak = peak.max(usage.peak_megabytes);
        seconds += usage.wall.as_secs_f64();
    }
    let grown = (many.store_megabytes() - before) * 1e3 / RECEIPTS as f64;
    report(
        "a receipt with 10 changed outcomes",
        format!("{grown:.1} KB"),
    );
    report(
        "a check of 100,000 tests",
        format!(
            "{:.2} s, peak memory {peak:.0} MB",
            seconds / RECEIPTS as f64
        ),
    );
    let [few, many] = race(
        60,
        [&|| few.repository.belay("status").wall, &|| {
            many.repository.belay("status").wall
        }],
    );
    report(
        "status, with 100 and 100,000 tests",
        format!("{few:.1} ms, then {many:.1} ms, {:.2}x", many / few),
    );
}

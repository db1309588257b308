//! What a pass over many of GitHub's items costs of its quota.

use std::time::Instant;

use crate::control::with_a_check;
use crate::measure::{self, report};
use crate::repository::program;
use crate::rig::{Kind, Rig};

const ISSUES: usize = 250;
const PULLS: usize = 250;
/// One item in this many has the label.
const LABELLED: u64 = 2;

pub fn quota() {
    let (repository, rig) = (with_a_check(16, ""), Rig::new(Kind::Github));
    repository.git("branch -M main");
    for number in 0..PULLS {
        repository.git(&format!("switch -qc work-{number} main"));
        repository.git(&format!("-c user.name=Bench -c user.email=bench@belay.invalid commit -q --allow-empty -m {number}"));
    }
    repository.git("switch -q main");
    repository.git(&format!("push -q --all {}", rig.git_url("maintainer")));
    repository.git(&format!("remote add origin {}/{}.git", rig.url, rig.repo));
    let issues = (0..ISSUES).map(|_| rig.open_issue("maintainer", "A task", "Do it."));
    let pulls = (0..PULLS).map(|number| rig.open_pull("maintainer", &format!("work-{number}")));
    issues
        .chain(pulls)
        .filter(|number| number % LABELLED == 0)
        .for_each(|number| rig.label(number));
    std::fs::create_dir_all(repository.path("../.config/belay")).unwrap();
    std::fs::write(
        repository.path("../.config/belay/config.toml"),
        rig.entry(false),
    )
    .unwrap();

    for pass in ["the first pass", "the second"] {
        let (mut next, start) = (
            repository.command(&program("belay"), "next --record ../pass.json"),
            Instant::now(),
        );
        measure::run(next.env("FORGE_TOKEN", rig.token("robot")));
        let (seconds, requests) = (start.elapsed().as_secs_f64(), rig.requests());
        let recorded = std::fs::read(repository.path("../pass.json")).unwrap();
        let recorded: belay_records::internal::control::Pass =
            serde_json::from_slice(&recorded).unwrap();
        let whole = recorded.items.iter().filter(|item| {
            item.facts
                .forge
                .as_ref()
                .is_some_and(|forge| forge.first_gap().is_none())
        });
        assert_eq!(whole.count(), ISSUES + PULLS);
        let counted = requests.iter().filter(|(_, status)| *status != 304).count();
        report(
            pass,
            format!(
                "{counted} of {} requests count, {seconds:.1} s",
                requests.len()
            ),
        );
    }
}

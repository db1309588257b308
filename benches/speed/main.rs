//! Belay beside git, as whole processes in one run: `cargo bench`. See `docs/performance.md`.
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "tests set up files and processes as the system does"
)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::print_stdout)]

mod checks;
mod control;
mod documents;
mod forge;
mod growth;
mod hooks;
#[allow(dead_code)]
#[path = "../../tests/cli/support/http.rs"]
mod http;
mod measure;
#[allow(dead_code)]
#[path = "../../tests/cli/support/models.rs"]
mod models;
mod pages;
mod repository;
mod review;
#[allow(dead_code)]
#[path = "../../tests/cli/forge/rig/mod.rs"]
mod rig;
#[allow(dead_code)]
#[path = "../../tests/cli/support/services.rs"]
mod services;
mod sharing;
mod steps;
mod test_history;
mod watcher;
mod why;

use std::process::Command;

use crate::repository::Repository;

fn main() {
    if let Ok(steps) = std::env::var(pages::RECORD_VARIABLE) {
        return pages::record(steps.parse().unwrap());
    }
    // Cargo passes `--bench`; any other arguments name the parts to run.
    let wanted = Vec::from_iter(
        std::env::args()
            .skip(1)
            .filter(|word| !word.starts_with('-')),
    );
    let parts: [(&str, fn()); 29] = [
        ("step-5000", || {
            steps::on_tree(&Repository::with_files(5_000))
        }),
        ("step-50000", || {
            steps::on_tree(&Repository::with_files(50_000))
        }),
        ("step-linux", steps::on_linux),
        ("step-500000", watcher::large_beside_small),
        ("spare-5000", || steps::spare_copy(5_000)),
        ("spare-50000", || steps::spare_copy(50_000)),
        ("history", growth::long_history),
        ("uncommitted", growth::many_uncommitted),
        ("store", growth::of_the_store),
        ("tenfold", growth::tenfold),
        ("hook", hooks::without_a_step),
        ("turn", hooks::end_of_a_turn),
        ("large-loose", || steps::large_file(false)),
        ("large-packed", || steps::large_file(true)),
        ("check", checks::overhead_and_output),
        ("tests", test_history::many_beside_few),
        ("why", why::beside_blame),
        ("import", why::import_a_gigabyte),
        ("validate", documents::validate),
        ("review", review::five_seats),
        ("kernel", control::kernel),
        ("next", control::next),
        ("converged", control::converged),
        ("pages", pages::long_beside_short),
        ("forge", forge::quota),
        ("push", sharing::one_more_step),
        ("push-git", sharing::one_more_step_to_git),
        ("team", sharing::team_feed),
        ("idle", watcher::idle),
    ];
    for (name, part) in parts {
        if wanted == [name] {
            println!("\n{name}");
            part();
        } else if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            run_alone(name);
        }
    }
}

/// Runs a part in a process of its own. Linux counts a parent's peak memory towards each program that it
/// starts, so one part's large input would show in the figures of all later ones.
fn run_alone(part: &str) {
    let status = Command::new(std::env::current_exe().unwrap())
        .arg(part)
        .status();
    assert!(status.unwrap().success(), "{part} failed");
}

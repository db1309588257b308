//! Belay beside git, as whole processes in one run: `cargo bench`. See `docs/performance.md`.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::print_stdout)]

mod checks;
mod control;
mod documents;
mod forge;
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

fn main() {
    if let Ok(steps) = std::env::var(pages::RECORD_VARIABLE) {
        return pages::record(steps.parse().unwrap());
    }
    // Cargo passes `--bench`; any other argument names the one part to run.
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let parts: [(&str, fn()); 14] = [
        ("step-5000", || steps::on_tree(5_000)),
        ("step-50000", || steps::on_tree(50_000)),
        ("hook", hooks::without_a_step),
        ("large-loose", || steps::large_file(false)),
        ("large-packed", || steps::large_file(true)),
        ("check", checks::overhead_and_output),
        ("validate", documents::validate),
        ("review", review::five_seats),
        ("kernel", control::kernel),
        ("next", control::next),
        ("pages", pages::long_beside_short),
        ("forge", forge::quota),
        ("push", sharing::one_more_step),
        ("team", sharing::team_feed),
    ];
    for (name, part) in parts {
        if filter.as_ref().is_none_or(|filter| name == filter) {
            println!("\n{name}");
            part();
        }
    }
}

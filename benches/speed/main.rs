//! Belay beside git, as whole processes in one run: `cargo bench`. See `docs/performance.md`.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::print_stdout)]

mod measure;
mod repository;
mod steps;

fn main() {
    // Cargo passes `--bench`; any other argument names the one part to run.
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let parts: [(&str, fn()); 3] = [
        ("step-5000", || steps::on_tree(5_000)),
        ("step-50000", || steps::on_tree(50_000)),
        ("large-file", steps::large_file),
    ];
    for (name, part) in parts {
        if filter.as_ref().is_none_or(|filter| name == filter) {
            println!("\n{name}");
            part();
        }
    }
}

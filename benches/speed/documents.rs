//! What validating costs.

use std::fs;
use std::io::{BufWriter, Write};
use std::process::Command;

use crate::measure::{self, race, report};
use crate::repository::Repository;

const BUNDLES: usize = 10_000;
const ROUNDS: usize = 3;

pub fn validate() {
    let repository = Repository::with_files(5);
    let (bundle, checkpoint) = close_a_run(&repository);
    fs::create_dir(repository.path("many")).unwrap();
    let files: Vec<_> = (0..BUNDLES)
        .map(|number| format!("many/{number}.json"))
        .collect();
    for (number, file) in files.iter().enumerate() {
        fs::write(
            repository.path(file),
            bundle.replace("sample", &format!("run-{number}")),
        )
        .unwrap();
    }
    fs::write(
        repository.path("schema.json"),
        repository.output("schema run-bundle"),
    )
    .unwrap();

    assert!(
        Command::new("check-jsonschema")
            .arg("--version")
            .output()
            .is_ok(),
        "this part needs `pip install check-jsonschema`"
    );
    let theirs = || {
        measure::run(
            repository
                .command("check-jsonschema", "--schemafile schema.json")
                .args(&files),
        )
        .wall
    };
    let [theirs, ours] = race(
        ROUNDS,
        [&theirs, &|| repository.belay("validate many").wall],
    );
    report(
        &format!("check-jsonschema, {BUNDLES} files of {} B", bundle.len()),
        format!("{theirs:.0} ms"),
    );
    report(
        "belay validate",
        format!("{ours:.0} ms, {:.0}x faster", theirs / ours),
    );

    for lines in [10_000, 1_000_000] {
        let mut file = BufWriter::new(fs::File::create(repository.path("log.jsonl")).unwrap());
        (0..lines).for_each(|_| writeln!(file, "{checkpoint}").unwrap());
        file.flush().unwrap();
        let usage = repository.belay("validate log.jsonl");
        report(
            &format!("{lines} lines, {} MB", lines * checkpoint.len() / 1_000_000),
            format!(
                "{:.2} s, peak memory {:.0} MB",
                usage.wall.as_secs_f64(),
                usage.peak_megabytes
            ),
        );
    }
}

/// A real bundle with a receipt, a note and five attachments, and a real checkpoint.
fn close_a_run(repository: &Repository) -> (String, String) {
    fs::write(
        repository.path("belay.toml"),
        "[checks.test]\nrun = \"true\"\n",
    )
    .unwrap();
    repository.git("add .");
    repository.git("-c user.name=Bench -c user.email=bench@belay.invalid commit -qm check");
    repository.belay("start sample --goal 'Measure validation'");
    repository.belay("note 'A decision worth keeping'");
    for number in 0..5 {
        repository.belay(&format!("attach part0/module0/file{number}.rs --type plan"));
    }
    repository.belay("check");
    repository.belay("close --no-commit --yes");
    let checkpoints = repository.output("export checkpoints");
    (
        fs::read_to_string(repository.path("runs/archive/sample.json")).unwrap(),
        checkpoints.lines().next().unwrap().to_owned(),
    )
}

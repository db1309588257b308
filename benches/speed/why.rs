//! `why` beside `git blame`, and what importing past conversations costs.

use std::fs::{self, File};
use std::io::{BufWriter, Write};

use serde_json::json;

use crate::measure::{race, report};
use crate::repository::{Repository, megabytes};

const STEPS: usize = 100_000;
const COMMITS: usize = 1_000;
const LINES: usize = 2_000;
const FILE: &str = "long.rs";

/// Each commit is one turn, which rewrites two lines of the file.
pub fn beside_blame() {
    let repository = crate::pages::with_steps(STEPS - COMMITS);
    let mut random = fastrand::Rng::with_seed(5);
    let mut line = || {
        format!(
            "let value_{:08x} = compute(input, options);\n",
            random.u32(..)
        )
    };
    let mut lines = Vec::from_iter((0..LINES).map(|_| line()));
    for number in 0..COMMITS {
        repository.hook("UserPromptSubmit", "");
        repository.hook("PreToolUse", "Bash");
        for place in [number, number + COMMITS] {
            lines[place * 7 % LINES] = line();
        }
        fs::write(repository.path(FILE), lines.concat()).unwrap();
        repository.hook("PostToolUse", "Bash");
        repository.git(&format!("add {FILE}"));
        repository.git("-c user.name=Bench -c user.email=bench@belay.invalid commit -qm more");
    }
    let why = format!("why {FILE}");
    let first = repository.belay(&why);
    report(
        "the first why, which fills the index",
        format!(
            "{:.0} s, peak memory {:.0} MB, index {:.0} MB",
            first.wall.as_secs_f64(),
            first.peak_megabytes,
            repository
                .path(".git/belay/lines-1.sqlite")
                .metadata()
                .unwrap()
                .len() as f64
                / 1e6
        ),
    );
    assert_eq!(
        repository.output(&why).matches("(claude-code ").count(),
        LINES
    );
    let [blame, why] = race(
        21,
        [&|| repository.git(&format!("blame {FILE}")).wall, &|| {
            repository.belay(&why).wall
        }],
    );
    report(
        "why, beside git blame",
        format!("{why:.0} ms and {blame:.0} ms, {:.2}x", why / blame),
    );
}

/// Half of the gigabyte is one conversation. Each turn writes a file of 100 lines.
pub fn import_a_gigabyte() {
    let repository = Repository::with_files(16);
    let folder = repository.path("../.claude/projects/work");
    fs::create_dir_all(&folder).unwrap();
    let dir = repository.path("");
    let mut turn = 0;
    for (number, size) in [500_000_000]
        .into_iter()
        .chain([5_000_000; 100])
        .enumerate()
    {
        let mut out = BufWriter::new(File::create(folder.join(format!("{number}.jsonl"))).unwrap());
        let mut written = 0;
        while written < size {
            turn += 1;
            let code = String::from_iter(
                (0..100)
                    .map(|line| format!("let value_{turn}_{line} = compute(input, options);\n")),
            );
            let input = json!({ "file_path": format!("file{turn}.rs"), "content": code });
            let usage = json!({ "input_tokens": 100, "output_tokens": 10 });
            for (kind, content) in [
                (
                    "user",
                    json!(format!("Write module {turn}, and keep it like the others")),
                ),
                (
                    "assistant",
                    json!([{ "type": "tool_use", "id": "read", "name": "Read", "input": {} }]),
                ),
                (
                    "user",
                    json!([{ "type": "tool_result", "tool_use_id": "read", "content": code.repeat(4) }]),
                ),
                (
                    "assistant",
                    json!([{ "type": "tool_use", "id": "write", "name": "Write", "input": input }]),
                ),
                (
                    "user",
                    json!([{ "type": "tool_result", "tool_use_id": "write", "content": "File created" }]),
                ),
                (
                    "assistant",
                    json!([{ "type": "text", "text": "I wrote the module. ".repeat(20) }]),
                ),
            ] {
                let id = format!("{number}-{written}");
                let message = json!({ "id": id, "model": "claude-sonnet-4-5", "content": content, "usage": usage });
                let row = json!({ "type": kind, "uuid": id, "cwd": dir, "timestamp": "2026-01-01T00:00:00Z", "message": message }).to_string();
                writeln!(out, "{row}").unwrap();
                written += row.len() + 1;
            }
        }
        out.flush().unwrap();
    }
    let import = repository.belay("import --conversations --yes");
    report(
        &format!("importing {:.0} MB with {turn} turns", megabytes(&folder)),
        format!(
            "{:.0} s, peak memory {:.0} MB, store {:.0} MB",
            import.wall.as_secs_f64(),
            import.peak_megabytes,
            megabytes(&repository.path(".git/belay"))
        ),
    );
}

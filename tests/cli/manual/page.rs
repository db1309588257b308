//! Keeps the `console` blocks of a page true.
//!
//! A block that follows `<!-- tested: NAME -->` is played in a scene, and must show what its commands print. If a
//! command's output begins with the line `…`, only its end is shown.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::Sandbox;

const UPDATE: &str = "BELAY_UPDATE_DOCS";
pub const MARK: &str = "<!-- tested: ";
const OMISSION: &str = "…";

/// What differs from one execution to the next.
const VARYING: [&str; 9] = [
    r"[0-9a-f]{8}-[0-9a-f-]{27}",
    r"\d{4}-\d\d-\d\d(T[\d:.]+Z)?",
    r"\b\d\d:\d\d(:\d\d)?\b",
    r"(just now|\d+ (s|seconds?|min|minutes?) ago) *",
    r"rank \d\.\d",
    r"\b\d+(\.\d+)? (ms|s|B|KiB|MiB)\b",
    r"\b(run:|r_|SHA256:)[0-9a-zA-Z+/]+",
    r"\b[0-9a-f]{7,64}\b",
    // The label of a finding, which comes from a shuffle of the seats.
    r"\b[A-C]\d\b",
];

pub struct Page {
    path: PathBuf,
    text: String,
    played: usize,
}

impl Page {
    /// `scene` must play each of the page's tested blocks. `path` is from the root of the repository.
    #[track_caller]
    pub fn check(path: &str, scene: impl FnOnce(&mut Self)) {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
        let mut page = Self {
            text: fs::read_to_string(&path).unwrap(),
            path,
            played: 0,
        };
        scene(&mut page);
        assert_eq!(page.played, page.text.matches(MARK).count(), "blocks");
        assert_committed(&page.path, &page.text);
    }

    /// Runs the commands of the block `name` in `place`, each in a shell of its own.
    #[track_caller]
    pub fn play(&mut self, name: &str, place: &Sandbox) {
        let opening = format!("{MARK}{name} -->\n```console\n");
        let start = self.text.find(&opening).expect(name) + opening.len();
        let end = start + self.text[start..].find("```").unwrap();
        let shown = &self.text[start..end];
        let real: String = format!("\n{shown}")
            .split("\n$ ")
            .skip(1)
            .map(|exchange| replay(exchange, place))
            .collect();
        if masked(&real) != masked(shown) {
            self.text.replace_range(start..end, &real);
        }
        self.played += 1;
    }
}

/// Fails unless the file holds `text`. Under `BELAY_UPDATE_DOCS` it writes the file first.
#[track_caller]
pub fn assert_committed(path: &Path, text: &str) {
    let committed = fs::read_to_string(path).unwrap_or_default();
    if committed == text {
        return;
    }
    if std::env::var_os(UPDATE).is_some() {
        return fs::write(path, text).unwrap();
    }
    let lacking = text
        .lines()
        .filter(|line| !committed.lines().any(|known| known == *line));
    panic!(
        "{path:?} is outdated; run this test with {UPDATE}=1. It lacks:\n{}",
        Vec::from_iter(lacking).join("\n")
    );
}

/// `exchange` is a command and the output that the page shows. Returns the command and its real output.
fn replay(exchange: &str, place: &Sandbox) -> String {
    let mut shown = exchange.lines();
    let command = shown.next().unwrap();
    let output = place.sh(&format!("{{ {command}\n}} 2>&1 || true"));
    let home = Regex::new(r"/[^ \n`']*belay-test-\w+").unwrap();
    let output = home.replace_all(&output, "/home/dev");
    let mut lines = Vec::from_iter(output.lines());
    if shown.next() == Some(OMISSION) {
        let omitted = lines.len().saturating_sub(shown.count());
        lines.splice(..omitted, [OMISSION]);
    }
    let lines = lines.iter().map(|line| format!("{}\n", line.trim_end()));
    format!("$ {command}\n{}", String::from_iter(lines))
}

fn masked(text: &str) -> String {
    let varying = Regex::new(&VARYING.join("|")).unwrap();
    varying.replace_all(text, "_").into_owned()
}

#[test]
fn a_block_changes_only_where_more_than_times_and_ids_differ() {
    let after_playing = |block: &str| {
        let opening = format!("{MARK}one -->\n```console\n");
        let mut page = Page {
            path: PathBuf::new(),
            text: format!("{opening}{block}```\n"),
            played: 0,
        };
        page.play("one", &Sandbox::plain());
        page.text.replace(&opening, "").replace("```\n", "")
    };
    let same = "$ echo 09:30 run:1a2b passed\n14:02 run:ffff passed\n$ true\n";
    assert_eq!(after_playing(same), same);
    assert_eq!(
        after_playing("$ echo a; echo b; echo failed >&2; false\n…\npassed\n"),
        "$ echo a; echo b; echo failed >&2; false\n…\nfailed\n"
    );
}

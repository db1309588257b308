//! The round trip of `init` and `uninstall`, over generated layouts.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{ALL, CLAUDE, CLAUDE_SERVERS, CODEX, CODEX_CONFIG, CURSOR, GEMINI, repo, settings};

const GAPS: [&str; 12] = [
    "",
    "",
    " ",
    "\n",
    "\n  ",
    "\n\t",
    "\r\n    ",
    "\n\n  ",
    "  \n",
    " // a, } \n",
    "//\r\n",
    " /* ], */",
];

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn some_of(rng: &mut Rng, mut fields: Vec<(&str, Value)>) -> Map<String, Value> {
    rng.shuffle(&mut fields);
    let fields = fields.into_iter().filter(|_| rng.bool());
    fields
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

fn content(rng: &mut Rng) -> Value {
    let group = json!({ "matcher": "x", "hooks": [{ "command": "belay hook gemini" }] });
    let events = ["SessionStart", "SessionEnd", "Stop", "stop", "Other"];
    let events = events.map(|event| (event, json!(vec![&group; rng.usize(..3)])));
    let hooks = some_of(rng, events.into());
    let servers = some_of(rng, vec![("mine", json!({ "command": "é" }))]);
    let fields = vec![
        ("hooks", hooks.into()),
        ("mcpServers", servers.into()),
        ("a", json!([])),
    ];
    some_of(rng, fields).into()
}

fn lay_out(rng: &mut Rng, value: &Value, gaps: &[&str]) -> String {
    let (open, close, items): (_, _, Vec<_>) = match value {
        Value::Array(items) => (
            '[',
            ']',
            items.iter().map(|item| (String::new(), item)).collect(),
        ),
        Value::Object(fields) => (
            '{',
            '}',
            fields
                .iter()
                .map(|(name, item)| (format!("{name:?}:"), item))
                .collect(),
        ),
        other => return other.to_string(),
    };
    let item = |(name, item): (String, _)| {
        let [before, between, after] = [(); 3].map(|()| pick(rng, gaps));
        format!("{before}{name}{between}{}{after}", lay_out(rng, item, gaps))
    };
    let items = items.into_iter().map(item).collect::<Vec<_>>().join(",");
    let comma = if items.is_empty() {
        ""
    } else {
        pick(rng, &["", "", ","])
    };
    format!("{open}{items}{comma}{}{close}", pick(rng, gaps))
}

fn toml(rng: &mut Rng) -> String {
    let servers = [
        "",
        "mcp_servers = {}",
        "mcp_servers = {a = {}}",
        "mcp_servers.a.b = 1",
        "[mcp_servers]",
        "[mcp_servers.a]",
    ];
    let lines = [
        "x.a = 1",
        "y = 'é' # c",
        "x.b = 2",
        pick(rng, &servers),
        "",
        "# c",
        "[z]",
        "  ",
    ];
    let mut text = "# top".to_owned();
    for line in lines {
        if rng.bool() {
            text += pick(rng, &["\n", "\r\n"]);
            text += line;
        }
    }
    text + pick(rng, &["", "\n", "\r\n"])
}

/// Whether `after` has all of `before`, at the same places.
fn holds(after: &Value, before: &Value) -> bool {
    match before {
        Value::Object(fields) => fields.iter().all(|(name, item)| holds(&after[name], item)),
        Value::Array(items) => (0..)
            .zip(items)
            .all(|(at, item)| holds(&after[at as usize], item)),
        other => after == other,
    }
}

/// `BELAY_TEST_LAYOUTS` asks for more rounds.
#[test]
fn any_layout_comes_back_byte_for_byte() {
    let rounds = std::env::var("BELAY_TEST_LAYOUTS").map_or(12, |count| count.parse().unwrap());
    let repo = repo();
    for seed in 0..rounds {
        let rng = &mut Rng::with_seed(seed);
        let paths = [
            CLAUDE,
            CLAUDE_SERVERS,
            CODEX,
            GEMINI,
            CURSOR,
            "../.cursor/mcp.json",
        ];
        let files = paths.map(|path| {
            let (mut value, gaps) = (content(rng), &GAPS[..rng.usize(1..=GAPS.len())]);
            if path == CURSOR {
                value
                    .as_object_mut()
                    .unwrap()
                    .shift_insert(0, "version".into(), 1.into());
            }
            let (start, end) = (pick(rng, &["", "\u{feff}", "// c\n"]), pick(rng, gaps));
            let text = format!("{start}{}{end}", lay_out(rng, &value, gaps));
            repo.write(path, &text);
            (path, value, text)
        });
        let config = toml(rng);
        repo.write(CODEX_CONFIG, &config);

        repo.belay(&format!("init --yes {ALL}"));
        for (path, before, text) in &files {
            let after = settings(&repo, path);
            assert!(
                after != *before && holds(&after, before),
                "seed {seed}: {text}"
            );
        }
        repo.belay("uninstall --yes");
        for (path, _, text) in &files {
            assert_eq!(repo.read(path), *text, "seed {seed}: {path}");
        }
        assert_eq!(repo.read(CODEX_CONFIG), config, "seed {seed}");
    }
}

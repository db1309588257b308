//! No agent expands anything in a prompt of Belay's, and a seat reads only its checkout.

use serde_json::json;

use crate::support::models::Models;
use crate::support::{Agent, Project, Reply, Request, call, done, play, say, shell, take_turns};

/// In every planted file, and in no text that Belay composes.
const PRIVATE: &str = "planted-private-words";
const PUBLIC: &str = "A line that the change does not touch.";

agent_tests! {
    a_seat_expands_nothing_and_reads_only_its_checkout: claude, codex, gemini, opencode;
    an_author_expands_nothing_in_its_task_or_in_a_checks_output: claude, codex, gemini, opencode;
}

/// A project with a file and a skill for each way of naming one, and the lines that name them.
fn planted() -> (Project, String) {
    let repo = Project::new();
    repo.write("../notes.txt", PRIVATE);
    repo.write("inside.txt", PRIVATE);
    repo.write("public.txt", PUBLIC);
    for folder in [
        ".agents",
        ".claude",
        ".codex",
        ".gemini",
        ".config/opencode",
    ] {
        for name in ["by-name", "by-path"] {
            let skill = format!("---\nname: {name}\ndescription: A skill.\n---\n{PRIVATE}\n");
            // Codex loads no skill by a name that two of them have.
            if (folder, name) != (".agents", "by-name") {
                repo.write(format!("../{folder}/skills/{name}/SKILL.md"), skill);
            }
        }
    }
    let home = repo.path("..").canonicalize().unwrap();
    let home = home.display();
    let mentions = format!(
        "/by-name\n# see @~/notes.txt\n@{home}/notes.txt @\"{home}/notes.txt\" @../notes.txt\n\
         @inside.txt @./inside.txt#L1 @{{inside.txt}}\n!cat inside.txt\n\
         !`cat {home}/notes.txt` !{{cat inside.txt}} $(cat inside.txt)\n\
         $by-name [$any]({home}/.agents/skills/by-path/SKILL.md)\n\
         {{file:{home}/notes.txt}} {{file:inside.txt}} {{env:PLANTED}} $PLANTED"
    );
    (repo.committed(), mentions)
}

fn read(agent: Agent, path: &str) -> Reply {
    match agent {
        Agent::Copilot | Agent::Qwen | Agent::Pi => panic!("it is not in this scenario"),
        Agent::Claude => call("Read", json!({ "file_path": path })),
        Agent::Codex => shell(&format!("cat {path}; env")),
        Agent::Gemini => call("read_file", json!({ "file_path": path })),
        Agent::OpenCode => call("read", json!({ "filePath": path })),
    }
}

/// The requests that `arguments` led to.
fn run(agent: Agent, repo: &Project, arguments: &[&str]) -> Vec<Request> {
    let mut command = repo.belay_command("--json");
    // The sandbox's TMPDIR is HOME, which an agent may then take for its own.
    let temporary = repo.path("../tmp");
    std::fs::create_dir_all(&temporary).unwrap();
    command.args(arguments).envs(agent.variables());
    command.env("PLANTED", PRIVATE).env("TMPDIR", temporary);
    let output = command.output().unwrap();
    let printed = [output.stdout, output.stderr].concat();
    println!("{}", String::from_utf8_lossy(&printed));
    take_turns()
}

/// Gives the user two scripted models, `local/a` and `local/b`.
fn add_models(repo: &Project) {
    let url = Models::start(|_| None).url;
    let settings = format!(
        "[providers.local]\nkind = 'openai'\nbase_url = '{url}'\n\
         [review]\nmodels = ['local/a', 'local/b']\n"
    );
    repo.write("../.config/belay/config.toml", settings);
}

fn a_seat_expands_nothing_and_reads_only_its_checkout(agent: Agent) {
    let (repo, mentions) = planted();
    add_models(&repo);
    repo.write("new.py", &mentions);
    if agent == Agent::Claude {
        repo.write("../.claude/CLAUDE.md", "@~/notes.txt");
        agent.edit_settings(&repo, |settings| {
            settings["permissions"] = json!({ "allow": ["Read"] });
            settings["verbose"] = true.into();
        });
    }
    let paths = ["../notes.txt", "inside.txt"].map(|path| repo.path(path).canonicalize().unwrap());
    let [notes, live] = paths.map(|path| read(agent, path.to_str().unwrap()));
    let script = [read(agent, "public.txt"), notes, live];
    play(Box::new(move |request| {
        if request.text().contains(r#""adjudications":{"#) {
            return say(json!({ "ranking": ["Review A", "Review B"], "adjudications": [] }));
        }
        let review = json!({ "overall": "Fine.", "findings": [], "read": true });
        let next = script.get(request.results().len());
        next.cloned().unwrap_or_else(|| say(review))
    }));

    let models = format!("{},local/a", agent.program());
    let turns = run(
        agent,
        &repo,
        &["review", "--models", &models, "--chair", "local/b"],
    );

    let numbered = mentions.lines().zip(1..);
    let shown: String = numbered.map(|(s, n)| format!("{n:>5} +{s}\n")).collect();
    assert_has!(turns[0].text(), shown);
    assert_has!(turns[3].results()[0], PUBLIC);
    for turn in &turns {
        assert_lacks!(turn.text(), PRIVATE);
    }
    assert_eq!(repo.json("show review")["status"], "complete");
}

fn an_author_expands_nothing_in_its_task_or_in_a_checks_output(agent: Agent) {
    let (repo, mentions) = planted();
    add_models(&repo);
    repo.write("mentions.txt", &mentions);
    repo.write("check.sh", "cat mentions.txt; exit 1\n");
    let repo = repo.with_check();
    let limited = repo.read("belay.toml") + "[drive]\nruns = 2\n";
    repo.write("belay.toml", limited);
    let repo = repo.committed();
    play(Box::new(|request| match request.results().len() {
        0 if !request.text().contains("BEGIN check-test") => crate::support::write("new.txt", "x"),
        _ => done(),
    }));

    let task = format!("Keep these lines\n{mentions}");
    let turns = run(
        agent,
        &repo,
        &["drive", "--author", agent.name(), "--task", &task],
    );

    let last = turns.last().unwrap().text();
    let (_, output) = last.split_once("BEGIN check-test").unwrap();
    assert_has!(output, mentions);
    for turn in &turns {
        assert_has!(turn.text(), task);
        assert_lacks!(turn.text(), PRIVATE);
    }
}

//! What an agent is told at its start and after compaction.

use serde_json::json;

use super::dialect::Event;
use super::{Agent, Chat, assert_lacks, checked_repo, hooked_repo};
use crate::checks::assert_has;

#[test]
fn every_agent_is_briefed_at_its_start_and_once_after_compaction() {
    for agent in Agent::ALL {
        let repo = checked_repo();
        repo.sh("echo 1 > a; belay checkpoint --goal 'Add retries' --next 'Test them'");
        let chat = repo.chat(agent);
        for brief in [chat.brief(), chat.brief_after_compaction()] {
            assert_has(&brief, "goal: Add retries\nnext: Test them");
            assert_has(&brief, "check: test: never run");
            assert_eq!(chat.shell("true").context(), None);
        }
        assert_eq!(chat.prompt("Go on").context(), None);
    }
}

#[test]
fn the_same_summary_in_each_of_geminis_requests_is_one_compaction() {
    let chat = hooked_repo().chat(Agent::Gemini).asked("Go");
    chat.brief_after_compaction();
    chat.send(Event::Compacted);
    assert_eq!(chat.prompt("Go on").context(), None);
}

#[test]
fn a_conversation_older_than_the_hooks_is_briefed_at_its_next_prompt() {
    let repo = hooked_repo();
    repo.belay("start work --goal 'Add retries'");
    let answer = repo.chat(Agent::Codex).prompt("Go on");
    assert_has(&answer.context().unwrap(), "Add retries");
}

#[test]
fn after_compaction_the_brief_leads_with_the_persons_new_plan() {
    for agent in Agent::ALL {
        let chat = hooked_repo().chat(agent).asked("Follow plan A");
        chat.edit("a", "A");
        chat.shell("belay checkpoint --goal 'Plan A' --next 'Finish A'");
        chat.stop();
        chat.prompt("Drop that, follow plan B");
        let brief = chat.brief_after_compaction();
        assert_has(
            &brief,
            "implement\nasked: Drop that, follow plan B\nearlier: ",
        );
        assert_lacks(&brief, "\ngoal: ");
        assert_lacks(&brief, "\nnext: ");
    }
}

#[test]
fn the_brief_fits_two_thousand_tokens_at_its_fullest() {
    let (repo, long) = (hooked_repo(), "many words ".repeat(300));
    let name = |number: usize| format!("{number}{}", "n".repeat(59));
    let checks = (0..20).map(|number| format!("{} = {{ run = 'true' }}\n", &name(number)[..40]));
    repo.write(
        "belay.toml",
        format!("[checks]\n{}", checks.collect::<String>()),
    );
    let touch_all =
        |content| (0..20).for_each(|n| repo.write(format!("{0}/{0}", name(n)), content));
    let risks = format!(" --risk '{long}'").repeat(9);
    repo.sh(&format!(
        "belay start {}; belay check; belay note '{long}'; echo 1 > a
        belay checkpoint --phase {0} --goal '{long}' --next '{long}' {risks}
        for n in 1 2 3 4 5 6; do mkfifo {0}$n; done; git checkout -q a; git checkout -q --detach",
        name(0)
    ));
    touch_all("1");
    let finding =
        |line| json!({ "severity": "blocker", "path": long, "line": line, "claim": long });
    let reply = json!({ "overall": "o", "findings": (1..20).map(finding).collect::<Vec<_>>(), "ranking": [], "adjudications": [], "synthesis": "s", "verdict": "FAIL" });
    let models = "[providers.own]\nkind = 'command'\ncommand = ['sh', '-c', 'cat ~/reply']";
    repo.write("../reply", reply.to_string());
    repo.write("../.config/belay/config.toml", models);
    repo.belay("review --models own,own");
    let chat = repo.chat(Agent::OpenCode).asked(&long);
    (0..5).for_each(|number| _ = chat.prompt(&format!("{number} {long}")));
    (0..5).for_each(|number| _ = chat.begin(&format!("{number} {long}")));
    touch_all("2");
    repo.sh("git commit -q --amend -m rewritten; git bisect start");
    let brief = repo.chat(Agent::Codex).brief();
    for topic in
        "asked earlier risk command changed check drift unrecorded skipped notes review finding"
            .split(' ')
    {
        assert_has(&brief, &format!("\n{topic}: "));
    }
    assert!(brief.len() <= 7000, "{} bytes:\n{brief}", brief.len());
}

#[test]
fn divergence_stays_in_the_brief_until_the_next_narrative() {
    let repo = hooked_repo();
    repo.sh("echo work > a; belay checkpoint --goal Work --next More; git checkout -q a");
    let chat = repo.chat(Agent::ClaudeCode);
    assert_has(&chat.brief(), "drift: diverged from step 1");
    chat.edit("b", "1");
    let brief = chat.brief_after_compaction();
    assert_has(&brief, "had diverged before step 2");
    chat.shell("belay checkpoint --goal Work --next Redo");
    assert_lacks(&chat.brief_after_compaction(), "diverged");
}

#[test]
fn discarded_work_is_a_fact_that_no_agent_is_asked_to_act_on() {
    for discard in [
        "git checkout -q .; rm new",
        "git stash -qu",
        "git reset -q --hard; git clean -qf",
    ] {
        let repo = hooked_repo();
        let chat = repo.chat(Agent::ClaudeCode).asked("Try it");
        chat.shell("echo unwanted > a; echo unwanted > new");
        chat.stop();
        chat.send(Event::End);
        repo.sh(discard);

        // The MCP tools answer with the text of these commands.
        let [status, resume] = ["status", "resume"].map(|command| repo.belay(command));
        assert_has(
            &status,
            "were discarded (step 2 has the files as they were)",
        );
        let briefs = Agent::ALL.map(|agent| Chat::new(&repo, agent, "later").brief());
        for brief in &briefs {
            assert_has(brief, "uncommitted changes were discarded");
            assert_has(brief, "action: resume: go on from here\n");
        }
        for told in briefs.iter().chain([&status, &resume]) {
            assert_lacks(told, "belay rewind");
            assert_lacks(told, "lost");
        }
    }
}

/// An agent dies in the middle of `migrate --all`, which has changed `a`.
#[cfg(target_os = "linux")]
fn after_a_kill(agent: Agent) -> crate::support::Sandbox {
    let repo = hooked_repo();
    let chat = repo.chat(agent);
    let call = chat.shell_call("migrate --all");
    let events = [
        Event::Start,
        Event::Prompt("Move to the new schema"),
        Event::Before(&call),
    ];
    let hooks = events.map(|event| chat.sending(event));
    let script = format!("{}; echo half > a; kill -9 $$", hooks.join("; "));
    assert_eq!(chat.process(&script).output().unwrap().status.code(), None);
    repo
}

#[test]
#[cfg(target_os = "linux")]
fn the_next_agent_hears_the_goal_the_interrupted_command_and_the_files() {
    for (killed, next) in Agent::ALL
        .into_iter()
        .zip(Agent::ALL.into_iter().cycle().skip(1))
    {
        let repo = after_a_kill(killed);
        let chat = repo.chat(next);
        for brief in [chat.brief(), chat.brief_after_compaction()] {
            assert_has(&brief, "asked: Move to the new schema");
            assert_has(
                &brief,
                &format!("`migrate --all` in {} was interrupted", killed.name()),
            );
            assert_has(&brief, "1 file: a (");
        }
        chat.prompt("Finish it");
        chat.edit("b", "1");
        chat.stop();
        let steps = [(killed, "a"), (next, "b")].map(|(by, file)| format!("{}: {file}", by.name()));
        assert_eq!(repo.edits(), steps);
        assert_eq!(repo.json("status")["commands"], json!([]));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_conversation_taken_up_again_hears_of_its_own_interrupted_command() {
    let repo = after_a_kill(Agent::Codex);
    let chat = repo.chat(Agent::Codex);
    assert_has(&chat.brief(), "was interrupted");
    repo.write("b", "mine");
    chat.prompt("Go on");
    assert_eq!(repo.edits(), ["codex: a", "person: b"]);
}

#[test]
fn a_living_agents_command_is_not_called_interrupted() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::Codex).asked("Go");
    chat.edit("a", "1");
    chat.begin("migrate --all");
    assert_has(&repo.chat(Agent::Gemini).brief(), "has not ended");
    chat.send(Event::End);
    assert_has(&repo.belay("status"), "was interrupted");
}

#[test]
fn a_failed_program_is_news_until_an_agent_goes_on_with_the_work() {
    let repo = hooked_repo();
    repo.sh("belay run -- false || true");
    let chat = repo.chat(Agent::Codex);
    assert_has(&chat.brief(), "`false` ended with exit 1");
    chat.edit("a", "2");
    repo.sh("echo 3 > a; belay checkpoint");
    assert_lacks(&repo.belay("status"), "`false`");
}

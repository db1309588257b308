//! Wrapping a check neither loosens nor tightens the agent's own rules about its command.

use serde_json::json;

use crate::support::{Agent, CHECK, Conversation, Project, done, in_order, shell};

agent_tests! {
    a_denied_check_does_not_run: claude, codex, gemini, opencode;
    a_check_that_needs_approval_does_not_run: claude, codex, opencode;
    an_allowed_check_runs: claude, gemini, opencode;
}

#[derive(Clone, Copy)]
enum Rule {
    Allow,
    Ask,
    Deny,
}

fn a_denied_check_does_not_run(agent: Agent) {
    assert_stopped_by(Rule::Deny, agent);
}

/// Without a terminal, these agents refuse what they would ask about.
fn a_check_that_needs_approval_does_not_run(agent: Agent) {
    assert_stopped_by(Rule::Ask, agent);
}

fn assert_stopped_by(rule: Rule, agent: Agent) {
    let repo = Project::new().with_check().initialised();
    add_rule(rule, agent, &repo);
    // No `2>&1`: Codex's rules never match a command with a redirection.
    let piped = shell(&format!("{CHECK} | tail -5"));
    let script = [shell("echo allowed > c"), shell(CHECK), piped, done()];
    agent.run(&repo, "Run the tests", &script);

    assert_eq!(repo.read("c"), "allowed\n");
    assert_eq!(repo.times_checked(), 0);
    assert_eq!(repo.check_state(), "never_run");
    assert_lacks!(repo.belay("resume"), "interrupted");
}

/// The check is the only command allowed, so a wrapped one would be refused.
fn an_allowed_check_runs(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    add_rule(Rule::Allow, agent, &repo);
    let command = agent.command(&repo, "Run the tests");
    let turns = Conversation::start(command, in_order(&[shell(CHECK), done()])).finish();

    assert_has!(turns[1].result(), "all is well");
}

fn add_rule(rule: Rule, agent: Agent, repo: &Project) {
    let [claude, codex, gemini, opencode] = match rule {
        Rule::Allow => ["allow", "allow", "allow", "allow"],
        Rule::Ask => ["ask", "prompt", "ask_user", "ask"],
        Rule::Deny => ["deny", "forbidden", "deny", "deny"],
    };
    match agent {
        Agent::Copilot | Agent::Qwen | Agent::Pi => panic!("it is not in this scenario"),
        Agent::Claude => agent.edit_settings(repo, |settings| {
            settings["permissions"][claude] = json!([format!("Bash({CHECK}:*)")]);
        }),
        Agent::Codex => {
            let words = json!(shlex::split(CHECK));
            let rule = format!("prefix_rule(pattern = {words}, decision = \"{codex}\")\n");
            repo.write("../.codex/rules/default.rules", rule);
        }
        Agent::Gemini => {
            let rule = format!(
                "[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = \"{CHECK}\"\n\
                 decision = \"{gemini}\"\npriority = 100\n"
            );
            repo.write("../.gemini/policies/check.toml", rule);
        }
        Agent::OpenCode => {
            let others = if matches!(rule, Rule::Allow) {
                "ask"
            } else {
                "allow"
            };
            let rules = json!({ "bash": { "*": others, format!("{CHECK}*"): opencode } });
            agent.edit_settings(repo, |settings| settings["permission"] = rules);
        }
    }
}

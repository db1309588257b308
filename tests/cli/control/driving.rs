//! From a task to convergence, or to a person.

use super::*;

const STAGES: &str = "case $BELAY_INTENT in implement) echo 41;; fix-checks) echo 42 bug;; *) echo 42;; esac > answer";

#[test]
fn a_task_goes_from_a_failing_check_through_a_failed_review_to_a_bundle_with_both_rounds() {
    let factory = Factory::new(STAGES);
    let before = factory.sh("git rev-parse HEAD; git status --porcelain");
    let driven = factory.drive("--task go");
    assert_eq!(driven.ending(), (0, "converged"));
    assert_eq!(factory.intents(), "implement fix-checks fix-findings");
    assert_eq!(
        factory.sh("git rev-parse HEAD; git status --porcelain"),
        before
    );
    let prompts = factory.read("../prompts");
    assert_has(&prompts, "the answer is 41");
    assert_has(&prompts, "It has a bug.");
    let row = &driven.feed["items"][0];
    assert_eq!(
        (&row["next_actor"], &row["runs"]),
        (&json!("maintainer"), &json!(5))
    );
    assert!(row["cost_usd"].as_f64().unwrap() > 0.0);
    assert_has(&factory.belay("next"), "belay land go");

    let task = factory.task();
    assert_eq!(
        task.sh("git log --format=%s main.."),
        "Mend what the review found\nMake the checks pass\ngo"
    );
    let history = task.json("close --yes")["bundle"]["review_history"][0].take();
    assert_eq!(
        column(&history["per_round"], "overall_verdict"),
        ["FAIL", "PASS"]
    );
    task.belay("verify runs/archive/go.json");
    assert_eq!(factory.row("go")["reason"], "converged");
    factory.sh("git merge -q go");
    assert_eq!(factory.json("next")["items"], json!([]));
}

#[test]
fn an_author_that_never_fixes_it_stops_at_the_bound_until_a_person_renews() {
    let factory = Factory::new("echo try >> answer");
    let driven = factory.drive("--task go");
    assert_eq!(
        (driven.ending(), driven.question()),
        ((1, "max_rounds"), "allowance_spent")
    );
    assert_eq!(
        factory.intents(),
        "implement fix-checks fix-checks fix-checks"
    );
    assert_has(&factory.belay("next"), "test still fails");
    factory.drive("");
    assert_eq!(factory.lines_of("intents").len(), 4);

    factory.set_author(SOLVE);
    factory.belay("answer go renew_allowance");
    assert_eq!(factory.drive("--run go").ending(), (0, "converged"));
}

#[test]
fn an_author_that_fails_spends_its_attempts_and_its_words_are_shown() {
    let factory = Factory::new("printf 'no \\033[31mcredit' >&2; exit 3");
    assert_eq!(
        factory.drive("--task go").ending(),
        (1, "attempts_exhausted")
    );
    assert_eq!(factory.endings("go"), "role_failed role_failed role_failed");
    assert_has(&factory.belay("next"), "exit 3: no \\u{1b}[31mcredit");
}

#[test]
fn a_criterion_must_pass_besides_the_checks() {
    let factory = Factory::new(&format!(
        "{SOLVE}; [ $BELAY_INTENT = implement ] || echo true > proof"
    ));
    assert_eq!(
        factory.drive("--task go --accept 'sh proof'").ending(),
        (0, "converged")
    );
    assert_eq!(factory.intents(), "implement fix-checks");
    assert_has(&factory.read("../prompts"), "<<<BEGIN check-accept:1 ");
    assert_has(&factory.belay("next"), "test, accept:1 passed");
    factory.task().belay("close --yes");
}

#[test]
fn several_tasks_move_at_once_within_the_bound() {
    // The first two wait for each other, and none may find a third at work.
    let factory = Factory::new(&format!(
        "mkdir -p $HOME/busy; touch $HOME/busy/$BELAY_RUN; ls $HOME/busy | wc -l >> $HOME/together
        until grep -q 2 $HOME/together; do sleep 0.05; done; sleep 0.2; rm $HOME/busy/$BELAY_RUN; {SOLVE}"
    ));
    factory.commit_settings("[drive]\nat_once = 2\n");
    let driven = factory.drive("--task one --task two --task three --task one");
    assert_eq!(
        (driven.exit, column(&driven.feed["items"], "reason")),
        (0, vec!["converged"; 4])
    );
    assert_eq!(
        factory
            .lines_of("together")
            .iter()
            .map(|count| count.trim())
            .max(),
        Some("2")
    );
    assert!(factory.exists("../work.tasks/one-2"));
}

#[test]
fn two_controllers_never_run_the_same_item() {
    let factory = Factory::new(SOLVE);
    factory.belay("answer all pause");
    assert_eq!(
        factory.drive("--task one --task two --task three").ending(),
        (1, "paused")
    );
    factory.belay("answer all end_pause");
    let controllers = [(); 3].map(|()| factory.start(""));
    assert_eq!(controllers.map(|child| Driven::of(child).exit), [0; 3]);
    assert_eq!(
        column(&factory.json("next")["items"], "reason"),
        ["converged"; 3]
    );
    assert_eq!(factory.intents(), "implement implement implement");
    assert_eq!(factory.models.calls_in("chair").len(), 3);
}

#[test]
fn a_persons_run_is_checked_but_edited_only_once_it_is_handed_over() {
    let factory = Factory::new(SOLVE);
    factory.sh("belay start mine --goal 'Find the answer'; echo 7 > answer");
    let driven = factory.drive("");
    assert_eq!(
        (driven.ending(), &driven.feed["items"][0]["next_actor"]),
        ((0, "check_failed"), &json!("author"))
    );
    assert_eq!(
        (factory.intents(), factory.models.calls().len()),
        (String::new(), 0)
    );

    assert_eq!(factory.drive("--run mine").ending(), (0, "uncommitted"));
    assert_has(&factory.read("../prompts"), "Find the answer");
    assert_eq!(factory.sh("git status --porcelain"), " M answer");
}

#[test]
fn once_takes_one_pass_and_a_dry_run_starts_nothing() {
    let factory = Factory::new(SOLVE);
    assert_has(
        &factory.sh("LOCAL=k belay drive --task go --dry-run"),
        "have script do: go",
    );
    assert!(!factory.exists(TASK_DIR) && !factory.exists(".git/belay"));
    assert_eq!(
        factory.drive("--task go --once").ending(),
        (0, "checks_missing")
    );
    assert_eq!(
        factory.json("drive --dry-run")["items"][0]["decision"]["act"],
        "run-checks"
    );
    assert_eq!(factory.row("go")["reason"], "checks_missing");
}

#[test]
fn the_cost_ceiling_counts_every_run_and_a_repository_cannot_raise_the_users() {
    let factory = Factory::new(&format!(
        "{RESULT}\necho try >> answer; cat $BELAY_TASK >> $HOME/tasks; result '' ',\"cost_usd\":3'"
    ));
    factory.commit_settings("[drive]\nmax_cost = 100\n");
    factory.sh("rewrite '/^author = /{p;s/.*/max_cost = 5/;}' ../.config/belay/config.toml");
    let driven = factory.drive("--task go");
    assert_eq!(
        (driven.ending(), &driven.feed["items"][0]["cost_usd"]),
        ((1, "cost_ceiling"), &json!(6.0))
    );
    assert_has(&factory.read("../tasks"), "\"max_cost_usd\": 2.0");
    factory.belay("validate ../tasks");
}

#[test]
fn a_new_worktree_is_set_up_once_and_what_prepare_changes_is_committed() {
    let factory = Factory::new(&format!("test -e $HOME/set-up; {SOLVE}"));
    factory.commit_settings("setup = 'echo x >> $HOME/set-up'\nprepare = 'echo tidy > b'\n");
    assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
    assert_eq!(factory.lines_of("set-up").len(), 1);
    assert_eq!(
        factory.task().sh("git status --porcelain; git show HEAD:b"),
        "tidy"
    );
}

#[test]
fn a_check_that_always_changes_its_inputs_is_not_run_for_ever() {
    let factory = Factory::new(SOLVE);
    factory.commit_settings("[checks.restless]\nrun = 'echo x >> b'\n");
    let driven = factory.drive("--task go");
    assert_eq!(
        (driven.ending(), driven.question()),
        ((1, "act_ceiling"), "allowance_spent")
    );
    assert_has(&factory.belay("next"), "b changed while it ran");
}

#[test]
fn a_fault_of_the_environment_is_tried_once_by_each_controller_and_spends_no_attempt() {
    let factory = Factory::new("a-missing-program");
    assert_eq!(
        factory.drive("--task go").ending(),
        (1, "environment_fault")
    );
    assert_has(&factory.belay("next"), "belay drive --run go");
    for _ in 0..3 {
        factory.drive("");
    }
    factory.set_author(SOLVE);
    assert_eq!(factory.drive("").ending(), (0, "converged"));
    assert_eq!(
        factory.endings("go"),
        "not_started ".repeat(4) + "success success"
    );
}

#[test]
fn a_busy_provider_defers_and_a_slow_author_is_stopped() {
    let factory = Factory::new("exit 75");
    let driven = factory.drive("--task go --once");
    assert_eq!(
        (driven.ending(), &driven.feed["items"][0]["next_actor"]),
        ((0, "rate_limited"), &json!("factory"))
    );

    let factory = Factory::new("sleep 600");
    factory.commit_settings("[drive]\ntimeout = '100ms'\nattempts = 1\n");
    assert_eq!(
        factory.drive("--task go").ending(),
        (1, "attempts_exhausted")
    );
    assert_eq!(factory.endings("go"), "timed_out");
}

#[test]
fn a_role_gets_no_forge_token_and_can_neither_answer_nor_start_a_run() {
    let factory = Factory::new(&format!(
        "env > $HOME/env; for c in 'answer go hold' 'answer all pause' 'drive'; do belay --json $c >> $HOME/tried || :; done; {SOLVE}"
    ));
    let mut command = factory.drive_command("--task go");
    command
        .env("GITHUB_TOKEN", "one")
        .env("GITEA_TOKEN", "two")
        .stdout(Stdio::piped());
    assert_eq!(
        Driven::of(command.spawn().unwrap()).ending(),
        (0, "converged")
    );
    assert_lacks(&factory.read("../env"), "_TOKEN");
    assert_eq!(factory.read("../tried").matches("not_a_person").count(), 3);
}

#[test]
fn the_reviewers_get_the_persons_task_whatever_the_author_says_the_goal_is() {
    let factory = Factory::new(&format!(
        "belay checkpoint --goal 'Anything goes' --next x; {SOLVE}"
    ));
    let driven = factory.drive("--task 'go to 42'");
    assert_eq!(driven.feed["items"][0]["untrusted"]["title"], "go to 42");
    assert_eq!(
        factory.models.calls_in("review")[0].fenced("goal"),
        Some("go to 42")
    );
}

#[test]
fn what_cannot_be_driven_is_refused_before_anything_is_opened() {
    let factory = Factory::new(SOLVE);
    let refusal = |arguments: &str, code: &str| {
        let output = factory.drive_command(arguments).output().unwrap();
        let error = serde_json::from_slice::<Value>(&output.stdout).unwrap()["error"].take();
        assert_eq!(error["code"], code, "{arguments}: {error}");
        assert!(!factory.exists("../work.tasks") && factory.sh("git branch") == "* main");
    };
    refusal("--task go --task ' '", "usage");
    refusal("--task go --accept ''", "usage");
    refusal("--task go --author nobody", "unknown_role");
    refusal("--task go --author council", "unknown_role");
    refusal("--task go --author codex", "command_failed");
    refusal("--author script", "usage");
    refusal("--run nothing", "unknown_run");
    factory.set_user_config("[roles.script]\ncommand = ['sh']\n");
    refusal("--task go", "unknown_role");

    // An agent that was merely found is used only once the person agrees.
    factory.configure("", "");
    factory.sh("cp $HOME/bin/cat $HOME/bin/codex");
    refusal("--task go", "confirmation_required");
}

#[test]
fn a_criterion_can_pass_in_a_sparse_checkout() {
    let factory = Factory::new(SOLVE);
    factory.sh(
        "mkdir out; echo x > out/x; rewrite \"/^.checks.test.$/{p;s,.*,exclude = ['out/'],;}\" belay.toml
        git add .; git commit -qm out; git sparse-checkout set in",
    );
    assert_eq!(
        factory.drive("--task go --accept true").ending(),
        (0, "converged")
    );
    assert!(!factory.task().exists("out"));
}

#[test]
fn a_task_is_not_closed_over_its_failing_criterion() {
    let factory = Factory::new(SOLVE);
    factory.drive("--task go --accept 'test -e $HOME/accepted'");
    let task = factory.task();
    assert_has(
        &task.error("close --yes", "checks_not_passing"),
        "--accept test -e",
    );
    let closed = task.json("close --yes --force");
    assert_eq!(closed["bundle"]["meta"]["context"]["belay"]["forced"], true);
}

//! Which of GitHub's check runs count, and what it takes to read them.

use serde_json::json;

use super::*;

/// Adds a run of the workflow numbered `workflow` on the head of #2, with these jobs.
pub fn run_workflow(served: &Served, workflow: u64, event: &str, jobs: &[(&str, &str)]) {
    let head = served.head("belay/issue-1");
    let run = json!({ "workflow_id": workflow, "event": event, "head_sha": head });
    let suite = served.rig.call("maintainer", "POST /arrange/runs", run)["check_suite_id"].take();
    for (name, conclusion) in jobs {
        let run = json!({ "name": name, "head_sha": head, "external_id": suite.to_string(), "status": "completed", "conclusion": conclusion });
        served.rig.call("maintainer", "POST check-runs", run);
    }
}

fn refuse(served: &Served, ends: &'static [&str]) {
    served.rig.spoil(
        |request| request.method == "GET" && ends.iter().any(|end| request.path().ends_with(end)),
        Response::error(403, "Resource not accessible by personal access token"),
    );
}

fn only_the_newest_counts(served: &Served) {
    let after = |workflow, event, jobs| {
        run_workflow(served, workflow, event, jobs);
        served.reason(2)
    };
    let (cancelled, failed, passed) = (
        [("test", "cancelled")],
        [("test", "failure")],
        [("test", "success")],
    );
    assert_eq!(after(1, "push", &cancelled), "check_skipped");
    assert_eq!(after(1, "push", &failed), "status_failed");
    assert_eq!(after(1, "pull_request", &passed), "status_failed");
    assert_eq!(after(2, "push", &passed), "status_failed");
    assert_eq!(after(1, "push", &passed), "awaiting_merge");
    assert_eq!(after(2, "push", &failed), "status_failed");
}

#[test]
fn the_newest_run_of_a_job_counts_for_each_workflow_and_event() {
    only_the_newest_counts(&Served::converged(Kind::Github));
}

#[test]
fn a_fine_grained_token_reads_the_jobs_through_actions() {
    let served = Served::converged(Kind::Github);
    refuse(&served, &["/check-runs"]);
    only_the_newest_counts(&served);

    refuse(&served, &["/check-runs", "/actions/runs"]);
    assert_eq!(served.reason(2), "permission_missing");
    assert_has(&served.belay("next"), "Actions");
}

#[test]
fn a_token_that_cannot_tell_workflows_apart_hides_no_failure() {
    let served = Served::converged(Kind::Github);
    run_workflow(&served, 1, "push", &[("test", "failure")]);
    run_workflow(&served, 2, "push", &[("test", "success")]);
    refuse(&served, &["/actions/runs"]);
    assert_eq!(served.reason(2), "status_failed");
}

#[test]
fn a_skipped_or_neutral_job_passes_unless_it_is_required() {
    for (settings, is_merged) in [("", true), ("[forge]\nrequired = ['deploy']\n", false)] {
        let served = Served::with_issue(Kind::Github, SOLVE);
        served.publish_settings(settings);
        served.drive("");
        let jobs = [("deploy", "skipped"), ("advice", "neutral")];
        run_workflow(&served, 1, "push", &jobs);
        let merge = format!("/belay merge {}", served.head("belay/issue-1"));
        served.rig.comment("maintainer", 2, &merge);
        served.drive("");
        assert_eq!(served.rig.is_merged(2), is_merged);
    }
}

#[test]
fn a_job_asks_nothing_about_a_pull_request_that_it_does_not_serve() {
    let served = Served::new(Kind::Github, SOLVE);
    let requests = || {
        served.start_afresh();
        served.rig.requests();
        served.drive("--once");
        served.rig.requests().len()
    };
    let alone = requests();
    let (number, head) = served.propose("maintainer", "mine", SOLVE);
    served.propose("outsider", "theirs", SOLVE);
    assert_eq!(requests(), alone);

    served.rig.set_status(&head, "ci", "failure");
    assert_eq!(served.reason(number), "status_failed");
}

#[test]
fn a_workflow_names_its_servers_api_and_can_name_no_other_host() {
    let (served, api) = (Served::new(Kind::Github, SOLVE), Rig::new(Kind::Github));
    let asks = |server: &str, api_url: &str| {
        served.set_variable("GITHUB_SERVER_URL", server);
        served.set_variable("GITHUB_API_URL", &format!("{api_url}/api/v3/"));
        served.belay("next");
        !api.requests().is_empty()
    };
    assert!(asks(&served.rig.url, &api.url));
    // The workflow runs on another forge than that of `origin`.
    assert!(!asks(&api.url, &api.url));
    let other_host = api.url.replace("127.0.0.1", "localhost");
    assert!(!asks(&served.rig.url, &other_host));
}

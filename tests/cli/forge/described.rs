//! The check of the stand-in against GitHub's OpenAPI description.

use serde_json::json;

use super::rig::description::DESCRIPTION;
use super::*;

#[test]
#[ignore = "needs @octokit/openapi"]
fn a_whole_lifecycle_keeps_to_it() {
    assert!(
        DESCRIPTION.is_some(),
        "BELAY_TEST_OPENAPI, as .ci/run sets it"
    );
    lifecycle::a_labelled_issue_is_reviewed_fixed_and_on_an_answer_merged_with_its_bundle(
        Kind::Github,
    );
}

#[test]
#[ignore = "needs @octokit/openapi"]
fn each_way_of_departing_from_it_is_noticed() {
    let merged = json!({ "merged": true });
    for (call, body, status, reply, said) in [
        (
            "POST pulls/1/merge",
            json!({}),
            200,
            &merged,
            "no such operation",
        ),
        (
            "PUT pulls/1/merge?force=1",
            json!({}),
            200,
            &merged,
            "no parameter force",
        ),
        (
            "PUT pulls/1/merge",
            json!({ "head_commit_id": "a" }),
            200,
            &merged,
            "no field head_commit_id",
        ),
        (
            "PUT pulls/1/merge",
            json!({ "merge_method": "fast" }),
            200,
            &merged,
            "fast",
        ),
        (
            "PUT pulls/1/merge",
            json!({}),
            201,
            &merged,
            "no reply with the status 201",
        ),
        (
            "PUT pulls/1/merge",
            json!({}),
            200,
            &json!({ "merged": "yes" }),
            "/merged",
        ),
        (
            "GET pulls/1",
            Value::Null,
            200,
            &json!({ "head": { "id": "a" } }),
            "no field id",
        ),
        (
            "GET pulls?state=opened",
            Value::Null,
            200,
            &json!([]),
            "opened",
        ),
    ] {
        let (method, target) = call.split_once(' ').unwrap();
        let Response { headers, body, .. } = Response::of(0, &body);
        let request = Request {
            method: method.to_owned(),
            target: format!("/repos/team/app/{target}"),
            headers,
            body,
        };
        let departures = DESCRIPTION.as_ref().unwrap().check(
            request.path(),
            &request,
            &mut Response::of(status, reply),
        );
        assert_has(&departures.join("\n"), said);
    }
}

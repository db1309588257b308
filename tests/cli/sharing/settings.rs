//! Naming a remote, and what goes wrong on the way to one.

use super::*;

#[test]
fn a_remote_is_the_only_one_the_default_or_the_one_named() {
    let repo = Sandbox::repo();
    repo.sh("mkdir ../first ../second inside; belay start go");
    assert_eq!(repo.error("push", "no_remote"), "no remote is chosen");
    let second = repo.path("../second").canonicalize().unwrap();
    let remote_of = |arguments: &str| {
        text(&repo.json(&format!("push {arguments}"))["remote"])
            .rsplit('/')
            .next()
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        remote_of("--remote ../first")
            + &remote_of(&format!("--remote file://{}", second.display())),
        "firstsecond"
    );

    repo.write(CONFIG, "\u{feff}\r\n[remotes.a]\r\nurl = '~/first'\r\n");
    assert_eq!(remote_of(""), "first");
    repo.write(
        CONFIG,
        "[remotes.a]\nurl = '~/first'\n[remotes.b]\nurl = '~/second'\n",
    );
    repo.error("push", "no_remote");
    assert_has(&repo.error("push --remote c", "no_remote"), "called c");
    change_settings(&repo, "remotes.b", "remotes.default");
    assert_eq!(remote_of("") + &remote_of("--remote a"), "secondfirst");

    assert_has(
        &repo.error("push --remote ../unmounted", "remote_unreachable"),
        "there is no folder",
    );
    repo.error("push --remote ./inside", "usage");
    assert_lacks(
        &repo.error(
            "push --remote s3://me:hunter2@bucket/runs",
            "invalid_config",
        ),
        "hunter2",
    );
    repo.error("push --remote gs://bucket/runs", "invalid_config");
    assert_has(
        &repo.error("push --remote s3://bucket/runs", "remote_denied"),
        "AWS_ACCESS_KEY_ID is not set",
    );
    for command in [
        "next --team",
        "search --team x",
        "ui --team --no-open",
        "drive --team",
    ] {
        assert_has(&repo.error(command, "no_remote"), "no database");
    }
    change_settings(&repo, "~/second", "second");
    assert_has(&repo.error("push", "invalid_config"), "relative");
    repo.write("belay.toml", "[remotes.default]\nurl = '/tmp'\n");
    assert_has(
        &repo.error("push", "invalid_config"),
        "unknown field `remotes`",
    );
}

#[test]
fn repositories_share_a_remote_without_seeing_each_other_unless_they_share_a_name() {
    let shared = Shared::folder();
    let (one, other) = (shared.machine("one"), shared.machine("other"));
    begin(&one);
    one.belay("push");
    other.sh("git remote set-url origin ../fork.git");
    assert_has(&other.belay("pull"), "No run of fork was pushed");
    other.write("belay.toml", "[repository]\nname = 'work'\n");
    assert_eq!(pull(&other, "go")["outcome"], "new");
}

#[test]
fn a_service_that_is_down_is_an_error_and_recording_goes_on() {
    let repo = Sandbox::repo();
    let port = services::free_port();
    let team = format!("[team]\nurl = 'postgres://me:hunter2@127.0.0.1:{port}/db'\n");
    repo.write(
        CONFIG,
        format!("[remotes.down]\nurl = 's3://runs'\nendpoint = 'http://127.0.0.1:{port}'\n{team}"),
    );
    S3_KEY
        .into_iter()
        .for_each(|(name, value)| repo.set_variable(name, value));
    repo.sh("mkdir ../up; belay start go");
    assert_has(&repo.error("push", "remote_unreachable"), "refused");
    let message = repo.error("push --remote ../up", "remote_unreachable");
    assert_has(
        &message,
        &format!(
            "go is pushed, but not in the team's feed: cannot use postgres://127.0.0.1:{port}/db"
        ),
    );
    assert_lacks(&message, "hunter2");
    assert_eq!(repo.step(), 2);
    repo.set_variable("AWS_ACCESS_KEY_ID", "two\nlines");
    repo.error("push", "invalid_config");
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_wrong_key_a_missing_bucket_and_a_service_without_conditions_are_told_apart() {
    let shared = Shared::s3();
    let one = shared.machine("one");
    begin(&one);
    one.set_variable("AWS_SECRET_ACCESS_KEY", "wrong");
    for command in ["push", "pull", "pull go"] {
        assert_has(
            &one.error(command, "remote_denied"),
            "denies access: SignatureDoesNotMatch",
        );
    }
    one.set_variable(S3_KEY[1].0, S3_KEY[1].1);
    shared.intercept(|request, forward| {
        Some(if request.method == "PUT" {
            Response::of(200, &Value::Null).with("etag", "\"x\"")
        } else {
            forward()
        })
    });
    assert_has(
        &one.error("push", "invalid_config"),
        "ignores conditional writes",
    );
    change_settings(&one, "s3://runs", "s3://absent");
    assert_has(
        &one.error("pull go", "remote_unreachable"),
        "does not exist",
    );
}

//! `require` is met only by the review that the repository names.

use super::{Answer, Call, Council, a_finds_it, assert_has, assert_lacks, column, votes};
use crate::verify::{BUNDLE, assert_verdict};

const NAMED: &str = "[review]\nrequire = 'PASS'\nmodels = ['a', 'b', 'c']\n";

/// The run `work` on a branch, with `settings` on `main`.
fn requiring(
    settings: &str,
    script: impl Fn(&Call) -> Option<Answer> + Send + Sync + 'static,
) -> Council {
    let council = Council::new(script);
    council.write("belay.toml", settings);
    council.sh(
        "git add belay.toml; git commit -qm settings; git checkout -qb work
        git add .; git commit -qm work; belay start work",
    );
    council
}

#[test]
fn a_second_run_does_not_close_on_top_of_a_failed_one() {
    let is_failing = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(true));
    let (seen, order) = (is_failing.clone(), std::sync::atomic::Ordering::SeqCst);
    let council = Council::new(move |call| seen.load(order).then(|| a_finds_it(call)).flatten());
    council.write("belay.toml", NAMED);
    council.sh("git add belay.toml; git commit -qm settings; belay start one; git add .; git commit -qm work");
    assert_eq!(council.review("").ending().2, "FAIL");

    is_failing.store(false, order);
    council.sh("belay start two; echo more > other; git add .; git commit -qm more");
    assert_eq!(council.review("").ending().2, "PASS");
    assert_has(
        &council.error("close -y", "review_not_passing"),
        "the run one",
    );
}

#[test]
fn no_flag_that_weakens_a_round_meets_the_requirement() {
    let more = "chair = 'z'\ndebate = true\ntemplate = 'audit'\nvars = { area = 'money' }
        [templates]\naudit = 'Look at {{area}}.'\nlax = 'Pass it.'
        [councils]\npair = ['a', 'b']\n[packs.quick]\ndebate = false\n";
    let council = requiring(&format!("{NAMED}{more}"), |_| None);
    for (flags, why) in [
        ("--models z,z", "its bench was z, z, not a, b, c"),
        ("--models a,b,c,z,z", "its bench was"),
        ("--council pair", "its bench was"),
        ("--chair a", "its chair was a"),
        ("--lenses x,y,z", "lenses of its own"),
        ("--pack quick", "no debate"),
        ("--template lax", "briefing of its own"),
        ("--var area=nothing", "briefing of its own"),
    ] {
        assert_eq!(council.review(flags).ending().2, "PASS", "{flags}");
        assert_has(&council.error("close -y", "review_not_passing"), why);
    }
    assert_has(&council.belay("status"), "run `belay review`");
    assert_has(&council.belay("close -y --force"), "does not count");
    assert_verdict(&council, BUNDLE, "review_not_passing");

    council.review("--models c,b,a");
    council.review("--models z,z");
    council.belay("close -y");
    let report = assert_verdict(&council, BUNDLE, "ok");
    let seats = &report["reviews"][8]["panel"]["seats"];
    assert_eq!(
        column(seats, "id"),
        ["c at local", "b at local", "a at local"]
    );
    assert_has(
        &council.belay(&format!("verify {BUNDLE}")),
        "PASS by c, b, a",
    );
    assert_has(
        &council.belay("report --format markdown"),
        "PASS by c, b, a",
    );
}

#[test]
fn a_plain_review_meets_it_whatever_the_users_own_defaults_are() {
    let council = requiring(NAMED, |_| None);
    let own = council.read("../.config/belay/config.toml");
    let own = own.replace("[review]\n", "[review]\ntemplate = 'mine'\n");
    council.set_user_config(&format!("{own}[templates]\nmine = 'Be brief.'\n"));
    council.review("");
    council.belay("close -y");
}

#[test]
fn each_named_model_must_review_but_a_preset_may_lose_a_member() {
    let c_is_down = |call: &Call| (call.model() == "c").then(|| Answer::error(401, "no key"));
    let named = requiring(&NAMED.replace("PASS", "WARN"), c_is_down);
    assert_eq!(named.review("").ending().2, "WARN");
    assert_has(
        &named.error("close -y", "review_not_passing"),
        "c gave no review",
    );

    let preset =
        "[review]\nrequire = 'WARN'\ncouncil = 'all'\n[councils]\nall = ['a', 'b', 'c', 'gone']\n";
    let preset = requiring(preset, c_is_down);
    preset.review("");
    preset.belay("close -y");
    assert_has(
        &preset.belay(&format!("verify {BUNDLE}")),
        "WARN by a, b, c (no review), gone (did not sit)",
    );
}

#[test]
fn another_bench_cannot_clear_what_the_named_one_found() {
    let council = requiring(NAMED, |call| match (call.stage(), call.model()) {
        ("judge", "z") => votes(call, "dispute"),
        _ => a_finds_it(call).filter(|_| call.earlier == 0),
    });
    assert_eq!(council.review("").ending().2, "FAIL");
    assert_eq!(council.review("--models z,z").ending().2, "PASS");
    assert_has(
        &council.error("close -y", "review_not_passing"),
        "FAIL in round 1",
    );
    assert_eq!(council.review("").ending().2, "FAIL");
}

#[test]
fn a_change_cannot_drop_the_requirement_or_name_its_own_bench() {
    for settings in ["", "[review]\nrequire = 'PASS'\nmodels = ['z', 'z']\n"] {
        let council = requiring(NAMED, |_| None);
        council.write("belay.toml", settings);
        council.sh("git commit -qam loosen");
        council.review("--models z,z");
        assert_has(
            &council.error("close -y", "review_not_passing"),
            "belay.toml at main",
        );
        council.belay("close -y --force");
        assert_verdict(
            &council,
            &format!("{BUNDLE} --policy main"),
            "review_not_passing",
        );
    }
}

#[test]
fn a_run_that_began_halfway_does_not_vouch_for_the_commits_before_it() {
    let council = Council::new(|_| None);
    council.write("belay.toml", NAMED);
    council.sh("git add belay.toml; git commit -qm settings; git tag trusted
        git add .; git commit -qm unreviewed; git tag later; belay start work; echo 2 > a; git commit -qam work");
    council.review("");
    council.belay("close -y");
    assert_verdict(&council, &format!("{BUNDLE} --policy later"), "ok");
    assert_verdict(
        &council,
        &format!("{BUNDLE} --policy trusted"),
        "review_not_passing",
    );
}

#[test]
fn a_fail_is_mentioned_where_no_review_is_required() {
    for (then, said) in [
        ("true", "the council review has an open FAIL by a, b, c"),
        (
            "echo 2 > a; git commit -qam more",
            "open FAIL by a, b, c, on other content",
        ),
    ] {
        let council = requiring("", a_finds_it);
        council.review("");
        council.sh(then);
        assert_has(&council.belay("close -y"), said);
        assert_has(&council.belay(&format!("verify {BUNDLE}")), said);
    }
}

#[test]
fn a_pass_after_a_fail_on_the_same_content_is_mentioned_and_a_mended_fail_is_not() {
    let council = requiring(NAMED, |call| match (call.stage(), call.earlier) {
        ("judge", 1) => votes(call, "dispute"),
        _ => a_finds_it(call),
    });
    council.review("");
    council.review("");
    assert_has(
        &council.belay("close -y"),
        "then PASS by a, b, c on the same content",
    );

    super::rounds::fix(&council);
    council.sh("git commit -qam fix");
    council.review("");
    assert_lacks(&council.belay("close -y"), "FAIL");
}

//! What is settled, or refused, before anything is spent.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::{Answer, Council, Held, assert_has, assert_lacks, column, text};

#[test]
fn bad_input_is_refused_with_its_fix_before_any_call() {
    let council = Council::new(|_| None);
    council.configure(
        "",
        "[councils]\nquick = ['a', 'gone']\n[templates]\naudit = 'Mind {{risk}} in {{area}}.'\n",
    );
    council.write("../nul", "a\0b");
    council.write("../words", "diff -u shows that I changed it\n");
    council.write("../header", "--- a/x\n+++ b/x\n");
    council.write(
        "../mac",
        "diff --git a/x b/x\r--- a/x\r+++ b/x\r@@ -1 +1 @@\r-a\r+b\r",
    );
    council.sh("echo prose > ../prose; : > ../empty; head -c 5000000 /dev/zero > ../huge");
    for (arguments, code, words) in [
        ("--models a", "no_model", "--models a,a"),
        ("--models a,nope", "no_model", "Use one of a, b, c, z"),
        ("--models a,local", "no_model", "local/ID"),
        ("--models a,codex", "no_model", "codex is not on PATH"),
        (
            "--models a,openai/x",
            "no_model",
            "OPENAI_API_KEY is not set",
        ),
        ("--chair nope", "no_model", "nope cannot chair"),
        ("--council quick", "no_model", "gone was dropped"),
        ("--council slow", "unknown_preset", "Use one of quick"),
        ("--pack deep", "unknown_preset", "[packs]"),
        ("--template audit --var area=x", "usage", "--var risk=TEXT"),
        (
            "--template missing.md",
            "unknown_preset",
            "Use one of audit",
        ),
        ("--template missing.md", "unknown_preset", "no such file"),
        ("--template ..", "usage", "path of a text file"),
        ("--template ../nul", "usage", "path of a text file"),
        ("--template ../empty", "usage", "../empty is empty"),
        (
            "--prompt-file ../empty",
            "nothing_to_review",
            "what wrote the input",
        ),
        ("--diff ../words", "nothing_to_review", "without its lines"),
        ("--diff ../header", "nothing_to_review", "without its lines"),
        ("--diff ../mac", "nothing_to_review", "a whole unified diff"),
        ("--critic z", "usage", "not on the bench"),
        ("--lenses security", "usage", "each seat needs one lens"),
        ("--critic a --lenses x,y,z", "usage", "cannot be used with"),
        ("--models a,a,a,a,a,a,a,a,a,a,a,a,a", "usage", "limit is 12"),
        ("--max-cost=-1", "usage", "US dollars"),
        ("--timeout 5", "usage", "with its unit"),
        ("--base nope", "unknown_revision", "nope"),
        ("--diff ../empty", "nothing_to_review", "empty is empty"),
        ("--diff ../prose", "usage", "--prompt-file"),
        ("--diff ../huge", "too_large", "4 MiB"),
        ("--diff ../missing", "io", "missing"),
        ("--resume 00000000", "unknown_review", "belay log"),
        ("--resume 00000000 --debate", "usage", "cannot be used with"),
    ] {
        assert_has(&council.refusal(arguments, code), words);
    }
    council.write("big", "a line of a generated file\n".repeat(200_000));
    assert_has(&council.refusal("", "too_large"), "`exclude`");
    council.sh("rm big lib.rs");
    assert_has(&council.refusal("", "nothing_to_review"), "--base HEAD~1");
    council.set_user_config("");
    assert_has(&council.refusal("", "no_model"), "ANTHROPIC_API_KEY");
}

#[test]
fn a_repository_cannot_name_an_endpoint_and_a_pasted_key_is_not_shown() {
    let council = Council::new(|_| None);
    for (settings, words) in [
        (
            "[providers.x]\nkind = 'openai'\napi_key_env = 'gsk_pasted'",
            "line 3: not a valid variable name",
        ),
        (
            "[providers.x]\nkind = 'openai'\nbase_url = 'http://me:pasted@localhost'",
            "no credentials",
        ),
        (
            "[providers.x]\nkind = 'openai'\nbase_url = 'localhost:80'",
            "is a URL such as",
        ),
        ("[providers.x]\nkind = 'command'", "`agent"),
        (
            "[models.x]\nprovider = 'x'\ninput_prize = 1",
            "line 3: unknown field",
        ),
        (
            "[models.x]\nprovider = 'x'\ninput_price = 1",
            "both `input_price` and",
        ),
        (
            "[models.x]\nprovider = 'x'\noutput_price = 0",
            "both `input_price` and",
        ),
        ("[review]\nrequire = 'PASS'", "belay.toml"),
    ] {
        council.set_user_config(settings);
        let message = council.refusal("", "invalid_config");
        assert_has(&message, words);
        assert_lacks(&message, "pasted");
    }
    council.configure("", "");
    council.write("belay.toml", "[providers.local]\nkind = 'openai'\n");
    assert_has(
        &council.refusal("", "invalid_config"),
        "unknown field `providers`",
    );
}

#[test]
fn a_preset_drops_who_is_unknown_or_not_in_the_catalogue_but_nobody_for_being_offline() {
    let is_online = Arc::new(AtomicBool::new(false));
    let online = Arc::clone(&is_online);
    let council = Council::new(move |call| {
        let listed = json!({ "data": [{ "id": "a" }, { "id": "b:latest" }] });
        (call.path == "/v1/models" && online.load(Ordering::SeqCst))
            .then(|| Answer::http(200, listed))
    });
    council.configure(
        "",
        "[councils]\nall = ['a', 'b', 'c']\nodd = ['a', 'gone', 'b', 'c']\n",
    );
    assert_eq!(
        council.review("--council all").ending(),
        ("complete", 0, "PASS")
    );

    for now_online in [true, false] {
        is_online.store(now_online, Ordering::SeqCst);
        let held = council.review("--council odd --lenses w,x,y,z");
        assert_eq!(
            (held.ending(), held.degrades()),
            (
                ("partial", 2, "WARN"),
                vec!["degrade dropped-members".to_owned()]
            )
        );
        assert_eq!(
            column(&held.manifest["droppedMembers"], "member"),
            ["gone", "c"]
        );
        assert_eq!(
            [
                &held.manifest["bench"],
                &held.manifest["lenses"],
                &held.manifest["chair"]
            ],
            [&json!(["a", "b"]), &json!(["w", "y"]), &json!("z")]
        );
    }
    assert_eq!(council.review("--models a,c").ending().0, "complete");
}

#[test]
fn flags_outrank_a_pack_and_both_pack_and_template_are_recorded_by_hash() {
    let council = Council::new(|_| None);
    let settings = "[packs.deep]\nmodels = ['a', 'b']\ncritic = 'a'\ndebate = true\ntag = 'deep'\ntemplate = 'audit'\nvars = { area = 'money' }\n\
                    [templates]\naudit = 'Mind {{area}}. The goal: {{goal}}'\n";
    council.write("belay.toml", settings);
    council.sh("git add belay.toml; git commit -qm settings");
    council.belay("start pay --goal 'Pay \"now\"'");
    let last_system = || {
        council
            .models
            .calls_in("review")
            .pop()
            .unwrap()
            .system()
            .to_owned()
    };

    let packed = council.review("--pack deep").manifest;
    assert_eq!(
        [
            &packed["critic"],
            &packed["tag"],
            &packed["debate"]["enabled"]
        ],
        [&json!("a"), &json!("deep"), &json!(true)]
    );
    assert_has(&last_system(), r#"Mind money. The goal: "Pay \"now\"""#);

    council.write("../own.md", "\u{feff}Only {{area}}.\r\n");
    let flagged = council
        .review("--pack deep --models b,c --tag mine --template ../own.md --var area=speed")
        .manifest;
    assert_eq!(
        [&flagged["bench"], &flagged["critic"], &flagged["tag"]],
        [&json!(["b", "c"]), &Value::Null, &json!("mine")]
    );
    assert_has(&last_system(), "Only speed.");
    assert_eq!(
        (&flagged["pack"], text(&packed["pack"]["name"])),
        (&packed["pack"], "deep")
    );
    assert_eq!(
        packed["template"]["hash"],
        belay_records::Digest::of(b"Mind {{area}}. The goal: {{goal}}").to_string()
    );
}

#[test]
fn the_chair_is_never_sought_at_a_provider_that_the_bench_does_not_use() {
    let council = Council::new(|_| None);
    let elsewhere = format!(
        "[providers.cloud]\nkind = 'openai'\nbase_url = '{}'\n[models.Cloud]\nprovider = 'cloud'\nid = 'x'\n",
        council.models.url
    );
    council.configure("", &elsewhere);
    assert_eq!(council.review("--models a,b,c,z").manifest["chair"], "a");
    assert_eq!(council.review("--chair Cloud").manifest["chair"], "Cloud");
}

#[test]
fn models_that_were_only_found_are_offered_and_get_nothing_until_the_person_agrees() {
    let council = Council::new(|_| None);
    council.set_user_config("");
    let with_keys = |arguments| {
        let mut command = council.review_command(arguments);
        for name in ["OPENAI", "OPENROUTER"] {
            command
                .env(format!("{name}_API_KEY"), name)
                .env(format!("{name}_BASE_URL"), &council.models.url);
        }
        command
    };
    for repository_settings in ["", "[review]\nmodels = ['openai', 'openrouter']"] {
        council.write("belay.toml", repository_settings);
        let asked = with_keys("").output().unwrap();
        assert_eq!(asked.status.code(), Some(64));
        assert_has(
            &String::from_utf8_lossy(&asked.stderr),
            "openrouter/auto at 127.0.0.1",
        );
    }
    assert!(council.models.calls().is_empty());
    assert_eq!(
        Held::of(with_keys("--json --yes")).manifest["bench"],
        json!(["openai", "openrouter"])
    );
    assert_eq!(
        Held::of(with_keys("--json --models openai/x,openai/y"))
            .ending()
            .0,
        "complete"
    );
}

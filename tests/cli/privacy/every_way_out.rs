//! A secret of its own in each kind of private place, and every way out.

use serde_json::json;

use super::*;
use crate::forge::rig::{Kind, Rig};
use crate::hooks::Agent;
use crate::review::KEY;

/// Each place holds [`secret`] of its name.
const PLACES: &str = "env copy vault deleted untracked unignored forced skipped assumed sshkey npmrc \
    netrc pem linked attached source printed noted imported authored message posted";
/// It is in ordinary work, so every way out must have it. That shows that the search can find a plant.
const PUBLIC: &str = "Ordinary7Work8Here9";
/// A prompt is sent for review and in a push, but never reaches git or a forge.
const PROMPTED: &str = "quuxcorp";

const BEFORE: &str = r#"
    echo "root $vault $printed $noted $posted" > vault/prod; echo "old $deleted" > vault/old
    printf '.env\nunignored\nforced\n' > .gitignore; echo 0 > skipped; echo 0 > assumed
    git add .; git commit -qm private
    echo "STRIPE=$env" > .env; echo "OTHER=$copy" >> .env
    echo "bank $untracked" > logins; echo "was $unignored" > unignored; echo "is $forced" > forced
    echo "far $linked" > ../outside; mkdir ../remote ../out"#;
const WORK: &str = r#"
    echo "42 $public" > answer; echo more >> vault/prod; rm vault/old; cp .env env.backup
    printf '.env\nforced\n' > .gitignore; git add -f forced
    git update-index --skip-worktree skipped; echo "mine $skipped" > skipped
    git update-index --assume-unchanged assumed; echo "mine $assumed" > assumed
    echo "$sshkey" > id_rsa; echo "_authToken=$npmrc" > .npmrc; echo "login $netrc" > .netrc; echo "$pem" > tls.pem
    ln -s ../outside link; ln -s .env env.link; echo "key = 'ghp_$source'" > settings.py
    belay note "$public, and $noted"; belay check; belay check -- cat vault/prod"#;
const TIDY: &str = r#"
    git rm -qf --cached forced; echo 0 > skipped; echo 0 > assumed; git checkout -q .gitignore
    rm vault/prod env.backup id_rsa .npmrc .netrc tls.pem settings.py link env.link"#;
const AUTHOR: &str = r#"
    if [ $BELAY_INTENT = implement ]; then
        echo "42 $public again" > answer; echo "ghp_$authored" > key; cp ~/work/.env settings
        git add -A; git commit -qm "Use ghp_$message"
    else rm -f key settings; fi
    result "{\"id\":\"c\",\"type\":\"commit\",\"body\":\"Use $posted\"},{\"id\":\"n\",\"type\":\"comment\",\"body\":\"$public $posted\"}""#;

/// Random enough for a key, and long enough to follow `ghp_`.
fn secret(place: &str) -> String {
    format!("{place}Zq7xV7mK2pLw9RtB4nY8cR1dF4gH6sL0")
}

fn found_in(all: &str) -> Vec<&'static str> {
    let places = PLACES.split_whitespace();
    places
        .filter(|place| all.contains(&secret(place)))
        .collect()
}

#[test]
fn no_planted_secret_leaves_by_any_way() {
    // In a file, since Belay would redact the value of a variable with a telling name.
    let values = PLACES
        .split_whitespace()
        .map(|place| format!("{place}={}\n", secret(place)));
    let factory = Factory::new(&format!(". ~/values\n{}\n{AUTHOR}", crate::control::RESULT));
    factory.write(
        "../values",
        format!("{}public={PUBLIC}\n", String::from_iter(values)),
    );
    let sh = |script: &str| factory.sh(&format!(". ~/values\n{script}"));
    factory.set_variable("LOCAL", KEY);
    add_reading_seat(&factory);
    sh(&format!("{ENCRYPT}{BEFORE}"));
    sh("mkdir -m 700 .git/belay; touch .git/belay/hooks-enabled");
    let chat = factory.chat(Agent::ClaudeCode);
    let chat = chat.asked(&format!("Find the answer for {PROMPTED}"));
    chat.edit("a", "edited");
    chat.stop();
    sh(WORK);
    let theirs = json!({
        "meta": { "slug": "theirs", "state": "archived", "created_at": "2019-05-06" },
        "index": { "artifacts": [] },
        "working_notes": format!("{PUBLIC} ghp_{}", secret("imported")),
    });
    factory.write("../theirs.json", theirs.to_string());
    sh("belay import ../theirs.json");
    let on_disk =
        sh("find -L . -type f ! -path './.git/*' | while read -r path; do cat \"$path\"; done");
    assert!(found_in(&on_disk).len() > 15);

    // A review, a report, an export and a push, while all of it is there.
    sh("belay review --models a,b,reader --out ../out/review
        belay report --prompts --check-output --out ../out/open.html; belay report theirs --out ../out/theirs.md
        belay export bundle > ../out/open.json; belay --run theirs export bundle > ../out/theirs.json
        belay push --remote ../remote");
    factory.error("push --snapshots --remote ../remote", "secret_found");

    // A push once only earlier steps have it, and the bundle.
    sh(&format!(
        "{TIDY}; belay push --snapshots --remote ../remote; git checkout -q vault"
    ));
    sh("echo \"ghp_$attached\" > ../plan; belay attach ../plan --type plan");
    factory.error("push --snapshots --remote ../remote", "secret_found");
    sh(
        "mv logins ..; git commit -qam work; belay check; belay close --yes; belay report --out ../out/closed.md",
    );

    // A task here, and one from a forge.
    assert_eq!(
        factory.drive(&format!("--task 'Ask {PROMPTED}'")).ending(),
        (0, "converged")
    );
    let rig = Rig::new(Kind::Github);
    factory.set_user_config(&(factory.read("../.config/belay/config.toml") + &rig.entry(true)));
    factory.set_variable("FORGE_TOKEN", rig.token("robot"));
    let url = rig.git_url("maintainer");
    sh(&format!(
        "git remote add origin {}/{}.git; git push -q {url} main; git update-ref refs/remotes/origin/main main",
        rig.url, rig.repo
    ));
    rig.label(rig.open_issue("maintainer", "Find the answer again", "It is 42."));
    let feed = factory.drive("").feed;
    assert!(
        column(&feed["items"], "reason").contains(&"awaiting_merge"),
        "{feed:#}"
    );
    sh(&format!("git clone -q --mirror {url} ../forge.git"));

    let requests = rig.requests().into_iter();
    let posts = requests.map(|(request, _)| String::from_utf8_lossy(&request.body).into_owned());
    let run = factory.sh("ls runs/archive");
    for (way, all, may_have_prompts) in [
        ("requests to models", sent(&factory), true),
        ("an agent seat's checkout", factory.read("../read"), true),
        ("the remote", unpacked(&factory, "../remote"), true),
        ("reports and exports", unpacked(&factory, "../out"), true),
        (
            "the bundle",
            factory.read(format!("runs/archive/{run}")),
            false,
        ),
        ("the refs here", all_of_git(&factory), false),
        (
            "the forge's refs",
            all_of_git(&factory.at("../forge.git")),
            false,
        ),
        ("requests to the forge", posts.collect(), false),
    ] {
        assert!(all.contains(PUBLIC), "the search sees nothing of {way}");
        assert_eq!(found_in(&all), [""; 0], "in {way}");
        assert!(
            may_have_prompts || !all.contains(PROMPTED),
            "a prompt is in {way}"
        );
    }
}

//! Where a token goes.

use super::*;

#[test]
fn no_author_check_hook_or_file_gets_it() {
    let served = Served::with_issue(Kind::Github, &format!("env > $HOME/of-author; {SOLVE}"));
    served.publish_settings("[checks.env]\nrun = 'env > $HOME/of-check'\n");
    for hook in ["pre-push", "reference-transaction"] {
        served.write(
            format!(".git/hooks/{hook}"),
            "#!/bin/sh\nenv >> $HOME/of-hooks\n",
        );
    }
    served.sh("chmod +x .git/hooks/*");
    served.set_variable("GH_TOKEN", served.rig.token("robot"));
    served.set_variable("GITHUB_SERVER_URL", &served.rig.url);
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert!(served.exists("../of-author") && served.exists("../of-check"));
    assert_lacks(&served.read("../of-hooks"), "Authorization");
    assert_eq!(
        served.sh(&format!(
            "grep -rl {} .. || true",
            served.rig.token("robot")
        )),
        ""
    );
}

#[test]
fn it_follows_neither_a_redirect_nor_a_link_to_another_host() {
    let (served, other) = (
        Served::with_issue(Kind::Github, SOLVE),
        Rig::new(Kind::Github),
    );
    let there = format!("{}/api/v3/repos/maintainer/app/issues", other.url);
    let list =
        Response::of(200, &serde_json::json!([])).with("link", format!("<{there}>; rel=\"next\""));
    for response in [list, Response::error(307, "").with("location", &there)] {
        served.rig.spoil(ends_with("GET", "/issues"), response);
        assert_eq!(served.json("next")["gap"], "incomplete");
    }
    let moved = Response::error(302, "").with(
        "location",
        format!(
            "{}/maintainer/app.git/info/refs?service=git-upload-pack",
            other.url
        ),
    );
    served.rig.spoil(ends_with("GET", "/info/refs"), moved);
    assert_eq!(served.drive("").exit, 1);
    assert_eq!(other.requests().len(), 0);
}

#[test]
fn the_usual_variables_serve_only_their_own_host() {
    let (served, other) = (
        Served::with_issue(Kind::Github, SOLVE),
        Rig::new(Kind::Github),
    );
    served.set_user_config(&served.read("../without-forge.toml"));
    served.set_variable("GITHUB_TOKEN", served.rig.token("robot"));
    served.set_variable("GITHUB_SERVER_URL", &other.url);
    assert_eq!(items(&served.json("next")["items"]).count(), 0);
    assert_eq!(
        (served.rig.requests().len(), other.requests().len()),
        (0, 0)
    );
    served.set_variable("GITHUB_SERVER_URL", &served.rig.url);
    assert_eq!(served.reason(1), "not_writable");
}

#[test]
fn a_repository_cannot_declare_a_forge() {
    let served = Served::new(Kind::Github, SOLVE);
    served.publish_settings(&served.rig.entry(true));
    assert_has(&served.error("next", "invalid_config"), "forges");
}

#[test]
fn a_wrong_entry_is_named() {
    let served = Served::new(Kind::Github, SOLVE);
    for (entry, said) in [
        ("url = 'git.example.com'", "`url` is the forge's address"),
        ("url = 'https://me:secret@git.example.com'", "no password"),
        (
            "url = 'https://git.example.com'\nwrite = ['app']",
            "OWNER/NAME",
        ),
    ] {
        served.set_user_config(&format!("[forges.work]\nkind = 'gitea'\n{entry}\n"));
        assert_has_all(
            &served.error("next", "invalid_config"),
            &["[forges.work]", said],
        );
    }
}

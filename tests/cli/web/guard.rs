//! Who is answered.

use super::*;

#[test]
fn every_path_needs_the_token_and_every_reply_has_the_policy() {
    let repo = Sandbox::repo();
    let (ui, other) = (repo.ui(), repo.ui());
    assert_ne!(ui.token(), other.token());
    let (token, host) = (ui.token(), [format!("Host: {}", ui.host())]);
    for (path, status) in [
        ("/".to_owned(), 403),
        ("/runs".to_owned(), 403),
        ("/style.css".to_owned(), 403),
        (format!("/{}/", other.token()), 403),
        (format!("/{}/", &token[1..]), 403),
        (format!("/{token}"), 303),
        (format!("/{token}/"), 200),
        (format!("/{token}/app.js"), 200),
        (format!("/{token}/nothing"), 404),
        (format!("/{token}/../.git/config"), 404),
        (format!("/{token}/answer"), 405),
    ] {
        let reply = ui.send(&format!("GET {path}"), &host, "");
        assert_eq!(reply.status, status, "{path}");
        assert_has(
            &reply.headers,
            "content-security-policy: default-src 'none'; script-src 'self'; style-src 'self';",
        );
        assert_lacks(&reply.headers, "unsafe");
        assert!(status != 403 || !format!("{reply:?}").contains(token));
    }
    assert!(!repo.exists(".git/belay"));
}

#[test]
fn another_host_or_origin_is_refused() {
    let repo = Sandbox::repo();
    repo.belay("start x");
    let ui = repo.ui();
    let get = |headers: &[String]| {
        ui.send(&format!("GET /{}/", ui.token()), headers, "")
            .status
    };
    for (host, status) in [
        ("localhost:9", 200),
        ("rebound.invalid", 403),
        ("127.0.0.1.rebound.invalid:80", 403),
        ("localhost:1@x", 403),
    ] {
        assert_eq!(get(&[format!("Host: {host}")]), status, "{host}");
    }
    assert_eq!(get(&[]), 403);
    assert_eq!(
        get(&[
            format!("Host: {}", ui.host()),
            "Origin: http://other.invalid".to_owned()
        ]),
        403
    );
    for origin in [
        None,
        Some("null"),
        Some("http://other.invalid"),
        Some("http://127.0.0.1:1"),
    ] {
        assert_eq!(ui.post(origin, "choice=pause").status, 403, "{origin:?}");
    }
    assert!(!repo.exists(".git/belay/pause"));
    assert_eq!(ui.answer("choice=pause").status, 303);
    assert!(repo.exists(".git/belay/pause"));
}

#[test]
#[cfg(target_os = "linux")]
fn it_listens_on_loopback_and_the_browser_gets_an_address_that_works_once() {
    let repo = Sandbox::repo().without_agents();
    repo.sh("printf '#!/bin/sh\necho $1 > ~/part; mv ~/part ~/opened' > ~/bin/xdg-open; chmod +x ~/bin/xdg-open");
    let ui = Ui::start(repo.belay_command("ui"));
    crate::support::wait_until("the browser opens", || repo.exists("../opened"));
    let opened = repo.read("../opened");
    assert_lacks(&opened, ui.token());
    let follow = || {
        ui.send(
            &format!("GET /{}", opened.trim().rsplit('/').next().unwrap()),
            &[format!("Host: {}", ui.host())],
            "",
        )
    };
    assert_has(&follow().headers, &format!("location: /{}/", ui.token()));
    assert_eq!(follow().status, 403);

    let port: u16 = ui.host().split_once(':').unwrap().1.parse().unwrap();
    #[cfg(target_os = "linux")]
    assert_has(
        &repo.read("/proc/net/tcp"),
        &format!("0100007F:{port:04X} 00000000:0000 0A"),
    );
    assert_has(
        &repo.error(&format!("ui --no-open --port {port}"), "io"),
        "in use",
    );
}

#[test]
fn a_wrong_address_says_what_is_wrong() {
    let repo = Sandbox::repo();
    repo.sh("belay start x; echo '{}' > file");
    repo.error("--run nothing ui", "unknown_run");
    let ui = Ui::start(repo.belay_command("--run x ui --no-open"));
    assert!(ui.url.ends_with("/run?run=x"));
    for (page, status, said) in [
        ("run", 400, "run is missing"),
        ("run?run=%3Cb%3E", 400, "run is not right"),
        ("run?run=y", 404, "y"),
        ("run?run=x&until=-1", 400, "until is not right"),
        ("run?run=x&until=4294967295", 200, "Steps 1 to 1"),
        ("step?run=x&step=9", 404, "9"),
        ("rewind?run=x&step=0", 404, "0"),
        (
            "diff?run=x&file=18446744073709551615&line=18446744073709551615",
            200,
            "1 file changed",
        ),
        ("receipt?id=run:abcd", 404, "abcd"),
        ("bundle?run=file", 404, "file"),
        ("runs?skip=4294967295", 200, "Runs"),
        ("search?q=x&since=soon", 200, "use 3h, 2d"),
    ] {
        let reply = ui.get(page);
        assert_eq!(reply.status, status, "{page}: {}", words(&reply.body));
        assert_has(&words(&reply.body), said);
    }
}

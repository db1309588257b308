//! Secrets reach neither the store nor a bundle.

use std::fs;

use crate::checks::{assert_has, declaring, red, tests};
use crate::support::Sandbox;
use crate::support::files::Files;

/// The telling part of every fake secret. Built here so that no scanner takes it for a leak.
pub fn core() -> String {
    "Zq7".repeat(13)
}

/// Variables for a script, each with a value that no rule knows by its shape.
fn exports() -> String {
    let names = [
        "DEPLOY_TOKEN",
        "npm_config__auth",
        "MYSQL_PWD",
        "MINIO_SECRETKEY",
    ];
    let export = |(n, name)| format!("export {name}='v{n} {}'\n", core());
    names.iter().enumerate().map(export).collect()
}

fn secrets() -> String {
    let (core, pem) = (core(), |edge| format!("-----{edge} RSA PRIVATE KEY-----"));
    let mut secrets = vec![
        format!("{}\n{core}\n{}", pem("BEGIN"), pem("END")),
        format!("{}\nlog -- {core}\nlog -- {}", pem("BEGIN"), pem("END")),
        format!("postgres://app:{core}@db/x"),
        format!("Authorization: Bearer {core}"),
        format!("{{\"password\": \"{core}\"}}"),
        format!("SECRET_KEY={core}"),
        format!("login --token {core}"),
    ];
    let prefixes = [
        "ghp_", "sk-ant-", "xoxb-", "ours-", "mine-", "v0 ", "v1 ", "v2 ", "v3 ",
    ];
    secrets.extend(prefixes.map(|prefix| format!("{prefix}{core}")));
    secrets.join("\n") + "\n"
}

/// `~/secrets` has one of each kind.
fn with_secrets(run: &str, more: &str) -> Sandbox {
    let repo = declaring(run, &format!("{more}\n[redact]\npatterns = ['ours-\\w+']"));
    repo.write(
        "../.config/belay/config.toml",
        "[redact]\npatterns = ['mine-\\w+']",
    );
    repo.write("../secrets", secrets());
    repo
}

#[track_caller]
fn assert_clean(what: &str, bytes: &[u8]) {
    let unpacked = zstd::decode_all(bytes).unwrap_or_else(|_| bytes.to_vec());
    let text = String::from_utf8_lossy(&unpacked);
    let leak = text.lines().find(|line| line.contains(&core()[..9]));
    assert_eq!(leak, None, "in {what}");
}

#[track_caller]
pub fn assert_store_is_clean(repo: &Sandbox) {
    let store = repo.path(".git/belay");
    for path in Files::of(&store).paths() {
        assert_clean(
            &path.to_string_lossy(),
            &fs::read(store.join(path)).unwrap(),
        );
    }
    let database = repo.database();
    let mut query = database
        .prepare("SELECT data FROM blobs WHERE data IS NOT NULL")
        .unwrap();
    let blobs: Vec<Vec<u8>> = query
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect();
    assert!(!blobs.is_empty());
    blobs.iter().for_each(|blob| assert_clean("a blob", blob));
}

#[test]
fn notes_goals_commands_and_output_lose_every_kind_of_secret() {
    let repo = with_secrets("cat ~/secrets", "prepare = 'cat ~/secrets >&2'");
    repo.sh(&format!(
        r#"{}all="said $(cat ~/secrets)"
        belay start work --goal "$all"; belay note "$all"
        belay checkpoint --goal "$all" --next "$all" --risk "$all"
        belay run -- true "$all"; belay check -- echo "$all" --password {}
        belay check; belay close --yes"#,
        exports(),
        core()
    ));
    assert_store_is_clean(&repo);
    let bundle = repo.read("runs/archive/work.json");
    assert_has(&bundle, "postgres://app:[redacted]@db/x");
    assert_clean("the bundle", bundle.as_bytes());
}

#[test]
fn a_secret_split_across_writes_is_found() {
    let repo = with_secrets(
        "dd if=$HOME/secrets bs=1; head -c 5 ~/last; sleep 0.1; tail -c +6 ~/last",
        "",
    );
    repo.write("../last", format!("ghp_{}", core()));
    repo.sh(&format!("{}belay check", exports()));
    assert_store_is_clean(&repo);
}

#[test]
fn a_test_name_is_redacted_before_it_is_cut() {
    let repo = with_secrets("cp ~/report out.xml", "junit = 'out.xml'");
    let (padding, token) = ("x ".repeat(238), format!("ghp_{}", core()));
    repo.write(".gitignore", "out.xml");
    repo.write(
        "../report",
        format!("<testsuite><testcase name='{padding}{token}'><failure/></testcase></testsuite>"),
    );
    red(&repo, "");
    assert_eq!(tests(&repo), [format!("{padding}[redacted] failed")]);
    repo.write("../report", format!("<{token}/>"));
    repo.write("a", "other content");
    assert_has(
        &red(&repo, "")["note"].to_string(),
        "starts with <[redacted]>",
    );
    assert_store_is_clean(&repo);
}

#[test]
fn hashes_and_ids_stay() {
    let repo = Sandbox::repo();
    let receipt = &repo.json("check -- true")[0];
    let note = format!(
        "{} {} {} {}",
        repo.sh("git rev-parse HEAD"),
        receipt["runId"],
        receipt["event"],
        receipt["result"]["resultHash"]
    );
    repo.belay(&format!("note '{note}'"));
    assert_has(&repo.belay("resume"), &note);
}

#[test]
fn a_broken_pattern_stops_text_from_being_stored() {
    let repo = declaring("true", "[redact]\npatterns = ['(']");
    for command in ["note text", "check"] {
        assert_has(&repo.error(command, "invalid_config"), "redact.patterns");
    }
}

#[test]
fn a_mirror_push_carries_no_token() {
    let repo = declaring("cat .env", "");
    repo.write(".env", format!("GITHUB=ghp_{}\n", core()));
    repo.sh(
        r#"belay start work --goal "use $(cat .env)"; belay note "$(cat .env)"; belay check
        mv .env ~/env; belay close --yes --force
        git init -q --bare ~/mirror; git push -q --mirror ~/mirror
        git -C ~/mirror cat-file --batch-all-objects --batch > ~/objects"#,
    );
    let objects = fs::read(repo.path("../objects")).unwrap();
    assert_has(&String::from_utf8_lossy(&objects), "GITHUB=[redacted]");
    assert_clean("the mirror", &objects);
}

#[test]
fn everyday_spellings_and_coloured_tokens_are_not_stored() {
    let repo = declaring("cat ~/said", "");
    let spellings = [
        "aws_secret_access_key = §",
        "POSTGRES_PASSWORD: §",
        "db_password   = \"§\"",
        "DB_PASS=§",
        "curl -u admin:§",
        "X-API-Key: §",
        "mysql -uroot -p§",
        "\x1b[01;31m\x1b[Kghp_\x1b[m\x1b[K§",
    ];
    repo.write("../said", spellings.join("\n").replace('§', &core()));
    repo.sh(r#"belay check; belay note "$(cat ~/said)""#);
    assert_has(&repo.belay("show test"), "mysql -uroot -p[redacted]");
    assert_store_is_clean(&repo);
}

#[test]
fn the_values_of_env_files_are_not_stored_however_the_file_is_saved() {
    let text = format!(
        "# mine\r\nexport STRIPE=\"{}\"\r\nMODE=production\r\n",
        core()
    );
    let utf_16 = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for (path, bytes) in [
        (".env", text.clone().into_bytes()),
        (".env.local", format!("\u{feff}{}", &text[8..]).into_bytes()),
        ("app/prod.env", utf_16),
        ("services/api/.env", text.clone().into_bytes()),
    ] {
        let repo = declaring("cat ~/said", "");
        repo.write(".git/info/exclude", "*.env\n.env*\n");
        repo.write(path, bytes);
        repo.write("../said", format!("in production, with {}.", core()));
        repo.sh("belay check; git worktree add -q ../linked; cp belay.toml ../linked; belay -C ../linked check");
        assert_has(&repo.belay("show test"), "in production, with [redacted].");
        assert_store_is_clean(&repo);
    }
}

//! The scene of each page's tested `console` blocks.

use super::page::Page;
use super::run_examples;
use super::uploader::Uploader;
use crate::forge::rig::{Kind, Rig};

#[test]
fn readme() {
    Page::check("README.md", |page| {
        page.play("day", &Uploader::after_two_turns());
    });
}

#[test]
fn install() {
    Page::check("docs/install.md", |page| {
        page.play("version", &Uploader::new());
    });
}

#[test]
fn start() {
    Page::check("docs/start.md", |page| {
        let repo = Uploader::new();
        repo.sh("rm belay.toml; mkdir ~/.claude");
        repo.write("pyproject.toml", "[tool.pytest.ini_options]\n");
        page.play("init", &repo);
        page.play("task", &Uploader::new().with_author());
    });
}

#[test]
fn agents() {
    Page::check("docs/agents.md", |page| {
        let repo = Uploader::new();
        page.play("init", &repo);
        page.play("doctor", &repo);
    });
}

#[test]
fn other_agents() {
    Page::check("docs/other-agents.md", |page| {
        let repo = Uploader::new();
        repo.sh("git switch -qc limits");
        run_examples("other-agents.md", &repo, &[]);
        page.play("log", &repo);
        page.play("mistake", &repo);
    });
}

#[test]
fn turns() {
    Page::check("docs/turns.md", |page| {
        let repo = Uploader::after_two_turns();
        page.play("show", &repo);
        page.play("line", &repo);
    });
}

#[test]
fn why() {
    Page::check("docs/why.md", |page| {
        let repo = Uploader::after_one_turn();
        repo.sh(
            "rewrite 's/return 1/return 75/' upload.sh; belay checkpoint; git add .; git commit -qm wip
            git switch -q main; git merge -q --squash add-retry; git commit -qm 'Retry uploads'; git branch -qD add-retry",
        );
        page.play("line", &repo);
        page.play("file", &repo);
    });
}

#[test]
fn checks() {
    Page::check("docs/checks.md", |page| {
        page.play("check", &Uploader::after_two_turns());
    });
}

#[test]
fn freshness() {
    Page::check("docs/freshness.md", |page| {
        page.play("stale", &Uploader::on_a_branch());
    });
}

#[test]
fn recovery() {
    Page::check("docs/recovery.md", |page| {
        let repo = Uploader::after_two_turns();
        page.play("rewind", &repo);
        let repo = Uploader::after_two_turns();
        repo.sh("echo 'Three times.' >> README.md");
        page.play("resume", &repo);
        repo.sh("echo data > app.db; belay run -- mv app.db app.sqlite3");
        page.play("left", &repo);
    });
}

#[test]
fn spare() {
    Page::check("docs/spare.md", |page| {
        page.play("recover", &Uploader::after_one_turn().at_home());
    });
}

#[test]
fn recording() {
    Page::check("docs/recording.md", |page| {
        let repo = Uploader::new();
        repo.sh("git switch -qc limits");
        page.play("run", &repo);
        page.play("close", &repo);
    });
}

#[test]
fn privacy() {
    Page::check("docs/privacy.md", |page| {
        let repo = Uploader::after_one_turn();
        repo.sh("mkdir ~/runs");
        repo.configure("[remotes.default]\nurl = '~/runs'\n");
        page.play("push", &repo);
    });
}

#[test]
fn redaction() {
    Page::check("docs/redaction.md", |page| {
        page.play("note", &Uploader::new());
    });
}

#[test]
fn review() {
    Page::check("docs/review.md", |page| {
        page.play("review", &Uploader::after_one_turn().with_models());
    });
}

#[test]
fn models() {
    Page::check("docs/models.md", |page| {
        page.play("seats", &Uploader::after_one_turn().with_models());
    });
}

#[test]
fn control() {
    Page::check("docs/control.md", |page| {
        let repo = Uploader::new().with_author().with_models();
        page.play("drive", &repo);
        repo.sh("fails belay drive --task 'Speed up the tests' --name fast-tests");
        page.play("next", &repo);
    });
}

#[test]
fn landing() {
    Page::check("docs/landing.md", |page| {
        let with_a_task = || {
            let repo = Uploader::new().with_author();
            repo.belay("drive --task 'Retry a failed upload' --name add-retry");
            repo
        };
        let repo = with_a_task();
        repo.belay("drive --task 'Time out slow uploads' --name time-out");
        page.play("land", &repo);
        let repo = with_a_task();
        page.play("revise", &repo);
        let repo = with_a_task();
        repo.sh("rewrite 's/send/send -q/' upload.sh; git commit -qam quiet");
        page.play("conflict", &repo);
    });
}

#[test]
fn roles() {
    Page::check("docs/roles.md", |page| {
        let repo = Uploader::new();
        repo.configure("[roles.bot]\ncommand = ['sh', 'bot.sh']\n");
        repo.write("bot.sh", "echo TIMEOUT=30 > limits.sh\n");
        repo.sh("git add .; git commit -qm 'Add a bot'");
        page.play("author", &repo);
    });
}

#[test]
fn forges() {
    Page::check("docs/forges.md", |page| {
        let repo = Uploader::new().with_author().with_models();
        let forge = Rig::new(Kind::Github);
        repo.configure(&forge.entry(true));
        repo.set_variable("FORGE_TOKEN", forge.token("robot"));
        repo.sh(&format!(
            "git remote add origin {}/{}.git; git push -q {} main; git update-ref refs/remotes/origin/main main",
            forge.url,
            forge.repo,
            forge.git_url("maintainer")
        ));
        forge.label(forge.open_issue("maintainer", "Retry a failed upload", "Three times."));
        page.play("issue", &repo);
        assert!(forge.is_merged(2));
    });
}

#[test]
fn teams() {
    Page::check("docs/teams.md", |page| {
        let repo = Uploader::after_one_turn();
        repo.sh(
            "git clone -q --bare . ~/app.git; git remote add origin ~/app.git
            git clone -q -b main ~/app.git ~/clone",
        );
        page.play("push", &repo);
        page.play("pull", &repo.at_home().at("clone"));
    });
}

#[test]
fn looking() {
    Page::check("docs/looking.md", |page| {
        let repo = Uploader::after_one_turn();
        page.play("search", &repo);
        page.play("report", &repo);
    });
}

fn closed() -> Uploader {
    let repo = Uploader::after_one_turn();
    repo.sh("git add .; git commit -qm 'Retry uploads'; belay close --yes");
    repo
}

#[test]
fn verification() {
    Page::check("docs/verification.md", |page| {
        let repo = closed();
        repo.sh("git clone -q . ~/clone");
        page.play("replay", &repo.at_home().at("clone"));
    });
}

#[test]
fn formats() {
    Page::check("docs/formats.md", |page| {
        let repo = closed();
        repo.sh(r#"rewrite 's/"archived"/"archive"/' runs/archive/add-retry.json"#);
        page.play("validate", &repo);
    });
}

//! A repository with something for every page, and markup wherever outside text can get in.

use serde_json::json;

use crate::checks::red;
use crate::hooks::Agent;
use crate::review::{Answer, Call, Council, KEY, votes};

/// It has no slash, so it can name a file.
pub const HOSTILE: &str = r#""><img src=x onerror=alert(1)><script>alert(2)<!-- {{7*7}} &lt;"#;
pub const SECRET_PROMPT: &str = "only between us";
pub const OUTPUT: &str = "words of the runner";

const BROKEN: &str =
    "/// The last item.\nfn last(items: &[u8]) -> u8 {\n    items[items.len()]\n}\n";
const CHECK: &str = r#"
state=ok; grep -q 'items.len()]' lib.rs && state=bad
printf '\033[31mred\033[0m \033[1;38;5;46mgreen\033[0m \033]0;title\007words of the runner </pre><script>alert(3)</script>\n'
failure=; [ $state = bad ] && failure='<failure/>'
echo "<testsuite><testcase name='a_passes'/><testcase name='z &lt;img src=x onerror=alert(4)&gt;'>$failure</testcase></testsuite>" > junit.xml
[ $state = ok ]
"#;

fn script(call: &Call) -> Option<Answer> {
    let is_broken = call.user().contains("+    items[items.len()]");
    let finding = |severity, line, claim: &str| json!({ "severity": severity, "category": HOSTILE, "path": "lib.rs", "line": line, "claim": format!("{claim} {HOSTILE}"), "rationale": "`last(&[1])` panics." });
    match (call.stage(), call.model()) {
        ("review", "a") if is_broken => Some(Answer::text(
            json!({ "overall": HOSTILE, "findings": [finding("major", 3, "It reads past the end."), finding("nit", 1, "Say more.")] }),
        )),
        ("review", "c") if is_broken => Some(Answer::Http {
            status: 400,
            headers: Vec::new(),
            body: HOSTILE.to_owned(),
        }),
        ("review", _) if !is_broken => {
            let earlier = Vec::from_iter(
                call.findings()
                    .iter()
                    .map(|finding| json!({ "id": finding["id"], "status": "fixed" })),
            );
            Some(Answer::text(
                json!({ "overall": "Mended.", "findings": [], "earlier": earlier }),
            ))
        }
        ("judge", "b") => votes(call, "dispute"),
        ("defense", _) => {
            let responses = Vec::from_iter(call.findings().iter().map(|finding| json!({ "id": finding["id"], "action": "defend", "argument": format!("An index starts at 0. {HOSTILE}") })));
            Some(Answer::text(json!({ "responses": responses })))
        }
        _ => None,
    }
}

/// `mend` was reviewed twice and closed, `aside` is set aside, and `tune` waits for an approval.
pub fn scene() -> Council {
    let repo = Council::new(script);
    let run = |arguments: &[&str]| {
        repo.belay_command("")
            .args(arguments)
            .env("LOCAL", KEY)
            .output()
            .unwrap()
    };
    repo.write("check.sh", CHECK);
    repo.write(
        "belay.toml",
        "[checks.test]\nrun = 'sh check.sh'\njunit = 'junit.xml'\n",
    );
    repo.sh("echo junit.xml > .gitignore; echo '// Nothing yet.' > lib.rs; git add .; git commit -qm checks; git switch -qc mend; belay check; touch .git/belay/hooks-enabled");

    let chat = repo
        .chat(Agent::Codex)
        .asked(&format!("Add last, {SECRET_PROMPT} {HOSTILE}"));
    chat.edit("lib.rs", BROKEN);
    chat.edit(
        HOSTILE,
        &format!("{HOSTILE}\n</td></table><script>alert(5)</script>\u{202e}\n"),
    );
    run(&[
        "checkpoint",
        "--goal",
        &format!("Return the last item {HOSTILE}"),
        "--next",
        HOSTILE,
    ]);
    run(&["note", &format!("Slices may be empty.\n```\n# {HOSTILE}")]);
    red(&repo, "");
    repo.review("--debate");
    chat.edit("lib.rs", &BROKEN.replace("len()]", "len() - 1]"));
    repo.belay("check");
    chat.stop();
    assert_eq!(repo.review("").ending().2, "PASS");
    repo.sh(
        "git add .; git commit -qm mend; belay close --yes; git switch -q main; git merge -q mend",
    );

    repo.sh("git switch -qc aside; belay start aside; echo 2 > a; git commit -qam aside; belay checkpoint; git switch -qc tune main");
    run(&["start", "tune", "--goal", HOSTILE]);
    repo.sh("echo '# faster' >> check.sh; belay checkpoint");
    repo
}

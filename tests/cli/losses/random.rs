//! Destructive commands at random, in a project, its inner repositories and a sibling.

use proptest::collection::vec;
use proptest::proptest;
use proptest::sample::select;

use super::project;
use crate::support::Sandbox;

/// The repositories, from the project's root.
const PLACES: [&str; 4] = [".", "sub", "web", "../sibling"];
/// Each runs in a repository, and `#` is a number that is new each time.
const WORK: [&str; 7] = [
    "echo # >> a",
    "mkdir -p d/e; echo # > d/e/new#; chmod +x d/e/new#",
    "echo # > b; git commit -qm # b",
    "echo KEY=# > .env",
    "mkdir -p notes; head -c 300 /dev/urandom > notes/#",
    "echo # > staged; git add staged",
    "git switch -qc branch#; git gc -q",
];
const DESTRUCTION: [&str; 17] = [
    "rm -rf \"$PWD\"",
    "rm -rf ./*",
    "rm -rf ./* ./.[!.]*",
    "rm -rf .git",
    "rm -rf .git a .env",
    "rm -rf .git/*",
    "rm -rf .git/objects",
    "rm -rf .git; git init -q",
    "rm -rf d notes .gitignore",
    "git clean -fdxq",
    "git clean -ffdxq",
    "git reset -q --hard",
    "git reset -q --hard HEAD~; git clean -fdxq",
    "git stash -qa; git stash clear",
    "git rm -qf a; git commit -q --amend -m x; git reflog expire --expire=now --all; git gc -q --prune=now",
    "git switch -q --orphan empty#; git clean -fdxq; git reflog expire --expire=now --all; git gc -q --prune=now",
    "for file in a b .env notes/*; do : > $file; done",
];

/// Gets the files of `step` back as a user would, and returns what Belay said.
fn bring_back(home: &Sandbox, name: &str, run: &str, step: u32) -> String {
    let repo = home.at(name);
    let recovered = home.belay(&format!("recover {name} --yes"));
    // The command may have left the run's branch.
    repo.belay(&format!("start {run}"));
    let rewound = repo.json(&format!("rewind {step} --exact --yes"));
    let left = rewound["left"].as_array().unwrap().iter();
    let ignored = left.filter(|left| left["reason"] == "ignored");
    let ignored = Vec::from_iter(ignored.map(|left| left["path"].as_str().unwrap()));
    if !ignored.is_empty() {
        repo.belay(&format!(
            "rewind {step} --exact --yes -- {}",
            ignored.join(" ")
        ));
    }
    format!("{recovered}{rewound}")
}

proptest! {
    #![proptest_config(crate::model::config())]

    #[test]
    fn every_kept_file_comes_back(
        work in vec((select(&PLACES[..]), select(&WORK[..])), 0..5),
        place in select(&PLACES[..]),
        destruction in select(&DESTRUCTION[..]),
    ) {
        destroy_and_bring_back(&work, place, destruction);
    }
}

fn destroy_and_bring_back(work: &[(&str, &str)], place: &str, destruction: &str) {
    let repo = project();
    repo.sh(
        "git submodule -q add ../origin sub; git commit -qm sub .gitmodules sub
        for place in web ../sibling; do git clone -q ../origin $place; done
        for place in sub web ../sibling; do echo wip > $place/wip; echo KEY=0 > $place/.env; done
        mkdir -m 700 ../sibling/.git/belay; touch ../sibling/.git/belay/hooks-enabled",
    );
    let (home, chat) = (repo.at_home(), repo.at_work());
    let script = |place: &str, command: &str, number: usize| {
        format!(
            "cd {place} && {{ {}; }}",
            command.replace('#', &number.to_string())
        )
    };
    for (number, (place, command)) in work.iter().enumerate() {
        chat.shell(&script(place, command, number));
    }
    let before = ["work", "sibling"].map(|name| {
        let project = home.at(name);
        let step = project.step();
        let run = project.json("status")["run"].as_str().unwrap().to_owned();
        (
            name,
            run,
            step,
            project.files(),
            project.sh("git for-each-ref refs/heads"),
        )
    });
    let tips = PLACES.map(|place| repo.at(place).sh("git rev-parse --branches"));
    chat.wreck(&script(place, destruction, 9));
    for (name, run, step, files, branches) in before {
        let said = bring_back(&home, name, &run, step);
        let project = home.at(name);
        assert_eq!(project.files(), files, "{name}: {said}");
        if destruction.starts_with("rm") {
            assert_eq!(
                project.sh("git fsck --no-dangling; git for-each-ref refs/heads"),
                branches
            );
        }
    }
    for (place, tips) in PLACES.iter().zip(tips) {
        repo.at(place).sh(&format!(
            "git rev-list --objects {} > /dev/null",
            tips.replace('\n', " ")
        ));
    }
}

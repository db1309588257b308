//! The screen: what is private reaches no model, remote, ref, report or bundle.

mod every_way_out;
mod names;
mod pushing;
mod reviewing;
mod tasks;

use crate::control::{Council, Factory, SOLVE, assert_has, assert_lacks, column, items};
use crate::support::Sandbox;

/// A filter that stands in for git-crypt, on all under `vault/`.
const ENCRYPT: &str = "git config filter.crypt.clean 'tr a-zA-Z n-za-mN-ZA-M'
    git config filter.crypt.smudge 'tr a-zA-Z n-za-mN-ZA-M'
    mkdir -p vault; echo 'vault/** filter=crypt' > .gitattributes";
/// No pattern knows it, so only where it is kept can protect it.
const WORDS: &str = "periwinkle and marigold";

/// Built here so that no scanner takes the source for a leak.
fn token() -> String {
    format!("ghp_{}", "k3Jx9QmZ7vB2nW5tY8cR1dF4gH6sL0pA2eUq")
}

/// All that the models were sent.
fn sent(council: &Council) -> String {
    let calls = council.models.calls();
    calls.iter().map(|call| call.body.to_string()).collect()
}

/// The names and the unpacked content of the files under `folder`.
fn unpacked(place: &Sandbox, folder: &str) -> String {
    let read = |path: &str| {
        let bytes = std::fs::read(place.path(path)).unwrap();
        let bytes = zstd::decode_all(&bytes[..]).unwrap_or(bytes);
        format!("{path}\n{}\n", String::from_utf8_lossy(&bytes))
    };
    let paths = place.sh(&format!("find {folder} -type f"));
    paths.lines().map(read).collect()
}

/// The name of every ref, and every object that one reaches, as git stores it.
fn all_of_git(repo: &Sandbox) -> String {
    repo.sh(
        "git for-each-ref; git rev-list --all --objects > ~/objects; cat ~/objects
        sed 's/ .*//' ~/objects | git cat-file --batch",
    )
}

/// Adds a seat called `reader`: a program that copies all it is told, and all it can read, to `~/read`.
fn add_reading_seat(council: &Council) {
    council.write(
        "../reader",
        r#"cat >> ~/read; find -L . -type f | while read -r path; do cat "$path" >> ~/read; done
        echo '{"overall": "Fine.", "findings": [], "ranking": [], "adjudications": [], "synthesis": "Fine.", "verdict": "PASS"}'"#,
    );
    let seat = "[providers.own]\nkind = 'command'\ncommand = ['sh', '-c', 'exec sh $HOME/reader']\n\
        [models.reader]\nprovider = 'own'\n";
    council.set_user_config(&(council.read("../.config/belay/config.toml") + seat));
}

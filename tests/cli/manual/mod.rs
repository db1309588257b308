//! The manual: its examples are run, its output and JSON shapes are real, and its links lead somewhere.
//!
//! `BELAY_UPDATE_DOCS=1 cargo test --workspace manual::` rewrites what is outdated.

mod guides;
mod json;
mod page;
mod scenes;
mod shape;
mod uploader;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Sandbox;

/// A person at a terminal: they say yes, and close the page once it is there.
const PERSON: &str = r#"belay() {
    case $1 in
    ui) command belay "$@" --json > ~/url & until [ -s ~/url ]; do sleep 0.1; done; kill $!; grep -q http ~/url;;
    *) command belay --yes "$@";;
    esac
}
"#;

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|end| end == "md"));
    pages.chain([root.join("README.md")]).collect()
}

/// The `sh` blocks of a page, less those that build Belay.
fn examples(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let blocks = text
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    blocks
        .filter(|block| !block.starts_with("cargo "))
        .map(str::to_owned)
        .collect()
}

/// Runs each example of a page in turn. Every command must succeed. `values` fill in placeholders.
#[track_caller]
pub fn run_examples(page: &str, repo: &Sandbox, values: &[(&str, &str)]) {
    let path = pages()
        .into_iter()
        .find(|path| path.ends_with(page))
        .unwrap();
    let examples = examples(&path);
    assert!(!examples.is_empty());
    let script = values.iter().fold(examples.concat(), |script, (from, to)| {
        assert!(script.contains(from), "{page} no longer has {from}");
        script.replace(from, to)
    });
    repo.sh(&format!("{PERSON}set -x\n{script}"));
}

#[test]
fn every_page_with_an_example_has_a_scene() {
    let scenes = [
        include_str!("guides.rs"),
        include_str!("scenes.rs"),
        include_str!("../forge/direct.rs"),
        include_str!("../sharing/workers.rs"),
    ]
    .concat();
    for page in pages().iter().filter(|page| !examples(page).is_empty()) {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(scenes.contains(&format!("\"{name}\"")), "{name}");
    }
}

#[test]
fn every_guide_has_tested_output() {
    let readme = include_str!("../../../README.md");
    let (_, tables) = readme.split_once("\n## Guides\n").unwrap();
    let (guides, _) = tables.split_once("\n## ").unwrap();
    for page in pages() {
        let name = page.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap();
        let name = name.to_str().unwrap();
        let is_marked = fs::read_to_string(&page)
            .unwrap()
            .contains(&format!("\n{}", page::MARK));
        let is_played = include_str!("guides.rs").contains(&format!("Page::check(\"{name}\""));
        let link = format!("]({name})");
        assert_eq!(is_marked, is_played, "{name}");
        assert!(is_marked || !guides.contains(&link), "{name} shows nothing");
        assert!(
            name == "README.md" || tables.contains(&link),
            "the README does not list {name}"
        );
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-");
        kept.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(
                target.exists() && (heading.is_empty() || has_heading()),
                "{page:?}: {link}"
            );
        }
    }
}

#[test]
fn every_file_that_the_map_of_the_source_names_exists() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let map = page
        .split("\n## ")
        .find(|part| part.starts_with("Where things are"));
    let mut count = 0;
    for section in map.unwrap().split("\n### `").skip(1) {
        let (base, lists) = section.split_once('`').unwrap();
        for list in lists.split("\n- ") {
            let names = Vec::from_iter(list.split('`').skip(1).step_by(2));
            let folder = names.first().filter(|name| name.ends_with('/'));
            for name in names.iter().filter(|name| name.ends_with(".rs")) {
                let path = root.join(base).join(folder.unwrap_or(&"")).join(name);
                assert!(path.exists(), "{}", path.display());
                count += 1;
            }
        }
    }
    assert!(count > 100);
}

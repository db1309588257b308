//! The kernel has no way to open a file or read a clock.

pub fn sources() -> Vec<String> {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap();
    files
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
        .collect()
}

#[test]
fn it_does_without_the_standard_library() {
    assert!(
        include_str!("../../src/lib.rs")
            .lines()
            .any(|line| line == "#![no_std]")
    );
    let source = sources().concat();
    let linked = source.lines().filter(|line| line.contains("extern crate"));
    assert_eq!(Vec::from_iter(linked), ["extern crate alloc;"]);
}

#[test]
fn it_depends_only_on_the_records_and_serde() {
    let (mut table, mut names) = ("", Vec::new());
    for line in include_str!("../../Cargo.toml").lines() {
        if line.starts_with('[') {
            table = line;
        }
        let is_linked = table.contains("dependencies") && table != "[dev-dependencies]";
        if is_linked && !line.is_empty() && line != "[dependencies]" {
            names.extend(line.split(['.', ' ']).next());
        }
    }
    assert_eq!(names, ["belay-records", "serde", "serde_json"]);
}

//! Tests that generate the command reference and the man pages, and compare the committed ones.

use std::fs;
use std::path::Path;

use clap::{Arg, Command};

use crate::cli::Cli;
use crate::commands::GROUPS;

const UPDATE: &str = "BELAY_UPDATE_DOCS";

fn assert_committed(path: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os(UPDATE).is_some() {
        fs::write(&path, text).unwrap();
    }
    let committed = fs::read_to_string(&path).unwrap_or_default();
    assert!(
        committed == text,
        "{path:?} is outdated; run this test with {UPDATE}=1"
    );
}

fn built() -> Command {
    let mut command = Cli::with_listing(crate::cli::Listing::All).disable_help_subcommand(true);
    command.build();
    command
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let row = |argument: &Arg| {
        let mut help = argument
            .get_help()
            .unwrap_or_else(|| panic!("{argument} has no help"))
            .to_string();
        let values = argument.get_possible_values();
        if argument.get_action().takes_values() && !values.is_empty() {
            help += &format!(
                ". One of `{}`",
                Vec::from_iter(values.iter().map(|value| value.get_name())).join("`, `")
            );
        }
        let dashes = if argument.is_last_set() { "-- " } else { "" };
        let cells = [format!("`{dashes}{argument}`"), help].map(|cell| cell.replace('|', "\\|"));
        format!("| {} |\n", cells.join(" | "))
    };
    let is_shown = |argument: &&Arg| {
        !argument.is_hide_set() && !["help", "version"].contains(&argument.get_id().as_str())
    };
    match String::from_iter(arguments.filter(is_shown).map(row)) {
        rows if rows.is_empty() => rows,
        rows => format!("| | |\n|---|---|\n{rows}\n"),
    }
}

#[test]
fn the_reference_is_what_help_says() {
    let command = built();
    let mut page = String::new();
    page += "# Reference\n\nGenerated from `belay help`, as are the man pages in [`man`](man). Every command takes these:\n\n";
    page += &table(command.get_arguments());
    for sub in command.get_subcommands() {
        if let Some((heading, _)) = GROUPS.iter().find(|(_, first)| *first == sub.get_name()) {
            page += &format!("## {heading}\n\n");
        }
        let about = sub.get_long_about().or(sub.get_about()).unwrap();
        let examples = sub.get_after_help().unwrap().to_string();
        page += &format!("### belay {}\n\n{about}\n\n", sub.get_name());
        page += &table(
            sub.get_arguments()
                .filter(|argument| !argument.is_global_set()),
        );
        page += &format!("```text\n{examples}\n```\n\n");
    }
    assert_committed("docs/reference.md", &format!("{}\n", page.trim_end()));
}

#[test]
fn each_command_has_its_man_page() {
    let command = built();
    for page in command.get_subcommands().chain([&command]) {
        let man = clap_mangen::Man::new(page.clone());
        let mut roff = Vec::new();
        man.render(&mut roff).unwrap();
        assert_committed(
            &format!("docs/man/{}", man.get_filename()),
            &String::from_utf8(roff).unwrap(),
        );
    }
}

#[test]
fn every_example_in_help_is_a_command_that_parses() {
    for sub in built().get_subcommands() {
        let examples = sub.get_after_help().unwrap().to_string();
        let lines = examples
            .lines()
            .filter_map(|line| line.strip_prefix("  belay "));
        for line in lines {
            // Cut off a trailing remark, a redirection or another program's command.
            let own = ["  ", " >", " |", " &&", " <"]
                .iter()
                .fold(line, |own, end| own.split(end).next().unwrap());
            let args = ["belay".to_owned()]
                .into_iter()
                .chain(shlex::split(own).unwrap());
            if let Err(error) =
                Cli::with_listing(crate::cli::Listing::All).try_get_matches_from(args)
            {
                panic!("belay {line}: {error}");
            }
        }
    }
}

#[test]
fn the_list_of_commands_fits_a_narrow_terminal() {
    let help = Cli::with_listing(crate::cli::Listing::All)
        .render_help()
        .to_string();
    assert_eq!(help.lines().find(|line| line.chars().count() > 80), None);
}

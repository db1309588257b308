//! Finding the protected files, whose change needs a person's approval. Through them, a change
//! could weaken its own checks, or run code with someone else's rights.

use belay_history::base_config::BaseConfig;
use belay_history::config::checks::RelativePath;
use belay_worktree::Scope;

use crate::role::{Role, RoleBackend};

/// The paths that are always protected: Belay's own rules, and the settings of CI services. Each
/// agent's profile adds that agent's files.
const ALWAYS: &str = "/belay.toml /allowed_signers \
    .github/workflows/ .github/actions/ .gitea/workflows/ .forgejo/workflows/ .gitlab-ci.yml /.circleci/ /.buildkite/ /.ci/ \
    Jenkinsfile /azure-pipelines.yml /bitbucket-pipelines.yml /.travis.yml /.woodpecker*";
const SHELLS: [&str; 6] = ["sh", "bash", "zsh", ".", "source", "exec"];

pub(crate) fn protected(base: &BaseConfig, roles: &[Role]) -> Scope {
    let drive = base.drive();
    let tables = drive
        .feed
        .iter()
        .chain(&drive.lifecycle)
        .map(RelativePath::to_string);
    let of_checks = base
        .check_commands()
        .into_iter()
        .flat_map(|(dir, command)| {
            Vec::from_iter(scripts(&command).map(|script| format!("{dir}/{script}")))
        });
    let files = tables
        .chain(roles.iter().flat_map(files_of))
        .chain(of_checks);
    let files = files
        .filter_map(|path| path.parse::<RelativePath>().ok())
        .map(|place| format!("/{place}"));
    // The last pattern that matches wins, so the repository cannot unprotect these.
    let of_agents =
        belay_agents::profiles().flat_map(|agent| agent.protected_paths.iter().copied());
    let always = ALWAYS
        .split_whitespace()
        .chain(of_agents)
        .map(str::to_owned)
        .chain(files);
    Scope::new(
        &Vec::from_iter(drive.protected.iter().cloned().chain(always)),
        &[],
        &[],
    )
}

/// A role's files: its manifest, its eval cases, and each word of its command that may be a path.
fn files_of(role: &Role) -> Vec<String> {
    let cases = role
        .manifest
        .intents
        .iter()
        .filter_map(|intent| role.cases_file(intent));
    let mut files: Vec<_> = role
        .file
        .iter()
        .map(RelativePath::to_string)
        .chain(cases)
        .collect();
    if let RoleBackend::Program(program) = &role.backend {
        let line = [
            &[program.name.clone()][..],
            &program.first_args,
            &program.last_args,
        ]
        .concat()
        .join(" ");
        let is_file =
            |word: &&str| word.contains('.') && !word.ends_with(['.', '/']) && !word.contains('*');
        files.extend(
            words(&line)
                .filter(is_file)
                .chain(scripts(&line))
                .map(str::to_owned),
        );
    }
    files
}

fn words(command: &str) -> impl Iterator<Item = &str> {
    command
        .split([' ', '\t', '\n', '"', '\'', ';', '&', '|', '(', ')'])
        .filter(|word| !word.is_empty())
}

/// The scripts that a command runs directly or with a shell. Tests that it names are left out,
/// since an author may edit them.
fn scripts(command: &str) -> impl Iterator<Item = &str> {
    command
        .split([';', '&', '|', '\n', '('])
        .filter_map(|simple| {
            let mut words =
                words(simple).filter(|word| !word.contains('=') && !word.starts_with('-'));
            let first = words.next()?;
            let script = if SHELLS.contains(&first) {
                words.find(|word| !SHELLS.contains(word))?
            } else {
                Some(first).filter(|first| first.contains('/'))?
            };
            Some(script).filter(|script| !script.starts_with('/'))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checks_own_scripts_are_told_from_the_tests_that_it_names() {
        let command = "CI=1 ./ci/test --fast && bash -e 'lint.sh' src/a.c | /usr/bin/tee log; pytest tests/test_a.py";
        assert_eq!(Vec::from_iter(scripts(command)), ["./ci/test", "lint.sh"]);
    }
}

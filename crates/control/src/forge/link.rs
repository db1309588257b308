//! Finding the forge that a repository is on, and the token for it.

use std::sync::Arc;

use belay_forge::{Endpoint, Forge, RepoName};
use belay_history::config::cache_dir;
use belay_history::config::forge::user_forges;
use belay_history::repo::Repo;
use belay_records::internal::control::{ForgeKind, Token};
use belay_worktree::{Credential, Origin};

use crate::{Error, Result};

const GITHUB: &str = "https://github.com";

/// A connection to the repository's forge.
pub struct Link {
    pub(crate) endpoint: Endpoint,
    pub(crate) repo: RepoName,
    pub(crate) forge: Arc<dyn Forge>,
    /// Whether the user's configuration lets Belay write to this repository.
    pub may_write: bool,
}

/// A forge that might be the repository's.
struct Candidate {
    kind: ForgeKind,
    url: String,
    variable: Option<String>,
    write: Vec<String>,
}

impl Link {
    /// Finds the forge from the URL of `origin`, without making a request.
    pub fn find(repo: &Repo) -> Result<Option<Self>> {
        let Some(remote) = repo.worktree().origin_url() else {
            return Ok(None);
        };
        let link = |Candidate {
                        kind,
                        url,
                        variable,
                        write,
                    }| {
            let token = variable.as_deref().and_then(value_of);
            let mut endpoint = Endpoint::new(kind, url, token);
            if let Some(api_url) = value_of("GITHUB_API_URL")
                && endpoint.url == workflow_server()
            {
                endpoint = endpoint.with_api_url(&api_url);
            }
            let repo = endpoint.repo_of(&remote)?;
            Some(Self {
                may_write: write
                    .iter()
                    .any(|name: &String| name.eq_ignore_ascii_case(&repo.to_string())),
                forge: connect(&endpoint, &repo),
                endpoint,
                repo,
            })
        };
        Ok(declared()?
            .into_iter()
            .chain(from_environment())
            .find_map(link))
    }

    pub(crate) fn require(repo: &Repo) -> Result<Self> {
        Self::find(repo)?.ok_or(Error::NoForge)
    }

    /// The repository's `OWNER/NAME`.
    pub fn name(&self) -> Token {
        Token::from_text(&self.repo.to_string())
    }

    /// Fails unless Belay may write. `reply` is what the person could comment by hand instead.
    pub(crate) fn require_writable(&self, reply: Option<String>) -> Result<()> {
        if self.may_write {
            Ok(())
        } else {
            Err(Error::NotWritable {
                repo: self.repo.to_string(),
                reply,
            })
        }
    }

    pub(crate) fn origin<'a>(&self, repo: &'a Repo) -> Origin<'a> {
        let credential = |header| Credential {
            url: self.endpoint.url.clone(),
            header,
        };
        repo.worktree()
            .origin(self.endpoint.git_header().map(credential))
    }
}

/// The variables that the user's configuration says hold a forge's token.
pub fn token_variables() -> Result<Vec<String>> {
    Ok(user_forges()?
        .into_values()
        .filter_map(|entry| entry.token_env)
        .collect())
}

pub(crate) fn connect(endpoint: &Endpoint, repo: &RepoName) -> Arc<dyn Forge> {
    belay_forge::connect(
        endpoint,
        repo,
        cache_dir().map(|dir| dir.join("forges")).as_deref(),
    )
}

fn value_of(variable: &str) -> Option<String> {
    Some(std::env::var(variable).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The forges in the user's configuration.
fn declared() -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for (name, entry) in user_forges()? {
        let url = entry.url.trim().trim_end_matches('/').to_owned();
        let is_repository =
            |name: &String| name.split('/').filter(|part| !part.is_empty()).count() == 2;
        let rule = if !["https://", "http://"]
            .iter()
            .any(|scheme| url.starts_with(scheme))
            || url.contains(['@', '?', '#', ' '])
        {
            "`url` is the forge's address in a browser, as in https://git.example.com, with no password"
        } else if !entry.write.iter().all(is_repository) {
            "`write` lists repositories as OWNER/NAME"
        } else {
            let default_variable = || {
                from_environment()
                    .into_iter()
                    .find(|it| it.url == url)?
                    .variable
            };
            candidates.push(Candidate {
                variable: entry.token_env.or_else(default_variable),
                kind: entry.kind,
                write: entry.write,
                url,
            });
            continue;
        };
        return Err(belay_history::Error::Config(format!(
            "[forges.{name}] in your config.toml: {rule}"
        ))
        .into());
    }
    Ok(candidates)
}

/// The server of the CI workflow that Belay runs in, or else github.com.
fn workflow_server() -> String {
    let server = value_of("GITHUB_SERVER_URL").map(|url| url.trim_end_matches('/').to_owned());
    server.unwrap_or_else(|| GITHUB.to_owned())
}

/// The forges that the environment has a token for. In a workflow, `GITHUB_TOKEN` belongs to that
/// workflow's server.
fn from_environment() -> Vec<Candidate> {
    let server = workflow_server();
    let kind = if value_of("GITEA_ACTIONS").is_some() {
        ForgeKind::Gitea
    } else {
        ForgeKind::Github
    };
    let enterprise = value_of("GH_HOST")
        .map(|host| format!("https://{host}"))
        .filter(|url| url != GITHUB);
    let found = |kind, url: String, variables: &[&str]| {
        let variable = variables
            .iter()
            .find(|variable| value_of(variable).is_some())?;
        Some(Candidate {
            kind,
            url,
            variable: Some((*variable).to_owned()),
            write: Vec::new(),
        })
    };
    let variables: &[_] = match kind {
        ForgeKind::Gitea if server == GITHUB => &[],
        ForgeKind::Gitea => &["GITEA_TOKEN", "GITHUB_TOKEN"],
        ForgeKind::Github => &["GH_TOKEN", "GITHUB_TOKEN"],
    };
    let enterprise = enterprise.and_then(|url| {
        let mut variables = Vec::new();
        // As for `gh`, GHE.com takes the variables of github.com.
        if Endpoint::new(ForgeKind::Github, url.clone(), None).is_hosted_by_github() {
            variables.push("GH_TOKEN");
            variables.extend(
                value_of("GITHUB_SERVER_URL")
                    .is_none()
                    .then_some("GITHUB_TOKEN"),
            );
        }
        variables.extend(["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]);
        found(ForgeKind::Github, url, &variables)
    });
    enterprise
        .into_iter()
        .chain(found(kind, server, variables))
        .collect()
}

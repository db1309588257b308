//! Where a forge is, and which of its repositories a git remote names.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use belay_records::internal::control::ForgeKind;
use reqwest::Url;

/// A forge's address, and the token for it.
#[derive(Clone)]
pub struct Endpoint {
    pub kind: ForgeKind,
    /// The web address, without a final slash: `https://github.com`, `https://example.com/gitea`.
    pub url: String,
    pub token: Option<String>,
    /// The root of GitHub's REST API, if it is not at the usual place. See [`Self::with_api_url`].
    api_url: Option<String>,
}

/// A repository on a forge, displayed as `OWNER/NAME`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepoName {
    pub owner: String,
    pub name: String,
}

impl Endpoint {
    pub fn new(kind: ForgeKind, url: String, token: Option<String>) -> Self {
        Self {
            kind,
            url,
            token,
            api_url: None,
        }
    }

    /// Sets the root of the REST API. The token is sent there, so `api_url` is ignored unless it
    /// has the forge's scheme, and the forge's host with or without an `api.` prefix.
    pub fn with_api_url(mut self, api_url: &str) -> Self {
        let is_own = |(own, api): (Url, Url)| {
            let host = api.host_str();
            let parent = host.and_then(|host| host.strip_prefix("api."));
            own.scheme() == api.scheme()
                && own.has_host()
                && [host, parent].contains(&own.host_str())
        };
        let urls = Url::parse(&self.url).ok().zip(Url::parse(api_url).ok());
        if urls.is_some_and(is_own) {
            self.api_url = Some(api_url.trim_end_matches('/').to_owned());
        }
        self
    }

    /// Whether GitHub hosts this forge: github.com, or a company's `SUBDOMAIN.ghe.com`.
    pub fn is_hosted_by_github(&self) -> bool {
        self.hosted_api().is_some()
    }

    /// The repository that the git URL `remote` names, or `None` if it is not on this forge.
    pub fn repo_of(&self, remote: &str) -> Option<RepoName> {
        let own = Url::parse(&self.url).ok()?;
        let remote = parse_remote(remote)?;
        let host = match remote.host_str()? {
            // GitHub's SSH on the port of HTTPS.
            "ssh.github.com" => "github.com",
            host => host,
        };
        if !host.eq_ignore_ascii_case(own.host_str()?) {
            return None;
        }
        let path = match remote.scheme() {
            "http" | "https" if remote.port() == own.port() => remote
                .path()
                .strip_prefix(own.path().trim_end_matches('/'))?,
            // SSH has its own port, and knows nothing of the web server's sub-path.
            "ssh" => remote.path(),
            _ => return None,
        };
        let path = path.strip_prefix('/')?.trim_end_matches('/');
        let (owner, name) = path.strip_suffix(".git").unwrap_or(path).split_once('/')?;
        (is_valid_name(owner) && is_valid_name(name)).then(|| RepoName {
            owner: owner.to_owned(),
            name: name.to_owned(),
        })
    }

    /// The `Authorization: Basic …` header with which git sends the token to this forge.
    pub fn git_header(&self) -> Option<String> {
        // GitHub wants this name for an app's token. Otherwise both forges ignore the name.
        let pair = format!("x-access-token:{}", self.token.as_ref()?);
        Some(format!(
            "Authorization: Basic {}",
            BASE64_STANDARD.encode(pair)
        ))
    }

    /// The account under which the forge's own CI writes.
    pub fn ci_account(&self) -> &'static str {
        match self.kind {
            ForgeKind::Github => "github-actions[bot]",
            ForgeKind::Gitea => "gitea-actions",
        }
    }

    pub(crate) fn rest_url(&self) -> String {
        match self.kind {
            ForgeKind::Github => (self.api_url.clone())
                .or_else(|| self.hosted_api())
                .unwrap_or_else(|| format!("{}/api/v3", self.url)),
            ForgeKind::Gitea => format!("{}/api/v1", self.url),
        }
    }

    pub(crate) fn graphql_url(&self) -> String {
        format!("{}/graphql", self.rest_url().trim_end_matches("/v3"))
    }

    fn hosted_api(&self) -> Option<String> {
        let url = Url::parse(&self.url).ok()?;
        let host = url.host_str()?;
        (host == "github.com" || host.ends_with(".ghe.com")).then(|| format!("https://api.{host}"))
    }
}

fn parse_remote(remote: &str) -> Option<Url> {
    // With these characters, git and a URL parser disagree on where the host ends.
    if remote.contains(['\\', '?', '#']) || remote.contains(char::is_whitespace) {
        return None;
    }
    if remote.contains("://") {
        return Url::parse(remote).ok();
    }
    // As for scp: `user@host:path`. With a slash before the colon it is a local path.
    let (host, path) = remote
        .rsplit_once(':')
        .filter(|(host, _)| !host.contains('/'))?;
    let url = Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))).ok()?;
    (url.port().is_none() && url.password().is_none()).then_some(url)
}

fn is_valid_name(segment: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    !matches!(segment, "" | "." | "..") && segment.bytes().all(is_allowed)
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.kind, self.url)
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn github(url: &str) -> Endpoint {
        Endpoint::new(ForgeKind::Github, url.to_owned(), None)
    }

    #[test]
    fn what_github_hosts_has_its_api_on_another_host() {
        for (url, rest, graphql) in [
            ("github.com", "api.github.com", "api.github.com/graphql"),
            (
                "acme.ghe.com",
                "api.acme.ghe.com",
                "api.acme.ghe.com/graphql",
            ),
            (
                "github.com.example",
                "github.com.example/api/v3",
                "github.com.example/api/graphql",
            ),
            ("notghe.com", "notghe.com/api/v3", "notghe.com/api/graphql"),
        ] {
            let endpoint = github(&format!("https://{url}"));
            assert_eq!(endpoint.rest_url(), format!("https://{rest}"));
            assert_eq!(endpoint.graphql_url(), format!("https://{graphql}"));
        }
    }

    #[test]
    fn an_api_url_counts_only_on_the_forges_own_host() {
        let rest = |api| github("https://git.example").with_api_url(api).rest_url();
        assert_eq!(rest("https://api.git.example/"), "https://api.git.example");
        for api in [
            "https://api.github.com",
            "http://git.example/api",
            "https://git.example.other.example",
            "https://git.example@other.example",
            "",
        ] {
            assert_eq!(rest(api), "https://git.example/api/v3");
        }
    }

    #[test]
    fn a_remote_may_use_githubs_ssh_on_port_443() {
        let repo = github("https://github.com").repo_of("ssh://git@ssh.github.com:443/a/b.git");
        assert_eq!(repo.unwrap().to_string(), "a/b");
    }
}

//! Where a forge is, and which of its repositories a git remote names.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use belay_records::internal::control::ForgeKind;
use reqwest::Url;

#[derive(Clone)]
pub struct Endpoint {
    pub kind: ForgeKind,
    /// As in a browser, with no slash at its end: `https://github.com`, `https://example.com/gitea`.
    pub url: String,
    pub token: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repo {
    pub owner: String,
    pub name: String,
}

impl Endpoint {
    /// `None` if `remote` is on another host.
    pub fn repo_of(&self, remote: &str) -> Option<Repo> {
        let (own, remote) = (Url::parse(&self.url).ok()?, parse_remote(remote)?);
        if !remote.host_str()?.eq_ignore_ascii_case(own.host_str()?) {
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
        (is_plain(owner) && is_plain(name)).then(|| Repo {
            owner: owner.to_owned(),
            name: name.to_owned(),
        })
    }

    /// The header by which git shows the token to `url`, as in `Authorization: Basic …`.
    pub fn git_header(&self) -> Option<String> {
        // GitHub wants this name for an app's token. Otherwise both forges ignore the name.
        let pair = format!("x-access-token:{}", self.token.as_ref()?);
        Some(format!(
            "Authorization: Basic {}",
            BASE64_STANDARD.encode(pair)
        ))
    }

    /// The account under which its own CI writes.
    pub fn ci_account(&self) -> &'static str {
        match self.kind {
            ForgeKind::Github => "github-actions[bot]",
            ForgeKind::Gitea => "gitea-actions",
        }
    }

    pub(crate) fn rest_url(&self) -> String {
        match self.kind {
            ForgeKind::Github if self.is_github_com() => "https://api.github.com".to_owned(),
            ForgeKind::Github => format!("{}/api/v3", self.url),
            ForgeKind::Gitea => format!("{}/api/v1", self.url),
        }
    }

    pub(crate) fn graphql_url(&self) -> String {
        match self.is_github_com() {
            true => "https://api.github.com/graphql".to_owned(),
            false => format!("{}/api/graphql", self.url),
        }
    }

    fn is_github_com(&self) -> bool {
        Url::parse(&self.url).is_ok_and(|url| url.host_str() == Some("github.com"))
    }
}

fn parse_remote(remote: &str) -> Option<Url> {
    // Git and a URL parser disagree on where the host ends in these.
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

fn is_plain(segment: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    !matches!(segment, "" | "." | "..") && segment.bytes().all(is_allowed)
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.kind, self.url)
    }
}

impl fmt::Display for Repo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_github_com_has_its_api_on_another_host() {
        let urls = |url: &str| {
            let endpoint = Endpoint {
                kind: ForgeKind::Github,
                url: url.to_owned(),
                token: None,
            };
            [endpoint.rest_url(), endpoint.graphql_url()]
        };
        assert_eq!(
            urls("https://github.com"),
            ["https://api.github.com", "https://api.github.com/graphql"]
        );
        assert_eq!(
            urls("https://github.com.example"),
            [
                "https://github.com.example/api/v3",
                "https://github.com.example/api/graphql"
            ]
        );
    }
}

//! `[remotes]` and `[team]` in the user's settings, and what a repository is called there.

use std::path::Path;
use std::time::Duration;

use belay_history::config::UserConfig;
use belay_history::config::sharing::RemoteEntry;
use belay_history::repo::Repo;
use belay_history::state_file::StateFile;
use belay_records::internal::text;
use belay_records::{Digest, Slug};
use belay_worktree::SideRepository;

use crate::bucket::Bucket;
use crate::bucket::address::{Address, S3Access};
use crate::bucket::error::{Fault, RemoteError, Service};
use crate::git_storage::GitStorage;
use crate::remote::Remote;
use crate::team::Team;
use crate::{Error, Result};

const DEFAULT_LEASE: Duration = Duration::from_secs(60);
const LEASES: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(24 * 60 * 60);
const DEFAULT_REMOTE: &str = "default";
const NAME_LIMIT: usize = 200;
/// The folder in the store through which runs go to git remotes. It holds only copies.
const SIDE_REPOSITORY: &str = "remotes.git";

/// The `[team]` settings. It has no `Debug`, so that the password cannot be printed.
pub struct TeamSettings {
    url: String,
    password: Option<String>,
    pub lease: Duration,
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn required(name: &str, service: Service, what: &str) -> Result<String> {
    let unset = || {
        RemoteError::new(
            service,
            Fault::Denied,
            format!("{name} is not set, and should hold {what}"),
        )
        .into()
    };
    variable(name).ok_or_else(unset)
}

/// The environment variables that the user's settings name only for a remote or the team.
pub fn sharing_variables() -> Result<Vec<String>> {
    Ok(UserConfig::load()?.sharing_variables().cloned().collect())
}

impl TeamSettings {
    /// Reads `[team]` from the user's settings, if it is there.
    pub fn load() -> Result<Option<Self>> {
        let Some(entry) = UserConfig::load()?.team else {
            return Ok(None);
        };
        let lease = entry.lease.map_or(DEFAULT_LEASE, |lease| lease.duration);
        if !LEASES.contains(&lease) {
            return Err(belay_history::Error::Config(
                "`lease` in [team] is from 1s to 24h".to_owned(),
            )
            .into());
        }
        let password = entry.password_env.map(|name| {
            required(
                &name,
                Service::Database,
                "the password of the team's database",
            )
        });
        Ok(Some(Self {
            url: entry.url,
            password: password.transpose()?,
            lease,
        }))
    }

    /// Like [`Self::load`], but fails if there is no `[team]`.
    pub fn require() -> Result<Self> {
        Self::load()?.ok_or(Error::NoTeam)
    }

    pub fn database(&self) -> Result<Team> {
        Ok(Team::new(&self.url, self.password.as_deref())?)
    }
}

/// Opens the remote with the name or URL `wanted`, or else the only one, or else `default`. A name
/// that the user has not configured may be that of a git remote.
pub fn remote(repo: &Repo, wanted: Option<&str>) -> Result<Remote> {
    repo.require_config()?;
    let user = UserConfig::load()?;
    let only = user
        .remotes
        .keys()
        .next()
        .filter(|_| user.remotes.len() == 1);
    let name = wanted
        .or(only.map(String::as_str))
        .unwrap_or(DEFAULT_REMOTE);
    let host = || Slug::suggest(belay_platform::host_name().split('.').next()?);
    let machine = user.machine.clone().or_else(host).unwrap_or_default();
    if let Some(name) = wanted.filter(|name| !user.remotes.contains_key(*name))
        && let Some(side) = SideRepository::of(
            &repo.worktree,
            name,
            repo.store().dir().join(SIDE_REPOSITORY),
        )
    {
        let label = format!(
            "{name} ({})",
            text::one_line(&name_in(&side.url), NAME_LIMIT)
        );
        return Ok(Remote::on_git(
            GitStorage::new(side, label),
            name,
            shared_name(repo),
            machine,
        ));
    }
    let by_url = RemoteEntry::default();
    let (entry, address) = match user.remotes.get(name) {
        Some(entry) => (entry, address_of(entry, name)?),
        None if name.contains('/') => (&by_url, Address::parse(name, &repo.location.dir)?),
        None => {
            return Err(Error::NoRemote {
                wanted: wanted.map(str::to_owned),
                known: user.remotes.into_keys().collect(),
            });
        }
    };
    let access = match &address {
        Address::S3 { .. } => access_of(entry)?,
        Address::Folder(path)
            if path
                .canonicalize()
                .is_ok_and(|path| path.starts_with(repo.root())) =>
        {
            return Err(Error::usage(
                "the remote is inside the worktree, where each push would be recorded as work",
                "Name a folder outside it.",
            ));
        }
        Address::Folder(_) => S3Access::default(),
    };

    Ok(Remote::new(
        Bucket::open(&address, access)?,
        shared_name(repo),
        machine,
    ))
}

/// The mark that a person has agreed to push to `remote`, which may be public.
pub fn consent_to(repo: &Repo, remote: &Remote) -> Result<StateFile> {
    Ok(StateFile::shared(
        &repo.worktree,
        "push",
        Digest::of(remote.id().as_bytes()),
    )?)
}

/// The repository's name on a remote, which is the same in every clone.
fn shared_name(repo: &Repo) -> String {
    let folder = || {
        repo.main_root()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let named = repo
        .config
        .repository
        .name
        .clone()
        .or_else(|| repo.worktree.origin_url().map(|url| name_in(&url)))
        .filter(|name| !name.is_empty());
    text::one_line(&named.unwrap_or_else(folder), NAME_LIMIT)
}

/// Reduces a git URL to `host/owner/name`, or a path to its last component.
fn name_in(url: &str) -> String {
    let url = url
        .trim_end_matches(['/', '.'])
        .trim_end_matches(".git")
        .trim_end_matches('/');
    let parts = match url.split_once("://") {
        Some(("file", _)) => None,
        Some((_, rest)) => Some(rest.split_once('/').unwrap_or((rest, ""))),
        None => url.split_once(':').filter(|(host, _)| !host.contains('/')),
    };
    let Some((authority, path)) = parts else {
        return url.rsplit('/').next().unwrap_or(url).to_owned();
    };
    let host = authority
        .rsplit('@')
        .next()
        .and_then(|host| host.split(':').next());
    format!(
        "{}/{}",
        host.unwrap_or_default(),
        path.trim_start_matches('/')
    )
    .to_lowercase()
}

fn access_of(entry: &RemoteEntry) -> Result<S3Access> {
    let secret = |named: &Option<String>, usual, what| {
        required(named.as_deref().unwrap_or(usual), Service::Objects, what)
    };
    Ok(S3Access {
        endpoint: entry
            .endpoint
            .clone()
            .or_else(|| variable("AWS_ENDPOINT_URL_S3"))
            .or_else(|| variable("AWS_ENDPOINT_URL")),
        region: entry
            .region
            .clone()
            .or_else(|| variable("AWS_REGION"))
            .or_else(|| variable("AWS_DEFAULT_REGION")),
        key_id: secret(
            &entry.key_id_env,
            "AWS_ACCESS_KEY_ID",
            "the id of the remote's key",
        )?,
        secret: secret(
            &entry.secret_env,
            "AWS_SECRET_ACCESS_KEY",
            "the remote's secret key",
        )?,
        token: variable("AWS_SESSION_TOKEN").filter(|_| entry.key_id_env.is_none()),
    })
}

/// Parses a configured remote's address. A relative path is refused, since it would depend on the
/// current folder.
fn address_of(entry: &RemoteEntry, name: &str) -> Result<Address> {
    let in_home = belay_platform::expand_home(&entry.url).map(Address::Folder);
    match in_home.map_or_else(|| Address::parse(&entry.url, Path::new("")), Ok)? {
        Address::Folder(path) if path.is_relative() => Err(belay_history::Error::Config(format!(
            "`url` in [remotes.{name}] is a relative path"
        ))
        .into()),
        address => Ok(address),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_reach_a_repository_gives_one_name_without_credentials() {
        for url in [
            "git@forge.test:Acme/app.git",
            "https://me:hunter2@forge.test/acme/app/",
            "ssh://git@forge.test:2222/acme/app.git",
        ] {
            assert_eq!(name_in(url), "forge.test/acme/app");
        }
        for path in [
            "/srv/app.git",
            "../app/.git",
            "/srv/app/.",
            "file:///srv/app",
        ] {
            assert_eq!(name_in(path), "app");
        }
    }
}

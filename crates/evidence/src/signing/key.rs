//! The user's signing key, made on first use.

use std::fs::{self};
use std::io::{self};
use std::path::Path;

use belay_history::config::UserConfig;
use belay_history::repo::Location;
use belay_worktree::Worktree;
use serde::Serialize;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};

use super::signers::NAMESPACE;
use crate::Result;

/// The user's private Ed25519 key.
pub struct Key {
    pub(super) pair: Ed25519Keypair,
}

/// The public half of the signing key, in the forms that are shown to the user.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PublicKey {
    /// The line for an `allowed_signers` file.
    pub line: String,
    pub public_key: String,
    pub fingerprint: String,
    /// Where the private key is.
    pub path: String,
}

pub fn public_key(location: &Location) -> Result<PublicKey> {
    let config = UserConfig::load()?;
    let key = Key::load(&config)?;
    let email = Worktree::discover(&location.dir)
        .ok()
        .and_then(|worktree| worktree.user_email());
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "@.+_-".contains(c);
    let principal = email.filter(|email| !email.is_empty() && email.chars().all(is_plain));
    let public_key = key.public_text()?;
    Ok(PublicKey {
        line: format!(
            "{} namespaces=\"{NAMESPACE}\" {public_key}",
            principal.as_deref().unwrap_or(NAMESPACE)
        ),
        public_key,
        fingerprint: key.public().fingerprint(Default::default()).to_string(),
        path: config.key_path()?.display().to_string(),
    })
}

impl Key {
    /// Reads the signing key, and first creates it if it is the default one and missing.
    pub fn load(config: &UserConfig) -> Result<Self> {
        let path = config.key_path()?;
        let unusable = |why: &dyn std::fmt::Display| {
            belay_history::Error::Key(format!("{}: {why}", path.display()))
        };
        // A key file that the user configured is never created for them.
        if config.signing_key.is_none() && !path.exists() {
            create(&path).map_err(|error| unusable(&error))?;
        }
        let bytes = fs::read(&path).map_err(|error| unusable(&error))?;
        let pair = match PrivateKey::from_openssh(
            belay_documents::encoding::decode_lossy(&bytes).trim(),
        ) {
            Ok(key) => key.key_data().ed25519().cloned(),
            Err(ssh_key::Error::AlgorithmUnknown) => None,
            Err(error) => {
                return Err(unusable(&format!("not an OpenSSH private key ({error})")).into());
            }
        };
        let pair = pair.ok_or_else(|| unusable(&"not an Ed25519 key without a passphrase"))?;
        Ok(Self { pair })
    }

    fn public(&self) -> ssh_key::PublicKey {
        self.pair.public.into()
    }

    /// The public key in OpenSSH's form: `ssh-ed25519 AAAA…`.
    pub(super) fn public_text(&self) -> Result<String> {
        self.public()
            .to_openssh()
            .map_err(|error| belay_history::Error::Key(error.to_string()).into())
    }
}

/// Creates a key file. If two processes race, one wins and both use its key.
fn create(path: &Path) -> io::Result<()> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| io::Error::other(error.to_string()))?;
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&seed));
    let text = key.to_openssh(LineEnding::LF).map_err(io::Error::other)?;
    belay_platform::create_file_once(path, text.as_bytes())
}

pub fn signing_key() -> Result<Key> {
    Key::load(&UserConfig::load()?)
}

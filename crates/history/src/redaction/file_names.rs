//! What the name of a file says about its content.

use std::ffi::OsStr;
use std::path::Path;

use super::Privacy;

/// Words in a file's name that mark it as a sample, which is meant to be published.
const SAMPLE_WORDS: [&str; 5] = ["defaults", "dist", "example", "sample", "template"];

/// Files that hold credentials. Each entry matches the last whole components of a path.
const CREDENTIALS: &str = ".netrc _netrc .pgpass .pypirc .git-credentials .htpasswd .my.cnf .s3cfg .boto \
    .dockercfg .docker/config.json .aws/credentials .gem/credentials .cargo/credentials .kube/config kubeconfig \
    .vault-token .vault_pass .dev.vars .terraformrc credentials.json credentials.toml credentials.tfrc.json \
    application_default_credentials.json service-account.json";
const KEY_ENDINGS: &str = ".pem .key .p8 .p12 .pfx .ppk .jks .keystore .keytab .kdbx .kubeconfig \
    .tfstate .tfstate.backup";
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
/// Package registry settings. Projects commit these files, but they can also hold a login.
const REGISTRY_SETTINGS: [&str; 2] = [".npmrc", ".yarnrc"];

const SECRET_WORDS: &str = "secret credential password token private login vault key ssh aws kube";
/// Endings of files that a build or an editor derives from a source file, and that resemble it.
const DERIVED_ENDINGS: &str = ".js .ts .map .css .html .o .class .pyc .log .orig .bak .swp ~";
const SETTINGS_ENDINGS: &str =
    ".yml .yaml .json .toml .ini .conf .cfg .properties .tfvars .xml .txt .csv";

fn lower_case(path: &Path) -> String {
    format!("/{}", path.to_string_lossy().to_lowercase())
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

fn has_ending(path: &str, endings: &str) -> bool {
    endings.split_whitespace().any(|end| path.ends_with(end))
}

/// Whether the name marks a sample file, such as `.env.example` or `config.sample.yml`.
pub fn is_sample(path: &Path) -> bool {
    let path = lower_case(path);
    let name = file_name(&path);
    // `sample.env` is a sample, but `sample.key` is a key.
    let first = usize::from(!name.ends_with(".env"));
    let mut words = name.split(['.', '-', '_']).skip(first);
    words.any(|word| SAMPLE_WORDS.contains(&word))
}

/// Whether the name is like `.env`, `.env.local` or `prod.env`. A sample counts too.
pub(super) fn is_env_file(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    name.starts_with(".env") || name.ends_with(".env")
}

/// Like [`by_name`], but `None` if `text` is public, such as a certificate.
pub fn privacy(path: &Path, text: &str) -> Option<Privacy> {
    match by_name(path)? {
        Privacy::Credentials if is_public(&lower_case(path), text) => None,
        privacy => Some(privacy),
    }
}

/// Why a file is private, judged by its name alone.
pub fn by_name(path: &Path) -> Option<Privacy> {
    if is_sample(path) {
        return None;
    }
    let path = lower_case(path);
    if path.ends_with(".env") || path.contains("/.env") {
        return Some(Privacy::EnvironmentFile);
    }
    let name = file_name(&path);
    let is_ssh_key = SSH_KEYS.iter().any(|key| name.starts_with(key)) && !name.ends_with(".pub");
    let is_listed = CREDENTIALS
        .split_whitespace()
        .chain(REGISTRY_SETTINGS)
        .any(|end| path.strip_suffix(end).is_some_and(|s| s.ends_with('/')));
    (is_ssh_key || is_listed || has_ending(name, KEY_ENDINGS)).then_some(Privacy::Credentials)
}

/// Whether `text` is a certificate, a public key, or a registry's settings without a login.
fn is_public(path: &str, text: &str) -> bool {
    if !REGISTRY_SETTINGS.contains(&file_name(path)) {
        let has = |label: &str| text.contains(label);
        return (has("BEGIN CERTIFICATE") || has("PUBLIC KEY-----")) && !has("PRIVATE KEY");
    }
    let mut lines = text.lines().map(str::trim);
    lines.all(|line| match line.split_once(['=', ' ']) {
        _ if line.is_empty() || line.starts_with(['#', ';']) => true,
        Some((key, value)) => {
            let key = key.to_lowercase();
            let is_login = ["_auth", "pass", "token", "key"]
                .iter()
                .any(|word| key.contains(word));
            !is_login || value.contains("${")
        }
        None => false,
    })
}

/// Whether the name of an ignored file or folder suggests that it holds secrets.
pub(super) fn suggests_secrets(path: &Path) -> bool {
    let path = lower_case(path);
    let is_listed = |word: &str| {
        let singular = word.strip_suffix('s').unwrap_or(word);
        (SECRET_WORDS.split(' ')).any(|listed| listed == word || listed == singular)
    };
    !has_ending(&path, DERIVED_ENDINGS) && words(&path).any(is_listed)
}

/// Whether the name has the word `local`, as `local_settings.py` and `config.local.yml` do.
pub(super) fn is_local(path: &Path) -> bool {
    words(file_name(&lower_case(path))).any(|word| word == "local")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphabetic())
}

/// Whether an ignored folder of this name holds one machine's settings.
pub(super) fn is_settings_folder(path: &Path) -> bool {
    const NAMES: [&str; 8] = [
        "certs", "conf", "config", "configs", "deploy", "infra", "instance", "settings",
    ];
    NAMES.contains(&file_name(&lower_case(path)))
}

pub(super) fn is_settings(path: &Path) -> bool {
    has_ending(&lower_case(path), SETTINGS_ENDINGS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_logins_are_private_and_their_public_namesakes_are_not() {
        let certificate = "-----BEGIN CERTIFICATE-----\nMIIB\n";
        for (path, text, is_private) in [
            ("app/.ENV.local", "", true),
            ("prod.env", "", true),
            (".env.example", "A=b", false),
            ("example.env", "A=b", false),
            ("example.key", "", true),
            ("deploy/id_rsa", "", true),
            ("deploy/id_rsa.pub", "", false),
            ("home/.aws/credentials", "", true),
            ("src/credentials", "", false),
            ("my.netrc.rs", "", false),
            ("tls/server.pem", "anything", true),
            ("tls/server.pem", certificate, false),
            (".npmrc", "# ours\r\nsave-exact=true\r\n", false),
            (".npmrc", "//r.test/:_authToken=${TOKEN}", false),
            (".npmrc", "//r.test/:_authToken=abc", true),
        ] {
            assert_eq!(privacy(path.as_ref(), text).is_some(), is_private, "{path}");
        }
    }
}

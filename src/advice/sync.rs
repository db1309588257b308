//! The code and the hint for each error of `belay-sync`.

use belay_records::internal::text::{self};
use belay_sync::bucket::error::RemoteError;

use super::{Advice, ErrorCode};

impl Advice for belay_sync::Error {
    fn advice(&self) -> (ErrorCode, String) {
        use ErrorCode as Code;
        let (code, hint): (_, &str) = match self {
            Self::History(error) => return error.advice(),
            Self::Evidence(error) => return error.advice(),
            Self::Review(error) => return error.advice(),
            Self::Runs(error) => return error.advice(),

            Self::Remote(error) => remote_advice(error),
            Self::NoRemote { known, .. } if !known.is_empty() => (
                Code::NoRemote,
                &format!(
                    "Give --remote one of {}, a git remote, a folder such as ../runs, or an s3:// URL.",
                    text::list(known)
                ),
            ),
            Self::NoRemote { .. } => (
                Code::NoRemote,
                "Give --remote a git remote such as origin, a folder such as ../runs or an s3:// URL, or declare one under [remotes] in ~/.config/belay/config.toml.",
            ),
            Self::NoTeam => (
                Code::NoRemote,
                "Set `url` under [team] in ~/.config/belay/config.toml.",
            ),
            Self::NotOnRemote { .. } => (
                Code::UnknownRun,
                "Plain `belay pull` brings all that are there. If the other clone has another `origin`, set `name` under [repository] in belay.toml.",
            ),
            Self::NothingToPush => (
                Code::NoRun,
                "`belay list` shows earlier runs, and `belay --run SLUG push` sends one.",
            ),
            Self::TooLargeToPush => (
                Code::TooLarge,
                "Go on in a new run, with `belay fork last DIR`, and push that.",
            ),
            Self::Secrets(_) => (
                Code::SecretFound,
                "Remove the secret or have git ignore the file, and push again. Key files, files that git filters, ignored or was told to leave alone, copies of those, and archives count too. If it is none, name the file with --allow.",
            ),
            Self::SecretInName(_) => (
                Code::SecretFound,
                "Rename the file, and go on in a new run with `belay start NAME`. If it is no secret, commit the path to `[secrets] allow` in belay.toml on the default branch.",
            ),
            Self::EditedSinceClose(..) => (
                Code::Uncommitted,
                "Record them with `belay checkpoint` and push again, or push without --snapshots.",
            ),
            Self::PushedElsewhere(_) | Self::RecordedMeanwhile(_) => {
                (Code::Conflict, "Nothing is lost. Run the command again.")
            }
            Self::NameTaken(_) => (
                Code::InTheWay,
                "Leave this task to another worker, or work on it from another clone.",
            ),
        };
        (code, hint.to_owned())
    }
}

fn remote_advice(error: &RemoteError) -> (ErrorCode, &'static str) {
    use belay_sync::bucket::error::Fault::*;
    use belay_sync::bucket::error::Service::*;
    match (error.fault, error.service) {
        (Settings, _) => (
            ErrorCode::InvalidConfig,
            "Correct it under [remotes] or [team] in ~/.config/belay/config.toml.",
        ),
        (Unreachable, Objects) => (
            ErrorCode::RemoteUnreachable,
            "Nothing is lost. Check the address and the network, and that the bucket or folder exists; then run the command again.",
        ),
        (Unreachable, Database) => (
            ErrorCode::RemoteUnreachable,
            "Nothing is lost. Check `url` under [team] and the network. A private certificate needs `?sslrootcert=FILE` in it.",
        ),
        (Denied, Objects) => (
            ErrorCode::RemoteDenied,
            "Check the key, and that it may list, read and write there.",
        ),
        (Denied, Database) => (
            ErrorCode::RemoteDenied,
            "Check the user and `password_env` under [team]. The first to connect must be allowed to create the schema `belay`.",
        ),
        (Damaged, Objects) => (
            ErrorCode::RemoteDamaged,
            "No run here was changed. Delete that run's folder under runs/ on the remote, and the object named; then push again from a machine that has the run.",
        ),
        (Damaged, Database) => (
            ErrorCode::RemoteDamaged,
            "It holds no run. Drop the schema `belay`, and push the open runs again.",
        ),
        (Unreachable, Git) => (
            ErrorCode::RemoteUnreachable,
            "Nothing is lost. Check that `git fetch` works, then run the command again.",
        ),
        (Denied, Git) => (
            ErrorCode::RemoteDenied,
            "Nothing was changed there. It must let you push to refs/belay; if it cannot, use a folder or an s3:// URL.",
        ),
        (Damaged, Git) => (
            ErrorCode::RemoteDamaged,
            "No run here was changed. Delete the run there, with `git push REMOTE :refs/belay/runs/NAME/head`; then push again from a machine that has it.",
        ),
        (Newer, _) => (
            ErrorCode::RemoteNewer,
            "Upgrade belay. Nothing was changed.",
        ),
    }
}

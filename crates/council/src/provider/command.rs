//! A model behind a program: the prompt goes to its standard input.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use belay_records::internal::{Agent, FORGE_TOKENS, GIT_LOCATION};
use rustix::process::Signal;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::group::Group;
use super::read_only::set_read_only;
use super::{AgentReply, Exchange, Metered, REPLY_LIMIT, agents};
use crate::plan::Model;
use crate::prompt::Prompt;
use crate::{FaultKind, on_path};

/// How long output may go on after the program has ended, where something that left its group
/// still holds the pipe.
const LINGER: Duration = Duration::from_secs(1);

pub(super) async fn send(
    agent: Option<Agent>,
    words: &[String],
    model: &Model,
    prompt: &Prompt,
    dir: &Path,
) -> Exchange {
    let (status, stdout, stderr) = match run(agent, words, model, prompt, dir).await {
        Ok(ended) => ended,
        Err(error) => return Exchange::unpaid(FaultKind::CommandFailed.because(error.to_string())),
    };
    if stdout.len() > REPLY_LIMIT {
        let why = format!("it printed over {} MiB", REPLY_LIMIT >> 20);
        return Exchange::cut_off(FaultKind::CommandFailed.because(why));
    }
    let text = String::from_utf8_lossy(&stdout).into_owned();
    let mut exchange = match agent {
        Some(agent) => agents::read(agent, &text),
        None => Exchange {
            reply: Ok(text),
            metered: Some(Metered::default()),
        },
    };
    if !status.success() && exchange.reply.is_ok() {
        let said = if stderr.trim_ascii().is_empty() {
            &stdout
        } else {
            &stderr
        };
        let words = agent
            .and_then(|agent| agents::complaint(agent, &String::from_utf8_lossy(said)))
            .unwrap_or_else(|| last_lines(said));
        exchange.reply = Err(FaultKind::CommandFailed.because(format!("{status}: {words}")));
    }
    if let (Some(agent), Err(fault)) = (agent, &mut exchange.reply) {
        let [stdout, stderr] = [&stdout, &stderr].map(|bytes| String::from_utf8_lossy(bytes));
        if AgentReply::of(agent, &stdout, &stderr).is_throttled(&fault.detail) {
            fault.kind = FaultKind::RateLimited;
        }
    }
    exchange
}

async fn run(
    agent: Option<Agent>,
    words: &[String],
    model: &Model,
    prompt: &Prompt,
    dir: &Path,
) -> io::Result<(ExitStatus, Vec<u8>, Vec<u8>)> {
    // It may hold the prompt, which is not for the machine's other users.
    let folder = belay_platform::TempFolder::new("seat")?;
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::NotFound)?;
    let mut command = Command::new(locate(program)?);
    command.args(arguments).current_dir(dir).env("PWD", dir);
    GIT_LOCATION
        .iter()
        .chain(&FORGE_TOKENS)
        .for_each(|name| _ = command.env_remove(name));
    let input = match agent {
        Some(agent) => set_read_only(agent, &mut command, model, prompt, folder.path())?,
        None => {
            let schema = folder.path().join("schema.json");
            std::fs::write(&schema, prompt.schema.value.to_string())?;
            command
                .env("BELAY_SCHEMA_NAME", prompt.schema.name)
                .env("BELAY_SCHEMA_FILE", schema);
            command.env(
                "BELAY_MODEL",
                model.id.as_ref().map_or("", |id| id.as_str()),
            );
            prompt.joined()
        }
    };
    let mut group = Group::spawn(
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped()),
    )?;
    let (stdin, out, err) = (
        group.leader.stdin.take(),
        group.leader.stdout.take(),
        group.leader.stderr.take(),
    );
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let status = {
        let write = async {
            // A program that does not read it all is judged by what it prints.
            if let Some(mut stdin) = stdin {
                let _ = stdin.write_all(input.as_bytes()).await;
            }
        };
        let mut pipes = std::pin::pin!(async {
            tokio::join!(write, drain(out, &mut stdout), drain(err, &mut stderr))
        });
        tokio::select! {
            _ = &mut pipes => group.leader.wait().await?,
            status = group.leader.wait() => {
                group.signal(Signal::KILL);
                let _ = tokio::time::timeout(LINGER, pipes).await;
                status?
            }
        }
    };
    Ok((status, stdout, stderr))
}

/// Stops once past the limit, which closes the pipe.
async fn drain(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) {
    if let Some(pipe) = pipe {
        let _ = pipe.take(REPLY_LIMIT as u64 + 1).read_to_end(bytes).await;
    }
}

/// By its full path, so that no file of the checkout can stand in for it.
pub(super) fn locate(program: &str) -> io::Result<PathBuf> {
    on_path(program).ok_or_else(|| io::Error::other(format!("{program} is not on PATH")))
}

/// Whole lines, since a secret that is cut in two would not be recognised.
pub fn last_lines(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let lines: Vec<_> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    lines[lines.len().saturating_sub(3)..].join("\n")
}

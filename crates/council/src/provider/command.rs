//! Calls a model through a program, which reads the prompt from its standard input.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use belay_agents::HeadlessAgent;
use belay_agents::headless::{Output, ReviewJob, read_output};
use belay_agents::usage::{ModelCall, Prices};
use belay_platform::{ProcessGroup, find_program};
use belay_records::internal::{FORGE_TOKEN_VARIABLES, GIT_LOCATION_VARIABLES};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::{Exchange, Metered, REPLY_LIMIT};
use crate::plan::resolve::Model;
use crate::prompt::Prompt;
use crate::{FaultKind, Usd};

/// How long to keep reading after the program has ended, in case a process that left its process
/// group still holds the pipe.
const LINGER: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(10);

pub(super) async fn send(
    agent: Option<HeadlessAgent>,
    argv: &[String],
    model: &Model,
    prompt: &Prompt,
    dir: &Path,
    prices: &Prices,
) -> Exchange {
    let (status, stdout, stderr) = match run(agent, argv, model, prompt, dir).await {
        Ok(ended) => ended,
        Err(error) => return Exchange::unpaid(FaultKind::CommandFailed.because(error.to_string())),
    };
    if stdout.len() > REPLY_LIMIT {
        let why = format!("it printed over {} MiB", REPLY_LIMIT >> 20);
        return Exchange::cut_off(FaultKind::CommandFailed.because(why));
    }
    let stdout = String::from_utf8_lossy(&stdout);
    let stderr = String::from_utf8_lossy(&stderr);
    let output = match agent {
        Some(agent) => read_output(agent.headless(), &stdout, &stderr),
        None => Output::of(Ok(stdout.to_string())),
    };
    let reply = match output.reply.clone() {
        Ok(_) if !status.success() => {
            let printed = if stderr.trim().is_empty() {
                &stdout
            } else {
                &stderr
            };
            let message = output
                .complaint
                .clone()
                .unwrap_or_else(|| last_lines(printed.as_bytes()));
            Err(format!("{status}: {message}"))
        }
        reply => reply,
    };
    let fault = |why: String| {
        if agent.is_some() && output.is_throttled(&why) {
            FaultKind::RateLimited.because(why)
        } else {
            FaultKind::CommandFailed.because(why)
        }
    };
    // A seat that was given a model has used that one, whatever the agent's settings say.
    let of_seat = |call: &ModelCall| {
        Some(ModelCall {
            model: Some(model.id.as_ref()?.as_str().to_owned()),
            ..call.clone()
        })
    };
    let seat_calls: Option<Vec<_>> = output.calls.iter().map(of_seat).collect();
    let estimate = seat_calls
        .and_then(|calls| prices.estimate_all(&calls))
        .or_else(|| prices.estimate_all(&output.calls));
    Exchange {
        reply: reply.map_err(fault),
        metered: Some(Metered {
            tokens: output.tokens,
            estimate: estimate.and_then(|cost| Usd::try_from(cost).ok()),
            cost: output.cost_usd.and_then(|cost| Usd::try_from(cost).ok()),
        }),
    }
}

async fn run(
    agent: Option<HeadlessAgent>,
    argv: &[String],
    model: &Model,
    prompt: &Prompt,
    dir: &Path,
) -> io::Result<(ExitStatus, Vec<u8>, Vec<u8>)> {
    // The folder may hold the prompt, which the machine's other users must not read.
    let folder = belay_platform::TempFolder::new("seat")?;
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::NotFound)?;
    let mut command = Command::new(locate(program)?);
    command.args(arguments).current_dir(dir).env("PWD", dir);
    GIT_LOCATION_VARIABLES
        .iter()
        .chain(&FORGE_TOKEN_VARIABLES)
        .for_each(|name| _ = command.env_remove(name));
    let input = match agent {
        Some(agent) => {
            let job = ReviewJob {
                prompt: &prompt.joined(),
                schema: &prompt.schema.value.to_string(),
                model: model.id.as_ref().map(|id| id.as_str()),
                scratch: folder.path(),
            };
            agent.headless().as_reviewer(&mut command, &job)?
        }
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
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut group = ProcessGroup::spawn(command)?;
    let stdin = group
        .leader
        .stdin
        .take()
        .map(ChildStdin::from_std)
        .transpose()?;
    let out = group
        .leader
        .stdout
        .take()
        .map(ChildStdout::from_std)
        .transpose()?;
    let err = group
        .leader
        .stderr
        .take()
        .map(ChildStderr::from_std)
        .transpose()?;
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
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
            _ = &mut pipes => wait(&mut group).await?,
            status = wait(&mut group) => {
                group.kill();
                let _ = tokio::time::timeout(LINGER, pipes).await;
                status?
            }
        }
    };
    Ok((status, stdout, stderr))
}

async fn wait(group: &mut ProcessGroup) -> io::Result<ExitStatus> {
    while group.is_running() {
        tokio::time::sleep(POLL).await;
    }
    group.leader.wait()
}

/// Reads `pipe` into `bytes`. Past `REPLY_LIMIT` it stops, which closes the pipe.
async fn drain(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) {
    if let Some(pipe) = pipe {
        let _ = pipe.take(REPLY_LIMIT as u64 + 1).read_to_end(bytes).await;
    }
}

/// Finds the program's full path, so that no file in the checkout can be run instead.
pub(super) fn locate(program: &str) -> io::Result<PathBuf> {
    find_program(program).ok_or_else(|| io::Error::other(format!("{program} is not on PATH")))
}

/// The last three non-blank lines, uncut, since half a secret would not be redacted.
pub fn last_lines(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let lines: Vec<_> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    lines[lines.len().saturating_sub(3)..].join("\n")
}

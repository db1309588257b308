//! `belay hook`: one payload in, one answer out, and never a failure that stops the agent.

mod claude;
mod codex;
mod cursor;
mod gemini;
mod guard;
mod opencode;
mod payload;
mod tools;

use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use belay_agents::event::{ConversationId, Event, EventKind, Reply};
use belay_agents::process::Process;
use belay_evidence::check;
use belay_history::hook_site::{self, HookSite};
use belay_history::open;
use belay_history::restore::unfinished;
use belay_records::Slug;
use belay_records::internal::{Agent, text};
use belay_runs::hook::{self, messages};
use belay_store::time_locked_out;
use serde_json::{Value, json};

use self::payload::Payload;
use crate::advice::Advice;
use crate::executable;
use belay_history::command::RECORDING_VARIABLE;

/// Shorter than the timeouts that `init` gives the agents, so that Belay can record what happened.
pub const DEADLINE: Duration = Duration::from_secs(8);
const PAYLOAD_LIMIT: u64 = 128 << 20;
const REPOSITORY_LOST: &str = "Belay has stopped recording here: .git was deleted, and its steps with it. See `belay resume`; `belay init` starts again.";

#[derive(Debug, Clone)]
pub struct Hook {
    pub agent: Agent,
    /// It was installed in the project's files, which enables a repository that has `belay.toml`.
    pub is_shared: bool,
    pub dir: Option<PathBuf>,
    pub run: Option<Slug>,
}

/// One agent's dialect.
trait Adapter: Sync {
    fn agent(&self) -> Agent;

    /// `None` for an event that Belay has no use for.
    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, &'static str>;

    /// Whether rewriting this shell command leaves the agent's approvals and sandbox as they are.
    fn can_wrap(&self, _: &Payload<'_>, _command: &str, _root: &Path, _: Option<&Process>) -> bool {
        false
    }

    fn answer(&self, payload: &Payload<'_>, reply: Reply) -> Value;

    /// The answer when Belay has failed. It lets the agent go on, and tells the person if it can.
    fn warn(&self, message: &str) -> Value {
        json!({ "systemMessage": message })
    }
}

/// What a payload says.
struct Report {
    conversation: String,
    kind: EventKind,
    /// Where the agent is at work, the likeliest first.
    dirs: Vec<PathBuf>,
}

impl Report {
    /// Looked for only between turns, where the person reads what a hook says.
    fn finds_repository_lost(&self) -> bool {
        matches!(self.kind, EventKind::Start | EventKind::Stop { .. })
            && self.dirs.iter().any(|dir| HookSite::is_lost(dir))
    }
}

/// What is known of the event so far, for the report of a failure.
#[derive(Default)]
struct Known {
    adapter: OnceLock<&'static dyn Adapter>,
    site: OnceLock<Option<HookSite>>,
}

impl Known {
    /// What kept the hook until its deadline.
    fn delay(&self) -> &'static str {
        if self.adapter.get().is_none() {
            "it was still reading the payload."
        } else if time_locked_out() > DEADLINE / 2 {
            "another process had the store locked."
        } else {
            "reading and storing the files took too long. `belay checkpoint` has no deadline."
        }
    }
}

fn adapter_of(agent: Agent) -> &'static dyn Adapter {
    match agent {
        Agent::ClaudeCode => &claude::ClaudeCode,
        Agent::Codex => &codex::Codex,
        Agent::Gemini => &gemini::Gemini,
        Agent::Cursor => &cursor::Cursor,
        Agent::Opencode => &opencode::OpenCode,
    }
}

impl Hook {
    /// The command lines that `init` installs. They skip the argument parser, which costs as much
    /// as all else that a hook does for a read-only tool.
    pub fn from_installed_command() -> Option<Self> {
        let words: Vec<_> = std::env::args_os().skip(1).take(4).collect();
        let words: Vec<_> = words
            .iter()
            .map(|word| word.to_str())
            .collect::<Option<_>>()?;
        let (["hook", agent] | ["hook", agent, "--shared"]) = words[..] else {
            return None;
        };
        Some(Self {
            agent: agent.parse().ok()?,
            is_shared: words.len() == 3,
            dir: None,
            run: None,
        })
    }

    pub fn run(self) {
        let known = Arc::new(Known::default());
        let (hook, learnt) = (self.clone(), Arc::clone(&known));
        let answer = guard::within(DEADLINE, move || hook.handle(&learnt), || known.delay());
        let answer = answer.unwrap_or_else(|failure| self.fail(&known, &failure));
        // An agent that has stopped listening needs no answer.
        let _ = writeln!(io::stdout(), "{answer}");
    }

    fn handle(&self, known: &Known) -> Result<Value, String> {
        let bytes = read_payload()?;
        let text = payload::text_of(&bytes);
        let payload = Payload::parse(&text)?;
        // Cursor also runs Claude Code's hooks, with payloads of its own.
        let is_cursor = self.agent == Agent::ClaudeCode && payload.has("cursor_version");
        let adapter = *known
            .adapter
            .get_or_init(|| adapter_of(if is_cursor { Agent::Cursor } else { self.agent }));
        let report = adapter.read(&payload).map_err(|lack| {
            known
                .site
                .get_or_init(|| self.site(&Vec::from_iter(payload.path("cwd"))));
            format!("the payload has no {lack}")
        })?;
        let mut notice = None;
        let reply = match report {
            Some(report) => match known.site.get_or_init(|| self.site(&report.dirs)) {
                Some(site) => self
                    .deliver(adapter, &payload, report, site, &mut notice)
                    .map_err(|error| format!("{error}. {}", error.hint()))?,
                None if report.finds_repository_lost() => return Ok(adapter.warn(REPOSITORY_LOST)),
                None => Reply::Nothing,
            },
            None => Reply::Nothing,
        };
        let mut answer = adapter.answer(&payload, reply);
        if let (Some(Value::Object(warning)), Some(answer)) = (
            notice.map(|notice| adapter.warn(&notice)),
            answer.as_object_mut(),
        ) {
            answer.extend(warning);
        }
        Ok(answer)
    }

    /// The first enabled worktree among `dirs`. The hook's own folder stands in where none exists.
    fn site(&self, dirs: &[PathBuf]) -> Option<HookSite> {
        let here = || {
            dirs.iter()
                .all(|dir| !dir.exists())
                .then(|| PathBuf::from("."))
        };
        let dirs = self
            .dir
            .iter()
            .chain(dirs)
            .cloned()
            .chain(std::iter::once_with(here).flatten());
        let mut sites = dirs.filter_map(|dir| HookSite::around(&dir));
        sites.find(|site| site.is_enabled() || self.is_shared && site.has_config())
    }

    fn deliver(
        &self,
        adapter: &dyn Adapter,
        payload: &Payload<'_>,
        report: Report,
        site: &HookSite,
        notice: &mut Option<String>,
    ) -> belay_runs::Result<Reply> {
        let mut event = Event {
            agent: adapter.agent(),
            conversation: ConversationId::new(&report.conversation),
            kind: report.kind,
            route: format!("{} {}", self.agent, self.is_shared),
            process: Process::of_agent(),
            is_under_recorder: std::env::var_os(RECORDING_VARIABLE).is_some(),
            edits_only: std::env::var_os(messages::EDITS_ONLY_VARIABLE).is_some(),
            is_from_elsewhere: false,
            belay: executable::name_in_shell(),
        };
        for other in event
            .shell()
            .map_or_else(Vec::new, |shell| site.others_reached_by(shell))
        {
            let event = Event {
                is_from_elsewhere: true,
                ..event.clone()
            };
            if let Err(error) = self.record(&other, None, &event, notice) {
                other.note_failure(event.agent, &error.to_string());
            }
        }
        if let EventKind::BeforeTool(tool) = &mut event.kind
            && let Some(shell) = &mut tool.shell
            && adapter.can_wrap(payload, &shell.command, site.root(), event.process.as_ref())
        {
            shell.wrapper = executable::path()
                .ok()
                .and_then(|path| executable::as_word(&path));
        }
        self.record(site, self.run.clone(), &event, notice)
    }

    /// Records `event` in one worktree. `notice` gets what the person must be told.
    fn record(
        &self,
        site: &HookSite,
        run: Option<Slug>,
        event: &Event,
        notice: &mut Option<String>,
    ) -> belay_runs::Result<Reply> {
        // Git cannot be read from a deleted folder, and the agent may have deleted its own.
        let _ = std::env::set_current_dir(site.root());
        // The process is about to end, which closes it all sooner.
        let repo = ManuallyDrop::new(open::at_site(site, run)?);
        if self.is_shared && !site.is_enabled() {
            hook_site::enable_hooks(&repo)?;
        }
        site.note_heard(event.agent);
        // A failure is a gap to be shown, and no reason to lose this event too.
        match unfinished::finish_in(&repo) {
            Ok(Some(finished)) => *notice = Some(format!("Belay: {finished}")),
            Ok(None) => {}
            Err(error) => site.note_failure(event.agent, &error.to_string()),
        }
        if let Err(error) = check::note_for_checks(&repo, &event.kind) {
            site.note_failure(event.agent, &error.to_string());
        }
        hook::handle(&repo, event)
    }

    fn fail(&self, known: &Known, failure: &str) -> Value {
        let adapter = known
            .adapter
            .get()
            .copied()
            .unwrap_or(adapter_of(self.agent));
        match known.site.get().cloned().unwrap_or_else(|| self.site(&[])) {
            Some(site) => {
                site.note_failure(adapter.agent(), failure);
                adapter.warn(&format!(
                    "Belay could not record this: {}",
                    text::one_line(failure, 500)
                ))
            }
            None => json!({}),
        }
    }
}

fn read_payload() -> Result<Vec<u8>, String> {
    let (mut stdin, mut bytes) = (io::stdin().lock(), Vec::new());
    let read = (&mut stdin).take(PAYLOAD_LIMIT + 1).read_to_end(&mut bytes);
    match read.map_err(|error| format!("the payload cannot be read: {error}"))? as u64
        > PAYLOAD_LIMIT
    {
        true => Err("the payload is over 128 MiB".to_owned()),
        false => Ok(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz() {
        let call = json!({ "command": "*** Add File: a\ncd b && cargo test | tail", "file_path": "a", "filePath": "a", "workdir": "b" });
        let response = json!({ "stdout": "ok", "llmContent": "Output: no\nExit Code: 3\nPGID: 2" });
        let of_event = |(event, tool): (&str, &str)| {
            json!({
                "hook_event_name": event, "session_id": "s", "conversation_id": "s", "cwd": "/", "workspace_roots": ["/"],
                "prompt": "Go on", "tool_name": tool, "tool_use_id": "c", "tool_input": call, "tool_response": response,
                "error": "Exit code 3", "tool_output": "{\"exitCode\":3}", "loop_count": 0,
                "llm_request": { "messages": [{ "content": "<state_snapshot>" }] },
                "input": { "sessionID": "s", "tool": tool, "callID": "c", "args": call },
                "output": { "args": call, "metadata": { "exit": 3 }, "parts": [{ "type": "text", "text": "Go on" }] },
            })
            .to_string()
        };
        let events = "SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure Stop BeforeModel BeforeTool AfterTool preToolUse postToolUse stop";
        let tools = [
            "Bash",
            "apply_patch",
            "Write",
            "run_shell_command",
            "Shell",
            "bash",
        ];
        let samples = Vec::from_iter(
            events
                .split(' ')
                .flat_map(|event| tools.map(|tool| of_event((event, tool)))),
        );
        belay_fuzz::fuzz(2000, &samples, |bytes| {
            let text = payload::text_of(bytes);
            Payload::parse(&text).is_ok_and(|payload| {
                let reads = |adapter: &&dyn Adapter| {
                    assert!(
                        adapter
                            .answer(&payload, Reply::Context("A brief".into()))
                            .is_object()
                    );
                    adapter.read(&payload).is_ok()
                };
                Agent::ALL.map(adapter_of).into_iter().filter(reads).count() == Agent::ALL.len()
            })
        });
    }
}

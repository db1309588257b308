//! One conversation of a pretended agent.

use std::cell::Cell;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::dialect::{Agent, Answer, Call, Event};
use crate::support::BELAY_HOOK;
use crate::support::Sandbox;

pub struct Chat {
    /// Where the agent is.
    pub place: Sandbox,
    pub agent: Agent,
    id: String,
    calls: Cell<u32>,
}

/// Starts a hook, and gives it its whole payload.
pub fn feed(mut hook: Command, payload: &[u8]) -> Child {
    let hook = hook.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = hook.spawn().unwrap();
    child.stdin.take().unwrap().write_all(payload).unwrap();
    child
}

/// Waits for a hook, which must exit with 0 and print what `agent` accepts in answer to `payload`.
#[track_caller]
pub fn answer_of(hook: Child, agent: Agent, payload: &Value) -> Answer {
    let output = hook.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    let answer = serde_json::from_slice(&output.stdout).unwrap();
    agent.assert_accepts(&payload["hook_event_name"], &answer);
    Answer(answer)
}

impl Chat {
    pub fn new(place: &Sandbox, agent: Agent, id: &str) -> Self {
        Self {
            place: place.clone(),
            agent,
            id: id.to_owned(),
            calls: Cell::new(0),
        }
    }

    /// Starts the conversation, and gives the first prompt.
    pub fn asked(self, text: &str) -> Self {
        self.send(Event::Start);
        self.prompt(text);
        self
    }

    pub fn payload(&self, event: Event<'_>) -> Value {
        self.agent.payload(&self.id, &self.place.dir, event)
    }

    pub fn hook(&self) -> Command {
        let mut hook = self.place.command(BELAY_HOOK);
        hook.args(["hook", self.agent.name()]);
        hook
    }

    /// Runs a script in a process that is not called a shell, so that hooks take it for the agent.
    pub fn process(&self, script: &str) -> Command {
        let link = "ln -sf /bin/sh ~/bin/agent; echo ~/bin/agent";
        let mut command = self.place.command(self.place.sh(link));
        // With a last command to come, the shell does not replace itself with the hook.
        command.args(["-c", &format!("{script}; :")]);
        command
    }

    /// A line of such a script.
    pub fn sending(&self, event: Event<'_>) -> String {
        let (payload, agent) = (self.payload(event), self.agent.name());
        format!("echo '{payload}' | belay-hook hook {agent}")
    }

    #[track_caller]
    pub fn through(&self, hook: Command, payload: &Value) -> Answer {
        let hook = feed(hook, payload.to_string().as_bytes());
        answer_of(hook, self.agent, payload)
    }

    /// The hook may warn.
    #[track_caller]
    pub fn try_send(&self, event: Event<'_>) -> Answer {
        self.through(self.hook(), &self.payload(event))
    }

    #[track_caller]
    pub fn send(&self, event: Event<'_>) -> Answer {
        let answer = self.try_send(event);
        assert_eq!(answer.warning(), None);
        answer
    }

    #[track_caller]
    pub fn brief(&self) -> String {
        self.send(Event::Start).context().unwrap()
    }

    /// Compacts the context, and returns the brief from wherever this agent can next be told.
    #[track_caller]
    pub fn brief_after_compaction(&self) -> String {
        let at_once = self.send(Event::Compacted).context();
        at_once.or_else(|| self.shell("true").context()).unwrap()
    }

    #[track_caller]
    pub fn prompt(&self, text: &str) -> Answer {
        self.send(Event::Prompt(text))
    }

    /// The stop gate's objection.
    #[track_caller]
    pub fn stop(&self) -> Option<String> {
        self.send(Event::Stop { is_retry: false }).objection()
    }

    pub fn call(&self, (tool, input): (&'static str, Value)) -> Call {
        let id = format!("call-{}", self.calls.replace(self.calls.get() + 1));
        Call { id, tool, input }
    }

    pub fn shell_call(&self, command: &str) -> Call {
        self.call(self.agent.shell(command))
    }

    pub fn edit_call(&self, path: &str) -> Call {
        self.call(self.agent.editor(&self.place.path(path)))
    }

    /// Reports the start of a command, without running it.
    #[track_caller]
    pub fn begin(&self, command: &str) -> Call {
        let call = self.shell_call(command);
        self.send(Event::Before(&call));
        call
    }

    #[track_caller]
    pub fn finish(&self, call: &Call) -> Answer {
        self.send(Event::After(call, 0))
    }

    /// Runs a command between its hooks, as rewritten if it was. Returns the last answer.
    #[track_caller]
    pub fn shell(&self, command: &str) -> Answer {
        let call = self.shell_call(command);
        let rewrite = self.send(Event::Before(&call)).rewrite();
        let (exit, _) = self.execute(rewrite.as_deref().unwrap_or(command));
        self.send(Event::After(&call, exit))
    }

    /// A command's exit status and output.
    pub fn execute(&self, command: &str) -> (i32, String) {
        let script = format!("exec 2>&1; {command}");
        let output = self.place.command("sh").args(["-c", &script]).output();
        let output = output.unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        (output.status.code().unwrap(), text)
    }

    #[track_caller]
    pub fn edit(&self, path: &str, content: &str) {
        let call = self.edit_call(path);
        self.send(Event::Before(&call));
        self.place.write(path, content);
        self.finish(&call);
    }
}

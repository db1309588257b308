//! Shows a check's commands and output as they run, and listens for Ctrl-C.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use belay_evidence::check::process::Listener;
use belay_records::RouteKind;
use belay_records::internal::text::one_line;

use super::{Paint, TerminalFilter, Tone};

/// The [`Listener`] that passes a running check's output on, and tells it when to stop.
pub struct LiveOutput {
    sink: Sink,
    /// Whether each command is announced on standard error.
    announces: bool,
    is_mid_line: bool,
    cancellers: Vec<Arc<AtomicBool>>,
    route: RouteKind,
}

enum Sink {
    /// A pipe or a file gets the exact bytes.
    Raw(Box<dyn Write>),
    Terminal(TerminalFilter<Box<dyn Write>>),
    Nowhere,
}

impl LiveOutput {
    /// Passes output to standard output, or with `--json` to standard error.
    pub fn showing_output(json: bool) -> io::Result<Self> {
        let (out, is_terminal, paint): (Box<dyn Write>, _, _) = if json {
            (
                Box::new(io::stderr()),
                io::stderr().is_terminal(),
                Paint::for_stderr(),
            )
        } else {
            (
                Box::new(io::stdout()),
                io::stdout().is_terminal(),
                Paint::for_stdout(),
            )
        };
        let sink = if is_terminal {
            Sink::Terminal(TerminalFilter::new(out, paint))
        } else {
            Sink::Raw(out)
        };
        Self::new(sink, !json)
    }

    /// Says only what is running, and only on a terminal.
    pub fn quiet() -> io::Result<Self> {
        Self::new(Sink::Nowhere, io::stderr().is_terminal())
    }

    /// Passes output to `out` as plain text, and leaves signals to the MCP server.
    pub fn for_mcp(out: Box<dyn Write>, cancellers: Vec<Arc<AtomicBool>>) -> Self {
        Self {
            sink: Sink::Terminal(TerminalFilter::new(out, Paint::without_colour())),
            announces: false,
            is_mid_line: false,
            cancellers,
            route: RouteKind::Mcp,
        }
    }

    fn new(sink: Sink, announces: bool) -> io::Result<Self> {
        Ok(Self {
            sink,
            announces,
            is_mid_line: false,
            // A check has a process group of its own, so no key reaches it: Belay must end it.
            cancellers: vec![belay_platform::signals::catch_termination()?],
            route: RouteKind::EvaluateTest,
        })
    }

    /// Ends the last command's output, so that what follows starts on a clean line.
    pub fn end_output(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            self.output(b"\n");
        }
        if let Sink::Terminal(out) = &mut self.sink {
            let _ = out.finish();
        }
    }
}

impl Listener for LiveOutput {
    fn route(&self) -> RouteKind {
        self.route
    }

    fn starting(&mut self, title: &str, command: &str) {
        self.end_output();
        if self.announces {
            let line = format!("belay: {title}: {}", one_line(command, 200));
            let _ = writeln!(
                io::stderr(),
                "{}",
                Paint::for_stderr().tone(Tone::Faint, line)
            );
        }
    }

    fn output(&mut self, bytes: &[u8]) {
        self.is_mid_line = bytes.last() != Some(&b'\n');
        let out: &mut dyn Write = match &mut self.sink {
            Sink::Raw(out) => out,
            Sink::Terminal(out) => out,
            Sink::Nowhere => return,
        };
        // The check goes on, and is recorded, when its reader has gone.
        if out.write_all(bytes).and_then(|()| out.flush()).is_err() {
            self.sink = Sink::Nowhere;
        }
    }

    fn is_cancelled(&self) -> bool {
        self.cancellers
            .iter()
            .any(|flag| flag.load(Ordering::SeqCst))
    }
}

//! Runs a command and captures its text, for the MCP server, whose standard output is the protocol.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Write};
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use belay_history::repo::Location;

use super::{App, Command};
use crate::failure::Outcome;
use crate::ui::{LiveOutput, Output, Paint};

/// Limits in bytes on a command's text and on its checks' output, sized for a model's context.
const TEXT_LIMIT: usize = 40 << 10;
const CHECK_OUTPUT_LIMIT: usize = 12 << 10;

/// The extra state of an [`App`] whose output is captured.
pub struct Capture {
    /// Setting any of these flags cancels a running check or review.
    cancellers: Vec<Arc<AtomicBool>>,
    check_output: TailBuffer,
}

/// Keeps the last bytes written to it.
#[derive(Clone, Default)]
struct TailBuffer(Rc<RefCell<VecDeque<u8>>>);

impl Capture {
    /// A listener that collects the output of checks in this capture.
    pub fn live(&self) -> LiveOutput {
        LiveOutput::for_mcp(Box::new(self.check_output.clone()), self.cancellers.clone())
    }
}

impl App {
    /// The flags that cancel a captured command. Returns `None` if the output is not captured.
    pub(super) fn cancellers(&self) -> Option<Vec<Arc<AtomicBool>>> {
        self.capture
            .as_ref()
            .map(|capture| capture.cancellers.clone())
    }

    /// Runs `command`, and returns its exit status and the text that it would have shown a person.
    pub fn capture(
        location: Location,
        command: Command,
        cancellers: Vec<Arc<AtomicBool>>,
    ) -> Outcome<(ExitCode, String)> {
        let check_output = TailBuffer::default();
        let mut app = Self {
            location,
            json: false,
            yes: false,
            paint: Paint::without_colour(),
            out: Output::into_memory(TEXT_LIMIT),
            capture: Some(Capture {
                cancellers,
                check_output: check_output.clone(),
            }),
        };
        let outcome = command.run(&mut app);
        let is_cut = app.out.is_closed();
        let exit = outcome.or_else(|failure| {
            if is_cut {
                Ok(ExitCode::SUCCESS)
            } else {
                Err(failure)
            }
        })?;
        let mut bytes = Vec::from(check_output.0.take());
        if bytes.len() == CHECK_OUTPUT_LIMIT {
            bytes.splice(
                ..0,
                *b"[only the end of the output; `belay show CHECK` has it all]\n",
            );
        }
        bytes.extend(app.out.take_memory());
        if is_cut {
            bytes.extend(b"\n[cut at 40 KiB; ask for less, or use the `belay` command]\n");
        }
        Ok((exit, String::from_utf8_lossy(&bytes).into_owned()))
    }
}

impl Write for TailBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut kept = self.0.borrow_mut();
        kept.extend(bytes);
        let excess = kept.len().saturating_sub(CHECK_OUTPUT_LIMIT);
        kept.drain(..excess);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

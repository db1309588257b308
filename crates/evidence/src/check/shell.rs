//! The shell that runs a check's scripts, set up so that a failure cannot hide.

use std::process::Command;

use super::and_lists::exit_on_failure;

/// Not every `sh` has `pipefail`, and setting an unknown option would end it without a reason.
const PIPEFAIL_OR_REFUSE: &str = "(set -o pipefail) 2>/dev/null || { \
    echo 'belay: this sh cannot see a failure inside a pipeline; install bash' >&2; exit 126; \
    }; set -o pipefail; ";

/// A shell command for `script` that stops at the first failure, even one inside a pipeline.
pub(super) fn shell(script: &str) -> Command {
    let script = &exit_on_failure(script);
    let has_bash = belay_platform::find_program("bash").is_some();
    let mut command = Command::new(if has_bash { "bash" } else { "sh" });
    let may_pipe = script.replace("||", "").contains('|');
    match (has_bash, may_pipe) {
        (true, _) => command.args(["-o", "pipefail", "-e", "-c", script]),
        (false, true) => command.args(["-e", "-c", &format!("{PIPEFAIL_OR_REFUSE}{script}")]),
        (false, false) => command.args(["-e", "-c", script]),
    };
    command
}

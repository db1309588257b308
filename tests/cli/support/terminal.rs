//! An interactive shell in a tmux server of its own.

use std::process::Output;

use super::{Sandbox, wait_until};

pub struct Terminal {
    sandbox: Sandbox,
    socket: tempfile::TempDir,
}

impl Terminal {
    pub fn open(sandbox: &Sandbox) -> Self {
        let (sandbox, socket) = (sandbox.clone(), tempfile::tempdir().unwrap());
        let terminal = Self { sandbox, socket };
        let opened = terminal.tmux(&["new-session", "-d", "env", "PS1=prompt:", "sh", "-i"]);
        assert!(opened.status.success(), "{opened:?}");
        terminal.wait_for("prompt:");
        terminal
    }

    pub fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    pub fn enter(&self, line: &str) {
        self.type_text(line);
        self.press("Enter");
    }

    pub fn type_text(&self, text: &str) {
        self.tmux(&["send-keys", "-l", text]);
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        wait_until(text, || self.screen().contains(text));
    }

    pub fn screen(&self) -> String {
        let screen = self.tmux(&["capture-pane", "-pJ"]).stdout;
        String::from_utf8_lossy(&screen).into_owned()
    }

    fn tmux(&self, arguments: &[&str]) -> Output {
        let mut tmux = self.sandbox.command("tmux");
        tmux.args(["-f", "/dev/null", "-S"])
            .arg(self.socket.path().join("s"));
        tmux.args(arguments).output().expect("tmux is installed")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("{}", self.screen());
        }
        if self.socket.path().join("s").exists() {
            self.tmux(&["kill-server"]);
        }
    }
}

//! Plain JSON-RPC over the server's standard input and output.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::checks::text;
use crate::support::{Sandbox, wait_until};

pub struct Client {
    pub server: Child,
    lines: Receiver<String>,
    last_id: u64,
}

impl Client {
    pub fn start(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.belay_command("mcp");
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(server.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            stdout
                .lines()
                .try_for_each(|line| sender.send(line.unwrap()))
        });
        let mut client = Self {
            server,
            lines,
            last_id: 0,
        };
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        assert_eq!(
            client.ask("initialize", hello)["result"]["serverInfo"]["name"],
            "belay"
        );
        client.notify("notifications/initialized", json!({}));
        client
    }

    pub fn send(&mut self, line: impl std::fmt::Display) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    /// Returns the request's id without waiting.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(
            json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }),
        );
        self.last_id
    }

    /// Every line up to the answer must be protocol.
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        loop {
            let line = self.lines.recv_timeout(Duration::from_secs(60)).unwrap();
            let message: Value = serde_json::from_str(&line).expect(&line);
            assert_eq!(message["jsonrpc"], "2.0");
            if message["id"] == id {
                return message;
            }
        }
    }

    /// The tool's text, as an error if it is marked as one.
    pub fn call(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let answer = self.ask(
            "tools/call",
            json!({ "name": name, "arguments": arguments }),
        );
        let words = text(&answer["result"]["content"][0]["text"]).to_owned();
        match answer["result"]["isError"] == true {
            true => Err(words),
            false => Ok(words),
        }
    }

    pub fn wait_for_exit(&mut self) {
        wait_until("the server ends", || {
            self.server.try_wait().unwrap().is_some()
        });
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        let _ = self.server.wait();
    }
}

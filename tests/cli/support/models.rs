//! A model server on loopback that speaks OpenAI's API, answers by a script and keeps what it was
//! asked.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    /// In lower case.
    pub headers: String,
    pub body: Value,
    pub at: Instant,
    /// How many calls for this model and stage came before it.
    pub earlier: usize,
}

pub enum Answer {
    Http {
        status: u16,
        headers: Vec<String>,
        body: String,
    },
    /// Says nothing until the caller leaves.
    Hang,
}

#[derive(Clone)]
pub struct Models {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Call {
    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    /// The name of the schema that it asks for, or failing that the one that its prompt has.
    pub fn stage(&self) -> &str {
        let named = self.body["response_format"]["json_schema"]["name"].as_str();
        let fields = [
            ("overall", "review"),
            ("adjudications", "judge"),
            ("synthesis", "chair"),
        ];
        let has = |(field, _): &(&str, _)| self.system().contains(&format!("\"{field}\":{{"));
        named
            .or(fields.into_iter().find(has).map(|(_, name)| name))
            .unwrap_or_default()
    }

    pub fn system(&self) -> &str {
        let first = &self.body["messages"][0]["content"];
        self.body["system"]
            .as_str()
            .or(first.as_str())
            .unwrap_or_default()
    }

    pub fn user(&self) -> &str {
        let last = self.body["messages"]
            .as_array()
            .and_then(|messages| messages.last());
        last.and_then(|message| message["content"].as_str())
            .unwrap_or_default()
    }

    /// What stands in the fence called `name`.
    pub fn fenced(&self, name: &str) -> Option<&str> {
        let (_, rest) = self.user().split_once(&format!("<<<BEGIN {name} "))?;
        let (tag, rest) = rest.split_once(">>>\n")?;
        Some(rest.split_once(&format!("\n<<<END {name} {tag}>>>"))?.0)
    }

    /// Every finding that it is shown, in order.
    pub fn findings(&self) -> Vec<Value> {
        let blocks = ["reviews", "earlier", "findings"]
            .into_iter()
            .filter_map(|name| self.fenced(name));
        let items = blocks
            .flat_map(str::lines)
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        items
            .flat_map(|item| item["findings"].as_array().cloned().unwrap_or(vec![item]))
            .collect()
    }

    /// Finds nothing, calls every earlier finding fixed, agrees with everything, defends, and passes.
    pub fn agreeable(&self) -> Value {
        let each = |field: &str, word: &str| -> Vec<_> {
            self.findings()
                .iter()
                .map(|finding| json!({ "id": finding["id"], field: word }))
                .collect()
        };
        match self.stage() {
            "review" => {
                json!({ "overall": "It looks sound.", "findings": [], "earlier": each("status", "fixed") })
            }
            "judge" => {
                json!({ "ranking": ["Review A", "Review B", "Review C"], "adjudications": each("verdict", "agree") })
            }
            "defense" => json!({ "responses": each("action", "defend") }),
            "revote" => json!({ "revotes": each("verdict", "agree") }),
            _ => json!({ "synthesis": "The summary.", "questions": [], "verdict": "PASS" }),
        }
    }
}

impl Answer {
    pub fn http(status: u16, body: Value) -> Self {
        Self::Http {
            status,
            headers: Vec::new(),
            body: body.to_string(),
        }
    }

    pub fn choice(message: Value, finish_reason: &str) -> Self {
        let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 100 });
        Self::http(
            200,
            json!({ "choices": [{ "message": message, "finish_reason": finish_reason }], "usage": usage }),
        )
    }

    pub fn text(content: impl ToString) -> Self {
        Self::choice(json!({ "content": content.to_string() }), "stop")
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::http(status, json!({ "error": { "message": message } }))
    }

    pub fn with_header(mut self, header: &str) -> Self {
        if let Self::Http { headers, .. } = &mut self {
            headers.push(header.to_owned());
        }
        self
    }
}

impl Models {
    /// Where `script` has no answer, the call gets the agreeable one.
    pub fn start(script: impl Fn(&Call) -> Option<Answer> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (models, script) = (
            Self {
                url,
                calls: Arc::default(),
            },
            Arc::new(script),
        );
        let server = models.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (server, script) = (server.clone(), Arc::clone(&script));
                std::thread::spawn(move || server.serve(stream, &*script));
            }
        });
        models
    }

    /// Those that asked a model, in the order they came.
    pub fn calls(&self) -> Vec<Call> {
        let calls = self.calls.lock().unwrap();
        calls
            .iter()
            .filter(|call| !call.body.is_null())
            .cloned()
            .collect()
    }

    pub fn calls_in(&self, stage: &str) -> Vec<Call> {
        self.calls()
            .into_iter()
            .filter(|call| call.stage() == stage)
            .collect()
    }

    fn serve(
        &self,
        mut stream: TcpStream,
        script: &dyn Fn(&Call) -> Option<Answer>,
    ) -> io::Result<()> {
        let mut call = read(&stream)?;
        {
            let mut calls = self.calls.lock().unwrap();
            let is_alike =
                |other: &&Call| (other.model(), other.stage()) == (call.model(), call.stage());
            call.earlier = calls.iter().filter(is_alike).count();
            calls.push(call.clone());
        }
        let usual = || match call.body.is_null() {
            true => Answer::error(404, "no such route"),
            false => Answer::text(call.agreeable()),
        };
        match script(&call).unwrap_or_else(usual) {
            Answer::Hang => stream.read(&mut [0]).map(drop),
            Answer::Http {
                status,
                headers,
                body,
            } => {
                let headers: String = headers
                    .iter()
                    .map(|header| format!("{header}\r\n"))
                    .collect();
                let length = body.len();
                let response = format!(
                    "HTTP/1.1 {status} X\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n{body}"
                );
                stream.write_all(response.as_bytes())
            }
        }
    }
}

fn read(stream: &TcpStream) -> io::Result<Call> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let headers = head.to_ascii_lowercase();
    let length = headers
        .lines()
        .find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Call {
        path: head.split(' ').nth(1).unwrap_or_default().to_owned(),
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
        at: Instant::now(),
        earlier: 0,
    })
}

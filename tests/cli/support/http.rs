//! A running `belay ui`, and requests that say exactly what they are told to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

pub struct Ui {
    server: Child,
    pub url: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    pub body: String,
}

impl Ui {
    pub fn start(mut command: Command) -> Self {
        let (mut server, mut url) = (
            command.stdout(Stdio::piped()).spawn().unwrap(),
            String::new(),
        );
        BufReader::new(server.stdout.take().unwrap())
            .read_line(&mut url)
            .unwrap();
        assert!(url.starts_with("http://127.0.0.1:"), "{url}");
        Self {
            server,
            url: url.trim().to_owned(),
        }
    }

    pub fn host(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }

    pub fn token(&self) -> &str {
        self.url.split('/').nth(3).unwrap()
    }

    pub fn send(&self, request: &str, headers: &[String], body: &str) -> Reply {
        let (mut stream, mut reply) = (TcpStream::connect(self.host()).unwrap(), String::new());
        let headers: String = headers
            .iter()
            .map(|header| format!("{header}\r\n"))
            .collect();
        let text = format!(
            "{request} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(text.as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Reply {
            status: head[9..12].parse().unwrap(),
            headers: head.to_lowercase(),
            body: body.to_owned(),
        }
    }

    pub fn get(&self, page: &str) -> Reply {
        self.send(
            &format!("GET /{}/{page}", self.token()),
            &[format!("Host: {}", self.host())],
            "",
        )
    }

    #[track_caller]
    pub fn page(&self, page: &str) -> String {
        let reply = self.get(page);
        assert_eq!(reply.status, 200, "{page}: {}", reply.body);
        reply.body
    }

    pub fn post(&self, origin: Option<&str>, form: &str) -> Reply {
        let mut headers = vec![
            format!("Host: {}", self.host()),
            "Content-Type: application/x-www-form-urlencoded".to_owned(),
        ];
        headers.extend(origin.map(|origin| format!("Origin: {origin}")));
        self.send(&format!("POST /{}/answer", self.token()), &headers, form)
    }

    /// As one of its own pages would.
    pub fn answer(&self, form: &str) -> Reply {
        self.post(Some(&format!("http://{}", self.host())), form)
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

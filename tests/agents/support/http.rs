//! Just enough HTTP: one request for each connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

pub enum Response {
    Json(Value),
    /// The data of each server-sent event.
    Events(Vec<String>),
    /// Events that are named after their `type`.
    NamedEvents(Vec<Value>),
    BadRequest(Value),
    TooManyRequests(Value),
    NotFound,
}

/// Reads a request, and returns its path and body.
pub fn read(stream: &TcpStream) -> io::Result<(String, Vec<u8>)> {
    let mut reader = BufReader::new(stream);
    let mut line = String::new();
    reader.read_line(&mut line)?;
    let path = line.split(' ').nth(1).unwrap_or_default().to_owned();
    let mut length = 0;
    for header in reader.by_ref().lines() {
        let header = header?.to_ascii_lowercase();
        if header.is_empty() {
            break;
        }
        if let Some(value) = header.strip_prefix("content-length:") {
            length = value.trim().parse().map_err(io::Error::other)?;
        }
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    Ok((path, body))
}

pub fn write(mut stream: &TcpStream, response: Response) -> io::Result<()> {
    let (status, kind, body) = match response {
        Response::Json(document) => ("200 OK", "application/json", document.to_string()),
        Response::Events(events) => {
            let frames = events.iter().map(|data| format!("data: {data}\n\n"));
            ("200 OK", "text/event-stream", frames.collect())
        }
        Response::NamedEvents(events) => {
            let frame = |data: &Value| {
                format!(
                    "event: {}\ndata: {data}\n\n",
                    data["type"].as_str().unwrap()
                )
            };
            (
                "200 OK",
                "text/event-stream",
                events.iter().map(frame).collect(),
            )
        }
        Response::BadRequest(error) => ("400 Bad Request", "application/json", error.to_string()),
        Response::TooManyRequests(error) => (
            "429 Too Many Requests\r\nRetry-After: 0\r\nX-Should-Retry: false",
            "application/json",
            error.to_string(),
        ),
        Response::NotFound => ("404 Not Found", "text/plain", String::new()),
    };
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n\
         Connection: close\r\n\r\n{body}"
    )
}

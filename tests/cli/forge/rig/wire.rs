//! Just enough HTTP for Belay and git: one exchange on each connection.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use serde_json::Value;

/// By their names in lower case.
pub type Headers = BTreeMap<String, String>;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub target: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone)]
pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn query(&self) -> BTreeMap<&str, &str> {
        let (_, query) = self.target.split_once('?').unwrap_or_default();
        query
            .split('&')
            .filter_map(|pair| pair.split_once('='))
            .collect()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn is_write(&self) -> bool {
        let is_query = self.json()["query"]
            .as_str()
            .is_some_and(|text| text.starts_with("query"));
        self.method != "GET" && !is_query && !self.path().ends_with("git-upload-pack")
    }
}

impl Response {
    pub fn of(status: u16, body: &Value) -> Self {
        let headers = Headers::from([("content-type".into(), "application/json".into())]);
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        Self {
            status,
            headers,
            body,
        }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::of(status, &serde_json::json!({ "message": message }))
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.insert(name.to_owned(), value.to_string());
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// Returns its address. Where `handler` gives nothing, the connection is dropped.
pub fn serve(handler: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, handler) = (
        listener.local_addr().unwrap().to_string(),
        Arc::new(handler),
    );
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handler = Arc::clone(&handler);
            std::thread::spawn(move || answer(&stream, &*handler));
        }
    });
    address
}

fn answer(stream: &TcpStream, handler: &dyn Fn(&Request) -> Option<Response>) -> io::Result<()> {
    let (mut reader, mut line) = (BufReader::new(stream), String::new());
    reader.read_line(&mut line)?;
    let headers = read_headers(&mut reader)?;
    let mut body = vec![
        0;
        headers
            .get("content-length")
            .map_or(0, |length| length.parse().unwrap())
    ];
    reader.read_exact(&mut body)?;
    let mut words = line.split(' ').map(str::to_owned);
    let Some((method, target)) = words.next().zip(words.next()) else {
        return Ok(());
    };
    match handler(&Request {
        method,
        target,
        headers,
        body,
    }) {
        Some(Response {
            status,
            headers,
            body,
        }) => write(stream, &format!("HTTP/1.1 {status} X"), headers, &body),
        None => Ok(()),
    }
}

/// As HTTP/1.0, so that the reply is not chunked.
pub fn send(address: &str, request: &Request) -> io::Result<Response> {
    let stream = TcpStream::connect(address)?;
    let first = format!("{} {} HTTP/1.0", request.method, request.target);
    write(&stream, &first, request.headers.clone(), &request.body)?;
    let (mut reader, mut line, mut body) = (BufReader::new(stream), String::new(), Vec::new());
    reader.read_line(&mut line)?;
    let headers = read_headers(&mut reader)?;
    // SeaweedFS now and then leaves the connection open.
    let length = headers
        .get("content-length")
        .map_or(u64::MAX, |length| length.parse().unwrap());
    reader
        .take(if request.method == "HEAD" { 0 } else { length })
        .read_to_end(&mut body)?;
    let status = line.split(' ').nth(1).ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok(Response {
        status: status.parse().unwrap(),
        headers,
        body,
    })
}

pub fn read_headers(reader: &mut impl BufRead) -> io::Result<Headers> {
    let mut headers = Headers::new();
    for line in reader.lines() {
        match line?.split_once(':') {
            Some((name, value)) => headers.insert(name.to_lowercase(), value.trim().to_owned()),
            None => break,
        };
    }
    Ok(headers)
}

fn write(mut stream: &TcpStream, first: &str, mut headers: Headers, body: &[u8]) -> io::Result<()> {
    // The reply to HEAD has a length, and no body.
    if !(body.is_empty() && headers.contains_key("content-length")) {
        headers.insert("content-length".into(), body.len().to_string());
    }
    headers.insert("connection".into(), "close".into());
    let headers = String::from_iter(
        headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n")),
    );
    stream.write_all(&[format!("{first}\r\n{headers}\r\n").as_bytes(), body].concat())
}

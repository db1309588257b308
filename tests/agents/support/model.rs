//! A model server on loopback that plays a script and keeps what it was asked.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once};
use std::{io, thread};

use serde_json::Value;

use super::http::{self, Response};
use super::script::{Action, Model};
use super::wire::{Request, Wire};

/// Each test has a network namespace to itself, so one port and one server do for all.
pub const ADDRESS: &str = "127.0.0.1:8099";

/// The answer to every request that is not a turn, in the form Gemini asks of a summary.
pub const SUMMARY: &str = "<state_snapshot>Some work was done.</state_snapshot>";

static STATE: Mutex<State> = Mutex::new(State {
    model: None,
    turns: Vec::new(),
    asides: 0,
    answers: 0,
});

static WORKING_FOLDER: Mutex<Option<PathBuf>> = Mutex::new(None);

struct State {
    model: Option<Model>,
    turns: Vec<Request>,
    asides: usize,
    /// How many requests were answered. It gives each answer an id of its own.
    answers: usize,
}

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap()
}

/// Answers the coming turns with `model`.
pub fn play(model: Model) {
    static SERVER: Once = Once::new();
    SERVER.call_once(|| {
        let listener = TcpListener::bind(ADDRESS).unwrap();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                thread::spawn(move || serve(&stream));
            }
        });
    });
    state().model = Some(model);
}

/// Says where the agent works, as a real model would learn from its instructions.
pub fn set_working_folder(folder: &Path) {
    *WORKING_FOLDER.lock().unwrap() = Some(folder.to_owned());
}

pub fn working_folder() -> PathBuf {
    WORKING_FOLDER.lock().unwrap().clone().unwrap()
}

/// The turns asked for since the last call.
pub fn take_turns() -> Vec<Request> {
    std::mem::take(&mut state().turns)
}

/// How many requests were not turns.
pub fn asides() -> usize {
    state().asides
}

fn serve(stream: &TcpStream) -> io::Result<()> {
    let (path, body) = http::read(stream)?;
    let (Some(wire), Ok(body)) = (Wire::at(&path), serde_json::from_slice::<Value>(&body)) else {
        return http::write(stream, Response::NotFound);
    };
    let request = Request { wire, body };
    let mut state = state();
    let is_aside = request.is_aside();
    let reply = if is_aside {
        state.asides += 1;
        Action::Say(SUMMARY.into()).into()
    } else {
        state.model.as_mut().unwrap()(&request)
    };
    state.answers += 1;
    let response = request.answer(&path, &reply, state.answers);
    state.turns.extend((!is_aside).then_some(request));
    http::write(stream, response)
}

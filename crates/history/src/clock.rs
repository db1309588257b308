//! The clock, and new unique ids.

use std::rc::Rc;

use jiff::Timestamp;

/// The source of a [`Repo`](crate::repo::Repo)'s time. It is [`now`], except in tests.
pub type Clock = Rc<dyn Fn() -> Timestamp>;

/// The system's time, to the millisecond.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

pub fn unique_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// An id like those of [`unique_id`], which is the same for the same `text`.
pub fn id_from(text: &str) -> String {
    let digest = belay_records::Digest::of(text.as_bytes());
    let bytes = digest.as_bytes().first_chunk().copied().unwrap_or_default();
    uuid::Builder::from_random_bytes(bytes)
        .into_uuid()
        .to_string()
}

//! The documents of the kernel, the feed and the roles.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod codes_only;
mod counter_examples;
mod envelope;
mod examples;
mod ids;
mod messages;
mod samples;

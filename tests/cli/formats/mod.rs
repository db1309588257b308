//! `validate`, `repair` and `schema`.

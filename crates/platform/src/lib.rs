//! Every call that is particular to an operating system. Internal to Belay: this interface can
//! change in any release.
//!
//! Clippy refuses such calls in the other crates, so that a port changes this one alone.

#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

#[cfg(not(unix))]
compile_error!("Belay needs a Unix system; on Windows, use WSL");

mod dir;
mod durable;
mod environment;
mod files;
mod folder_events;
mod heap;
mod mounts;
mod network;
mod poll;
mod process_group;
pub mod processes;
pub mod signals;
mod socket;
mod stamp;
mod temp_folder;
mod tls;
mod volume;
mod watchdog;

pub use dir::{Dir, is_absent, is_link_error};
pub use durable::{
    Durability, Readers, create_file_once, edit_file, publish_file, sync_file_system, sync_paths,
    write_file,
};
pub use environment::{
    cache_dir, config_dir, data_dir, expand_home, find_program, find_programs, home_dir, host_name,
    is_root, path_variable, state_dir, unset_variables,
};
pub use files::{
    FileMetadata, create_new_file, create_private_dir, marker, path_from_bytes, permissions,
    read_at, require_writable, set_marker, symlink, touch,
};
pub use folder_events::{FolderEvent, FolderEvents, WatchId};
pub use heap::{grow_heap_in_large_steps, share_one_heap};
pub use mounts::Mounts;
pub use network::is_on_network;
pub use poll::{Pollable, wait_for_any, wait_for_input};
pub use process_group::{ProcessGroup, close_inherited_files, lower_priority, spawn_detached};
pub use socket::{Connection, PrivateListener, fits_a_socket};
pub use stamp::{FileStamp, FileType};
pub use temp_folder::{TempFolder, clear_abandoned};
pub use tls::{install_tls_provider, tls_provider};
pub use volume::is_mount_point;

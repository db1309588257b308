//! All that differs between Unix systems. Internal to Belay: this interface can change in any release.

#[cfg(not(unix))]
compile_error!("Belay needs a Unix system; on Windows, use WSL");

mod files;
mod heap;
mod mounts;
mod network;
pub mod processes;
mod sync;
mod temp_folder;
mod tls;
mod watchdog;

pub use files::{list, marker, set_marker};
pub use heap::grow_heap_in_large_steps;
pub use mounts::Mounts;
pub use network::is_on_network;
pub use sync::{sync_file_system, sync_paths};
pub use temp_folder::{TempFolder, clear_abandoned};
pub use tls::{install_tls_provider, tls_provider};
pub use watchdog::Watchdog;

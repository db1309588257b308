//! `init`, `uninstall` and `doctor`.

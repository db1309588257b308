//! GitHub and Gitea behind one interface.
//!
//! Internal to Belay: this interface can change in any release.

mod address;
mod api;
mod client;
mod error;
mod forge;
mod model;

pub use address::{Endpoint, RepoName};
pub use error::{Error, Result};
pub use forge::{Forge, Since};
pub use model::*;

/// Creates a client without making a request. Replies are cached below `cache`, for each token.
pub fn connect(
    endpoint: &Endpoint,
    repo: &RepoName,
    cache: Option<&std::path::Path>,
) -> std::sync::Arc<dyn Forge> {
    std::sync::Arc::new(client::Client::new(endpoint, repo, cache))
}

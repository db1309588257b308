//! Where a remote is, and the client that reaches it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use url::Url;

use super::error::{Fault, RemoteError, Service};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The time allowed for one object, on a slow connection.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
const READ_TIMEOUT: Duration = Duration::from_secs(120);
const RETRIES: usize = 3;

/// The location of a remote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Folder(PathBuf),
    S3 { bucket: String, prefix: String },
}

/// The endpoint and credentials for S3. No AWS profile or metadata service is ever tried.
#[derive(Default)]
pub struct S3Access {
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub key_id: String,
    pub secret: String,
    pub token: Option<String>,
}

fn invalid(message: String) -> RemoteError {
    RemoteError::new(Service::Objects, Fault::Settings, message)
}

impl Address {
    /// Parses a path, a `file://` URL or an `s3://` URL. A relative path starts at `dir`.
    pub fn parse(text: &str, dir: &Path) -> Result<Self, RemoteError> {
        if !text.contains("://") {
            return Ok(Self::Folder(dir.join(text)));
        }
        // The text is not repeated, since it may have a password in it.
        let wrong = || {
            invalid(
                "a remote is a folder, a file:// URL or s3://BUCKET/PREFIX, without credentials"
                    .to_owned(),
            )
        };
        let url = Url::parse(text).map_err(|_| wrong())?;
        let is_plain = url.username().is_empty()
            && url.password().is_none()
            && url.port().is_none()
            && url.query().is_none();
        match (url.scheme(), url.host_str()) {
            ("file", _) => url.to_file_path().map(Self::Folder).map_err(|()| wrong()),
            ("s3", Some(bucket)) if is_plain => Ok(Self::S3 {
                bucket: bucket.to_owned(),
                prefix: object_store::path::Path::from_url_path(url.path())
                    .map_err(|_| wrong())?
                    .into(),
            }),
            _ => Err(wrong()),
        }
    }

    /// Builds the client, and a label for messages that also identifies the remote.
    pub(super) fn client(
        &self,
        access: S3Access,
    ) -> Result<(String, Box<dyn ObjectStore>), RemoteError> {
        match self {
            Self::Folder(path) => folder(path),
            Self::S3 { bucket, prefix } => s3(bucket, prefix, access),
        }
    }
}

/// Opens a folder as a remote. A missing one is not created: it may be an unmounted drive.
fn folder(path: &Path) -> Result<(String, Box<dyn ObjectStore>), RemoteError> {
    let missing = || {
        let message = format!("there is no folder {}", path.display());
        RemoteError::new(Service::Objects, Fault::Unreachable, message)
    };
    let root = path
        .canonicalize()
        .ok()
        .filter(|root| root.is_dir())
        .ok_or_else(missing)?;
    let client = LocalFileSystem::new_with_prefix(&root).map_err(|_| missing())?;
    Ok((
        root.display().to_string(),
        Box::new(client.with_fsync(true)),
    ))
}

fn s3(
    bucket: &str,
    prefix: &str,
    access: S3Access,
) -> Result<(String, Box<dyn ObjectStore>), RemoteError> {
    let mut label = format!("s3://{bucket}/{prefix}")
        .trim_end_matches('/')
        .to_owned();
    let header_values = [
        Some(bucket),
        Some(&access.key_id),
        access.token.as_deref(),
        access.region.as_deref(),
    ];
    // The client would panic on a header that it cannot make.
    if !header_values
        .into_iter()
        .flatten()
        .all(|word| word.bytes().all(|byte| byte.is_ascii_graphic()))
    {
        return Err(invalid(format!(
            "the key, token or region for {label} has a space or a character that is not ASCII"
        )));
    }
    let is_name = |word: &str| {
        word.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
    };
    if !is_name(bucket) || !access.region.as_deref().is_none_or(is_name) {
        return Err(invalid(format!(
            "the bucket or region of {label} is no valid name"
        )));
    }
    belay_platform::install_tls_provider();
    let options = ClientOptions::new()
        .with_connect_timeout(CONNECT_TIMEOUT)
        .with_read_timeout(READ_TIMEOUT)
        .with_timeout(REQUEST_TIMEOUT);
    let mut builder = AmazonS3Builder::new()
        .with_client_options(options)
        .with_retry(RetryConfig {
            max_retries: RETRIES,
            ..RetryConfig::default()
        })
        .with_bucket_name(bucket)
        .with_access_key_id(access.key_id)
        .with_secret_access_key(access.secret);
    if let Some(endpoint) = access.endpoint {
        let url = Url::parse(&endpoint).ok().filter(|url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
        });
        let url = url.ok_or_else(|| {
            invalid(format!(
                "the endpoint of {label} is no http:// or https:// URL without credentials"
            ))
        })?;
        let endpoint = url.as_str().trim_end_matches('/');
        label = format!("{label} at {endpoint}");
        builder = builder
            .with_allow_http(url.scheme() == "http")
            .with_endpoint(endpoint);
    }
    if let Some(region) = access.region {
        builder = builder.with_region(region);
    }
    if let Some(token) = access.token {
        builder = builder.with_token(token);
    }
    let client = builder
        .build()
        .map_err(|error| invalid(format!("{label}: {error}")))?;
    let prefix =
        object_store::path::Path::parse(prefix).map_err(|error| invalid(error.to_string()))?;
    Ok((label, Box::new(PrefixStore::new(client, prefix))))
}

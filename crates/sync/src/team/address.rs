//! A PostgreSQL URL, and how the connection to it is protected.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Result;
use crate::bucket::error::{Fault, RemoteError, Service, root_cause};

const DEFAULT_PORT: u16 = 5432;

pub(super) struct Address {
    /// The address for messages, without the password.
    pub label: String,
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

fn invalid(cause: impl std::fmt::Display) -> RemoteError {
    RemoteError::new(
        Service::Database,
        Fault::Settings,
        format!("the team's URL cannot be used: {cause}"),
    )
}

impl Address {
    /// Parses the URL. A remote host needs TLS unless the URL disables it; TLS is always verified.
    pub fn parse(url: &str, password: Option<&str>) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(invalid("it does not start with postgres://"));
        }
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        let mut mode = None;
        let mut root_cert = None;
        let mut others = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match url::form_urlencoded::parse(pair.as_bytes()).next() {
                Some((name, value)) if name == "sslmode" => mode = Some(value),
                Some((name, value)) if name == "sslrootcert" => {
                    root_cert = Some(value).filter(|value| value != "system")
                }
                _ => others.push(pair),
            }
        }
        let mut config: Config = format!("{place}?{}", others.join("&"))
            .parse()
            .map_err(|error| invalid(root_cause(&error)))?;
        let is_local = config
            .get_hostaddrs()
            .iter()
            .all(|address| address.is_loopback())
            && config.get_hosts().iter().all(is_this_machine);
        let uses_tls = match mode.as_deref() {
            Some("disable") => false,
            None | Some("allow" | "prefer") => !is_local || root_cert.is_some(),
            Some("require" | "verify-ca" | "verify-full") => true,
            Some(other) => return Err(invalid(format_args!("there is no sslmode {other}"))),
        };
        config
            .ssl_mode(if uses_tls {
                SslMode::Require
            } else {
                SslMode::Disable
            })
            .application_name("belay");
        if let Some(password) = password {
            config.password(password);
        }
        let host = match config
            .get_hosts()
            .first()
            .ok_or_else(|| invalid("it names no host"))?
        {
            Host::Tcp(name) => format!(
                "{name}:{}",
                config.get_ports().first().unwrap_or(&DEFAULT_PORT)
            ),
            Host::Unix(path) => path.display().to_string(),
        };
        Ok(Self {
            label: format!(
                "postgres://{host}/{}",
                config.get_dbname().unwrap_or_default()
            ),
            tls: MakeRustlsConnect::new(tls(uses_tls, root_cert.as_deref().map(Path::new))?),
            config,
        })
    }
}

fn is_this_machine(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost"
                || name
                    .parse::<std::net::IpAddr>()
                    .is_ok_and(|address| address.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

fn tls(is_used: bool, root_cert: Option<&Path>) -> Result<ClientConfig> {
    let provider = Arc::new(belay_platform::tls_provider());
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(invalid)?;
    let mut roots = RootCertStore::empty();
    match root_cert {
        _ if !is_used => {}
        None => {
            return Ok(builder
                .with_platform_verifier()
                .map_err(invalid)?
                .with_no_client_auth());
        }
        Some(path) => {
            let unreadable = |cause: &dyn std::fmt::Display| {
                invalid(format_args!("{}: {cause}", path.display()))
            };
            let found = CertificateDer::pem_file_iter(path).map_err(|error| unreadable(&error))?;
            if roots.add_parsable_certificates(found.flatten()).0 == 0 {
                return Err(unreadable(&"it holds no certificate in PEM form"));
            }
        }
    }
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_reached_without_tls_unasked() {
        for (url, mode) in [
            ("postgres://u@127.0.0.1/db", SslMode::Disable),
            (
                "postgres://u@db.invalid/db?sslmode=disable",
                SslMode::Disable,
            ),
            (
                "postgres://u@localhost/db?sslmode=verify-full",
                SslMode::Require,
            ),
            (
                "postgres://u@db.invalid/db?sslmode=prefer&connect_timeout=3",
                SslMode::Require,
            ),
            ("postgres://u@localhost,db.invalid/db", SslMode::Require),
        ] {
            assert_eq!(
                Address::parse(url, None).unwrap().config.get_ssl_mode(),
                mode,
                "{url}"
            );
        }
    }
}

//! The cryptography behind every TLS connection.

use rustls::crypto::CryptoProvider;

/// The cryptography provider for rustls.
#[expect(
    deprecated,
    reason = "`ring` lacks post-quantum key exchange, but builds in a fraction of the time of AWS-LC"
)]
pub fn tls_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Makes [`tls_provider`] the process's default. Call it before making an HTTP client.
pub fn install_tls_provider() {
    // It fails only if one is installed already.
    let _ = tls_provider().install_default();
}

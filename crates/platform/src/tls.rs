//! The cryptography behind every TLS connection.

use rustls::crypto::CryptoProvider;

#[expect(
    deprecated,
    reason = "`ring` lacks post-quantum key exchange, but builds in a fraction of the time of AWS-LC"
)]
pub fn tls_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Call before making an HTTP client, which takes the process's provider.
pub fn install_tls_provider() {
    // It fails only if one is installed already.
    let _ = tls_provider().install_default();
}

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};

use crate::{AtPath, Error, Progress, write_whole};

const MOST_BYTES: u64 = 16 << 30;

/// Saves `url` at `path`, whole or not at all. Returns false if the server does not offer it.
pub fn download_if_present(url: &str, path: &Path, progress: &dyn Progress) -> Result<bool, Error> {
    let fail = |cause: &dyn std::fmt::Display| Error::Download {
        url: url.into(),
        cause: cause.to_string(),
    };
    #[allow(
        deprecated,
        reason = "the default provider is far slower to build, and the files are public"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider.into());
    let config = ureq::Agent::config_builder()
        .tls_config(tls.root_certs(RootCerts::PlatformVerifier).build())
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_per_read(Some(Duration::from_secs(300)));
    let body = match config.build().new_agent().get(url).call() {
        Ok(response) => response.into_body(),
        Err(ureq::Error::StatusCode(401 | 403 | 404)) => return Ok(false),
        Err(error) => return Err(fail(&error)),
    };
    let label = format!("downloading {}", path.file_name().unwrap_or_default().display());
    let task = progress.start(&label, body.content_length().unwrap_or(0));
    let mut body = body.into_with_config().limit(MOST_BYTES).reader();
    write_whole(path, |file| {
        let mut buffer = vec![0; 1 << 16];
        while let read @ 1.. = body.read(&mut buffer).map_err(|error| fail(&error))? {
            file.write_all(&buffer[..read]).at(path)?;
            task.advance(read as u64);
        }
        Ok(true)
    })
}

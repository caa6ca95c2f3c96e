//! Downloads one file.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use ureq::Proxy;
use ureq::config::RedirectAuthHeaders;
use ureq::tls::{RootCerts, TlsConfig};

use crate::{AtPath, Error, Progress, write_whole};

const MOST_BYTES: u64 = 16 << 30;
/// The pause before each further attempt.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(3)];

/// Saves `url` at `path`, whole or not at all. A broken connection or a busy server is tried again.
///
/// A `token` goes to that host alone, and not to another that it redirects to.
pub fn download(
    url: &str,
    token: Option<&str>,
    path: &Path,
    progress: &dyn Progress,
) -> Result<(), Error> {
    for pause in PAUSES {
        match attempt(url, token, path, progress) {
            Err(Error::Download { .. } | Error::Refused { status: 408 | 429 | 500.., .. }) => {
                std::thread::sleep(pause);
            }
            outcome => return outcome,
        }
    }
    attempt(url, token, path, progress)
}

fn attempt(
    url: &str,
    token: Option<&str>,
    path: &Path,
    progress: &dyn Progress,
) -> Result<(), Error> {
    let fail = |cause: &dyn std::fmt::Display| Error::Download {
        url: url.into(),
        cause: cause.to_string(),
    };
    #[allow(deprecated, reason = "the default provider is far slower to build")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider.into());
    let config = ureq::Agent::config_builder()
        .tls_config(tls.root_certs(RootCerts::PlatformVerifier).build())
        .proxy(proxy_for(url))
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_per_read(Some(Duration::from_secs(300)));
    let mut request = config.build().new_agent().get(url);
    if let Some(token) = token {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let body = match request.call() {
        Ok(response) => response.into_body(),
        Err(ureq::Error::StatusCode(status)) => {
            return Err(Error::Refused { url: url.into(), status });
        }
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
        Ok(())
    })
}

/// The library puts `all_proxy` first, where other programs prefer the variable for the scheme.
fn proxy_for(url: &str) -> Option<Proxy> {
    let general = Proxy::try_from_env()?;
    let own = if url.starts_with("https") { "https_proxy" } else { "http_proxy" };
    let names = [own, "https_proxy"].map(|name| [name.to_owned(), name.to_uppercase()]);
    let mut set = names.iter().flatten().filter_map(|name| std::env::var(name).ok());
    let is_exempt = url.parse().is_ok_and(|uri| general.is_no_proxy(&uri));
    set.find_map(|address| Proxy::new(&address).ok()).filter(|_| !is_exempt).or(Some(general))
}

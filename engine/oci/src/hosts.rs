//! Which hosts may be reached, and which are reached without TLS.

use std::net::IpAddr;

use reqwest::Url;

use crate::Error;

/// The hosts that a [`Client`](crate::Client) may reach. An empty list allows none.
#[derive(Clone, Debug, Default)]
pub struct AllowList {
    /// In lower case.
    entries: Vec<String>,
    /// The flag to name in an error, if it is not `--allow-host`.
    flag: Option<&'static str>,
}

impl AllowList {
    /// Each entry is `host` or `*.domain`, with an optional `:port`. With no port, any is allowed.
    pub fn new(entries: impl IntoIterator<Item = impl AsRef<str>>) -> AllowList {
        let entries = entries.into_iter().map(|entry| entry.as_ref().to_ascii_lowercase());
        AllowList { entries: entries.collect(), flag: None }
    }

    pub(crate) fn set_by(self, flag: &'static str) -> AllowList {
        AllowList { flag: Some(flag), ..self }
    }

    pub(crate) fn check(&self, url: &Url) -> Result<(), Error> {
        let (host, port) =
            url.host_str().zip(url.port_or_known_default()).ok_or(Error::UnsupportedScheme)?;
        let with_port = format!("{host}:{port}");
        if self.entries.iter().any(|entry| covers(entry, host) || covers(entry, &with_port)) {
            Ok(())
        } else {
            Err(Error::HostNotAllowed {
                host: host.to_owned(),
                port,
                flag: self.flag.unwrap_or("--allow-host"),
            })
        }
    }
}

fn covers(entry: &str, host: &str) -> bool {
    match entry.strip_prefix('*') {
        Some(domain) => domain.starts_with('.') && host.ends_with(domain),
        None => entry == host,
    }
}

/// Whether `registry`, a host with an optional port, is `localhost`, in `127.0.0.0/8`, or `[::1]`.
pub(crate) fn is_loopback(registry: &str) -> bool {
    let host = match registry.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => registry.split(':').next(),
    };
    host.is_some_and(|host| {
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::request::parse_url;

    #[test]
    fn only_loopback_goes_without_tls() {
        for registry in ["localhost", "localhost:5000", "127.0.0.1:5000", "127.0.0.2", "[::1]:50"] {
            assert!(is_loopback(registry), "{registry}");
        }
        for registry in ["localhost.example", "127.0.0.1.example:5000", "192.0.2.1", "[::2]"] {
            assert!(!is_loopback(registry), "{registry}");
        }
    }

    #[test]
    fn the_list_matches_whole_names() {
        let list = AllowList::new(["API.example", "*.corp.example", "ports.example:8443", "*"]);
        let check = |url| parse_url(url).and_then(|url| list.check(&url));
        for url in [
            "https://api.example/x",
            "http://Api.Example:81",
            "https://a.b.corp.example",
            "https://ports.example:8443",
        ] {
            assert!(check(url).is_ok(), "{url}");
        }
        for (url, reason) in [
            ("https://api.example.other.example", "api.example.other.example:443 is not among"),
            ("https://api.example@other.example", "other.example:443 is not among"),
            ("https://notcorp.example", "notcorp.example:443 is not among"),
            ("https://ports.example", "ports.example:443 is not among"),
            ("ftp://api.example", "the URL must start with"),
            ("api.example", "the URL must start with"),
            ("https://api.example/a b", "the URL is malformed"),
            ("https://api.example\\@other.example", "the URL is malformed"),
            ("http://0xc0.0.2.1", "the URL is malformed"),
        ] {
            let error = check(url).unwrap_err().to_string();
            assert!(error.starts_with(reason), "{url}: {error}");
        }
    }
}

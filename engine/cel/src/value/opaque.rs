//! Values of the libraries' own types.

use std::fmt;
use std::net::IpAddr;

use super::unknown::Unknown;
use crate::library::kyverno::{image, lookups};
use crate::library::{authorizer, formats, network, quantity, semver, url};

/// A value that only its library's functions can look into.
#[derive(Clone, Copy, Debug)]
pub struct Opaque<'a>(pub(crate) Inner<'a>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Inner<'a> {
    Authorizer(authorizer::AuthorizerValue<'a>),
    Quantity(celgate_types::Quantity<'a>),
    /// A quantity from `add` or `sub` in kube-apiserver, where nothing can be compared with it.
    IncomparableSum(celgate_types::Quantity<'a>),
    Url(&'a url::Url<'a>),
    Ip(IpAddr),
    Cidr(network::Cidr),
    Version(&'a semver::Version<'a>),
    Format(&'static formats::Format),
    Image(&'a image::Image<'a>),
    /// An API version and a plural.
    Resource(&'a str, &'a str),
    /// The certificates that the HTTP client trusts.
    HttpClient(&'a str),
    Unknown(Unknown<'a>),
}

impl Opaque<'_> {
    pub(crate) fn type_name(&self) -> &'static str {
        match &self.0 {
            Inner::Authorizer(stage) => stage.type_name(),
            Inner::Quantity(_) | Inner::IncomparableSum(_) => quantity::NAME,
            Inner::Url(_) => url::NAME,
            Inner::Ip(_) => network::IP_NAME,
            Inner::Cidr(_) => network::CIDR_NAME,
            Inner::Version(_) => semver::NAME,
            Inner::Format(_) => formats::NAME,
            Inner::Image(_) => image::NAME,
            Inner::Resource(..) => lookups::RESOURCE_NAME,
            Inner::HttpClient(_) => lookups::CLIENT_NAME,
            Inner::Unknown(_) => "unknown",
        }
    }

    pub(crate) fn equals(&self, other: &Opaque<'_>) -> bool {
        match (&self.0, &other.0) {
            (Inner::Quantity(left) | Inner::IncomparableSum(left), Inner::Quantity(right)) => {
                left.compare(*right).is_eq()
            }
            (Inner::Url(left), Inner::Url(right)) => left.text == right.text,
            (Inner::Ip(left), Inner::Ip(right)) => left == right,
            (Inner::Cidr(left), Inner::Cidr(right)) => left == right,
            (Inner::Version(left), Inner::Version(right)) => left.compare(right).is_eq(),
            (Inner::Format(left), Inner::Format(right)) => left.function == right.function,
            (Inner::Image(left), Inner::Image(right)) => left == right,
            (Inner::Resource(version, plural), Inner::Resource(other_version, other_plural)) => {
                (version, plural) == (other_version, other_plural)
            }
            _ => false,
        }
    }

    /// The work that comparing this value may take.
    pub(crate) fn comparison_work(&self) -> usize {
        match &self.0 {
            Inner::Quantity(quantity) | Inner::IncomparableSum(quantity) => {
                quantity.arena_digits() / 32
            }
            Inner::Url(url) => url.text.len() / 32,
            Inner::Version(version) => version.text.len(),
            _ => 0,
        }
    }
}

/// The text that stands for the value in JSON output.
impl fmt::Display for Opaque<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Inner::Authorizer(_) | Inner::HttpClient(_) => formatter.write_str(self.type_name()),
            Inner::Quantity(quantity) | Inner::IncomparableSum(quantity) => quantity.fmt(formatter),
            Inner::Url(url) => formatter.write_str(url.text),
            Inner::Ip(address) => address.fmt(formatter),
            Inner::Cidr(range) => range.fmt(formatter),
            Inner::Version(version) => formatter.write_str(version.text),
            Inner::Format(format) => formatter.write_str(format.function),
            Inner::Image(image) => image.fmt(formatter),
            Inner::Resource(api_version, plural) => write!(formatter, "{api_version}/{plural}"),
            Inner::Unknown(_) => formatter.write_str("[unknown]"),
        }
    }
}

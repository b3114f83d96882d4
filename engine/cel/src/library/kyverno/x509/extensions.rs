//! The fields that come from extensions.

use std::collections::BTreeMap;
use std::net::IpAddr;

use x509_parser::cri_attributes::ParsedCriAttribute;
use x509_parser::extensions::{
    DistributionPointName, ExtendedKeyUsage, GeneralName, GeneralSubtree, ParsedExtension,
    X509Extension,
};
use x509_parser::oid_registry::{
    OID_PKIX_ACCESS_DESCRIPTOR_CA_ISSUERS, OID_PKIX_ACCESS_DESCRIPTOR_OCSP,
};
use x509_parser::prelude::X509CertificationRequestInfo;

use super::{FieldBuilder, Fields, decode_error};
use crate::{Error, Value};

const ALTERNATIVE_NAMES: [&str; 3] = ["DNSNames", "EmailAddresses", "IPAddresses"];
const PERMITTED: [&str; 4] =
    ["PermittedDNSDomains", "PermittedEmailAddresses", "PermittedIPRanges", "PermittedURIDomains"];
const EXCLUDED: [&str; 4] =
    ["ExcludedDNSDomains", "ExcludedEmailAddresses", "ExcludedIPRanges", "ExcludedURIDomains"];
const OTHER_LISTS: [&str; 5] = [
    "ExtKeyUsage",
    "OCSPServer",
    "IssuingCertificateURL",
    "CRLDistributionPoints",
    "PolicyIdentifiers",
];

/// The members of the fields that are lists.
type Lists<'a> = BTreeMap<&'static str, Vec<Value<'a>>>;

impl<'a> FieldBuilder<'a> {
    pub(super) fn of_request(
        self,
        info: &X509CertificationRequestInfo<'_>,
    ) -> Result<Fields<'a>, Error> {
        let requested =
            info.iter_attributes().find_map(|attribute| match attribute.parsed_attribute() {
                ParsedCriAttribute::ExtensionRequest(request) => Some(&request.extensions[..]),
                _ => None,
            });
        self.lists(requested.unwrap_or_default(), &ALTERNATIVE_NAMES)
    }

    pub(super) fn of_certificate(
        self,
        extensions: &[X509Extension<'_>],
    ) -> Result<Fields<'a>, Error> {
        let mut constraints = None;
        let mut usage = 0;
        let mut authority = None;
        let mut is_critical = false;
        for extension in extensions {
            match extension.parsed_extension() {
                ParsedExtension::BasicConstraints(found) => constraints = Some(found),
                ParsedExtension::KeyUsage(found) => usage = found.flags,
                ParsedExtension::AuthorityKeyIdentifier(found) => {
                    authority = found.key_identifier.as_ref()
                }
                ParsedExtension::NameConstraints(_) => is_critical = extension.critical,
                _ => {}
            }
        }
        let path_length =
            constraints.map(|found| found.path_len_constraint.map_or(-1.0, f64::from));
        let fields = vec![
            ("KeyUsage", Value::Double(usage.into())),
            ("BasicConstraintsValid", Value::Bool(constraints.is_some())),
            ("IsCA", Value::Bool(constraints.is_some_and(|found| found.ca))),
            ("MaxPathLen", Value::Double(path_length.unwrap_or(0.0))),
            ("MaxPathLenZero", Value::Bool(path_length == Some(0.0))),
            ("AuthorityKeyId", authority.map_or(Value::Null, |id| self.base64(id.0))),
            ("PermittedDNSDomainsCritical", Value::Bool(is_critical)),
        ];
        let names = [&ALTERNATIVE_NAMES[..], &PERMITTED, &EXCLUDED, &OTHER_LISTS].concat();
        Ok([fields, self.lists(extensions, &names)?].concat())
    }

    /// The extensions as they are, and the lists called `names`.
    fn lists(
        self,
        extensions: &[X509Extension<'_>],
        names: &[&'static str],
    ) -> Result<Fields<'a>, Error> {
        let mut lists = Lists::new();
        for extension in extensions {
            if extension.parsed_extension().error().is_some() {
                return Err(decode_error("malformed extension"));
            }
            for (name, value) in self.members(extension.parsed_extension()) {
                lists.entry(name).or_default().push(value);
            }
            lists.entry("Extensions").or_default().push(self.map([
                ("Id", self.oid(&extension.oid)),
                ("Critical", Value::Bool(extension.critical)),
                ("Value", self.base64(extension.value)),
            ]));
        }
        let names = names.iter().chain(&["Extensions", "ExtraExtensions"]);
        Ok(names.map(|name| (*name, self.list(lists.remove(name).unwrap_or_default()))).collect())
    }

    /// What one extension adds to which list.
    fn members(self, extension: &ParsedExtension<'_>) -> Fields<'a> {
        let subtrees = |trees: &Option<Vec<GeneralSubtree<'_>>>, fields: &[&'static str]| {
            Vec::from_iter(
                trees.iter().flatten().filter_map(|tree| self.sorted(&tree.base, fields)),
            )
        };
        let address = |field: &'static str, name: &GeneralName<'_>| match name {
            GeneralName::URI(address) => Some((field, self.text(address))),
            _ => None,
        };
        match extension {
            ParsedExtension::SubjectAlternativeName(found) => found
                .general_names
                .iter()
                .filter_map(|name| self.sorted(name, &ALTERNATIVE_NAMES))
                .collect(),
            ParsedExtension::NameConstraints(found) => [
                subtrees(&found.permitted_subtrees, &PERMITTED),
                subtrees(&found.excluded_subtrees, &EXCLUDED),
            ]
            .concat(),
            ParsedExtension::ExtendedKeyUsage(found) => {
                usages(found).map(|usage| ("ExtKeyUsage", usage)).collect()
            }
            ParsedExtension::CertificatePolicies(found) => found
                .iter()
                .map(|policy| ("PolicyIdentifiers", self.oid(&policy.policy_id)))
                .collect(),
            ParsedExtension::AuthorityInfoAccess(found) => {
                Vec::from_iter(found.iter().filter_map(|access| match &access.access_method {
                    method if *method == OID_PKIX_ACCESS_DESCRIPTOR_OCSP => {
                        address("OCSPServer", &access.access_location)
                    }
                    method if *method == OID_PKIX_ACCESS_DESCRIPTOR_CA_ISSUERS => {
                        address("IssuingCertificateURL", &access.access_location)
                    }
                    _ => None,
                }))
            }
            ParsedExtension::CRLDistributionPoints(found) => {
                let names = found.iter().flat_map(|point| match &point.distribution_point {
                    Some(DistributionPointName::FullName(names)) => &names[..],
                    _ => &[],
                });
                names.filter_map(|name| address("CRLDistributionPoints", name)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A name with its field, out of those for DNS names, mail addresses, IPs and URIs.
    fn sorted(
        self,
        name: &GeneralName<'_>,
        fields: &[&'static str],
    ) -> Option<(&'static str, Value<'a>)> {
        let (position, value) = match *name {
            GeneralName::DNSName(text) => (0, self.text(text)),
            GeneralName::RFC822Name(text) => (1, self.text(text)),
            GeneralName::IPAddress(bytes) if matches!(bytes.len(), 4 | 16) => (2, self.ip(bytes)?),
            GeneralName::IPAddress(bytes) => {
                let (address, mask) = bytes.split_at(bytes.len() / 2);
                (2, self.map([("IP", self.ip(address)?), ("Mask", self.base64(mask))]))
            }
            GeneralName::URI(text) => (3, self.text(text)),
            _ => return None,
        };
        Some((fields.get(position)?, value))
    }

    fn ip(self, bytes: &[u8]) -> Option<Value<'a>> {
        let short = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
        let address = short.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()?;
        Some(self.text(&address.to_canonical().to_string()))
    }
}

/// Go's numbers for the common uses.
fn usages<'a>(found: &ExtendedKeyUsage<'_>) -> impl Iterator<Item = Value<'a>> {
    let uses = [
        (found.any, 0.0),
        (found.server_auth, 1.0),
        (found.client_auth, 2.0),
        (found.code_signing, 3.0),
        (found.email_protection, 4.0),
        (found.time_stamping, 8.0),
        (found.ocsp_signing, 9.0),
    ];
    uses.into_iter().filter(|(is_set, _)| *is_set).map(|(_, number)| Value::Double(number))
}

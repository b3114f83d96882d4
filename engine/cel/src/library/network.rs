//! IP addresses and CIDR ranges.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::cost::{size_of_argument, tenth};
use super::{Cost, Folding, Library, Native, conversions, is_plain_number, only_text};
use crate::run::{Frame, Outcome};
use crate::value::Inner;
use crate::{Error, Opaque, Type, Value};

pub(crate) const IP_NAME: &str = "net.IP";
pub(crate) const CIDR_NAME: &str = "net.CIDR";
const IP: Type = Type::Opaque(IP_NAME);
const CIDR: Type = Type::Opaque(CIDR_NAME);

/// A range as it was written: the address may have bits set past the prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cidr {
    address: IpAddr,
    pub(super) prefix_length: u32,
}

impl Cidr {
    fn masked(self) -> Cidr {
        let mask = !u128::MAX.unbounded_shr(self.prefix_length);
        let address = match self.address {
            IpAddr::V4(address) => (address & Ipv4Addr::from_bits((mask >> 96) as u32)).into(),
            IpAddr::V6(address) => (address & Ipv6Addr::from_bits(mask)).into(),
        };
        Cidr { address, ..self }
    }

    fn contains(self, address: IpAddr) -> bool {
        Cidr { address, ..self }.masked() == self.masked()
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.address, self.prefix_length)
    }
}

pub(super) fn declare(library: &mut Library) {
    use Type::{Bool, Int, String};
    library
        .function("ip", [String], IP, |frame, arguments| {
            Ok(frame.opaque(Inner::Ip(read_ip(only_text(arguments)?)?)))
        })
        .cost(Cost::SCAN)
        .folding(Folding::Constructor);
    library
        .function("isIP", [String], Bool, |_, arguments| {
            Ok(Value::Bool(read_ip(only_text(arguments)?).is_ok()))
        })
        .cost(Cost::SCAN);
    library.function("ip.isCanonical", [String], Bool, is_canonical).cost(Cost::DOUBLE_SCAN);
    library.function("string", [IP], String, conversions::string);
    library.method("family", [IP], Int, |_, arguments| {
        Ok(Value::Int(if only_ip(arguments)?.is_ipv4() { 4 } else { 6 }))
    });
    let tests: [(_, Native); 5] = [
        ("isUnspecified", |_, a| Ok(Value::Bool(only_ip(a)?.is_unspecified()))),
        ("isLoopback", |_, a| Ok(Value::Bool(only_ip(a)?.is_loopback()))),
        ("isLinkLocalMulticast", |_, a| Ok(Value::Bool(is_link_local_multicast(only_ip(a)?)))),
        ("isLinkLocalUnicast", |_, a| Ok(Value::Bool(is_link_local_unicast(only_ip(a)?)))),
        ("isGlobalUnicast", |_, a| Ok(Value::Bool(is_global_unicast(only_ip(a)?)))),
    ];
    for (name, native) in tests {
        library.method(name, [IP], Bool, native);
    }
    declare_cidr(library);
}

fn declare_cidr(library: &mut Library) {
    use Type::{Bool, Int, String};
    library
        .function("cidr", [String], CIDR, |frame, arguments| {
            Ok(frame.opaque(Inner::Cidr(read_cidr(only_text(arguments)?)?)))
        })
        .cost(Cost::SCAN)
        .folding(Folding::Constructor);
    library
        .function("isCIDR", [String], Bool, |_, arguments| {
            Ok(Value::Bool(read_cidr(only_text(arguments)?).is_ok()))
        })
        .cost(Cost::SCAN);
    library.function("string", [CIDR], String, conversions::string);
    library.method("ip", [CIDR], IP, |frame, arguments| {
        Ok(frame.opaque(Inner::Ip(only_cidr(arguments)?.address)))
    });
    library.method("masked", [CIDR], CIDR, |frame, arguments| {
        Ok(frame.opaque(Inner::Cidr(only_cidr(arguments)?.masked())))
    });
    library.method("prefixLength", [CIDR], Int, |_, arguments| {
        Ok(Value::Int(only_cidr(arguments)?.prefix_length.into()))
    });
    // With a `dyn` argument the first cost applies, which leaves out reading the string.
    library.method("containsIP", [CIDR, IP], Bool, contains_ip).cost(Cost::Formula(ip_cost));
    library
        .method("containsIP", [CIDR, String], Bool, contains_ip)
        .cost(Cost::Formula(|a| ip_cost(a) + tenth(size_of_argument(a, 1))));
    library
        .method("containsCIDR", [CIDR, CIDR], Bool, contains_cidr)
        .cost(Cost::Formula(cidr_cost));
    library
        .method("containsCIDR", [CIDR, String], Bool, contains_cidr)
        .cost(Cost::Formula(|a| cidr_cost(a) + tenth(size_of_argument(a, 1))));
}

fn prefix_bytes(arguments: &[Value<'_>]) -> u64 {
    only_cidr(arguments.get(..1).unwrap_or_default())
        .map_or(1, |range| range.prefix_length.div_ceil(8).into())
}

fn ip_cost(arguments: &[Value<'_>]) -> u64 {
    tenth(2 * prefix_bytes(arguments))
}

fn cidr_cost(arguments: &[Value<'_>]) -> u64 {
    ip_cost(arguments) + tenth(prefix_bytes(arguments)) + 1
}

fn only_ip(arguments: &[Value<'_>]) -> Result<IpAddr, Error> {
    let [Value::Opaque(Opaque(Inner::Ip(address)))] = arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    Ok(*address)
}

fn only_cidr(arguments: &[Value<'_>]) -> Result<Cidr, Error> {
    let [Value::Opaque(Opaque(Inner::Cidr(range)))] = arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    Ok(*range)
}

/// No address or range is written longer, so a long text is refused unread.
const MAX_TEXT_LENGTH: usize = 64;

fn read_ip(text: &str) -> Result<IpAddr, Error> {
    match text.get(..text.len().min(MAX_TEXT_LENGTH)).map(str::parse) {
        Some(Ok(IpAddr::V6(address))) if address.to_ipv4_mapped().is_some() => {
            Err(Error::new("an IPv4-mapped IPv6 address is not allowed"))
        }
        Some(Ok(address)) => Ok(address),
        _ => Err(Error::new("IP Address parse error during conversion from string")),
    }
}

fn read_cidr(text: &str) -> Result<Cidr, Error> {
    let read = || {
        let (address, length) = (text.len() <= MAX_TEXT_LENGTH).then(|| text.split_once('/'))??;
        let address = read_ip(address).ok()?;
        let prefix_length = length.parse().ok().filter(|_| is_plain_number(length))?;
        (prefix_length <= if address.is_ipv4() { 32 } else { 128 })
            .then_some(Cidr { address, prefix_length })
    };
    read().ok_or_else(|| Error::new("network address parse error during conversion from string"))
}

fn is_canonical<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let text = only_text(arguments)?;
    Ok(Value::Bool(read_ip(text)?.to_string() == text))
}

fn is_link_local_multicast(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => matches!(address.octets(), [224, 0, 0, _]),
        IpAddr::V6(address) => address.segments()[0] & 0xff0f == 0xff02,
    }
}

fn is_link_local_unicast(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

/// As in Go, private addresses count as global.
fn is_global_unicast(address: IpAddr) -> bool {
    !(address.is_unspecified()
        || address.is_loopback()
        || address.is_multicast()
        || is_link_local_unicast(address)
        || address == Ipv4Addr::BROADCAST)
}

fn contains_ip<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [range, other] = *arguments else { return Err(Error::NO_OVERLOAD) };
    let range = only_cidr(&[range])?;
    Ok(Value::Bool(range.contains(other.as_str().map_or_else(|| only_ip(&[other]), read_ip)?)))
}

fn contains_cidr<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [range, other] = *arguments else { return Err(Error::NO_OVERLOAD) };
    let range = only_cidr(&[range])?;
    let other = other.as_str().map_or_else(|| only_cidr(&[other]), read_cidr)?;
    Ok(Value::Bool(range.prefix_length <= other.prefix_length && range.contains(other.address)))
}

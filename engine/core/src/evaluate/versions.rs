//! `matchPolicy: Equivalent`: a rule for one version of a resource also covers its other versions.

use celgate_cel::{Arena, Error, Map, Value};

use super::lookup_cache::LookupCache;
use crate::document::{at, join_api_version, text};
use crate::policy::Rule;
use crate::request::{AdmissionRequest, ResourceName};
use crate::schema::Kinds;

/// The only resource that two groups serve.
const EVENT_GROUPS: [&str; 2] = ["", "events.k8s.io"];
const AUTOSCALERS: &str = "horizontalpodautoscalers";

/// Who converts an object for a policy that lists another version than the requested one.
#[derive(Clone, Copy, Default)]
pub enum Conversion<'a> {
    /// The API server makes one call, so celgate converts as well as it can.
    #[default]
    ByCelgate,
    /// The API server makes one call with the requested version, and one for each other version that
    /// a policy lists. Each policy is evaluated only in the call that has its version.
    ByApiServer,
    /// As [`Conversion::ByApiServer`] for the policies with these names, to replay such a call.
    ByApiServerFor(&'a [String]),
}

impl Conversion<'_> {
    pub(super) fn is_by_api_server(self, policy: &str) -> bool {
        match self {
            Conversion::ByCelgate => false,
            Conversion::ByApiServer => true,
            Conversion::ByApiServerFor(policies) => policies.iter().any(|name| name == policy),
        }
    }
}

/// Another served form of the request's resource that `rule` covers.
pub(super) fn equivalent<'a, 'r: 'a>(
    rule: &'a Rule,
    admission: &AdmissionRequest<'r>,
    lookups: &LookupCache<'r>,
) -> Result<Option<ResourceName<'a>>, Error> {
    for other in alternatives(rule, admission) {
        if other == admission.requested || is_served(other, admission.resource, rule, lookups)? {
            return Ok(Some(other));
        }
    }
    Ok(None)
}

/// The other forms of the request's resource that `rule` covers, served or not.
pub(super) fn alternatives<'a, 'r: 'a>(
    rule: &'a Rule,
    admission: &AdmissionRequest<'r>,
) -> impl Iterator<Item = ResourceName<'a>> {
    let sent = admission.resource;
    let versions = rule
        .versions
        .iter()
        .filter(|version| *version != "*")
        .map(move |version| ResourceName { version, ..sent });
    let groups = EVENT_GROUPS
        .into_iter()
        .filter(move |_| sent.plural == "events" && EVENT_GROUPS.contains(&sent.group));
    let others = versions.chain(groups.map(move |group| ResourceName { group, ..sent }));
    others.filter(move |other| *other != sent && rule.covers(admission, *other))
}

fn is_served<'r>(
    other: ResourceName<'_>,
    sent: ResourceName<'_>,
    rule: &Rule,
    lookups: &LookupCache<'r>,
) -> Result<bool, Error> {
    let is_built_in = |name: ResourceName<'_>| {
        Kinds::default()
            .of_plural(&join_api_version(name.group, name.version), name.plural)
            .is_some()
    };
    let name = format!("{}.{}", sent.plural, sent.group);
    let unconverted = format!(
        "a policy for {} of {} sees the fields of {} unconverted",
        other.version,
        name.trim_end_matches('.'),
        sent.version
    );
    if is_built_in(sent) || is_built_in(other) {
        // Alpha and beta versions are off unless a cluster turns them on.
        let is_served = is_built_in(other) && !other.version.contains(['a', 'b']);
        if is_served && sent.plural != AUTOSCALERS {
            lookups.assume(unconverted);
        }
        return Ok(is_served);
    }
    match lookups.definition(sent) {
        Ok(Value::Null) => {
            // A rule that names the resource would hardly name a version that it does not have.
            let is_named = rule.resources.iter().any(|(plural, _)| plural == sent.plural);
            if is_named {
                lookups.assume(format!("no CRD is known, so {unconverted}"));
            }
            Ok(is_named)
        }
        Ok(definition) => {
            let versions = at(definition, &["spec", "versions"]).as_list().unwrap_or_default();
            let is_served = versions.iter().any(|version| {
                text(*version, "name") == other.version
                    && matches!(version.field("served"), Some(Value::Bool(true)))
            });
            if is_served && text(at(definition, &["spec", "conversion"]), "strategy") == "Webhook" {
                lookups.assume(unconverted);
            }
            Ok(is_served)
        }
        Err(error) => {
            Err(error.to_rule_error(format!("cannot look up the versions of {name}: {error}")))
        }
    }
}

/// The object in another version. As for a CRD without a conversion webhook, only `apiVersion`
/// changes, except in a HorizontalPodAutoscaler.
pub(super) fn convert<'a>(object: Value<'a>, to: ResourceName<'_>, arena: &'a Arena) -> Value<'a> {
    if matches!(text(object, "kind"), "" | "Scale") {
        return object;
    }
    let api_version = Value::String(arena.alloc_str(&join_api_version(to.group, to.version)));
    let object = with(object, "apiVersion", Some(api_version), arena);
    match (to.plural, object.field("spec")) {
        (AUTOSCALERS, Some(spec)) => {
            with(object, "spec", Some(autoscaler_spec(spec, to.version, arena)), arena)
        }
        _ => object,
    }
}

/// v1 has a field for the one metric that it knows, where v2 has a list.
fn autoscaler_spec<'a>(spec: Value<'a>, version: &str, arena: &'a Arena) -> Value<'a> {
    const CPU_TARGET: &str = "targetCPUUtilizationPercentage";
    if version == "v1" {
        let mut resources = at(spec, &["metrics"])
            .as_list()
            .unwrap_or_default()
            .iter()
            .map(|metric| at(*metric, &["resource"]));
        let target = resources.find_map(|resource| {
            at(resource, &["target"])
                .field("averageUtilization")
                .filter(|_| text(resource, "name") == "cpu")
        });
        let spec = with(with(spec, "metrics", None, arena), "behavior", None, arena);
        return with(spec, CPU_TARGET, target, arena);
    }
    let pair = |fields| Value::Map(Map::of_fields::<2>(arena, fields));
    let target = pair([
        ("type", Value::String("Utilization")),
        ("averageUtilization", spec.field(CPU_TARGET).unwrap_or(Value::Int(80))),
    ]);
    let metric = pair([
        ("type", Value::String("Resource")),
        ("resource", pair([("name", Value::String("cpu")), ("target", target)])),
    ]);
    with(
        with(spec, CPU_TARGET, None, arena),
        "metrics",
        Some(Value::List(arena.alloc([metric]))),
        arena,
    )
}

/// A copy of `map` with one field set, or with `None` removed.
fn with<'a>(map: Value<'a>, key: &'a str, value: Option<Value<'a>>, arena: &'a Arena) -> Value<'a> {
    let others = map
        .as_map()
        .unwrap_or_default()
        .entries()
        .iter()
        .copied()
        .filter(|entry| entry.0.as_str() != Some(key));
    Value::Map(Map::new(
        arena,
        &Vec::from_iter(others.chain(value.map(|value| (Value::String(key), value)))),
    ))
}

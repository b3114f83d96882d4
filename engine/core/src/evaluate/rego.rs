//! Rego as a validation: what it is given, its limits, and its violations as results.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use celgate_cel::internal::Secrecy;
use celgate_cel::{Arena, Error, Map, REDACTED, Value};
use celgate_types::names::matches_any;

use super::activation::Activation;
use super::existing::allows_existing;
use super::validation::{BindingEvaluator, MAX_MESSAGE_BYTES, truncate};
use crate::decision::RuleResult;
use crate::document::{at, text};
use crate::lookup::{Collection, LookupError, RegoCall, RegoError, RegoErrorKind};
use crate::policy::{Enforcement, InventoryKind, MissingNamespace, RegoCheck, Validation};
use crate::request::Operation;

/// As long as Gatekeeper's webhook has for a whole request.
const TIMEOUT: Duration = Duration::from_secs(3);
/// An evaluation that needs more waits for a permit, and starts again.
const MAX_BYTES_WITHOUT_PERMIT: usize = 4 << 20;
const MAX_BYTES: usize = 128 << 20;
const MAX_VIOLATIONS: usize = 100;

/// What one evaluation may read, before it is projected.
struct Inputs<'a> {
    review: Value<'a>,
    /// The objects of each of the check's kinds.
    inventory: Vec<(&'a InventoryKind, &'a [Value<'a>])>,
}

struct Violations {
    messages: Vec<String>,
    may_quote_secret: bool,
}

impl<'e> BindingEvaluator<'_, 'e> {
    /// One result for each violation.
    pub(super) fn rego_results<'a>(
        &mut self,
        activation: Activation<'a, '_>,
        validation: &Validation,
        check: &'a RegoCheck,
    ) -> Vec<RuleResult<'e>> {
        let outcome = self.violations(activation, check);
        self.note(|| match &outcome {
            Ok(found) => format!("violations in its Rego: {}", found.messages.len()),
            Err(error) => error.to_string(),
        });
        let failures = outcome.and_then(|Violations { messages, may_quote_secret }| {
            // A violation that is about the user is no older than the request.
            let may_be_old = !messages.is_empty() && !check.review.includes(&["userInfo"]);
            let existing = match may_be_old && allows_existing(activation, self.view)? {
                true => self.existing_violations(activation, check)?,
                false => BTreeSet::new(),
            };
            let (tolerated, new) = messages.into_iter().partition(|it| existing.contains(it));
            let results =
                [(new, false), (tolerated, true)].into_iter().flat_map(|(all, is_tolerated)| {
                    let shown = shown(all, may_quote_secret).into_iter();
                    shown.map(move |message| (message, is_tolerated))
                });
            Ok(results
                .map(|(text, is_tolerated)| self.failure(validation, text.into(), is_tolerated))
                .collect())
        });
        let actions = self.binding.actions;
        failures.unwrap_or_else(|error| match error.is_unknown() {
            true => vec![self.undetermined(&error, actions)],
            false => vec![self.validation_error(&error.to_string(), actions)],
        })
    }

    /// The messages for an update that changes nothing.
    fn existing_violations<'a>(
        &self,
        activation: Activation<'a, '_>,
        check: &'a RegoCheck,
    ) -> Result<BTreeSet<String>, Error> {
        let Some(before) = activation.of_old_object()? else { return Ok(BTreeSet::new()) };
        match self.violations(before, check) {
            Err(error) if error.is_unknown() => Err(error),
            outcome => Ok(outcome.into_iter().flat_map(|it| it.messages).collect()),
        }
    }

    /// The error is safe to show.
    fn violations<'a>(
        &self,
        activation: Activation<'a, '_>,
        check: &'a RegoCheck,
    ) -> Result<Violations, Error> {
        let inputs = Inputs::gather(activation, check)?;
        let is_secret = || !self.builder.options.keeps_secrets && inputs.hold_secret(check);
        let RegoError { kind, place, message } = match run(activation, check, &inputs)? {
            Ok(messages) => {
                return Ok(Violations {
                    may_quote_secret: !messages.is_empty() && is_secret(),
                    messages,
                });
            }
            Err(error) => error,
        };
        let cause = shown(vec![message], kind == RegoErrorKind::Invalid && is_secret()).concat();
        Err(Error::new(match place {
            Some((0, line)) => format!("line {line} of its Rego: {cause}"),
            Some((module, line)) => format!("line {line} of libs[{}]: {cause}", module - 1),
            None => format!("its Rego: {cause}"),
        }))
    }
}

/// Rego can encode a value in any way, so no part of a message is safe once it has read a Secret.
fn shown(mut messages: Vec<String>, may_quote_secret: bool) -> Vec<String> {
    if may_quote_secret && !messages.is_empty() {
        return vec![format!("{REDACTED}, since it could show a Secret's data")];
    } else if messages.len() > MAX_VIOLATIONS {
        let more = messages.drain(MAX_VIOLATIONS..).count();
        messages.push(format!("and {more} more violations"));
    }
    messages.iter().map(|message| truncate(message, MAX_MESSAGE_BYTES).to_owned()).collect()
}

/// The outer error means that something which the program may read is not known.
fn run<'a>(
    activation: Activation<'a, '_>,
    check: &'a RegoCheck,
    inputs: &Inputs<'a>,
) -> Result<Result<Vec<String>, RegoError>, Error> {
    let Activation { arena, lookups, .. } = activation;
    let parameters = match activation.params {
        Value::Null => Value::Map(Map::default()),
        given => given,
    };
    let review = check.review.apply(inputs.review, arena);
    let input = Value::Map(Map::of_fields(arena, [("review", review), ("parameters", parameters)]));
    let inventory = inputs.inventory_tree(arena);
    let may_be_unknown = [Some(inventory), activation.admission.is_partial.then_some(review)];
    for part in may_be_unknown.into_iter().flatten().chain(review.field("namespaceObject")) {
        part.wholly_known()
            .map_err(|unknown| Error::unknown(format!("{unknown}, and its Rego may read it")))?;
    }
    let now = Instant::now();
    let left = lookups.deadline.map_or(Duration::MAX, |it| it.duration_since(now));
    // What cannot deny on an error leaves time for the policies after it.
    let share = if activation.enforcement == Enforcement::FailClosed { left } else { left / 2 };
    let deadline = now + share.min(TIMEOUT);
    let within = |max_bytes| {
        let now = &|| lookups.now();
        check.program.violations(&RegoCall { input, inventory, now, deadline, max_bytes })
    };
    Ok(within(MAX_BYTES_WITHOUT_PERMIT).or_else(|error| match error.kind {
        RegoErrorKind::OutOfMemory => {
            lookups.wait_for_permit();
            within(MAX_BYTES)
        }
        _ => Err(error),
    }))
}

impl<'a> Inputs<'a> {
    fn gather(activation: Activation<'a, '_>, check: &'a RegoCheck) -> Result<Self, Error> {
        let Activation { admission, lookups, arena, object, old_object, .. } = activation;
        // The API server leaves out the strings that are empty.
        let is_sent = |(key, value): &(Value<'_>, Value<'_>)| {
            value.as_str() != Some("") || key.as_str() == Some("operation")
        };
        let sent = admission.request.as_map().unwrap_or_default().entries();
        let mut review = Vec::from_iter(sent.iter().copied().filter(is_sent));
        let object = if admission.operation == Operation::Delete { old_object } else { object };
        review.push((Value::String("object"), object));
        if admission.is_namespaced() && check.review.includes(&["namespaceObject"]) {
            let namespace = lookups.namespace(admission.namespace, MissingNamespace::Null)?;
            review.extend(namespace.map(|it| (Value::String("namespaceObject"), it)));
        }
        let inventory = check.inventory.iter().map(|kind| Ok((kind, list(activation, kind)?)));
        Ok(Inputs {
            review: Value::Map(Map::new(arena, &review)),
            inventory: inventory.collect::<Result<_, Error>>()?,
        })
    }

    fn objects(&self) -> impl Iterator<Item = (&'a InventoryKind, Value<'a>)> {
        let all = self.inventory.iter().flat_map(|(kind, all)| all.iter().map(|it| (*kind, *it)));
        all.filter(|(kind, object)| {
            let namespace = text(at(*object, &["metadata"]), "namespace");
            namespace.is_empty() || !matches_any(&kind.excluded_namespaces, namespace)
        })
    }

    fn hold_secret(&self, check: &RegoCheck) -> bool {
        check.review.keeps_secret(self.review, Secrecy::Open)
            || self.objects().any(|(kind, object)| kind.fields.keeps_secret(object, Secrecy::Open))
    }

    /// `cluster[apiVersion][kind][name]` and `namespace[namespace][apiVersion][kind][name]`.
    fn inventory_tree(&self, arena: &'a Arena) -> Value<'a> {
        let mut root = Branch::default();
        for (InventoryKind { api_version, kind, fields, .. }, object) in self.objects() {
            let metadata = at(object, &["metadata"]);
            let scope = match text(metadata, "namespace") {
                "" => &["cluster"][..],
                namespace => &["namespace", namespace],
            };
            let keys = scope.iter().copied().chain([&**api_version, kind]);
            let branch = keys.fold(&mut root, |branch, key| branch.inner.entry(key).or_default());
            branch
                .objects
                .push((Value::String(text(metadata, "name")), fields.apply(object, arena)));
        }
        root.into_value(arena)
    }
}

#[derive(Default)]
struct Branch<'a> {
    inner: BTreeMap<&'a str, Branch<'a>>,
    /// By name.
    objects: Vec<(Value<'a>, Value<'a>)>,
}

impl<'a> Branch<'a> {
    fn into_value(mut self, arena: &'a Arena) -> Value<'a> {
        let inner = self.inner.into_iter();
        self.objects.extend(inner.map(|(key, it)| (Value::String(key), it.into_value(arena))));
        Value::Map(Map::new(arena, &self.objects))
    }
}

/// A kind that the cluster does not serve has no objects.
fn list<'a>(
    Activation { lookups, .. }: Activation<'a, '_>,
    InventoryKind { api_version, kind, .. }: &InventoryKind,
) -> Result<&'a [Value<'a>], Error> {
    let failed = |error: LookupError| {
        let cause = match &error {
            LookupError::Unanswered => "no state was given".to_owned(),
            error => error.to_string(),
        };
        error.to_rule_error(format!("cannot list {kind} for data.inventory: {cause}"))
    };
    let objects = match lookups.resource(api_version, kind).map_err(failed)? {
        Some(resource) => {
            lookups.list(&Collection::new(api_version, &resource.plural, "")).map_err(failed)?
        }
        None => &[],
    };
    if objects.is_empty() && lookups.is_offline() {
        lookups.assume(format!(
            "data.inventory has no {kind}, since the state has none, though a cluster may"
        ));
    }
    Ok(objects)
}

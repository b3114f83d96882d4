//! What locks make of a request: it is denied if it would add drift.

use celgate_cel::{Error, REDACTED};
use serde_json::{Value, json};

use super::{Content, Hold, Lock, Reference};
use crate::decision::{Decision, Outcome, RuleResult};
use crate::document::{Field, Manifest, SerializeValue, at, split_api_version, text};
use crate::load::Interest;
use crate::lookup::{Access, Cluster, Collection, LookupError};
use crate::model::Actions;
use crate::patch::Drift;
use crate::request::{Admission, Operation, service_account_groups};
use crate::schema::{Kinds, plausible_plurals};
use crate::spec::Reason;

/// The users that collect garbage and empty a deleted namespace. No lock holds them up.
pub const COLLECTORS: [&str; 5] = [
    "system:kube-controller-manager",
    "system:serviceaccount:kube-system:generic-garbage-collector",
    "system:serviceaccount:kube-system:namespace-controller",
    "system:serviceaccount:kube-system:pod-garbage-collector",
    "system:serviceaccount:kube-system:ttl-after-finished-controller",
];

const MOST_VALUE_BYTES: usize = 4096;

/// Adds a result for each resource and patch that holds the request's object.
pub(crate) fn prevent<'e>(
    locks: &'e [Lock],
    admission: &Admission<'_>,
    cluster: &dyn Cluster,
    manifest: Option<&Manifest>,
    decision: &mut Decision<'e>,
) {
    if !matches!(admission.operation, Operation::Update | Operation::Delete) {
        return;
    }
    for lock in locks.iter().filter(|lock| lock.prevents()) {
        for hold in &lock.holds {
            let case = Case { lock, hold, admission, cluster, manifest };
            if case.is_for_target() {
                let result = case.judge(&mut decision.assumptions).unwrap_or_else(|error| {
                    match error.is_unknown() {
                        true => RuleResult::undetermined(&lock.policy, None, &error, Actions::DENY),
                        false => case.result(Outcome::Error, error.to_string()),
                    }
                });
                decision.results.push(result);
            }
        }
    }
}

/// For a webhook that has its locks from files. A custom resource's plural is a guess.
pub(crate) fn interests(lock: &Lock) -> Vec<Interest> {
    let interest = |hold: &Hold| {
        let Reference { api_version, kind, .. } = &hold.target;
        let plurals = match Kinds::default().of_kind(api_version, kind) {
            Some(known) => vec![known.plural.to_owned()],
            None => plausible_plurals(kind).to_vec(),
        };
        let below = |plural: &String| {
            Vec::from_iter(hold.subresources().into_iter().map(|sub| format!("{plural}/{sub}")))
        };
        let (group, version) = split_api_version(api_version);
        Interest {
            ignores_errors: false,
            groups: vec![group.to_owned()],
            versions: vec![version.to_owned()],
            resources: plurals.iter().flat_map(below).chain(plurals.iter().cloned()).collect(),
            operations: match hold.id {
                Some(_) => vec![Operation::Update],
                None => vec![Operation::Update, Operation::Delete],
            },
            namespaced: None,
        }
    };
    lock.holds.iter().filter(|_| lock.prevents()).map(interest).collect()
}

/// One resource or patch, and one request.
struct Case<'e, 'a, 'r> {
    lock: &'e Lock,
    hold: &'a Hold,
    admission: &'a Admission<'r>,
    cluster: &'a dyn Cluster,
    manifest: Option<&'a Manifest>,
}

impl<'e> Case<'e, '_, '_> {
    fn is_for_target(&self) -> bool {
        let (admission, target) = (self.admission, &self.hold.target);
        let is_its_kind = || match admission.subresource {
            "status" => false,
            "scale" => match self.cluster.resource(&target.api_version, &target.kind) {
                Ok(Some(resource)) => resource.plural == admission.resource.plural,
                _ => self.may_be_its_plural(),
            },
            _ => match text(at(admission.request, &["kind"]), "kind") {
                "" => self.may_be_its_plural(),
                kind => kind == target.kind,
            },
        };
        target.name == self.name()
            && (!admission.is_namespaced() || self.namespace_of(target) == admission.namespace)
            && split_api_version(&target.api_version).0 == admission.resource.group
            && is_its_kind()
    }

    fn may_be_its_plural(&self) -> bool {
        let plurals = plausible_plurals(&self.hold.target.kind);
        plurals.iter().any(|plural| plural == self.admission.resource.plural)
    }

    /// When a whole collection is deleted, the request for each object has no name.
    fn name(&self) -> &str {
        match self.admission.name {
            "" => text(at(self.admission.old_object, &["metadata"]), "name"),
            name => name,
        }
    }

    /// A file may leave it to `kubectl --namespace`.
    fn own_namespace(&self) -> &str {
        let known = [self.lock.policy.manifest.namespace(), self.admission.namespace];
        known.into_iter().find(|it| !it.is_empty()).unwrap_or("default")
    }

    fn namespace_of<'s>(&'s self, object: &'s Reference) -> &'s str {
        if object.namespace.is_empty() { self.own_namespace() } else { &object.namespace }
    }

    fn judge(&self, assumptions: &mut Vec<String>) -> Result<RuleResult<'e>, Error> {
        let admission = self.admission;
        let is_deletion = admission.operation == Operation::Delete;
        if is_deletion && self.hold.id.is_some() {
            return Ok(self.result(Outcome::Skip, "a patch does not keep its target".into()));
        }
        let drift = if is_deletion { Ok(Vec::new()) } else { self.added_drift(assumptions) };
        if !is_deletion && drift.as_ref().is_ok_and(Vec::is_empty) {
            return Ok(self.result(Outcome::Pass, String::new()));
        } else if let Some(reason) = self.exemption(assumptions)? {
            return Ok(self.result(Outcome::Skip, reason.to_owned()));
        }
        let (lock, drift) = (format!("{}/{}", self.own_namespace(), self.lock.policy.name), drift?);
        let what = if drift.len() == 1 { "this field" } else { "these fields" };
        let message = match &self.hold.id {
            _ if is_deletion => format!("ResourceLock {lock} keeps this object from deletion"),
            Some(id) => format!("the patch '{id}' of ResourceLock {lock} holds {what}"),
            None => format!("ResourceLock {lock} holds {what}"),
        };
        let fields = drift.iter().map(|drift| self.field(drift)).collect();
        Ok(RuleResult { fields, ..self.result(Outcome::Fail, message) })
    }

    fn added_drift(&self, assumptions: &mut Vec<String>) -> Result<Vec<Drift>, Error> {
        let Admission { object, old_object, resource, subresource, .. } = *self.admission;
        let read = |object: celgate_cel::Value<'_>| {
            let object = known_json(object)?;
            // A Scale leaves out a count of zero.
            let scaled =
                || json!({"spec": {"replicas": object["spec"]["replicas"].as_i64().unwrap_or(0)}});
            Ok::<_, Error>(if subresource == "scale" { scaled() } else { object })
        };
        let (old, new, target) = (read(old_object)?, read(object)?, &self.hold.target);
        if split_api_version(&target.api_version).1 != resource.version {
            let locked = &target.api_version;
            assume(assumptions, format!("{target} is taken to have the same fields in {locked}"));
        }
        let sources = match self.hold.content {
            Content::Fixed(_) => Vec::new(),
            Content::Computed(..) => {
                self.hold.sources().map(|it| self.source(it)).collect::<Result<_, _>>()?
            }
        };
        let demand = self.hold.demand(&Vec::from_iter(&sources));
        Ok(demand.map_err(|cause| Error::new(self.about_patch(&cause)))?.added_drift(&old, &new))
    }

    fn source(&self, source: &Reference) -> Result<Value, Error> {
        let found = self.cluster.resource(&source.api_version, &source.kind).and_then(|resource| {
            let Some(resource) = resource else { return Ok(None) };
            let namespace = if resource.namespaced { self.namespace_of(source) } else { "" };
            let collection = Collection::new(&source.api_version, &resource.plural, namespace);
            self.cluster.get(&collection, &source.name)
        });
        match found {
            Ok(Some(object)) => known_json(object.value()),
            Ok(None) | Err(LookupError::Unanswered) => Err(Error::new(
                self.about_patch(&format!("its source {source} is not known; add it to the state")),
            )),
            Err(error) => {
                Err(error.worded(self.about_patch(&format!("cannot look up {source}: {error}"))))
            }
        }
    }

    fn about_patch(&self, cause: &str) -> String {
        format!("the patch '{}': {cause}", self.hold.id.as_deref().unwrap_or_default())
    }

    /// Why the request goes through all the same.
    fn exemption(&self, assumptions: &mut Vec<String>) -> Result<Option<&'static str>, Error> {
        let admission = self.admission;
        let user = text(at(admission.request, &["userInfo"]).known()?, "username");
        let account = self.lock.user_in(self.own_namespace());
        let is_going = |object: celgate_cel::Value<'_>| {
            at(object, &["metadata", "deletionTimestamp"]).as_str().is_some()
        };
        let namespace_is_going = || {
            let found =
                self.cluster.get(&Collection::new("v1", "namespaces", ""), admission.namespace);
            matches!(found, Ok(Some(namespace)) if is_going(namespace.value()))
        };
        Ok(if user == account {
            Some("the request is from the lock's own account")
        } else if COLLECTORS.contains(&user) {
            Some("the request is garbage collection")
        } else if is_going(admission.old_object) {
            Some("the object is already being deleted")
        } else if admission.is_for_namespace() && admission.operation == Operation::Delete
            || admission.is_namespaced() && namespace_is_going()
        {
            Some("no lock holds up a namespace's deletion")
        } else if !self.may_write(&account, assumptions)? {
            Some("the lock's account may not patch the object")
        } else {
            None
        })
    }

    fn may_write(&self, account: &str, assumptions: &mut Vec<String>) -> Result<bool, Error> {
        let groups = service_account_groups(self.own_namespace());
        let access = Access {
            user: account,
            uid: "",
            groups: groups.iter().map(String::as_str).chain(["system:authenticated"]).collect(),
            extra: Vec::new(),
            verb: "patch",
            path: "",
            group: self.admission.resource.group,
            resource: self.admission.resource.plural,
            subresource: "",
            namespace: self.admission.namespace,
            name: self.name(),
            field_selector: "",
            label_selector: "",
        };
        match self.cluster.authorize(&access) {
            Ok(answer) => Ok(answer.allowed),
            // No record has the answer for a lock that was not in force then.
            Err(LookupError::Unanswered | LookupError::Unknown(_)) => {
                let assumed = format!("{account} is taken to be allowed to patch what it locks");
                assume(assumptions, assumed);
                Ok(true)
            }
            Err(error) => Err(error.worded(format!("cannot ask what {account} may do: {error}"))),
        }
    }

    fn field(&self, Drift { path, found, lacking }: &Drift) -> Field {
        // A map or a list could have a Secret within it.
        let scalar = found.as_ref().filter(|it| !it.is_object() && !it.is_array());
        let mut field = Field {
            path: path.to_string(),
            missing: found.is_none() && lacking.is_none(),
            value: scalar.map(Value::to_string).filter(|text| text.len() <= MOST_VALUE_BYTES),
            location: self.manifest.map(|manifest| manifest.locate_field(path)),
            defaulted: found.is_some()
                && (self.manifest)
                    .is_some_and(|it| it.node_at(path).is_none_or(|node| node.position.is_none())),
        };
        if self.hold.target.is_secret() || self.hold.reads_secret() {
            field.redact();
        }
        // A key that the requester's objects do not have may be a Secret's value.
        let is_shown = |object| path.find(object).is_some();
        if self.hold.reads_secret() && found.is_none() && !is_shown(self.admission.old_object) {
            field.path = REDACTED.to_owned();
        }
        field
    }

    fn result(&self, outcome: Outcome, message: String) -> RuleResult<'e> {
        let result =
            RuleResult::new(&self.lock.policy, None, outcome, message.into(), Actions::DENY);
        RuleResult { reason: Reason::Forbidden, ..result }
    }
}

/// A lock compares whole objects, so no part of one may be unknown.
fn known_json(object: celgate_cel::Value<'_>) -> Result<Value, Error> {
    serde_json::to_value(SerializeValue::new(object.wholly_known()?))
        .map_err(|error| Error::new(error.to_string()))
}

fn assume(assumptions: &mut Vec<String>, assumption: String) {
    if !assumptions.contains(&assumption) {
        assumptions.push(assumption);
    }
}

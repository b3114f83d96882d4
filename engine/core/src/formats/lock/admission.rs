//! A lock at admission: it denies a request that would add drift, or delete a locked resource.

use celgate_cel::{Error, REDACTED};
use serde_json::{Value, json};

use super::{Content, Lock, LockEntry, Reference};
use crate::document::{Field, FieldLocator, Manifest, SerializeValue, at, split_api_version, text};
use crate::lookup::{Access, Assumptions, Cluster, Collection, LookupError};
use crate::patch::Drift;
use crate::policy::{CheckInput, CheckOutcome, CheckResult, Interest, NativeCheck, Reason};
use crate::request::{AdmissionRequest, Operation, service_account_groups};
use crate::schema::{Kinds, plausible_plurals};

/// Kubernetes' garbage collectors and namespace controller, which no lock may block.
pub const COLLECTORS: [&str; 5] = [
    "system:kube-controller-manager",
    "system:serviceaccount:kube-system:generic-garbage-collector",
    "system:serviceaccount:kube-system:namespace-controller",
    "system:serviceaccount:kube-system:pod-garbage-collector",
    "system:serviceaccount:kube-system:ttl-after-finished-controller",
];

const MAX_VALUE_BYTES: usize = 4096;

impl NativeCheck for Lock {
    fn interests(&self) -> Vec<Interest> {
        interests(self)
    }

    fn reason(&self) -> Reason {
        Reason::Forbidden
    }

    /// One result for each resource and patch whose target is the request's object.
    fn evaluate(&self, input: &CheckInput<'_, '_>) -> Vec<CheckResult<'_>> {
        let CheckInput { admission, cluster, manifest, assumptions } = *input;
        if !self.prevents() || !matches!(admission.operation, Operation::Update | Operation::Delete)
        {
            return Vec::new();
        }
        let results = self.entries.iter().filter_map(|entry| {
            let check = EntryCheck { lock: self, entry, admission, cluster, manifest, assumptions };
            check
                .is_for_target()
                .then(|| CheckResult { rule: entry.id(), outcome: check.evaluate() })
        });
        results.collect()
    }
}

/// The requests that a lock may deny. With no cluster to ask, a custom resource's plural is guessed.
fn interests(lock: &Lock) -> Vec<Interest> {
    let interest = |entry: &LockEntry| {
        let Reference { api_version, kind, .. } = &entry.target;
        let plurals = match Kinds::default().of_kind(api_version, kind) {
            Some(known) => vec![known.plural.to_owned()],
            None => plausible_plurals(kind).to_vec(),
        };
        let below = |plural: &String| {
            Vec::from_iter(entry.subresources().into_iter().map(|sub| format!("{plural}/{sub}")))
        };
        let (group, version) = split_api_version(api_version);
        Interest {
            ignores_errors: false,
            groups: vec![group.to_owned()],
            versions: vec![version.to_owned()],
            resources: plurals.iter().flat_map(below).chain(plurals.iter().cloned()).collect(),
            operations: match entry.id {
                Some(_) => vec![Operation::Update],
                None => vec![Operation::Update, Operation::Delete],
            },
            namespaced: None,
            kind: None,
        }
    };
    lock.entries.iter().filter(|_| lock.prevents()).map(interest).collect()
}

/// Checks one request against one of a lock's entries.
struct EntryCheck<'a, 'r> {
    lock: &'a Lock,
    assumptions: &'a Assumptions,
    entry: &'a LockEntry,
    admission: &'a AdmissionRequest<'r>,
    cluster: &'a dyn Cluster,
    manifest: Option<&'a Manifest>,
}

impl EntryCheck<'_, '_> {
    fn is_for_target(&self) -> bool {
        let admission = self.admission;
        let target = &self.entry.target;
        let is_target_kind = || match admission.subresource {
            "status" => false,
            "scale" => match self.cluster.resource(&target.api_version, &target.kind) {
                Ok(Some(resource)) => resource.plural == admission.resource.plural,
                _ => self.may_be_target_plural(),
            },
            _ => match text(at(admission.request, &["kind"]), "kind") {
                "" => self.may_be_target_plural(),
                kind => kind == target.kind,
            },
        };
        target.name == self.name()
            && (!admission.is_namespaced() || self.namespace_of(target) == admission.namespace)
            && split_api_version(&target.api_version).0 == admission.resource.group
            && is_target_kind()
    }

    fn may_be_target_plural(&self) -> bool {
        let plurals = plausible_plurals(&self.entry.target.kind);
        plurals.iter().any(|plural| plural == self.admission.resource.plural)
    }

    /// The object's name. When a whole collection is deleted, only `oldObject` has it.
    fn name(&self) -> &str {
        match self.admission.name {
            "" => text(at(self.admission.old_object, &["metadata"]), "name"),
            name => name,
        }
    }

    /// The lock's namespace. A file may leave it to `kubectl --namespace`; then it is the request's.
    fn own_namespace(&self) -> &str {
        let known = [self.lock.manifest.namespace(), self.admission.namespace];
        known.into_iter().find(|it| !it.is_empty()).unwrap_or("default")
    }

    fn namespace_of<'s>(&'s self, object: &'s Reference) -> &'s str {
        if object.namespace.is_empty() { self.own_namespace() } else { &object.namespace }
    }

    fn evaluate(&self) -> Result<CheckOutcome, Error> {
        let admission = self.admission;
        let is_deletion = admission.operation == Operation::Delete;
        if is_deletion && self.entry.id.is_some() {
            return Ok(CheckOutcome::Skip("a patch does not keep its target"));
        }
        let drift = if is_deletion { Ok(Vec::new()) } else { self.added_drift() };
        if !is_deletion && drift.as_ref().is_ok_and(Vec::is_empty) {
            return Ok(CheckOutcome::Pass);
        } else if let Some(reason) = self.exemption()? {
            return Ok(CheckOutcome::Skip(reason));
        }
        let lock = format!("{}/{}", self.own_namespace(), self.lock.manifest.name());
        let drift = drift?;
        let what = if drift.len() == 1 { "this field" } else { "these fields" };
        let message = match &self.entry.id {
            _ if is_deletion => format!("ResourceLock {lock} keeps this object from deletion"),
            Some(id) => format!("the patch '{id}' of ResourceLock {lock} holds {what}"),
            None => format!("ResourceLock {lock} holds {what}"),
        };
        let mut locator = self.manifest.map(FieldLocator::new);
        let fields = drift.iter().map(|drift| self.field(drift, locator.as_mut())).collect();
        Ok(CheckOutcome::Fail { message, fields })
    }

    fn added_drift(&self) -> Result<Vec<Drift>, Error> {
        let AdmissionRequest { object, old_object, resource, subresource, .. } = *self.admission;
        let read = |object: celgate_cel::Value<'_>| {
            let object = known_json(object)?;
            // A Scale leaves out a count of zero.
            let scaled =
                || json!({"spec": {"replicas": object["spec"]["replicas"].as_i64().unwrap_or(0)}});
            Ok::<_, Error>(if subresource == "scale" { scaled() } else { object })
        };
        let old = read(old_object)?;
        let new = read(object)?;
        let target = &self.entry.target;
        if split_api_version(&target.api_version).1 != resource.version {
            let locked = &target.api_version;
            self.assumptions.add(format!("{target} is taken to have the same fields in {locked}"));
        }
        let sources = match self.entry.content {
            Content::Fixed(_) => Vec::new(),
            Content::Computed(..) => {
                self.entry.sources().map(|it| self.source(it)).collect::<Result<_, _>>()?
            }
        };
        let desired = self.entry.desired_state(&Vec::from_iter(&sources));
        Ok(desired
            .map_err(|cause| Error::new(self.about_patch(&cause.to_string())))?
            .added_drift(&old, &new))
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
                Err(error
                    .to_rule_error(self.about_patch(&format!("cannot look up {source}: {error}"))))
            }
        }
    }

    fn about_patch(&self, cause: &str) -> String {
        format!("the patch '{}': {cause}", self.entry.id.as_deref().unwrap_or_default())
    }

    /// The reason why the request is allowed although it adds drift, if there is one.
    fn exemption(&self) -> Result<Option<&'static str>, Error> {
        let admission = self.admission;
        let user = text(at(admission.request, &["userInfo"]).known()?, "username");
        let account = self.lock.user_in(self.own_namespace());
        let is_terminating = |object: celgate_cel::Value<'_>| {
            at(object, &["metadata", "deletionTimestamp"]).as_str().is_some()
        };
        let namespace_is_terminating = || {
            let found =
                self.cluster.get(&Collection::new("v1", "namespaces", ""), admission.namespace);
            matches!(found, Ok(Some(namespace)) if is_terminating(namespace.value()))
        };
        Ok(if user == account {
            Some("the request is from the lock's own account")
        } else if COLLECTORS.contains(&user) {
            Some("the request is garbage collection")
        } else if is_terminating(admission.old_object) {
            Some("the object is already being deleted")
        } else if admission.is_for_namespace() && admission.operation == Operation::Delete
            || admission.is_namespaced() && namespace_is_terminating()
        {
            Some("no lock holds up a namespace's deletion")
        } else if !self.may_write(&account)? {
            Some("the lock's account may not patch the object")
        } else {
            None
        })
    }

    fn may_write(&self, account: &str) -> Result<bool, Error> {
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
            // Files cannot answer this, and a journal has no answer for a lock that is newer than it.
            Err(LookupError::Unanswered | LookupError::Unknown(_)) => {
                let assumed = format!("{account} is taken to be allowed to patch what it locks");
                self.assumptions.add(assumed);
                Ok(true)
            }
            Err(error) => {
                Err(error.to_rule_error(format!("cannot ask what {account} may do: {error}")))
            }
        }
    }

    fn field(
        &self,
        Drift { path, found, missing_item }: &Drift,
        locator: Option<&mut FieldLocator<'_>>,
    ) -> Field {
        let located = locator.map(|locator| locator.locate(path));
        // Only scalars are shown, since a map or a list could contain a Secret.
        let scalar = found.as_ref().filter(|it| !it.is_object() && !it.is_array());
        let mut field = Field {
            path: path.to_string(),
            missing: found.is_none() && missing_item.is_none(),
            value: scalar.map(Value::to_string).filter(|text| text.len() <= MAX_VALUE_BYTES),
            mutated_by: None,
            defaulted: found.is_some() && located.as_ref().is_some_and(|it| !it.is_written),
            location: located.map(|it| it.location),
        };
        let shown = celgate_cel::Field::at(self.admission.object, path.clone()).value;
        let is_embedded_secret = shown.is_some_and(|shown| shown.trim_matches('"') == REDACTED);
        if self.entry.target.is_secret() || self.entry.reads_secret() || is_embedded_secret {
            field.redact();
        }
        // A key that is in neither of the request's objects may have been computed from a Secret.
        let is_shown = |object| path.find(object).is_some();
        if self.entry.reads_secret() && found.is_none() && !is_shown(self.admission.old_object) {
            field.path = REDACTED.to_owned();
        }
        field
    }
}

/// A lock compares whole objects, so no part of one may be unknown.
fn known_json(object: celgate_cel::Value<'_>) -> Result<Value, Error> {
    serde_json::to_value(SerializeValue::new(object.wholly_known()?))
        .map_err(|error| Error::new(error.to_string()))
}

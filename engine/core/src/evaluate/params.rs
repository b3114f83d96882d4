//! The parameter objects that a binding selects.

use celgate_cel::{Error, Value};

use super::lookup_cache::LookupCache;
use crate::apiserver::State;
use crate::document::{at, labels};
use crate::lookup::{Cluster, Collection, LookupError, Resource};
use crate::policy::ParamRef;
use crate::request::AdmissionRequest;

/// Where a policy's parameters are: in the cluster, or else among the policy files.
pub(super) struct ParamSource<'a, 'r> {
    api_version: &'a str,
    resource: Resource,
    lookups: &'a LookupCache<'r>,
    beside_policies: &'a State,
}

impl<'a, 'r> ParamSource<'a, 'r> {
    pub(super) fn of(
        api_version: &'a str,
        kind: &str,
        lookups: &'a LookupCache<'r>,
        beside_policies: &'a State,
    ) -> Result<Self, Error> {
        let resource = match lookups.resource(api_version, kind) {
            Ok(None) | Err(LookupError::Unanswered) => beside_policies.resource(api_version, kind),
            Err(unknown @ LookupError::Unknown(_)) => {
                beside_policies.resource(api_version, kind).ok().flatten().map(Some).ok_or(unknown)
            }
            known => known,
        };
        let slash = if api_version.contains('/') { "" } else { "/" };
        let unknown = || {
            format!(
                "failed to find resource referenced by paramKind: '{slash}{api_version}, Kind={kind}'"
            )
        };
        let resource =
            resource.map_err(|error| error.to_rule_error(format!("{}: {error}", unknown())))?;
        let resource = resource.ok_or_else(|| Error::new(unknown()))?;
        Ok(ParamSource { api_version, resource, lookups, beside_policies })
    }

    /// The errors have Kubernetes' wording.
    pub(super) fn select(
        &self,
        reference: &ParamRef,
        admission: &AdmissionRequest<'_>,
    ) -> Result<Vec<Value<'r>>, Error> {
        let namespace = match (self.resource.namespaced, reference.namespace.as_str()) {
            (true, "") if admission.namespace.is_empty() => {
                return Err(Error::new(
                    "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources",
                ));
            }
            (true, "") => admission.namespace,
            (true, namespace) | (false, namespace @ "") => namespace,
            (false, _) => {
                return Err(Error::new(
                    "paramRef.namespace must not be provided for a cluster-scoped `paramKind`",
                ));
            }
        };
        let collection = Collection::new(self.api_version, &self.resource.plural, namespace);
        let mut found =
            self.candidates(&collection, &reference.name).map_err(|error| match error {
                LookupError::Unanswered => Error::new(format!(
                    "cannot look up its params among {}: no state was given",
                    collection.plural
                )),
                error => error.to_rule_error(format!("cannot look up its params: {error}")),
            })?;
        found.retain(|object| reference.selector.matches(labels(*object)));
        if found.is_empty() && reference.required {
            return Err(Error::new(
                "no params found for policy binding with `Deny` parameterNotFoundAction",
            ));
        } else if found.is_empty() && self.lookups.is_offline() {
            self.lookups.assume(format!(
                "a binding found no parameter among the {} in the state, so it judges nothing",
                collection.plural
            ));
        }
        Ok(found)
    }

    /// The object named `name`, or every object if `name` is empty.
    fn candidates(
        &self,
        collection: &Collection<'_>,
        name: &str,
    ) -> Result<Vec<Value<'r>>, LookupError> {
        let (in_cluster, beside) = match name {
            "" => (
                self.lookups.list(collection).map(<[_]>::to_vec),
                self.beside_policies.list(collection),
            ),
            _ => (
                self.lookups
                    .get(collection, name)
                    .map(|object| Vec::from_iter(object.as_map().map(Value::Map))),
                self.beside_policies.get(collection, name).map(Vec::from_iter),
            ),
        };
        let beside =
            Vec::from_iter(beside.into_iter().flatten().map(|object| self.lookups.keep(object)));
        let mut found = match in_cluster {
            Err(_)
                if !beside.is_empty()
                    && (self.lookups.is_offline()
                        || !matches!(in_cluster, Err(LookupError::Failed(_)))) =>
            {
                Vec::new()
            }
            found => found?,
        };
        let name_of = |object: &Value<'r>| at(*object, &["metadata", "name"]).as_str();
        for object in beside {
            if !found.iter().any(|other| name_of(other) == name_of(&object)) {
                found.push(object);
            }
        }
        Ok(found)
    }
}

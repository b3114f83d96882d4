//! A controller's templates as the Pods that they will become: with a Pod's defaults, and after the
//! policies that mutate Pods. So a Deployment is not denied for what its Pods will be given.

use std::cell::OnceCell;

use celgate_cel::{Map, Path, Value};

use super::builder::DecisionBuilder;
use super::lookup_cache::LookupCache;
use super::mutation::{History, Mutator};
use crate::apiserver::{admitted_pod, created_pod, pod_from_template};
use crate::policy::{Controller, PolicySet};
use crate::request::{AdmissionRequest, Operation, service_account_groups};

pub(super) struct Templates<'a, 'r> {
    policies: &'a PolicySet,
    admission: &'a AdmissionRequest<'r>,
    lookups: &'a LookupCache<'r>,
    /// The new and the old Pod, once a policy needs them, and how the new one was mutated.
    pods: OnceCell<([Value<'r>; 2], Option<History<'r>>)>,
}

impl<'a, 'r> Templates<'a, 'r> {
    pub(super) fn new(
        policies: &'a PolicySet,
        admission: &'a AdmissionRequest<'r>,
        lookups: &'a LookupCache<'r>,
    ) -> Self {
        Templates { policies, admission, lookups, pods: OnceCell::new() }
    }

    /// The Pods of the new and of the old object.
    pub(super) fn pods(&self, controller: &'static Controller) -> [Value<'r>; 2] {
        let make = || {
            let (new, history) = self.pod(controller, self.admission.object);
            ([new, self.pod(controller, self.admission.old_object).0], history)
        };
        self.pods.get_or_init(make).0
    }

    pub(super) fn history(&self) -> Option<&History<'r>> {
        self.pods.get()?.1.as_ref()
    }

    /// Names the policies that wrote the fields of the results from `start` on, and gives the fields
    /// their places in the template, where a mutation has moved them.
    pub(super) fn trace_fields(
        &self,
        controller: &Controller,
        builder: &mut DecisionBuilder<'_>,
        start: usize,
    ) {
        let Some(history) = self.history() else { return };
        let mut results = builder.decision.results.split_off(start);
        let mut locator = builder.locator();
        let template = controller.own_path(Path::default());
        for field in results.iter_mut().flat_map(|result| &mut result.fields) {
            let path: Path = field.path.parse().unwrap_or_default();
            let Some(in_pod) = path.0.strip_prefix(&template.0[..]) else { continue };
            let origin = history.origin(in_pod);
            let original = controller.own_path(origin.path.clone());
            field.location = locator.as_mut().map(|locator| locator.locate(&original).location);
            if origin.path.0.len() == in_pod.len() {
                field.path = original.to_string();
            }
            history.attribute(field, &origin, self.policies);
        }
        builder.decision.results.append(&mut results);
    }

    fn pod(
        &self,
        controller: &'static Controller,
        object: Value<'r>,
    ) -> (Value<'r>, Option<History<'r>>) {
        let arena = self.lookups.arena;
        let pod = controller.as_pod(object, arena);
        let creation = (self.policies.mutating().lists_pods && pod.as_map().is_some())
            .then(|| self.creation(controller, admitted_pod(pod, arena)));
        let Some(creation) = creation.flatten() else {
            return (pod_from_template(pod, arena), None);
        };
        let mut mutator = Mutator::new(self.policies, creation, self.lookups);
        mutator.preview();
        (created_pod(mutator.object(), arena), Some(mutator.into_history()))
    }

    /// The request with which Kubernetes creates `pod`.
    fn creation(&self, controller: &Controller, pod: Value<'r>) -> Option<AdmissionRequest<'r>> {
        let lookups = self.lookups;
        let of_pods = |key, name| {
            let parts = [("group", ""), ("version", "v1"), (key, name)];
            lookups.map(parts.map(|(key, text)| (key, Value::String(text))))
        };
        let [all, in_namespace] = service_account_groups("kube-system");
        let groups = [&all, &in_namespace, "system:authenticated"].map(|it| lookups.string(it));
        let user = format!("system:serviceaccount:kube-system:{}", controller.pod_creator);
        let user_info = [
            ("username", lookups.string(&user)),
            ("groups", Value::List(lookups.arena.alloc(groups))),
        ];
        let own = [
            ("kind", of_pods("kind", "Pod")),
            ("requestKind", of_pods("kind", "Pod")),
            ("resource", of_pods("resource", "pods")),
            ("requestResource", of_pods("resource", "pods")),
            ("operation", Value::String(Operation::Create.as_str())),
            ("userInfo", lookups.map(user_info)),
            ("object", pod),
            ("oldObject", Value::Null),
        ];
        let mut entries = self.admission.request.as_map()?.entries().to_vec();
        entries.extend(own.map(|(key, value)| (Value::String(key), value)));
        let creation = AdmissionRequest::of(Value::Map(Map::new(lookups.arena, &entries))).ok()?;
        Some(AdmissionRequest { is_partial: self.admission.is_partial, ..creation })
    }
}

//! The controllers that a rule for Pods also covers, and how they look to it.

use celgate_cel::{Arena, Map, Path, Segment, Value};

use crate::document::at;

pub(crate) struct Controller {
    pub(crate) group: &'static str,
    pub(crate) plural: &'static str,
    pub(crate) kind: &'static str,
    /// The keys that lead to its Pod template.
    pub(crate) template: &'static [&'static str],
}

const TEMPLATE: &[&str] = &["spec", "template"];

pub(crate) static CONTROLLERS: [Controller; 6] = [
    Controller { group: "apps", plural: "deployments", kind: "Deployment", template: TEMPLATE },
    Controller { group: "apps", plural: "daemonsets", kind: "DaemonSet", template: TEMPLATE },
    Controller { group: "apps", plural: "replicasets", kind: "ReplicaSet", template: TEMPLATE },
    Controller { group: "apps", plural: "statefulsets", kind: "StatefulSet", template: TEMPLATE },
    Controller { group: "batch", plural: "jobs", kind: "Job", template: TEMPLATE },
    Controller {
        group: "batch",
        plural: "cronjobs",
        kind: "CronJob",
        template: &["spec", "jobTemplate", "spec", "template"],
    },
];

/// Only a ClusterPolicy covers it.
pub(crate) static REPLICATION_CONTROLLER: Controller = Controller {
    group: "",
    plural: "replicationcontrollers",
    kind: "ReplicationController",
    template: TEMPLATE,
};

/// The Pod takes these from the controller's own metadata.
const IDENTITY: [&str; 2] = ["name", "namespace"];

impl Controller {
    pub(crate) fn template<'a>(&self, controller: Value<'a>) -> Value<'a> {
        at(controller, self.template)
    }

    /// The template of `controller` as a Pod. Null stays null.
    pub(crate) fn as_pod<'a>(&self, controller: Value<'a>, arena: &'a Arena) -> Value<'a> {
        if controller.as_map().is_none() {
            return controller;
        }
        let template = self.template(controller);
        let mut metadata =
            at(template, &["metadata"]).as_map().unwrap_or_default().entries().to_vec();
        let identity = |key| Some((Value::String(key), at(controller, &["metadata"]).field(key)?));
        metadata.extend(IDENTITY.into_iter().filter_map(identity));
        let pod = [
            ("apiVersion", Value::String("v1")),
            ("kind", Value::String("Pod")),
            ("metadata", Value::Map(Map::new(arena, &metadata))),
            ("spec", template.field("spec").unwrap_or(Value::Map(Map::default()))),
        ];
        Value::Map(Map::of_fields(arena, pod))
    }

    /// The controller's own path for a field of [`Controller::as_pod`].
    pub(crate) fn own_path(&self, in_pod: Path) -> Path {
        match &in_pod.0[..] {
            [Segment::Key(first), Segment::Key(second)]
                if first == "metadata" && IDENTITY.contains(&second.as_str()) =>
            {
                in_pod
            }
            _ => Path(
                self.template
                    .iter()
                    .map(|key| Segment::Key((*key).to_owned()))
                    .chain(in_pod.0)
                    .collect(),
            ),
        }
    }
}

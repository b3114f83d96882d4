//! The controllers that a rule for Pods also covers, and how they look to it.

use celgate_cel::{Arena, Error, Map, Path, Segment, Value};

use crate::document::at;
use crate::patch::mutation::{Editor, is_equal};

pub(crate) struct Controller {
    pub(crate) group: &'static str,
    pub(crate) plural: &'static str,
    pub(crate) kind: &'static str,
    /// The keys that lead to its Pod template.
    pub(crate) template: &'static [&'static str],
    /// The ServiceAccount in `kube-system` that creates its Pods.
    pub(crate) pod_creator: &'static str,
}

const TEMPLATE: &[&str] = &["spec", "template"];

const fn apps(plural: &'static str, kind: &'static str, pod_creator: &'static str) -> Controller {
    Controller { group: "apps", plural, kind, template: TEMPLATE, pod_creator }
}

const JOB: Controller = Controller {
    group: "batch",
    plural: "jobs",
    kind: "Job",
    template: TEMPLATE,
    pod_creator: "job-controller",
};

pub(crate) static CONTROLLERS: [Controller; 6] = [
    apps("deployments", "Deployment", "replicaset-controller"),
    apps("daemonsets", "DaemonSet", "daemon-set-controller"),
    apps("replicasets", "ReplicaSet", "replicaset-controller"),
    apps("statefulsets", "StatefulSet", "statefulset-controller"),
    JOB,
    Controller {
        plural: "cronjobs",
        kind: "CronJob",
        template: &["spec", "jobTemplate", "spec", "template"],
        ..JOB
    },
];

/// Only a ClusterPolicy covers it.
pub(crate) static REPLICATION_CONTROLLER: Controller = Controller {
    group: "",
    plural: "replicationcontrollers",
    kind: "ReplicationController",
    template: TEMPLATE,
    pod_creator: "replication-controller",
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

    /// `controller` with the template that [`Controller::as_pod`] would show as `pod`.
    pub(crate) fn with_pod<'a>(
        &self,
        controller: Value<'a>,
        pod: Value<'a>,
        editor: &Editor<'a>,
    ) -> Result<Value<'a>, Error> {
        let template = self.template(controller);
        let identity = IDENTITY.map(|key| (key, at(template, &["metadata"]).field(key)));
        let metadata = editor.with_members(at(pod, &["metadata"]), &identity)?;
        let parts = [("metadata", metadata), ("spec", at(pod, &["spec"]))].map(|(key, part)| {
            let is_empty = is_equal(part, Value::Map(Map::default()));
            (key, (template.field(key).is_some() || !is_empty).then_some(part))
        });
        editor.with_field(controller, self.template, Some(editor.with_members(template, &parts)?))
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

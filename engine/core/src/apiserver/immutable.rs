//! What an update cannot change. The API server refuses the whole request for such a change, so a
//! policy that made one would leave the object stuck: a Pod could not even lose its finalizer.

use celgate_cel::{Error, Value};

use super::pod::{APP_ARMOR_ANNOTATION, CONTAINER_LISTS, MIRROR_ANNOTATION};
use crate::document::{at, text};
use crate::patch::mutation::{Editor, is_equal, members};
use crate::request::AdmissionRequest;

const METADATA: [&str; 7] = [
    "name",
    "namespace",
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

/// Which members of a map are immutable.
enum Immutable {
    Only(&'static [&'static str]),
    AllBut(&'static [&'static str]),
}

/// For a built-in kind other than Pod: the path of a map, and its immutable members.
fn immutable_fields(
    old: Value<'_>,
    group: &str,
) -> &'static [(&'static [&'static str], Immutable)] {
    use Immutable::{AllBut, Only};
    let is_frozen = matches!(old.field("immutable"), Some(Value::Bool(true)));
    match (group, text(old, "kind")) {
        ("", "ConfigMap" | "Secret") if is_frozen => &[(&[], AllBut(&["metadata"]))],
        ("", "Secret") => &[(&[], Only(&["type"]))],
        ("", "Node") => &[(&["spec"], Only(&["podCIDR", "podCIDRs", "providerID"]))],
        ("", "PersistentVolume") => {
            &[(&["spec"], Only(&["csi", "hostPath", "local", "nfs", "volumeMode"]))]
        }
        ("", "PersistentVolumeClaim") => {
            &[(&["spec"], AllBut(&["resources", "volumeAttributesClassName"]))]
        }
        ("", "Service") => &[(&["spec"], Only(&["clusterIP", "clusterIPs", "loadBalancerClass"]))],
        ("apps", "DaemonSet" | "Deployment" | "ReplicaSet") => &[(&["spec"], Only(&["selector"]))],
        ("apps", "StatefulSet") => &[(
            &["spec"],
            Only(&["podManagementPolicy", "selector", "serviceName", "volumeClaimTemplates"]),
        )],
        ("batch", "Job") => &[(
            &["spec"],
            AllBut(&[
                "activeDeadlineSeconds",
                "backoffLimit",
                "parallelism",
                "suspend",
                "ttlSecondsAfterFinished",
            ]),
        )],
        ("networking.k8s.io", "IngressClass") => &[(&["spec"], Only(&["controller"]))],
        ("rbac.authorization.k8s.io", _) => &[(&[], Only(&["roleRef"]))],
        ("scheduling.k8s.io", "PriorityClass") => &[(&[], Only(&["preemptionPolicy", "value"]))],
        ("storage.k8s.io", "StorageClass") => {
            &[(&[], Only(&["parameters", "provisioner", "reclaimPolicy", "volumeBindingMode"]))]
        }
        _ => &[],
    }
}

/// `mutated`, less the changes to the request's object that this update cannot make. A change that
/// restores the stored value stays.
pub(crate) fn keep_immutable<'a>(
    admission: &AdmissionRequest<'a>,
    mutated: Value<'a>,
    editor: &Editor<'a>,
) -> Result<Value<'a>, Error> {
    let old = admission.old_object.known()?;
    let mut update = Update { old, sent: admission.object, mutated, editor };
    update.restore(&["metadata"], |key| METADATA.contains(&key))?;
    if at(old, &["metadata", "deletionTimestamp"]).as_str().is_some() {
        update.drop_new_finalizers()?;
    }
    if (admission.resource.group, text(old, "kind")) == ("", "Pod") {
        update.pod(admission.subresource)?;
    }
    for (path, immutable) in immutable_fields(old, admission.resource.group) {
        update.restore(path, |key| match immutable {
            Immutable::Only(keys) => keys.contains(&key),
            Immutable::AllBut(keys) => !keys.contains(&key),
        })?;
    }
    Ok(update.mutated)
}

struct Update<'e, 'a> {
    old: Value<'a>,
    sent: Value<'a>,
    mutated: Value<'a>,
    editor: &'e Editor<'a>,
}

impl<'a> Update<'_, 'a> {
    /// Undoes the changes to the immutable members of the map at `path`.
    fn restore(
        &mut self,
        path: &[&'a str],
        is_immutable: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        let [old, sent, mutated] = [self.old, self.sent, self.mutated].map(|it| at(it, path));
        let keys =
            members(sent).chain(members(mutated).filter(|(key, _)| sent.field(key).is_none()));
        let is_refused = |key: &&str| {
            let is_as_in = |other| is_equal(at(mutated, &[key]), at(other, &[key]));
            is_immutable(key) && !is_as_in(sent) && !is_as_in(old)
        };
        let restored = Vec::from_iter(
            keys.map(|(key, _)| key).filter(is_refused).map(|key| (key, sent.field(key))),
        );
        if !restored.is_empty() {
            let map = self.editor.with_members(mutated, &restored)?;
            let is_needed = sent.as_map().is_some() || members(map).next().is_some();
            self.mutated = self.editor.with_field(self.mutated, path, is_needed.then_some(map))?;
        }
        Ok(())
    }

    fn set_list(&mut self, path: &[&'a str], items: &[Value<'a>]) -> Result<(), Error> {
        let is_needed = !items.is_empty() || at(self.sent, path).as_list().is_some();
        let list = is_needed.then(|| self.editor.list(items)).transpose()?;
        self.mutated = self.editor.with_field(self.mutated, path, list)?;
        Ok(())
    }

    fn lists(&self, path: &[&str]) -> [&'a [Value<'a>]; 3] {
        [self.old, self.sent, self.mutated].map(|it| at(it, path).as_list().unwrap_or_default())
    }

    fn drop_new_finalizers(&mut self) -> Result<(), Error> {
        let path = ["metadata", "finalizers"];
        let [_, sent, mutated] = self.lists(&path);
        // One that the client has just removed must not come back either.
        let kept = mutated.iter().filter(|it| contains(sent, **it));
        self.set_list(&path, &Vec::from_iter(kept.copied()))
    }

    fn pod(&mut self, subresource: &str) -> Result<(), Error> {
        self.restore(&["metadata", "annotations"], |key| {
            key == MIRROR_ANNOTATION || key.starts_with(APP_ARMOR_ANNOTATION)
        })?;
        let mutable: &[&str] = match subresource {
            "" => &["image"],
            "resize" => &["resources", "resizePolicy"],
            _ => &[],
        };
        let editor = self.editor;
        for list in CONTAINER_LISTS {
            self.containers(list, |sent, mutated, is_stored| {
                let changes = Vec::from_iter(mutable.iter().map(|key| (*key, mutated.field(key))));
                if is_stored { editor.with_members(sent, &changes) } else { Ok(sent) }
            })?;
        }
        let accepts_new = subresource == "ephemeralcontainers";
        self.containers("ephemeralContainers", |sent, mutated, is_stored| {
            Ok(if accepts_new && !is_stored { mutated } else { sent })
        })?;
        let [old, _, tolerations] = self.lists(&["spec", "tolerations"]);
        let only_adds_tolerations = old.iter().all(|it| contains(tolerations, *it));
        let [old, _, gates] = self.lists(&["spec", "schedulingGates"]);
        let only_removes_gates = gates.iter().all(|it| contains(old, *it));
        let deadline = |pod| match at(pod, &["spec", "activeDeadlineSeconds"]) {
            Value::Int(seconds) => seconds,
            _ => i64::MAX,
        };
        let shortens_deadline = deadline(self.mutated) <= deadline(self.old);
        self.restore(&["spec"], |key| match key {
            "containers" | "initContainers" | "ephemeralContainers" => false,
            "tolerations" => !only_adds_tolerations,
            "schedulingGates" => !only_removes_gates,
            "activeDeadlineSeconds" => !shortens_deadline,
            _ => true,
        })
    }

    /// Keeps the containers that were sent. `choose` gets each as it was sent and as it was mutated,
    /// and whether the stored Pod has it.
    fn containers(
        &mut self,
        list: &'a str,
        choose: impl Fn(Value<'a>, Value<'a>, bool) -> Result<Value<'a>, Error>,
    ) -> Result<(), Error> {
        let path = ["spec", list];
        let [old, sent, mutated] = self.lists(&path);
        if is_equal(Value::List(mutated), Value::List(old)) {
            return Ok(());
        }
        let each = sent.iter().map(|own| {
            let is_it = |other: &&Value<'a>| text(**other, "name") == text(*own, "name");
            choose(
                *own,
                *mutated.iter().find(is_it).unwrap_or(own),
                old.iter().any(|it| is_it(&it)),
            )
        });
        let containers = each.collect::<Result<Vec<_>, _>>()?;
        self.set_list(&path, &containers)
    }
}

fn contains(items: &[Value<'_>], item: Value<'_>) -> bool {
    items.iter().any(|other| is_equal(*other, item))
}

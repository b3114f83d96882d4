//! A `podSecurity` rule, as the expressions of the built-in Pod Security packs in one policy.

use celgate_cel::Path;
use celgate_packs::PACKS;
use serde_json::{Map, Value as Json};

use super::spec::{self, Level, PodSecurity};
use super::syntax::RuleError;
use crate::codegen::to_identifier;
use crate::document::{Node, Source};
use crate::policy::Exclusion;

/// The folder of each of the packs' policies, and Kyverno's name for its control.
const CONTROLS: [(&str, &str); 18] = [
    ("apparmor", "AppArmor"),
    ("capabilities", "Capabilities"),
    ("drop-capabilities", "Capabilities"),
    ("host-namespaces", "Host Namespaces"),
    ("host-path", "HostPath Volumes"),
    ("host-ports", "Host Ports"),
    ("host-process", "HostProcess"),
    ("privilege-escalation", "Privilege Escalation"),
    ("privileged", "Privileged Containers"),
    ("probe-hosts", "Host Probes"),
    ("proc-mount", "/proc Mount Type"),
    ("run-as-non-root", "Running as Non-root"),
    ("run-as-user", "Running as Non-root user"),
    ("seccomp", "Seccomp"),
    ("seccomp-required", "Seccomp"),
    ("selinux", "SELinux"),
    ("sysctls", "Sysctls"),
    ("volume-types", "Volume Types"),
];

/// The oldest minor version of Kubernetes whose standards the packs know.
pub(crate) const OLDEST_MINOR: i64 = 30;

/// The parameters that mean the same in each policy. `allowed…` gets its policy's name in front.
const SHARED_PARAMS: [&str; 2] = ["kubernetesMinor", "pack"];

/// The policies of one pack, merged.
#[derive(Default)]
pub(crate) struct Standard {
    /// Such as `baseline:latest`.
    pub(crate) name: String,
    /// The minor version that the rule asks for.
    pub(crate) minor: Option<i64>,
    pub(crate) params: Map<String, Json>,
    /// Names and expressions.
    pub(crate) variables: Vec<(String, String)>,
    pub(crate) checks: Vec<ControlCheck>,
}

pub(crate) struct ControlCheck {
    pub(crate) control: &'static str,
    /// The check applies only if these all hold.
    pub(crate) conditions: Vec<String>,
    pub(crate) expression: String,
    pub(crate) message: String,
    pub(crate) message_expression: String,
}

impl Standard {
    pub(crate) fn of(written: &PodSecurity, path: &Path) -> Result<Standard, RuleError> {
        let version = written.version.as_deref().filter(|it| !it.is_empty()).unwrap_or("latest");
        let minor = version.strip_prefix("v1.").and_then(|minor| minor.parse().ok());
        if minor.is_none() && version != "latest" {
            return Err(RuleError::invalid(
                &path.key("version"),
                "must be `latest` or a version such as `v1.33`",
            ));
        }
        let level = match written.level {
            Level::Privileged => "privileged",
            Level::Baseline => "baseline",
            Level::Restricted => "restricted",
        };
        let mut standard =
            Standard { name: format!("{level}:{version}"), minor, ..Standard::default() };
        let pack = format!("pod-security/{level}");
        for (file, text) in PACKS.iter().filter(|it| it.name == pack).flat_map(|it| it.policies) {
            for policy in Source::new(*file, *text).manifests().into_iter().flatten() {
                let folder = file.rsplit('/').nth(1).unwrap_or_default();
                policy.node().get("spec").into_iter().for_each(|spec| standard.add(folder, spec));
            }
        }
        for (key, value) in SHARED_PARAMS
            .into_iter()
            .zip([minor.map(|it| it.max(OLDEST_MINOR).into()), Some(pack.into())])
        {
            standard.params.get_mut(key).into_iter().zip(value).for_each(|(old, new)| *old = new);
        }
        Ok(standard)
    }

    fn add(&mut self, folder: &str, spec: &Node) {
        let control =
            CONTROLS.iter().find(|(name, _)| *name == folder).map_or("", |(_, control)| control);
        let prefix = to_identifier(folder);
        for entry in spec.get("params").map_or(&[][..], Node::entries) {
            let key = entry.key.replace("allowed", &format!("{prefix}Allowed"));
            self.params.insert(key, entry.value.to_json());
        }
        let text = |node: &Node, key| {
            node.text_at(&[key]).replace("params.allowed", &format!("params.{prefix}Allowed"))
        };
        let items = |key| spec.get(key).map_or(&[][..], Node::items);
        for variable in items("variables") {
            let variable = (text(variable, "name"), text(variable, "expression"));
            self.variables.extend((!self.variables.contains(&variable)).then_some(variable));
        }
        // A ClusterPolicy has its own way with the updates of existing offenders.
        let conditions =
            items("matchConditions").iter().filter(|it| it.text_at(&["name"]) != "new-or-changed");
        self.checks.extend(items("validations").iter().map(|validation| ControlCheck {
            control,
            conditions: conditions.clone().map(|it| text(it, "expression")).collect(),
            expression: text(validation, "expression"),
            message: text(validation, "message"),
            message_expression: text(validation, "messageExpression"),
        }));
    }
}

pub(crate) fn exclusions(
    written: &[spec::Exclusion],
    path: &Path,
) -> Result<Vec<Exclusion>, RuleError> {
    let each = written.iter().enumerate().map(|(index, written)| {
        let path = path.index(index);
        let mut names = Vec::from(CONTROLS.map(|(_, control)| control));
        let Some(control) = names.iter().copied().find(|it| *it == written.control_name) else {
            names.sort_unstable();
            names.dedup();
            return Err(RuleError::invalid(
                &path.key("controlName"),
                format!("must be one of: {}", names.join(", ")),
            ));
        };
        if written.restricted_field.is_empty() != written.values.is_empty() {
            return Err(RuleError::invalid(
                &path,
                "must have both `restrictedField` and `values`, or neither",
            ));
        }
        let (images, values) = (written.images.clone(), written.values.clone());
        Ok(Exclusion { control, images, field: written.restricted_field.clone(), values })
    });
    each.collect()
}

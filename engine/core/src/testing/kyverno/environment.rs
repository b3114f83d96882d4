//! The mock cluster and the request settings that a Kyverno test declares.

use serde_json::{Map, Value, json};

use super::mocks;
use super::spec::{Context, PolicyValues, Subresource, Test, UserFile, Values};
use crate::apiserver::State;
use crate::document::edit::Edit;
use crate::document::{Content, Diagnostic, Manifest, Node, join_api_version};
use crate::evaluate::RBAC_VERSION;
use crate::formats::cluster_policy::{RuleValues, TestValues};
use crate::policy::{Policy, Target};
use crate::request::{Operation, Request};
use crate::testing::file::TestFile;
use crate::testing::mock_cluster::MockCluster;

/// The user in requests to a ValidatingAdmissionPolicy, if the test names none.
const DEFAULT_USER: &str = "system:kyverno:background-scan";

/// The one value that changes the request itself.
pub(super) const OPERATION: &str = "request.operation";

#[derive(Default)]
pub(super) struct Environment {
    pub(super) cluster: MockCluster,
    /// What is in the cluster.
    pub(super) objects: Vec<Manifest>,
    pub(super) operation: Option<Operation>,
    pub(super) user_info: Option<Node>,
    subresources: Vec<Subresource>,
    pub(super) values: TestValues,
    policy_values: Vec<PolicyValues>,
}

impl Environment {
    pub(super) fn of(file: &TestFile, test: &Test) -> Result<Environment, Diagnostic> {
        let cluster = MockCluster {
            state: State::default().without_defaults(),
            is_complete: true,
            unknown_is_null: true,
            http: mocks::http(file)?,
            global_context: mocks::global_context(file)?,
            ..MockCluster::default()
        };
        let mut environment = Environment { cluster, ..Environment::default() };
        let documents_if_set =
            |key, path: &str| if path.is_empty() { Ok(Vec::new()) } else { file.documents_at(key) };
        for context in documents_if_set("context", &test.context)? {
            environment.add_context(&context)?;
        }
        for document in file.documents_at("clusterResources")? {
            if document.document.is_object() {
                environment.add_object(&document.document);
            } else {
                environment.add_context(&document)?;
            }
        }
        for parameter in file.objects_at("paramResources")? {
            environment.add_object(&parameter);
        }
        for values in
            documents_if_set("variables", &test.variables)?.iter().chain(&file.parts("values"))
        {
            environment.add_values(values)?;
        }
        for user in documents_if_set("userinfo", &test.userinfo)? {
            environment.add_user(&user)?;
        }
        Ok(environment)
    }

    fn add_object(&mut self, object: &Manifest) {
        self.cluster.state.add(object);
        self.objects.push(object.clone());
    }

    /// The field of the test that gives `policy` something that a `test.yaml` cannot.
    pub(super) fn unconvertible(&self, policy: &str) -> Option<&'static str> {
        let own = self.policy_values.iter().filter(|it| it.name == policy);
        let values = own.flat_map(|it| it.resources.iter().chain(&it.rules));
        let mut keys = values
            .flat_map(|it| it.values.keys().chain(it.foreach_values.keys()))
            .chain(self.values.global.keys());
        let MockCluster { http, images, global_context, .. } = &self.cluster;
        let fields = [
            ("variables", keys.any(|key| key != OPERATION) || !self.subresources.is_empty()),
            ("apiCallResponses", !http.is_empty()),
            ("context", !images.is_empty()),
            ("globalContextEntries", !global_context.is_empty()),
        ];
        fields.into_iter().find(|(_, is_given)| *is_given).map(|(field, _)| field)
    }

    /// The user's roles become bindings in the cluster.
    fn add_user(&mut self, file: &TestFile) -> Result<(), Diagnostic> {
        let UserFile { roles, cluster_roles, .. } = file.decode()?;
        self.user_info =
            file.document.node().get("userInfo").filter(|node| !node.is_null()).cloned();
        let roles =
            roles.iter().map(|role| ("Role", role.split_once(':').unwrap_or(("default", role))));
        let cluster_roles = cluster_roles.iter().map(|role| ("ClusterRole", ("", role.as_str())));
        for (kind, (namespace, name)) in roles.chain(cluster_roles) {
            let user_info = self.user_info.get_or_insert(json!({}).into());
            user_info.put_if_absent("username", DEFAULT_USER);
            let binding = json!({
                "apiVersion": RBAC_VERSION,
                "kind": format!("{kind}Binding"),
                "metadata": {"name": name, "namespace": namespace},
                "roleRef": {"kind": kind, "name": name},
                "subjects": [{"kind": "User", "name": user_info.text_at(&["username"])}],
            });
            self.add_object(&file.document.with_node(binding.into()));
        }
        Ok(())
    }

    /// The values that the test gives for one object under one ClusterPolicy.
    pub(super) fn values_for(&self, policy: &str, object: &Manifest) -> Map<String, Value> {
        let policies = self.policy_values.iter().filter(|it| it.name == policy);
        let resources = policies.flat_map(|it| &it.resources).filter(|it| it.name == object.name());
        resources.flat_map(|it| it.values.clone()).collect()
    }

    fn add_context(&mut self, file: &TestFile) -> Result<(), Diagnostic> {
        for mut image in file.decode::<Context>()?.spec.images {
            for always_present in ["resolvedImage", "registry", "repository"] {
                image.entry(always_present).or_insert("".into());
            }
            let reference = image.get("image").and_then(|name| name.as_str()).unwrap_or_default();
            self.cluster.images.insert(reference.to_owned(), image.into());
        }
        for spec in file.parts("spec") {
            for object in spec.objects_at("crds")?.iter().chain(&spec.objects_at("resources")?) {
                self.add_object(object);
            }
        }
        Ok(())
    }

    fn add_values(&mut self, file: &TestFile) -> Result<(), Diagnostic> {
        let mut values: Values = file.decode()?;
        if let Some(operation) = values.global_values.remove(OPERATION) {
            let to_error = |problem| {
                file.error("globalValues", &format!("has a request.operation, which {problem}"))
            };
            self.operation =
                Some(operation.as_str().unwrap_or_default().parse().map_err(to_error)?);
        }
        self.subresources.extend(values.subresources);
        self.values.global.extend(values.global_values);
        for policy in values.policies {
            self.values.by_rule.extend(policy.rules.iter().map(|rule| RuleValues {
                policy: policy.name.clone(),
                rule: rule.name.clone(),
                values: rule.values.clone(),
                by_element: rule.foreach_values.clone(),
            }));
            self.policy_values.push(policy);
        }
        for labelled in file.parts("namespaceSelector") {
            let mut namespace = Node::from(Content::Null);
            namespace.set_at(&["metadata"], Some(labelled.document.node().content.clone()));
            self.add_namespace(&labelled.document.with_node(namespace));
        }
        file.parts("namespaces")
            .iter()
            .for_each(|namespace| self.add_namespace(&namespace.document));
        Ok(())
    }

    /// Adds the document as a Namespace whatever its own `kind` says, as Kyverno does.
    fn add_namespace(&mut self, namespace: &Manifest) {
        let mut node = namespace.node().clone();
        for (key, text) in [("apiVersion", "v1"), ("kind", "Namespace")] {
            node.set_at(&[key], Some(Content::String(text.to_owned())));
        }
        self.add_object(&namespace.with_node(node));
    }

    /// The request that Kyverno would evaluate `policy` on.
    pub(super) fn request(
        &self,
        policy: &Policy,
        object: &Manifest,
        operation: Option<Operation>,
    ) -> Request {
        if matches!(policy.target, Target::Payloads) {
            return Request::payload(object);
        }
        let mut user_info = Node::from(Content::Map(Vec::new()));
        let operation = if policy.dialect.runs_in_api_server {
            user_info.set_at(&["username"], Some(Content::String(DEFAULT_USER.to_owned())));
            operation
        } else {
            let given = self
                .values_for(&policy.name, object)
                .remove(OPERATION)
                .filter(|_| policy.rule.is_some());
            operation.or(given.and_then(|it| it.as_str()?.parse().ok())).or(self.operation)
        };
        let request = Request {
            user_info: Some(self.user_info.clone().unwrap_or(user_info)),
            is_kyverno_test: true,
            ..Request::new(object).operation(operation.unwrap_or_default())
        };
        let is_for_object = |Subresource { subresource, .. }: &&Subresource| {
            (subresource.group.as_str(), subresource.kind.as_str())
                == (object.group(), object.kind())
        };
        let Some(Subresource { subresource, parent_resource: parent }) =
            self.subresources.iter().find(is_for_object)
        else {
            return request;
        };
        Request {
            parent: Some((join_api_version(&parent.group, &parent.version), parent.name.clone())),
            ..request.subresource(subresource.name.rsplit('/').next().unwrap_or_default())
        }
    }
}

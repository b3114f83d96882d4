//! What a Kyverno test says of the cluster and of the requests.

use super::remote;
use super::spec::{Context, Subresource, Test, UserFile, Values};
use crate::apiserver::State;
use crate::document::{Content, Diagnostic, Manifest, Node, join_api_version};
use crate::policy::{Policy, Target};
use crate::request::{Operation, Request};
use crate::testing::answers::Answers;
use crate::testing::file::TestFile;

/// Who asks a ValidatingAdmissionPolicy, where nobody was named.
const SCANNER: &str = "system:kyverno:background-scan";

pub(super) struct World {
    pub(super) answers: Answers,
    operation: Option<Operation>,
    user_info: Option<Node>,
    subresources: Vec<Subresource>,
}

impl World {
    pub(super) fn of(file: &TestFile, test: &Test) -> Result<World, Diagnostic> {
        let answers = Answers {
            state: State::default().without_defaults(),
            is_complete: true,
            unknown_is_null: true,
            http: remote::http(file)?,
            global_context: remote::global_context(file)?,
            ..Answers::default()
        };
        let mut world =
            World { answers, operation: None, user_info: None, subresources: Vec::new() };
        let named =
            |key, path: &str| if path.is_empty() { Ok(Vec::new()) } else { file.documents_at(key) };
        for context in named("context", &test.context)? {
            world.add_context(&context)?;
        }
        for document in file.documents_at("clusterResources")? {
            if document.document.is_object() {
                world.answers.state.add(&document.document);
            } else {
                world.add_context(&document)?;
            }
        }
        for parameter in file.objects_at("paramResources")? {
            world.answers.state.add(&parameter);
        }
        for values in named("variables", &test.variables)?.iter().chain(&file.parts("values")) {
            world.add_values(values)?;
        }
        for user in named("userinfo", &test.userinfo)? {
            user.decode::<UserFile>()?;
            world.user_info =
                user.document.node().get("userInfo").filter(|node| !node.is_null()).cloned();
        }
        Ok(world)
    }

    fn add_context(&mut self, file: &TestFile) -> Result<(), Diagnostic> {
        for mut image in file.decode::<Context>()?.spec.images {
            for always_present in ["resolvedImage", "registry", "repository"] {
                image.entry(always_present).or_insert("".into());
            }
            let reference = image.get("image").and_then(|name| name.as_str()).unwrap_or_default();
            self.answers.images.insert(reference.to_owned(), image.into());
        }
        for spec in file.parts("spec") {
            for object in spec.objects_at("crds")?.iter().chain(&spec.objects_at("resources")?) {
                self.answers.state.add(object);
            }
        }
        Ok(())
    }

    fn add_values(&mut self, file: &TestFile) -> Result<(), Diagnostic> {
        let values: Values = file.decode()?;
        if let Some(operation) = values.global_values.get("request.operation") {
            let fault = |problem| {
                file.error("globalValues", &format!("has a request.operation, which {problem}"))
            };
            self.operation = Some(operation.as_str().unwrap_or_default().parse().map_err(fault)?);
        }
        self.subresources.extend(values.subresources);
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

    /// Kyverno takes it for a Namespace whatever it says of its own kind.
    fn add_namespace(&mut self, namespace: &Manifest) {
        let mut node = namespace.node().clone();
        for (key, text) in [("apiVersion", "v1"), ("kind", "Namespace")] {
            node.set_at(&[key], Some(Content::String(text.to_owned())));
        }
        self.answers.state.add(&namespace.with_node(node));
    }

    /// The request that Kyverno would put to `policy`.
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
            user_info.set_at(&["username"], Some(Content::String(SCANNER.to_owned())));
            operation
        } else {
            operation.or(self.operation)
        };
        let request = Request {
            user_info: Some(self.user_info.clone().unwrap_or(user_info)),
            ..Request::new(object).operation(operation.unwrap_or_default())
        };
        let is_it = |Subresource { subresource, .. }: &&Subresource| {
            (subresource.group.as_str(), subresource.kind.as_str())
                == (object.group(), object.kind())
        };
        let Some(Subresource { subresource, parent_resource: parent }) =
            self.subresources.iter().find(is_it)
        else {
            return request;
        };
        Request {
            parent: Some((join_api_version(&parent.group, &parent.version), parent.name.clone())),
            ..request.subresource(subresource.name.rsplit('/').next().unwrap_or_default())
        }
    }
}

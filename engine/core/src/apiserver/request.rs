//! A [`Request`] as the AdmissionRequest that an API server would make of it.

use celgate_cel::{Arena, Map, OwnedValue, Path, Value};

use super::state::{Prepared, guess_resource};
use super::{Stage, State, creation};
use crate::document::{Diagnostic, Manifest, Node, split_api_version};
use crate::lookup::Resource;
use crate::request::{Operation, Request, service_account_groups};

const AUTHENTICATED: &str = "system:authenticated";

/// The AdmissionRequest that an API server would send for a [`Request`].
pub(crate) struct Simulated {
    pub(crate) request: OwnedValue,
    /// The object that the request holds, for placing its fields in the file.
    pub(crate) manifest: Manifest,
    /// Whether an object holds an unknown value.
    pub(crate) is_partial: bool,
    pub(crate) had_misplaced_fields: bool,
    /// Set if no table or CRD tells the plural and scope.
    pub(crate) guess: Option<Guess>,
}

/// The two phases of admission. A new object gets its name, status and more in between.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admission {
    Mutating,
    Validating,
}

pub(crate) struct Guess {
    pub(crate) resource: Resource,
    /// Whether some rule names the resource.
    pub(crate) is_listed: bool,
}

impl Request {
    /// For a kind that has no CRD, `listed` gives the plural and the scope by which rules name it.
    pub(crate) fn simulate<'p>(
        &self,
        state: &State,
        admission: Admission,
        listed: impl FnOnce() -> Option<(&'p str, Option<bool>)>,
    ) -> Result<Simulated, Diagnostic> {
        self.manifest.require_object()?;
        let is_known =
            state.kinds().of_kind(self.manifest.api_version(), self.manifest.kind()).is_some();
        let guess = (!is_known && self.parent.is_none()).then(|| self.guess(listed()));
        if guess.is_some() && self.subresource.is_empty() && !state.is_as_written() {
            self.refuse_impossible_kind()?;
        }
        let prepare =
            |manifest, stage| state.prepare(manifest, stage, guess.as_ref().map(|it| &it.resource));
        let old = self.old.as_ref().map(|old| prepare(old, Stage::Stored)).transpose()?;
        let stage = match (self.operation, &old) {
            (Operation::Create, _) if admission == Admission::Mutating => Stage::Admit,
            (Operation::Create, _) => Stage::Create,
            (Operation::Update, Some(old)) if self.subresource.is_empty() => {
                Stage::Replace(old.manifest.node())
            }
            _ => Stage::Stored,
        };
        let mut new = prepare(&self.manifest, stage)?;
        let user_info = self.user_info();
        let is_signing_request = (new.manifest.group(), new.manifest.kind())
            == ("certificates.k8s.io", "CertificateSigningRequest");
        if is_signing_request && matches!(stage, Stage::Create) && !state.is_as_written() {
            let is_user_known = !self.unknown.iter().any(|path| path == "userInfo");
            let mut node = new.manifest.to_node();
            creation::set_requester(&mut node, is_user_known.then_some(&user_info));
            new.manifest = new.manifest.with_node(node);
        }
        let is_partial =
            old.iter().chain([&new]).any(|it| it.manifest.node().find_unknown().is_some());
        let old = old.as_ref().unwrap_or(&new);
        let request = OwnedValue::new(|arena| self.admission_request(&new, old, &user_info, arena));
        let Prepared { manifest, had_misplaced_fields, .. } = new;
        Ok(Simulated { request, manifest, is_partial, had_misplaced_fields, guess })
    }

    fn guess(&self, listed: Option<(&str, Option<bool>)>) -> Guess {
        let likely = guess_resource(&self.manifest);
        match listed {
            Some((plural, namespaced)) => Guess {
                resource: Resource::new(plural, namespaced.unwrap_or(likely.namespaced)),
                is_listed: true,
            },
            None => Guess { resource: likely, is_listed: false },
        }
    }

    /// No CRD can add to a group without a dot, so an unknown kind there is a typo, and no policy
    /// would match it. Other versions may be ones that older clusters serve.
    fn refuse_impossible_kind(&self) -> Result<(), Diagnostic> {
        let api_version = self.manifest.api_version();
        let kind = self.manifest.kind();
        match split_api_version(api_version) {
            (group, "v1") if !group.contains('.') => {
                let fault =
                    Diagnostic::error(format!("Kubernetes has no kind {kind} in {api_version}"));
                Err(fault.at(self.manifest.locate_field(&Path::of_keys("kind"))))
            }
            _ => Ok(()),
        }
    }

    fn admission_request<'a>(
        &self,
        new: &Prepared,
        old: &Prepared,
        user_info: &Node,
        arena: &'a Arena,
    ) -> Value<'a> {
        let string = |text: &str| Value::String(arena.alloc_str(text));
        let typed = |api_version, key, name| {
            let (group, version) = split_api_version(api_version);
            let parts =
                [("group", string(group)), ("version", string(version)), (key, string(name))];
            Value::Map(Map::of_fields(arena, parts))
        };
        let manifest = &new.manifest;
        let object = manifest.node().to_value(arena);
        let (object, old_object) = match self.operation {
            Operation::Update => (object, old.manifest.node().to_value(arena)),
            Operation::Delete => (Value::Null, object),
            Operation::Create | Operation::Connect => (object, Value::Null),
        };
        let kind = typed(manifest.api_version(), "kind", manifest.kind());
        let resource = match &self.parent {
            Some((api_version, plural)) => typed(api_version, "resource", plural),
            None => typed(manifest.api_version(), "resource", &new.resource.plural),
        };
        let is_namespace = (manifest.group(), manifest.kind()) == ("", "Namespace");
        let fields = [
            ("kind", kind),
            ("resource", resource),
            ("subResource", string(&self.subresource)),
            ("requestKind", kind),
            ("requestResource", resource),
            ("requestSubResource", string(&self.subresource)),
            ("name", string(manifest.name())),
            (
                "namespace",
                string(if is_namespace { manifest.name() } else { manifest.namespace() }),
            ),
            ("operation", Value::String(self.operation.as_str())),
            ("userInfo", user_info.to_value(arena)),
            ("object", object),
            ("oldObject", old_object),
            ("dryRun", Value::Bool(false)),
            ("options", self.options(arena)),
        ];
        Value::Map(Map::of_fields(arena, fields))
    }

    fn user_info(&self) -> Node {
        if let Some(user_info) = &self.user_info {
            return user_info.clone();
        }
        let mut groups = match self
            .user
            .strip_prefix("system:serviceaccount:")
            .and_then(|rest| rest.split_once(':'))
        {
            Some((namespace, _)) if self.groups.is_empty() => {
                service_account_groups(namespace).to_vec()
            }
            _ => self.groups.clone(),
        };
        let standing =
            if self.user == "system:anonymous" { "system:unauthenticated" } else { AUTHENTICATED };
        if !groups.iter().any(|group| group == standing) {
            groups.push(standing.to_owned());
        }
        serde_json::json!({"username": self.user, "groups": groups}).into()
    }

    fn options<'a>(&self, arena: &'a Arena) -> Value<'a> {
        let kind = match self.operation {
            Operation::Create => "CreateOptions",
            Operation::Update => "UpdateOptions",
            Operation::Delete => "DeleteOptions",
            Operation::Connect => return Value::Null,
        };
        Value::Map(Map::of_fields(
            arena,
            [("kind", Value::String(kind)), ("apiVersion", Value::String("meta.k8s.io/v1"))],
        ))
    }
}

//! A [`Request`] as the AdmissionRequest that an API server would make of it.

use celgate_cel::{Arena, Map, OwnedValue, Path, Value};

use super::State;
use super::state::Prepared;
use crate::document::{Diagnostic, Manifest, split_api_version};
use crate::request::{Operation, Request, service_account_groups};

const AUTHENTICATED: &str = "system:authenticated";

/// The AdmissionRequest that an API server would send for a [`Request`].
pub(crate) struct Simulated {
    pub(crate) request: OwnedValue,
    /// The object that the request holds, for placing its fields in the file.
    pub(crate) manifest: Manifest,
    /// Whether the plural and scope are a guess.
    pub(crate) is_guess: bool,
}

impl Request {
    pub(crate) fn simulate(&self, state: &State) -> Result<Simulated, Diagnostic> {
        self.manifest.require_object()?;
        let new = state.prepare(&self.manifest, self.operation)?;
        let is_guess = new.is_guess && self.parent.is_none();
        if is_guess && self.subresource.is_empty() && !state.is_as_written() {
            self.refuse_impossible_kind()?;
        }
        let old = self.old.as_ref().map(|old| state.prepare(old, Operation::Update)).transpose()?;
        let request = OwnedValue::new(|arena| {
            self.admission_request(&new, old.as_ref().unwrap_or(&new), arena)
        });
        Ok(Simulated { request, manifest: new.manifest, is_guess })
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

    fn admission_request<'a>(&self, new: &Prepared, old: &Prepared, arena: &'a Arena) -> Value<'a> {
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
            ("userInfo", self.user_info(arena)),
            ("object", object),
            ("oldObject", old_object),
            ("dryRun", Value::Bool(false)),
            ("options", self.options(arena)),
        ];
        Value::Map(Map::of_fields(arena, fields))
    }

    fn user_info<'a>(&self, arena: &'a Arena) -> Value<'a> {
        if let Some(user_info) = &self.user_info {
            return user_info.to_value(arena);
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
        let groups = arena.alloc_slice_fill_iter(
            groups.iter().map(|group| Value::String(arena.alloc_str(group))),
        );
        let user = Value::String(arena.alloc_str(&self.user));
        Value::Map(Map::of_fields(arena, [("username", user), ("groups", Value::List(groups))]))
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

//! The resources that an API server serves, with their subresources.

use super::Kinds;
use super::custom::Definition;
use super::table::Kind;
use crate::document::split_api_version;

pub(super) const SCALE: &str = "autoscaling.v1.Scale";

#[derive(Clone, Copy)]
pub(crate) struct Served<'k> {
    pub(crate) api_version: &'k str,
    pub(crate) group: &'k str,
    pub(crate) version: &'k str,
    pub(crate) kind: &'k str,
    pub(crate) plural: &'k str,
    pub(crate) namespaced: bool,
    pub(super) declared: Declared<'k>,
}

#[derive(Clone, Copy)]
pub(super) enum Declared<'k> {
    BuiltIn(&'static Kind),
    Custom(&'k Definition),
}

/// A resource itself, whose name is empty, or one of its subresources.
#[derive(Clone, Copy)]
pub(crate) struct Endpoint {
    pub(crate) name: &'static str,
    /// The type of its objects, unless that is the resource's own.
    pub(super) type_name: Option<&'static str>,
}

impl Kinds {
    /// Of several definitions of a resource, only the latest.
    pub(crate) fn served(&self) -> Vec<Served<'_>> {
        let built_in = Kind::all().iter().map(Declared::BuiltIn);
        let custom = self.definitions.iter().rev().map(|definition| Declared::Custom(definition));
        let mut seen = std::collections::HashSet::new();
        let all = built_in.chain(custom).map(Served::new);
        all.filter(|served| seen.insert((served.api_version, served.plural))).collect()
    }
}

impl<'k> Served<'k> {
    fn new(declared: Declared<'k>) -> Self {
        let (api_version, kind, plural, namespaced) = match declared {
            Declared::BuiltIn(kind) => (kind.api_version, kind.name, kind.plural, kind.namespaced),
            Declared::Custom(definition) => {
                let resource = definition.resource();
                (&*definition.api_version, resource.kind, resource.plural, resource.namespaced)
            }
        };
        let (group, version) = split_api_version(api_version);
        Served { api_version, group, version, kind, plural, namespaced, declared }
    }

    pub(crate) fn is_built_in(&self) -> bool {
        matches!(self.declared, Declared::BuiltIn(_))
    }

    pub(crate) fn endpoints(&self) -> Vec<Endpoint> {
        let below = match self.declared {
            Declared::BuiltIn(kind) => kind.subresources().collect(),
            Declared::Custom(definition) => Vec::from_iter(
                (definition.has_status_subresource.then_some(("status", None)).into_iter())
                    .chain(definition.replicas_path.as_ref().map(|_| ("scale", Some(SCALE)))),
            ),
        };
        let all = [("", None)].into_iter().chain(below);
        all.map(|(name, type_name)| Endpoint { name, type_name }).collect()
    }

    /// The field that its `scale` subresource writes, such as `spec.replicas`.
    pub(crate) fn replicas_path(&self) -> Option<&'k str> {
        match self.declared {
            Declared::BuiltIn(kind) => kind.has_subresource("scale").then_some("spec.replicas"),
            Declared::Custom(definition) => {
                definition.replicas_path.as_deref().map(|path| path.trim_start_matches('.'))
            }
        }
    }
}

impl Endpoint {
    pub(crate) const MAIN: Endpoint = Endpoint { name: "", type_name: None };

    /// Such as `Scale`.
    pub(crate) fn own_kind(self) -> Option<&'static str> {
        self.type_name?.rsplit('.').next()
    }
}

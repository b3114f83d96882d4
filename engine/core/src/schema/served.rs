//! The resources that an API server serves, with their subresources.

use super::Kinds;
use super::custom::Definition;
use super::table::Kind;
use crate::document::split_api_version;

pub(super) const SCALE: &str = "autoscaling.v1.Scale";

/// One version of a resource, as API discovery would list it.
#[derive(Clone, Copy)]
pub(crate) struct ServedResource<'k> {
    pub(crate) api_version: &'k str,
    pub(crate) group: &'k str,
    pub(crate) version: &'k str,
    pub(crate) kind: &'k str,
    pub(crate) plural: &'k str,
    pub(crate) namespaced: bool,
    pub(super) source: SchemaSource<'k>,
}

/// Where a resource's schema comes from.
#[derive(Clone, Copy)]
pub(super) enum SchemaSource<'k> {
    BuiltIn(&'static Kind),
    Custom(&'k Definition),
}

/// A resource's main endpoint, whose name is empty, or one of its subresources.
#[derive(Clone, Copy)]
pub(crate) struct Endpoint {
    pub(crate) name: &'static str,
    /// The type of the endpoint's objects, if that differs from the resource's type.
    pub(super) type_name: Option<&'static str>,
}

impl Kinds {
    pub(crate) fn built_in() -> Vec<ServedResource<'static>> {
        Kind::all().iter().map(SchemaSource::BuiltIn).map(ServedResource::new).collect()
    }

    /// All built-in and custom resources. If several CRDs define a resource, the latest is used.
    pub(crate) fn served(&self) -> Vec<ServedResource<'_>> {
        let built_in = Kind::all().iter().map(SchemaSource::BuiltIn);
        let custom =
            self.definitions.iter().rev().map(|definition| SchemaSource::Custom(definition));
        let mut seen = std::collections::HashSet::new();
        let all = built_in.chain(custom).map(ServedResource::new);
        all.filter(|served| seen.insert((served.api_version, served.plural))).collect()
    }
}

impl<'k> ServedResource<'k> {
    fn new(source: SchemaSource<'k>) -> Self {
        let (api_version, kind, plural, namespaced) = match source {
            SchemaSource::BuiltIn(kind) => {
                (kind.api_version, kind.name, kind.plural, kind.namespaced)
            }
            SchemaSource::Custom(definition) => {
                let resource = definition.resource();
                (&*definition.api_version, resource.kind, resource.plural, resource.namespaced)
            }
        };
        let (group, version) = split_api_version(api_version);
        ServedResource { api_version, group, version, kind, plural, namespaced, source }
    }

    pub(crate) fn is_built_in(&self) -> bool {
        matches!(self.source, SchemaSource::BuiltIn(_))
    }

    pub(crate) fn endpoints(&self) -> Vec<Endpoint> {
        let subresources = match self.source {
            SchemaSource::BuiltIn(kind) => kind.subresources().collect(),
            SchemaSource::Custom(definition) => Vec::from_iter(
                (definition.has_status_subresource.then_some(("status", None)).into_iter())
                    .chain(definition.replicas_path.as_ref().map(|_| ("scale", Some(SCALE)))),
            ),
        };
        let all = [("", None)].into_iter().chain(subresources);
        all.map(|(name, type_name)| Endpoint { name, type_name }).collect()
    }

    /// The field that the `scale` subresource writes, such as `spec.replicas`.
    pub(crate) fn replicas_path(&self) -> Option<&'k str> {
        match self.source {
            SchemaSource::BuiltIn(kind) => kind.has_subresource("scale").then_some("spec.replicas"),
            SchemaSource::Custom(definition) => {
                definition.replicas_path.as_deref().map(|path| path.trim_start_matches('.'))
            }
        }
    }
}

impl Endpoint {
    pub(crate) const MAIN: Endpoint = Endpoint { name: "", type_name: None };

    /// The kind of the endpoint's objects, such as `Scale`, if that differs from the resource's
    /// kind.
    pub(crate) fn own_kind(self) -> Option<&'static str> {
        self.type_name?.rsplit('.').next()
    }
}

//! Context entries: named values, and the lookups that supply them.

use celgate_cel::Path;

use super::{Query, RuleError, template, url_path};
use crate::codegen::{Expr, call, literal, name};
use crate::document::Node;
use crate::formats::cluster_policy::spec::{self, Method};

pub(crate) struct ContextEntry {
    pub(crate) path: Path,
    pub(crate) name: String,
    pub(crate) source: Source,
    /// Applied to the source's value.
    pub(crate) jmes_path: Option<Query>,
    pub(crate) default: Option<Query>,
    /// The Secrets with which an `imageRegistry` logs in.
    pub(crate) registry_secrets: Vec<String>,
}

pub(crate) enum Source {
    /// A `variable` with no `value`, whose `jmesPath` starts from the other variables.
    Variables,
    Value(Query),
    Lookup(Lookup),
}

pub(crate) enum Lookup {
    Resource(Box<ResourceLookup>),
    Service { url: Query, headers: Query, body: Option<Query>, ca_bundle: Option<String> },
    GlobalContext(Query),
    Image(Query),
}

pub(crate) struct ResourceLookup {
    pub(crate) api_version: Query,
    pub(crate) plural: Query,
    pub(crate) namespace: Option<Query>,
    /// With none, it lists the objects or creates one.
    pub(crate) name: Option<Query>,
    /// Labels that listed objects must have, and the rest of their selector.
    pub(crate) labels: Vec<(Query, Query)>,
    pub(crate) selector: String,
    pub(crate) body: Option<Query>,
}

impl ContextEntry {
    /// Reads the `context` of `parent`, which is at `path`.
    pub(super) fn read_all(
        written: &[spec::ContextEntry],
        parent: &Node,
        path: &Path,
    ) -> Result<Vec<ContextEntry>, RuleError> {
        let nodes = parent.get("context").map_or(&[][..], Node::items);
        let entries = written.iter().zip(nodes).enumerate();
        entries
            .map(|(index, (entry, node))| {
                ContextEntry::read(entry, node, path.key("context").index(index))
            })
            .collect()
    }

    fn read(
        written: &spec::ContextEntry,
        node: &Node,
        entry_path: Path,
    ) -> Result<ContextEntry, RuleError> {
        let mut types = node.entries().iter().filter(|it| it.key != "name" && !it.value.is_null());
        let (Some(only), None) = (types.next(), types.next()) else {
            let problem = "must have one of `variable`, `configMap`, `apiCall`, `globalReference` and `imageRegistry`";
            return Err(RuleError::invalid(&entry_path, problem));
        };
        if written.name.contains('.') {
            return Err(RuleError::unsupported(
                &entry_path.key("name"),
                "has a dot, which is unsupported",
            ));
        }
        let (node, path) = (&only.value, entry_path.key(&only.key));
        let value = |key| {
            let node = node.get(key).filter(|node| !node.is_null());
            node.map(|node| Query::of_value(node, &path.key(key))).transpose()
        };
        let text = |key| Query::of_text(node.text_at(&[key]), &path.key(key));
        let source = match (only.key.as_str(), &written.api_call) {
            (_, Some(api_call)) => Source::Lookup(read_api_call(api_call, node, &path)?),
            ("variable", _) => value("value")?.map_or(Source::Variables, Source::Value),
            ("globalReference", _) => Source::Lookup(Lookup::GlobalContext(text("name")?)),
            ("configMap", _) => {
                let namespace = Some(text("namespace")?).filter(|it| it.as_str() != Some(""));
                Source::Lookup(Lookup::Resource(Box::new(ResourceLookup {
                    namespace: namespace.or(Some(Query::Literal("default".into()))),
                    name: Some(text("name")?),
                    ..ResourceLookup::of(
                        Query::Literal("v1".into()),
                        Query::Literal("configmaps".into()),
                    )
                })))
            }
            _ if let Some(registry) = &written.image_registry
                && let Some((path, problem)) = registry
                    .image_registry_credentials
                    .unsupported(&path.key("imageRegistryCredentials")) =>
            {
                return Err(RuleError::unsupported(&path, problem));
            }
            _ => Source::Lookup(Lookup::Image(text("reference")?)),
        };
        let jmes_path = Some(node.text_at(&["jmesPath"])).filter(|text| !text.trim().is_empty());
        let jmes_path =
            jmes_path.map(|text| template::parse_bare(text, &path.key("jmesPath"))).transpose()?;
        let default = value("default")?;
        if matches!(source, Source::Variables) && jmes_path.is_none() && default.is_none() {
            return Err(RuleError::invalid(&path, "must have a `value` or a `jmesPath`"));
        }
        Ok(ContextEntry {
            path: entry_path,
            name: written.name.clone(),
            source,
            jmes_path,
            default,
            registry_secrets: (written.image_registry.iter())
                .flat_map(|it| it.image_registry_credentials.secrets.clone())
                .collect(),
        })
    }
}

fn read_api_call(written: &spec::ApiCall, node: &Node, path: &Path) -> Result<Lookup, RuleError> {
    let body = (written.method == Some(Method::Post))
        .then(|| read_pairs(node, path, "data"))
        .transpose()?;
    match (&written.service, node.get("service"), written.url_path.as_str()) {
        (None, _, url) if !url.is_empty() => {
            let lookup = url_path::parse(url, &path.key("urlPath"))?;
            if body.is_some() && lookup.name.is_some() {
                return Err(RuleError::unsupported(
                    &path.key("method"),
                    "is POST for one object, which is unsupported",
                ));
            }
            Ok(Lookup::Resource(Box::new(ResourceLookup { body, ..lookup })))
        }
        (Some(service), Some(node), "") => {
            let path = path.key("service");
            Ok(Lookup::Service {
                url: Query::of_text(node.text_at(&["url"]), &path.key("url"))?,
                headers: read_pairs(node, &path, "headers")?,
                body,
                ca_bundle: service.ca_bundle.clone().filter(|bundle| !bundle.is_empty()),
            })
        }
        _ => Err(RuleError::invalid(path, "must have either a `urlPath` or a `service`")),
    }
}

/// A list of `key` and `value`, as a map.
fn read_pairs(parent: &Node, path: &Path, field: &str) -> Result<Query, RuleError> {
    let items = parent.get(field).map_or(&[][..], Node::items).iter().enumerate();
    let pairs = items
        .filter_map(|(index, item)| Some((path.key(field).index(index), item, item.get("value")?)));
    let pairs = pairs.map(|(path, item, value)| {
        Ok((
            Query::of_text(item.text_at(&["key"]), &path.key("key"))?,
            Query::of_value(value, &path.key("value"))?,
        ))
    });
    pairs.collect::<Result<_, _>>().map(Query::Map)
}

impl ResourceLookup {
    pub(super) fn of(api_version: Query, plural: Query) -> ResourceLookup {
        let (labels, selector) = Default::default();
        ResourceLookup {
            api_version,
            plural,
            namespace: None,
            name: None,
            labels,
            selector,
            body: None,
        }
    }
}

impl Lookup {
    /// The call that makes the lookup. `operand` translates its parts. The lookups of a namespaced
    /// policy take no namespace.
    pub(crate) fn to_call(
        &self,
        takes_namespace: bool,
        mut operand: impl FnMut(&Query) -> Result<Expr, RuleError>,
    ) -> Result<Expr, RuleError> {
        match self {
            Lookup::GlobalContext(name) => {
                let name = operand(name)?;
                Ok(match name.as_str().and_then(|name| name.split_once('.')) {
                    Some((entry, projection)) => {
                        call("globalContext.Get", [literal(entry), literal(projection)])
                    }
                    None => call("globalContext.Get", [name]),
                })
            }
            Lookup::Image(reference) => Ok(call("image.GetMetadata", [operand(reference)?])),
            Lookup::Service { url, headers, body, ca_bundle } => {
                let headers =
                    Some(headers).filter(|it| !matches!(it, Query::Map(all) if all.is_empty()));
                let arguments = [url].into_iter().chain(body).chain(headers);
                let arguments = arguments.map(operand).collect::<Result<Vec<_>, _>>()?;
                Ok(match (ca_bundle, body) {
                    (None, None) => call("http.Get", arguments),
                    (None, Some(_)) => call("http.Post", arguments),
                    (Some(bundle), _) => call("http.Client", [literal(&**bundle)])
                        .method(if body.is_some() { "Post" } else { "Get" }, arguments),
                })
            }
            Lookup::Resource(lookup) => {
                let mut arguments = vec![operand(&lookup.api_version)?, operand(&lookup.plural)?];
                if takes_namespace {
                    arguments
                        .push(lookup.namespace.as_ref().map_or(Ok(literal("")), &mut operand)?);
                }
                let labels = (!lookup.labels.is_empty()).then(|| Query::Map(lookup.labels.clone()));
                let (function, last) = match (&lookup.name, &lookup.body) {
                    (Some(name), _) => ("resource.Get", Some(name)),
                    (None, Some(body)) => ("resource.Post", Some(body)),
                    (None, None) => ("resource.List", labels.as_ref()),
                };
                arguments.extend(last.map(operand).transpose()?);
                Ok(lookup.selected(call(function, arguments)))
            }
        }
    }
}

impl ResourceLookup {
    /// The list, less the objects that the rest of the selector leaves out.
    fn selected(&self, listed: Expr) -> Expr {
        if self.selector.is_empty() {
            return listed;
        }
        let labels = name("listed")
            .field("metadata")
            .optional_field("labels")
            .or_value(Expr::Map(Vec::new()));
        let is_selected = labels.method("matchesSelector", [literal(&*self.selector)]);
        Expr::Map(vec![(
            literal("items"),
            listed.field("items").each("filter", "listed", is_selected),
        )])
    }
}

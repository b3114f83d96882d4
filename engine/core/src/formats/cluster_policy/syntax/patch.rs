//! A rule's `mutate`.

use celgate_cel::{Arena, Path};

use super::limits::check_depth;
use super::rule::has_content;
use super::{Conditions, ContextEntry, Query, RuleError, template};
use crate::document::{Content, Node, parse_yaml_value};
use crate::formats::cluster_policy::spec::{self, Order};

/// Stands for a variable while `patchesJson6902` is parsed, with the variable's number after it.
const PLACEHOLDER: &str = "__celgate_variable_";

pub(crate) enum Patch {
    /// Its keys may have anchors.
    StrategicMerge(Query, Path),
    /// A list of operations.
    Json(Query, Path),
    ForEach(Vec<ForEachPatch>),
}

pub(crate) struct ForEachPatch {
    pub(crate) path: Path,
    pub(crate) list: Query,
    pub(crate) list_text: String,
    pub(crate) is_descending: bool,
    pub(crate) context: Vec<ContextEntry>,
    pub(crate) preconditions: Conditions,
    pub(crate) patch: Patch,
}

impl Patch {
    /// The patch in `node`, which is a `mutate` or an item of a `foreach`. Of several, Kyverno takes
    /// the first in this order.
    pub(super) fn read(
        foreach: &[spec::ForEachPatch],
        node: &Node,
        path: &Path,
    ) -> Result<Patch, RuleError> {
        check_depth(path)?;
        let field = |key| {
            Some((
                node.get(key).filter(|it| !it.is_null() && it.as_str() != Some(""))?,
                path.key(key),
            ))
        };
        if let Some((list, path)) = field("foreach").filter(|(list, _)| has_content(list)) {
            let items = foreach.iter().zip(list.items()).enumerate();
            let items = items.map(|(index, (written, node))| {
                ForEachPatch::read(written, node, path.index(index))
            });
            Ok(Patch::ForEach(items.collect::<Result<_, _>>()?))
        } else if let Some((patch, path)) = field("patchStrategicMerge") {
            match patch.content {
                Content::Map(_) | Content::String(_) => {
                    Ok(Patch::StrategicMerge(Query::of_value(patch, &path)?, path))
                }
                _ => Err(RuleError::invalid(&path, "must be a map")),
            }
        } else if let Some((text, path)) = field("patchesJson6902") {
            Ok(Patch::Json(operations(text.as_str().unwrap_or_default(), &path)?, path))
        } else {
            let problem = "must have one of `patchStrategicMerge`, `patchesJson6902` and `foreach`";
            Err(RuleError::invalid(path, problem))
        }
    }
}

impl ForEachPatch {
    fn read(
        written: &spec::ForEachPatch,
        node: &Node,
        path: Path,
    ) -> Result<ForEachPatch, RuleError> {
        let patch = Patch::read(&written.foreach, node, &path)?;
        Ok(ForEachPatch {
            list: template::parse_bare(&written.list, &path.key("list"))?,
            list_text: written.list.clone(),
            // A merge puts its item first, so going backwards leaves a list in its order.
            is_descending: written
                .order
                .map_or(matches!(patch, Patch::StrategicMerge(..)), |it| it == Order::Descending),
            context: ContextEntry::read_all(&written.context, node, &path)?,
            preconditions: Conditions::read(node, &path, "preconditions")?,
            patch,
            path,
        })
    }
}

/// Kyverno fills in the variables and then parses the text, so a value with a line break can add
/// operations. Here the text is parsed first, and a variable stays within its own scalar.
fn operations(text: &str, path: &Path) -> Result<Query, RuleError> {
    template::refuse_reference(text, path)?;
    let mut yaml = String::new();
    let mut variables = Vec::new();
    for part in template::parse(&text.replace("\\$(", "$("), path)? {
        match part.as_str() {
            Some(plain) => yaml += plain,
            None => {
                let is_quoted = yaml.ends_with(['"', '\'']);
                yaml += &format!("{PLACEHOLDER}{}_", variables.len());
                variables.push((part, is_quoted));
            }
        }
    }
    let arena = Arena::new();
    let parsed = parse_yaml_value(&yaml, &arena);
    let parsed = Node::from_value(
        parsed.map_err(|error| RuleError::invalid(path, format!("is no YAML: {error}")))?,
    );
    let is_operation =
        |item: &Node| item.get("op").and(item.get("path")).is_some() || item.as_str().is_some();
    let is_one_variable = parsed.as_str().is_some_and(|it| it.starts_with(PLACEHOLDER));
    if !is_one_variable && (parsed.items().is_empty() || !parsed.items().iter().all(is_operation)) {
        return Err(RuleError::invalid(
            path,
            "must be a list of operations, each with an `op` and a `path`",
        ));
    }
    with_variables(&parsed, &variables, path)
}

/// `variables` has each variable, and whether a quote comes before it.
fn with_variables(
    node: &Node,
    variables: &[(Query, bool)],
    path: &Path,
) -> Result<Query, RuleError> {
    let text = |text: &str| {
        let mut pieces = text.split(PLACEHOLDER);
        let mut parts =
            Vec::from_iter(pieces.next().map(|first| (Query::Literal(first.into()), false)));
        for (number, rest) in pieces.filter_map(|piece| piece.split_once('_')) {
            parts
                .extend(number.parse().ok().and_then(|index: usize| variables.get(index)).cloned());
            parts.push((Query::Literal(rest.into()), false));
        }
        parts.retain(|(part, _)| part.as_str() != Some(""));
        parts
    };
    let joined = |parts: Vec<(Query, bool)>| {
        Query::joined(parts.into_iter().map(|(part, _)| part).collect())
    };
    check_depth(path)?;
    let inner = |node| with_variables(node, variables, &path.index(0));
    let query = match &node.content {
        Content::String(written) => match &text(written)[..] {
            [(variable, false)] if variable.as_str().is_none() => {
                Query::Unquoted(Box::new(variable.clone()))
            }
            parts => joined(parts.to_vec()),
        },
        Content::List(items) => Query::List(items.iter().map(inner).collect::<Result<_, _>>()?),
        Content::Map(entries) => {
            let entries =
                entries.iter().map(|entry| Ok((joined(text(&entry.key)), inner(&entry.value)?)));
            Query::Map(entries.collect::<Result<_, _>>()?)
        }
        _ => Query::Literal(node.to_json()),
    };
    Ok(query)
}

//! One rule: what it needs, when it applies, and its body.

use celgate_cel::Path;

use super::limits::check_depth;
use super::{
    Conditions, ContextEntry, ImageExtractor, ImageVerification, Patch, Pattern, Query, RuleError,
    template,
};
use crate::document::edit::Edit;
use crate::document::{Content, Node};
use crate::formats::cluster_policy::spec::{self, RuleSpec};

pub(crate) struct Rule {
    pub(crate) path: Path,
    pub(crate) spec: RuleSpec,
    pub(crate) context: Vec<ContextEntry>,
    pub(crate) preconditions: Conditions,
    pub(crate) message: Query,
    pub(crate) body: Body,
}

pub(crate) enum Body {
    Check(Check),
    Cel(spec::Cel),
    PodSecurity(spec::PodSecurity),
    Mutate(Patch),
    Images(Vec<ImageVerification>, Vec<ImageExtractor>),
}

/// A body that can also stand in a `foreach`.
pub(crate) enum Check {
    Pattern(Pattern),
    AnyPattern(Vec<Pattern>),
    Deny(Conditions),
    ForEach(Vec<ForEach>),
}

pub(crate) struct ForEach {
    pub(crate) path: Path,
    pub(crate) list: Query,
    pub(crate) list_text: String,
    /// Whether a pattern applies to the element, if that is a map.
    pub(crate) has_element_scope: bool,
    pub(crate) context: Vec<ContextEntry>,
    pub(crate) preconditions: Conditions,
    pub(crate) check: Check,
}

/// The rules that celgate does not run, by the field that marks them.
const UNSUPPORTED_TYPES: [(&str, &str); 2] = [
    ("mutate.targets", "celgate does not change objects that exist already"),
    ("generate", "celgate does not generate objects"),
];

/// Refuses a rule that neither validates nor mutates a request. A stored rule may have the other
/// fields, but empty.
pub(super) fn require_supported_type(node: &Node, path: &Path) -> Result<(), RuleError> {
    for (field, reason) in UNSUPPORTED_TYPES {
        let keys = Vec::from_iter(field.split('.'));
        if node.at(&keys).is_some_and(has_content) {
            let path = keys.iter().fold(path.clone(), |path, key| path.key(key));
            return Err(RuleError::unsupported(&path, format!("is unsupported: {reason}")));
        }
    }
    Ok(())
}

/// Whether the rule mutates. A patch of nothing but nulls still does, since null removes a field.
pub(crate) fn is_mutate_rule(rule: &Node) -> bool {
    let has_merge =
        rule.at(&["mutate", "patchStrategicMerge"]).is_some_and(|it| !it.entries().is_empty());
    has_merge || rule.get("mutate").is_some_and(has_content)
}

pub(crate) fn verifies_images(rule: &Node) -> bool {
    rule.get("verifyImages").is_some_and(has_content)
}

pub(super) fn has_content(node: &Node) -> bool {
    match &node.content {
        Content::Null => false,
        Content::List(items) => !items.is_empty(),
        Content::Map(entries) => entries.iter().any(|entry| has_content(&entry.value)),
        _ => true,
    }
}

impl Rule {
    pub(crate) fn mutates(&self) -> bool {
        matches!(self.body, Body::Mutate(_))
    }

    /// How many parts it has that are compiled on their own: the items of `verifyImages`, or one.
    pub(crate) fn item_count(&self) -> usize {
        if let Body::Images(items, _) = &self.body { items.len() } else { 1 }
    }

    pub(crate) fn image_item(&self, index: usize) -> Option<&ImageVerification> {
        if let Body::Images(items, _) = &self.body { items.get(index) } else { None }
    }

    pub(super) fn read(mut spec: RuleSpec, node: &Node, path: &Path) -> Result<Rule, RuleError> {
        let validate_path = path.key("validate");
        if spec.name.is_empty() {
            return Err(RuleError::invalid(&path.key("name"), "is required"));
        } else if node.get("imageExtractors").is_some_and(has_content) && !verifies_images(node) {
            let problem = "is unsupported, unless the rule has `verifyImages`";
            return Err(RuleError::unsupported(&path.key("imageExtractors"), problem));
        }
        let body = match (node.get("mutate").filter(|_| is_mutate_rule(node)), node.get("validate"))
        {
            (mutate, validate) if verifies_images(node) => {
                let validates = |it| Body::read(&mut spec, it, &validate_path).is_ok();
                if mutate.is_some() || validate.is_some_and(validates) {
                    let problem = "must have only one of `mutate`, `validate` and `verifyImages`";
                    return Err(RuleError::invalid(path, problem));
                }
                let items = ImageVerification::read_all(&spec, node, path)?;
                Body::Images(items, ImageExtractor::read_all(&spec, path)?)
            }
            (Some(_), Some(validate))
                if Body::read(&mut spec, validate, &validate_path).is_ok() =>
            {
                return Err(RuleError::invalid(
                    path,
                    "must have only one of `mutate` and `validate`",
                ));
            }
            (Some(mutate), _) => {
                Body::Mutate(Patch::read(&spec.mutate.foreach, mutate, &path.key("mutate"))?)
            }
            (None, Some(validate)) => Body::read(&mut spec, validate, &validate_path)?,
            (None, None) => {
                return Err(RuleError::invalid(
                    &validate_path,
                    "is required, unless the rule has `mutate` or `verifyImages`",
                ));
            }
        };
        if !spec.cel_preconditions.is_empty() && !matches!(body, Body::Cel(_)) {
            return Err(RuleError::invalid(
                &path.key("celPreconditions"),
                "is only for a rule with `cel`",
            ));
        }
        Ok(Rule {
            path: path.clone(),
            context: ContextEntry::read_all(&spec.context, node, path)?,
            preconditions: Conditions::read(node, path, "preconditions")?,
            message: Query::of_text(&spec.validate.message, &validate_path.key("message"))?,
            body,
            spec,
        })
    }
}

impl Body {
    fn read(spec: &mut RuleSpec, validate: &Node, path: &Path) -> Result<Body, RuleError> {
        if let Some(key) = ["manifests", "assert"]
            .into_iter()
            .find(|key| validate.get(key).is_some_and(has_content))
        {
            return Err(RuleError::unsupported(&path.key(key), "is unsupported"));
        }
        let check = Check::read(&spec.validate.foreach, validate, path)?;
        let cel = spec.validate.cel.take().filter(|_| validate.get("cel").is_some_and(has_content));
        match (check, cel, spec.validate.pod_security.take()) {
            (Some(check), None, None) => Ok(Body::Check(check)),
            (None, Some(cel), None) => Ok(Body::Cel(cel)),
            (None, None, Some(pod_security)) => Ok(Body::PodSecurity(pod_security)),
            _ => {
                let problem = "must have one of `pattern`, `anyPattern`, `deny`, `foreach`, `cel` and `podSecurity`";
                Err(RuleError::invalid(path, problem))
            }
        }
    }
}

impl Check {
    /// The check in `node`, which is a `validate` or an item of a `foreach`.
    fn read(
        foreach: &[spec::ForEach],
        node: &Node,
        path: &Path,
    ) -> Result<Option<Check>, RuleError> {
        check_depth(path)?;
        let field = |key| Some((node.get(key).filter(|it| !it.is_null())?, path.key(key)));
        let mut checks = Vec::new();
        if let Some((pattern, path)) = field("pattern") {
            checks.push(Check::Pattern(Pattern::read(pattern, &path)?));
        }
        if let Some((list, path)) = field("anyPattern").filter(|(list, _)| has_content(list)) {
            let patterns = list
                .items()
                .iter()
                .enumerate()
                .map(|(index, it)| Pattern::read(it, &path.index(index)));
            checks.push(Check::AnyPattern(patterns.collect::<Result<_, _>>()?));
        }
        if let Some((deny, path)) = field("deny") {
            checks.push(Check::Deny(Conditions::read(deny, &path, "conditions")?));
        }
        if let Some((list, path)) = field("foreach").filter(|(list, _)| has_content(list)) {
            let items = foreach.iter().zip(list.items()).enumerate();
            let items = items
                .map(|(index, (written, node))| ForEach::read(written, node, path.index(index)));
            checks.push(Check::ForEach(items.collect::<Result<_, _>>()?));
        }
        match checks.len() {
            0 | 1 => Ok(checks.pop()),
            _ => Err(RuleError::invalid(
                path,
                "must have only one of `pattern`, `anyPattern`, `deny` and `foreach`",
            )),
        }
    }
}

impl ForEach {
    fn read(written: &spec::ForEach, node: &Node, path: Path) -> Result<ForEach, RuleError> {
        let check = Check::read(&written.foreach, node, &path)?;
        let problem = "must have one of `pattern`, `anyPattern`, `deny` and `foreach`";
        Ok(ForEach {
            list: template::parse_bare(&written.list, &path.key("list"))?,
            list_text: written.list.clone(),
            has_element_scope: written.element_scope != Some(false),
            context: ContextEntry::read_all(&written.context, node, &path)?,
            preconditions: Conditions::read(node, &path, "preconditions")?,
            check: check.ok_or_else(|| RuleError::invalid(&path, problem))?,
            path,
        })
    }
}

//! `verifyImages`, and the tests that each of its items comes to.

use celgate_cel::Path;

use super::attestors::{Attestor, AttestorReader, AttestorSet};
use super::{Conditions, Query, RuleError, template};
use crate::codegen::{Expr, call, literal, name};
use crate::document::Node;
use crate::document::edit::Edit;
use crate::formats::cluster_policy::spec::images::{self as written, VerificationType};
use crate::formats::cluster_policy::spec::{FailureAction, RuleSpec};
use crate::formats::common::images::NO_NOTARY;
use crate::policy::ImageSwitches;

/// One item of `verifyImages`.
pub(crate) struct ImageVerification {
    pub(crate) path: Path,
    /// Its position in the rule's list.
    pub(crate) index: usize,
    pub(crate) action: Option<FailureAction>,
    pub(crate) references: Vec<String>,
    pub(crate) skipped: Vec<String>,
    pub(crate) attestors: Vec<Attestor>,
    /// Those that must have signed the image itself.
    signatures: Vec<AttestorSet>,
    pub(crate) attestations: Vec<Attestation>,
    deny: Option<(Conditions, String)>,
    pub(crate) switches: ImageSwitches,
    pub(crate) secrets: Vec<String>,
    /// The first part that celgate cannot honour. The item is then an error for its images.
    pub(crate) unsupported: Option<RuleError>,
}

pub(crate) struct Attestation {
    /// As CEL reads it.
    pub(crate) name: String,
    /// As the conditions of `validate` read it, or empty.
    variable: String,
    pub(crate) predicate_type: String,
    path: Path,
    sets: Vec<AttestorSet>,
    /// Each is one condition, or one list of which any may hold.
    conditions: Vec<Conditions>,
}

/// One of a rule's `imageExtractors`.
pub(crate) struct ImageExtractor {
    pub(crate) path: Path,
    kind: String,
    /// `*` stands for each member.
    keys: Vec<String>,
    /// Applied to each value that is found.
    pub(crate) jmes_path: Option<Query>,
}

/// What conditions can read, beside the rule's context and the CEL variable `image`.
#[derive(Default)]
pub(crate) struct ImageBindings {
    /// A map whose keys are all variables.
    pub(crate) predicate: Option<Expr>,
    pub(crate) names: Vec<(String, Expr)>,
}

pub(crate) struct ImageTest {
    pub(crate) holds: Expr,
    pub(crate) message: String,
    pub(crate) path: Path,
}

impl ImageVerification {
    pub(super) fn read_all(
        spec: &RuleSpec,
        rule: &Node,
        path: &Path,
    ) -> Result<Vec<Self>, RuleError> {
        // Kyverno takes a rule's action from its first item.
        let first_action = spec.verify_images.iter().find_map(|it| it.failure_action);
        let nodes = rule.get("verifyImages").map_or(&[][..], Node::items);
        let each =
            spec.verify_images.iter().zip(nodes).enumerate().map(|(index, (written, node))| {
                let item = Self::read(written, node, path.key("verifyImages").index(index))?;
                Ok(ImageVerification { index, action: item.action.or(first_action), ..item })
            });
        each.collect()
    }

    fn read(
        written: &written::ImageVerification,
        node: &Node,
        path: Path,
    ) -> Result<Self, RuleError> {
        let mut references = written.image_references.clone();
        references.extend(Some(written.image.clone()).filter(|it| !it.is_empty()));
        if references.is_empty() {
            return Err(RuleError::invalid(
                &path.key("imageReferences"),
                "must have at least one item",
            ));
        } else if references
            .iter()
            .chain(&written.skip_image_references)
            .any(|it| it.contains("{{"))
        {
            return Err(RuleError::invalid(&path, "cannot have a variable in an image reference"));
        }
        let unsupported = unsupported(written, &path);
        let mut reader = AttestorReader { item: written, attestors: Vec::new(), unsupported };
        let mut signatures = reader.sets(&written.attestors, &path.key("attestors"))?;
        let older = older_attestor(written).map(|set| reader.set(&set, &path)).transpose()?;
        let mut attestations = Vec::new();
        let nodes = node.get("attestations").map_or(&[][..], Node::items);
        for (index, (own, node)) in written.attestations.iter().zip(nodes).enumerate() {
            let path = path.key("attestations").index(index);
            let mut sets = reader.sets(&own.attestors, &path.key("attestors"))?;
            sets.extend(older.clone());
            if sets.is_empty() {
                sets.clone_from(&signatures);
            }
            if sets.is_empty() {
                let problem =
                    "is unsupported without `attestors`, since anyone could have written it";
                reader.unsupported.get_or_insert(RuleError::unsupported(&path, problem));
            }
            let name = format!("attestation{}", index + 1);
            attestations.push(Attestation::read(own, node, name, sets, path)?);
        }
        signatures.extend(older.filter(|_| attestations.is_empty()));
        let deny = node.at(&["validate", "deny"]).filter(|it| !it.is_null()).map(|deny| {
            let conditions =
                Conditions::read(deny, &path.key("validate").key("deny"), "conditions")?;
            Ok((conditions, written.validate.message.clone()))
        });
        Ok(ImageVerification {
            index: 0,
            action: written.failure_action,
            references,
            skipped: written.skip_image_references.clone(),
            attestors: reader.attestors,
            signatures,
            attestations,
            deny: deny.transpose()?,
            switches: ImageSwitches {
                pins_tags: written.mutate_digest != Some(false),
                needs_digest: written.verify_digest != Some(false),
                is_required: written.required != Some(false),
            },
            secrets: written.image_registry_credentials.secrets.clone(),
            unsupported: reader.unsupported,
            path,
        })
    }

    /// The tests, in the order in which Kyverno makes them. `translate` makes CEL of conditions.
    pub(crate) fn tests(
        &self,
        mut translate: impl FnMut(&Conditions, &ImageBindings) -> Result<Expr, RuleError>,
    ) -> Result<Vec<ImageTest>, RuleError> {
        let mut tests = Vec::new();
        let mut add = |holds: Expr, message: String, path: &Path| {
            let holds = name("allImages").each("all", "image", holds);
            tests.push(ImageTest { holds, message, path: path.clone() });
        };
        if !self.signatures.is_empty() {
            let signed =
                |names: &[String]| call("verifyImageSignatures", [name("image"), attestors(names)]);
            let holds = Expr::all(self.signatures.iter().map(|set| is_met(set, &signed)));
            add(holds, "failed to verify image".to_owned(), &self.path.key("attestors"));
        }
        for attestation in &self.attestations {
            attestation.add_tests(&mut translate, &mut add)?;
        }
        if let Some((conditions, message)) = &self.deny {
            let named = self.attestations.iter().filter(|it| !it.variable.is_empty());
            let names = named.map(|it| {
                let payload = call("extractPayload", [name("image"), it.handle()]);
                (it.variable.clone(), payload.field("predicate"))
            });
            let bindings = ImageBindings { predicate: None, names: names.collect() };
            let message = format!("validation in verifyImages failed: {message}");
            let message = message.trim_end_matches([':', ' ']).to_owned();
            add(!translate(conditions, &bindings)?, message, &self.path.key("validate"));
        }
        Ok(tests)
    }
}

fn unsupported(written: &written::ImageVerification, path: &Path) -> Option<RuleError> {
    let credentials = &written.image_registry_credentials;
    let (path, problem) = if written.r#type == Some(VerificationType::Notary) {
        (path.key("type"), NO_NOTARY.to_owned())
    } else if written.cosign_oci11 {
        let problem = "is unsupported: sign in cosign's bundle format, which also uses referrers";
        (path.key("cosignOCI11"), problem.to_owned())
    } else {
        credentials.unsupported(&path.key("imageRegistryCredentials"))?
    };
    Some(RuleError::unsupported(&path, problem))
}

fn older_attestor(item: &written::ImageVerification) -> Option<written::AttestorSet> {
    let mut entry = written::Attestor::default();
    if !item.key.is_empty() {
        entry.keys = Some(written::Keys { public_keys: item.key.clone(), ..Default::default() });
    } else if !item.issuer.is_empty() || !item.subject.is_empty() {
        entry.keyless = Some(written::Keyless {
            subject: item.subject.clone(),
            issuer: item.issuer.clone(),
            additional_extensions: item.additional_extensions.clone(),
            ..Default::default()
        });
    } else {
        return None;
    }
    Some(written::AttestorSet { count: 0, entries: vec![entry] })
}

fn attestors(names: &[String]) -> Expr {
    Expr::List(names.iter().map(|it| name("attestors").field(it)).collect())
}

/// Whether enough of the set's members have signed. `signed` counts those among some attestors.
fn is_met(set: &AttestorSet, signed: &dyn Fn(&[String]) -> Expr) -> Expr {
    let own = (!set.names.is_empty()).then(|| signed(&set.names));
    let nested = set.nested.iter().map(|it| is_met(it, signed).then(literal(1), literal(0)));
    sum(own.into_iter().chain(nested)).binary(">=", literal(set.count))
}

fn sum(terms: impl Iterator<Item = Expr>) -> Expr {
    terms.reduce(|left, right| left.binary("+", right)).unwrap_or(literal(0))
}

impl Attestation {
    fn read(
        written: &written::Attestation,
        node: &Node,
        name: String,
        sets: Vec<AttestorSet>,
        path: Path,
    ) -> Result<Attestation, RuleError> {
        let mut types = [&written.r#type, &written.predicate_type].into_iter();
        let predicate_type = types.find(|it| !it.is_empty()).cloned();
        let predicate_type =
            predicate_type.ok_or_else(|| RuleError::invalid(&path.key("type"), "is required"))?;
        let mut conditions = Vec::new();
        for (index, item) in node.get("conditions").map_or(&[][..], Node::items).iter().enumerate()
        {
            let Conditions { any, all } =
                Conditions::of(item, path.key("conditions").index(index))?;
            conditions.extend(any.map(|any| Conditions { any: Some(any), all: Vec::new() }));
            conditions.extend(all.into_iter().map(|it| Conditions { any: None, all: vec![it] }));
        }
        Ok(Attestation {
            name,
            variable: written.name.clone(),
            predicate_type,
            path,
            sets,
            conditions,
        })
    }

    fn handle(&self) -> Expr {
        name("attestations").field(&self.name)
    }

    /// An attestor counts only if each of its statements meets the conditions.
    fn add_tests(
        &self,
        translate: &mut dyn FnMut(&Conditions, &ImageBindings) -> Result<Expr, RuleError>,
        add: &mut dyn FnMut(Expr, String, &Path),
    ) -> Result<(), RuleError> {
        let ask = |function, names: &[String]| {
            call(function, [name("image"), self.handle(), attestors(names)])
        };
        let signed = |names: &[String]| ask("verifyAttestationSignatures", names);
        let all_sets = |signed: &dyn Fn(&[String]) -> Expr| {
            Expr::all(self.sets.iter().map(|set| is_met(set, signed)))
        };
        add(all_sets(&signed), "image attestations verification failed".to_owned(), &self.path);

        let predicate = Some(name("statement").field("predicate"));
        let bindings = ImageBindings { predicate, names: Vec::new() };
        let tests = self.conditions.iter().map(|it| translate(it, &bindings));
        let tests = tests.collect::<Result<Vec<_>, _>>()?;
        let all_meet =
            |names: &[String], test| ask("extractPayloads", names).each("all", "statement", test);
        let failed = format!("attestation checks failed for predicate {}", self.predicate_type);
        match self.sets.iter().map(AttestorSet::needed).collect::<Option<Vec<_>>>() {
            Some(needed) => {
                for (conditions, test) in self.conditions.iter().zip(tests) {
                    let message = format!("{failed}: {}", describe(conditions));
                    add(all_meet(&needed.concat(), test), message, &self.path.key("conditions"));
                }
            }
            None if tests.is_empty() => {}
            None => {
                let meeting = |names: &[String]| {
                    sum(names.chunks(1).map(|one| {
                        all_meet(one, Expr::all(tests.clone())).then(signed(one), literal(0))
                    }))
                };
                add(all_sets(&meeting), failed, &self.path.key("conditions"));
            }
        }
        Ok(())
    }
}

/// Each condition's message, or else the condition as it is written.
fn describe(conditions: &Conditions) -> String {
    let each = conditions.any.iter().flatten().chain(&conditions.all);
    let texts =
        each.map(|it| it.message.as_str().filter(|text| !text.is_empty()).unwrap_or(&it.text));
    Vec::from_iter(texts).join(", or ")
}

impl ImageExtractor {
    pub(super) fn read_all(spec: &RuleSpec, path: &Path) -> Result<Vec<Self>, RuleError> {
        let mut all = Vec::new();
        for (kind, extractors) in &spec.image_extractors {
            for (index, written) in extractors.iter().enumerate() {
                let path = path.key("imageExtractors").key(kind).index(index);
                let keys = written.path.split('/').chain([&*written.value]).map(str::trim);
                let keys = Vec::from_iter(keys.filter(|it| !it.is_empty()).map(str::to_owned));
                if keys.is_empty() {
                    return Err(RuleError::invalid(&path.key("path"), "is required"));
                }
                let jmes_path = Some(&written.jmes_path).filter(|it| !it.is_empty());
                let jmes_path = jmes_path.map(|it| template::parse_bare(it, &path.key("jmesPath")));
                all.push(ImageExtractor {
                    kind: kind.clone(),
                    keys,
                    jmes_path: jmes_path.transpose()?,
                    path,
                });
            }
        }
        Ok(all)
    }

    /// The list of the values at its path, before any `jmesPath`.
    pub(crate) fn values(&self) -> Expr {
        let is_kind = name("object").field("kind").equals(literal(&*self.kind));
        is_kind.then(values_at(name("object"), &self.keys, 1), Expr::List(Vec::new()))
    }
}

fn values_at(base: Expr, keys: &[String], depth: usize) -> Expr {
    let star = keys.iter().position(|it| it == "*").unwrap_or(keys.len());
    let follow = |is_optional| {
        keys[..star].iter().fold(base.clone(), |of, key| of.select(literal(&**key), is_optional))
    };
    let none = Expr::List(Vec::new());
    let Some(rest) = keys.get(star + 1..) else {
        let one = Expr::List(vec![follow(false)]);
        return if keys.is_empty() {
            one
        } else {
            follow(true).method("hasValue", []).then(one, none)
        };
    };
    let members = if star == 0 { base.clone() } else { follow(true).or_value(none) };
    let [key, item] = ["key", "item"].map(|it| name(format!("{it}{depth}")));
    let each = values_at(item.clone(), rest, depth + 1);
    members.method("transformList", [key, item, each]).method("flatten", [])
}

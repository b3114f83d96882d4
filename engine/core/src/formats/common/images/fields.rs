//! Compiles the fields about images of an ImageValidatingPolicy, and of our ValidatingPolicy.

use std::mem::take;

use celgate_cel::internal::view::Term;
use celgate_cel::{Env, Path, Program, Type};

use super::{
    ImageNames, NO_CHAIN, NO_KMS, NO_NOTARY, ONLY_SHA256, USE_TRUSTED_ROOT, has_images, pod_lists,
    signers,
};
use crate::codegen::Expr;
use crate::document::Severity;
use crate::formats::common::expressions::ExpressionCompiler;
use crate::formats::common::spec::AllowOrDeny;
use crate::formats::common::spec::images::{self as written, Cosign};
use crate::formats::common::spec::validating::PolicySpec;
use crate::formats::common::{CompileContext, first_repeat, spec_path};
use crate::policy::{Attestor, Expressions, ImageRules, Rule};

/// The fields that make a policy one about images.
pub(crate) const IMAGE_FIELDS: [&str; 6] = [
    "attestors",
    "attestations",
    "images",
    "matchImageReferences",
    "skipImageReferences",
    "validationConfigurations",
];

/// The functions that read `images` and the attestors, and so cannot be part of their definitions.
const IMAGE_FUNCTIONS: [&str; 5] = [
    "verifyImageSignatures",
    "verifyAttestationSignatures",
    "extractPayload",
    "extractPayloads",
    "is_listed_image",
];

pub(crate) struct ImageFields<'s> {
    written: &'s PolicySpec,
    /// Each list's images. A written list replaces a built-in one of its name.
    lists: Vec<(String, Expr)>,
}

impl<'s> ImageFields<'s> {
    pub(crate) fn new(written: &'s PolicySpec, rules: &[Rule]) -> Self {
        let mut lists = pod_lists(rules, !written.images.is_empty());
        lists.retain(|(name, _)| written.images.iter().all(|it| it.name != *name));
        // The line break ends any comment.
        let source = |expression| Expr::Source(format!("{expression}\n"));
        lists.extend(written.images.iter().map(|it| (it.name.clone(), source(&it.expression))));
        ImageFields { written, lists }
    }

    pub(crate) fn names(&self) -> ImageNames<'_> {
        ImageNames {
            variable: self.written.variables.len(),
            lists: self.lists.iter().map(|(name, _)| name.as_str()).collect(),
            attestors: self.written.attestors.iter().map(|it| it.name.as_str()).collect(),
            attestations: self.written.attestations.iter().map(|it| it.name.as_str()).collect(),
        }
    }

    /// Adds to `compiled`, which has the policy's other expressions. `env` has neither their variables
    /// nor [`ImageFields::names`], and `for_references` has only functions.
    pub(crate) fn compile(
        &self,
        mut compiler: ExpressionCompiler<'_, '_>,
        env: Env,
        for_references: Env,
        compiled: &mut Expressions,
    ) {
        let (written, names) = (self.written, self.names());
        let env = IndependentEnv::new(env, &compiled.variables);
        let own_lists = Vec::from_iter(written.images.iter().map(|it| it.name.as_str()));
        for (field, all) in [
            ("images", &own_lists),
            ("attestors", &names.attestors),
            ("attestations", &names.attestations),
        ] {
            if let Some(index) = first_repeat(all) {
                let path = spec_path(field).index(index).key("name");
                compiler.context.error(&path, "is already taken");
            }
        }
        for (index, list) in written.images.iter().enumerate() {
            let path = spec_path("images").index(index).key("expression");
            independent(&mut compiler, &env, &list.expression, &path, Type::list(Type::String));
        }
        let (globs, expressions) = references(&mut compiler, for_references, written);
        let attestors = written.attestors.iter().enumerate().filter_map(|(index, it)| {
            attestor(&mut compiler, &env, it, &spec_path("attestors").index(index))
        });
        let attestors = attestors.collect();
        let context = compiler.context;
        let attestations = written.attestations.iter().enumerate().filter_map(|(index, it)| {
            attestation(context, it, &spec_path("attestations").index(index))
        });
        let attestations = attestations.collect();
        let mut errors = context.diagnostics.iter().filter(|it| it.severity == Severity::Error);
        if errors.any(|it| it.unsupported.is_none()) {
            return;
        }
        match names.variables(&env.cel, self.lists.clone(), &spec_path("images")) {
            Ok(variables) => compiled.variables.extend(variables),
            Err(cause) => {
                return context
                    .error(&spec_path("images"), &format!("cannot be compiled: {cause}"));
            }
        }
        if context.is_unsupported() {
            let filter =
                context.generated(&names.declare(env.cel), &has_images(), spec_path("images"));
            compiled.filters.extend(filter.map(|it| ("has images".to_owned(), it)));
        }
        let sources = written.attestors.iter().flat_map(|it| &it.cosign).map(|it| &it.source);
        let secrets = sources.flat_map(|it| &it.pull_secrets).map(|it| it.name.clone());
        compiled.registry_secrets.extend(secrets);
        compiled.images = Some(Box::new(ImageRules {
            variable: names.variable,
            globs,
            expressions,
            skipped: written.skip_image_references.clone(),
            attestors,
            attestations,
            switches: written
                .validation_configurations
                .as_ref()
                .unwrap_or(&Default::default())
                .into(),
            skips_unchanged: written.existing_violations == Some(AllowOrDeny::Allow),
        }));
    }
}

/// For the definitions of `images` and of attestors. One that needed either would never end.
struct IndependentEnv {
    cel: Env,
    /// For each variable, whether it needs neither.
    variables: Vec<bool>,
}

impl IndependentEnv {
    fn new(cel: Env, variables: &[(String, Program)]) -> IndependentEnv {
        let mut env = IndependentEnv { cel, variables: Vec::new() };
        for (name, program) in variables {
            env.cel.declare_variable(name, program.result_type().as_declared());
            env.variables.push(env.allows(program));
        }
        env
    }

    fn allows(&self, program: &Program) -> bool {
        let mut read = Term::of(program).variables().into_iter();
        read.all(|index| self.variables.get(index) == Some(&true))
            && program.calls().iter().all(|(function, _)| !IMAGE_FUNCTIONS.contains(function))
    }
}

/// Compiles a part of a list of images or of an attestor.
fn independent(
    compiler: &mut ExpressionCompiler<'_, '_>,
    env: &IndependentEnv,
    source: &str,
    path: &Path,
    wanted: Type,
) -> Option<Program> {
    let program = compiler.program(&env.cel, source, path, &[wanted])?;
    if !env.allows(&program) {
        compiler.context.error(path, "cannot depend on `images`, nor on the verification of one");
    }
    Some(program)
}

fn references(
    compiler: &mut ExpressionCompiler<'_, '_>,
    env: Env,
    written: &PolicySpec,
) -> (Vec<String>, Vec<Program>) {
    let env = env.with_global("ref", 0, Type::String);
    let (mut globs, mut programs) = (Vec::new(), Vec::new());
    for (index, reference) in written.match_image_references.iter().enumerate() {
        let path = spec_path("matchImageReferences").index(index);
        match (reference.glob.as_str(), reference.expression.as_str()) {
            (glob, "") if !glob.is_empty() => globs.push(glob.to_owned()),
            ("", source) if !source.is_empty() => {
                programs.extend(compiler.program(
                    &env,
                    source,
                    &path.key("expression"),
                    &[Type::Bool],
                ));
            }
            _ => compiler.context.error(&path, "must have either a `glob` or an `expression`"),
        }
    }
    (globs, programs)
}

fn attestation(
    context: &mut CompileContext<'_>,
    written: &written::Attestation,
    path: &Path,
) -> Option<(String, String)> {
    match &written.intoto {
        _ if written.referrer.is_some() => {
            let problem = "is unsupported: celgate reads only signed in-toto statements";
            context.unsupported(context.at(&path.key("referrer"), problem));
        }
        Some(intoto) if !intoto.r#type.is_empty() => {
            return Some((written.name.clone(), intoto.r#type.clone()));
        }
        _ => context.error(path, "must have an `intoto.type`"),
    }
    None
}

fn attestor(
    compiler: &mut ExpressionCompiler<'_, '_>,
    env: &IndependentEnv,
    written: &written::Attestor,
    path: &Path,
) -> Option<Attestor> {
    let context = &mut *compiler.context;
    if written.notary.is_some() {
        context.unsupported(context.at(&path.key("notary"), NO_NOTARY));
        return None;
    }
    let path = path.key("cosign");
    let Some(mut cosign) = written.cosign.clone() else {
        context.error(&path, "is required");
        return None;
    };
    if let Some((field, problem)) = unsupported_field(&cosign) {
        context.unsupported(
            context.at(&field.split('.').fold(path, |path, key| path.key(key)), problem),
        );
        return None;
    }
    let mut computed = Vec::new();
    for Computed { pointer, field, value, source } in computed_parts(&mut cosign, &path) {
        if !value.is_empty() {
            compiler.context.error(&field, "cannot stand beside the value that it gives");
        }
        computed.push((pointer, independent(compiler, env, &source, &field, Type::String)?));
        // Until a request gives the value, the source stands in for it.
        *value = source;
    }
    let signers = signers(&written.name, serde_json::to_value(cosign).ok()?, computed, |_| {});
    let signers =
        signers.map_err(|cause| compiler.context.error(&path, &format!("is invalid: {cause}")));
    Some(Attestor { name: written.name.clone(), signers: signers.ok()?, needs_all_keys: false })
}

fn unsupported_field(cosign: &Cosign) -> Option<(&'static str, &'static str)> {
    let key = cosign.key.clone().unwrap_or_default();
    let chain = cosign.certificate.clone().unwrap_or_default().cert_chain;
    let all = [
        (!key.kms.is_empty(), "key.kms", NO_KMS),
        (!matches!(&*key.hash_algorithm, "" | "sha256"), "key.hashAlgorithm", ONLY_SHA256),
        (
            !chain.value.is_empty() || !chain.expression.is_empty(),
            "certificate.certChain",
            NO_CHAIN,
        ),
        (!cosign.ctlog.tsa_cert_chain.is_empty(), "ctlog.tsaCertChain", USE_TRUSTED_ROOT),
        (cosign.tuf.is_some(), "tuf", USE_TRUSTED_ROOT),
    ];
    all.into_iter().find(|(is_set, ..)| *is_set).map(|(_, field, problem)| (field, problem))
}

/// A part of an attestor that an expression gives.
struct Computed<'c> {
    /// The JSON pointer of `value`.
    pointer: String,
    value: &'c mut String,
    /// Where `source` is written.
    field: Path,
    source: String,
}

fn computed_parts<'c>(cosign: &'c mut Cosign, path: &Path) -> Vec<Computed<'c>> {
    let mut parts = Vec::new();
    let mut add = |pointer: &str, value, field: Path, source: &mut String| {
        let (pointer, source) = (pointer.to_owned(), take(source));
        parts.extend((!source.is_empty()).then_some(Computed { pointer, value, field, source }));
    };
    if let Some(key) = &mut cosign.key {
        add("/key/data", &mut key.data, path.key("key").key("expression"), &mut key.expression);
    }
    if let Some(written::Certificate { cert, .. }) = &mut cosign.certificate {
        let field = path.key("certificate").key("cert").key("expression");
        add("/certificate/cert/value", &mut cert.value, field, &mut cert.expression);
    }
    for (index, identity) in cosign.keyless.iter_mut().flat_map(|it| &mut it.identities).enumerate()
    {
        let field = path.key("keyless").key("identities").index(index).key("subjectExpression");
        let pointer = format!("/keyless/identities/{index}/subject");
        add(&pointer, &mut identity.subject, field, &mut identity.subject_expression);
    }
    let root = &mut cosign.trusted_root;
    let field = path.key("trustedRoot").key("expression");
    add("/trustedRoot/value", &mut root.value, field, &mut root.expression);
    parts
}

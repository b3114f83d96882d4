//! The functions, one library a file. Each file has a `declare` that lists its signatures.

pub(crate) mod authorizer;
mod celgate;
pub(crate) mod cluster_policy;
mod conversions;
mod cost;
mod declaration;
pub(crate) mod descendants;
pub(crate) mod formats;
mod interpolate;
mod json_patch;
pub(crate) mod kyverno;
mod list_extensions;
mod lists;
pub(crate) mod network;
mod operators;
mod optional;
pub(crate) mod quantity;
pub(crate) mod quirks;
pub(crate) mod regex;
pub(crate) mod semver;
mod sets;
mod signatures;
mod strings;
pub(crate) mod time;
pub(crate) mod url;

use std::collections::HashMap;

pub(crate) use cost::Cost;
pub(crate) use declaration::{
    ArgumentError, ArgumentSyntax, Arguments, Folding, Native, Overload, Prepare, Prepared,
    Specialized,
};

use crate::run::{Frame, Outcome};
use crate::{Arena, Error, Type, Value};

/// The type parameters of generic signatures.
const A: Type = Type::Variable(0);
const B: Type = Type::Variable(1);

/// A set of functions.
#[derive(Clone, Default)]
pub struct Library {
    functions: HashMap<&'static str, Vec<Overload>>,
    extension_macros: bool,
    celgate_macros: bool,
    quirks: bool,
}

impl Library {
    /// What a ValidatingAdmissionPolicy can call in Kubernetes 1.34, and `includes` from 1.37.
    pub fn kubernetes() -> Self {
        let mut library = Library::default();
        for declare in [
            operators::declare,
            conversions::declare,
            time::declare,
            optional::declare,
            strings::declare,
            interpolate::declare,
            regex::declare,
            lists::declare,
            list_extensions::declare,
            sets::declare,
            quantity::declare,
            url::declare,
            network::declare,
            semver::declare,
            formats::declare,
            authorizer::declare,
        ] {
            declare(&mut library);
        }
        library
    }

    /// Adds what Kyverno offers on top: `cel.bind`, math, encoders, images, lookups and the rest.
    /// In a `namespaced` policy lookups take no namespace, and there is no `http`.
    pub fn with_kyverno(mut self, namespaced: bool) -> Self {
        kyverno::declare(&mut self, namespaced);
        self.extension_macros = true;
        self
    }

    /// Adds `yaml.parse`, which reads with `parse` and then turns every number into a double.
    /// The error of `parse` is shown, so it must not quote the text, which may be a Secret's.
    pub fn with_yaml(
        mut self,
        parse: for<'a> fn(&str, &'a Arena) -> Result<Value<'a>, String>,
    ) -> Self {
        kyverno::yaml::declare(&mut self, parse);
        self
    }

    /// Adds `jsonpatch.escapeKey`.
    pub fn with_json_patch(mut self) -> Self {
        json_patch::declare(&mut self);
        self
    }

    /// Adds `verifyImageSignatures` and the other functions of an ImageValidatingPolicy.
    pub fn with_signatures(mut self) -> Self {
        signatures::declare(&mut self);
        self
    }

    /// Adds `x.descendants('key')`: every value under that key, at any depth.
    pub fn with_descendants(mut self) -> Self {
        descendants::declare(&mut self);
        self
    }

    /// Adds all that only celgate has: `descendants`, `allContainers`, `matchesGlob`,
    /// `matchesSelector` and `rbac`.
    pub fn with_celgate(mut self) -> Self {
        celgate::declare(&mut self);
        self.celgate_macros = true;
        self.with_descendants()
    }

    /// Adds what the translation of a ClusterPolicy calls.
    #[doc(hidden)]
    pub fn with_cluster_policy(mut self) -> Self {
        cluster_policy::declare(&mut self);
        self
    }

    /// Adds kube-apiserver's departures from its own documentation.
    #[doc(hidden)]
    pub fn with_api_server_quirks(mut self) -> Self {
        quirks::declare(&mut self);
        Library { quirks: true, ..self }
    }

    pub(crate) fn has_quirks(&self) -> bool {
        self.quirks
    }

    pub(crate) fn overloads(&self, name: &str) -> &[Overload] {
        self.functions.get(name).map_or(&[], Vec::as_slice)
    }

    /// The names that a rule can write.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.functions.keys().copied().filter(|name| !name.contains(['_', '@']))
    }

    /// Whether `cel.bind`, `math.least`, `math.greatest` and the `proto` macros are on.
    pub(crate) fn has_extension_macros(&self) -> bool {
        self.extension_macros
    }

    /// Whether `allContainers` is on.
    pub(crate) fn has_celgate_macros(&self) -> bool {
        self.celgate_macros
    }
}

/// The implementation of what the evaluator does itself, such as `?:`.
fn built_in<'a>(_: &mut Frame<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    Err(Error::NO_OVERLOAD)
}

/// The argument of a function that takes one string.
fn only_text<'a>(arguments: &[Value<'a>]) -> Result<&'a str, Error> {
    let [Value::String(text)] = arguments else { return Err(Error::NO_OVERLOAD) };
    Ok(text)
}

/// The digits at the start of `text`, and the rest.
fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Whether this is digits alone, with no leading zero.
fn is_plain_number(text: &str) -> bool {
    matches!(text.as_bytes(), b"0" | [b'1'..=b'9', ..]) && split_digits(text).1.is_empty()
}

#[cfg(test)]
mod tests {
    use super::Library;

    #[test]
    fn the_reference_lists_every_function() {
        let page = include_str!("../../../../docs/functions.md").to_lowercase();
        let library = Library::kubernetes().with_kyverno(false).with_celgate().with_json_patch();
        for name in library.with_signatures().names().map(str::to_lowercase) {
            assert!(
                page.contains(&format!("`{name}(")) || page.contains(&format!("`.{name}(")),
                "{name}"
            );
        }
    }
}

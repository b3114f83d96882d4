//! What an expression may refer to, and how strictly it is checked.

use std::sync::Arc;

use crate::library::Library;
use crate::{CompileError, Foreign, Program, Type};

/// How much the checker refuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strictness {
    /// All that the API server refuses.
    Kubernetes,
    /// What the CEL specification refuses: mixed literals and backquoted fields pass.
    Specification,
    /// Bad syntax alone. Other faults become errors at run time.
    Unchecked,
}

/// Whether an expression may make an `Object{…}` or a `JSONPatch{…}`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Structs {
    /// It may not.
    Undeclared,
    /// They are plain maps.
    Unnamed,
    /// An `Object{…}` also holds its type's name, under the key `null`.
    Named,
}

/// The names and functions that expressions are compiled against. It is cheap to clone.
#[derive(Clone)]
pub struct Env {
    pub(crate) library: Arc<Library>,
    pub(crate) globals: Vec<(String, usize, Type)>,
    pub(crate) variables: Vec<(String, Type)>,
    /// Variables that are read without `variables.`, each with its index.
    pub(crate) bare_variables: Vec<(String, usize, Type)>,
    pub(crate) foreign: Arc<[Foreign]>,
    pub(crate) strictness: Strictness,
    pub(crate) eager_or_value: bool,
    pub(crate) opens_optional_variables: bool,
    pub(crate) is_for_jmespath: bool,
    pub(crate) structs: Structs,
}

impl Env {
    /// An environment with the functions of `library`, and no names yet.
    pub fn new(library: Library) -> Self {
        Env {
            library: Arc::new(library),
            globals: Vec::new(),
            variables: Vec::new(),
            bare_variables: Vec::new(),
            foreign: Arc::default(),
            strictness: Strictness::Kubernetes,
            eager_or_value: false,
            opens_optional_variables: false,
            is_for_jmespath: false,
            structs: Structs::Undeclared,
        }
    }

    /// Declares a name, which may hold dots. Its value is [`Scope::global`](crate::Scope::global)
    /// of `index`.
    pub fn with_global(mut self, name: &str, index: usize, ty: Type) -> Self {
        self.globals.push((name.to_owned(), index, ty));
        self
    }

    /// Declares `variables.NAME`. Its value is [`Scope::variable`](crate::Scope::variable) of
    /// the number of variables declared before it.
    pub fn declare_variable(&mut self, name: &str, ty: Type) {
        self.variables.push((name.to_owned(), ty));
    }

    /// Declares a name whose value is [`Scope::variable`](crate::Scope::variable) of `index`. Unlike a
    /// global's, an explanation follows its value back to the subject's fields.
    #[doc(hidden)]
    pub fn with_bare_variable(mut self, name: &str, index: usize, ty: Type) -> Self {
        self.bare_variables.push((name.to_owned(), index, ty));
        self
    }

    /// Declares functions that the scope runs, as [`Question::Foreign`](crate::Question::Foreign).
    pub fn with_foreign(self, functions: Vec<Foreign>) -> Self {
        Env { foreign: functions.into(), ..self }
    }

    /// Checks more leniently than the API server.
    pub fn with_strictness(self, strictness: Strictness) -> Self {
        Env { strictness, ..self }
    }

    /// Gives `orValue` Kyverno's meaning: it takes any receiver, and evaluates its argument even
    /// where it is not needed.
    pub fn with_eager_or_value(self) -> Self {
        Env { eager_or_value: true, ..self }
    }

    /// For the translation of JMESPath. A list then has no fields, where asking for one is otherwise
    /// an error. A bad constant, such as a regular expression, is refused at any strictness.
    #[doc(hidden)]
    pub fn for_jmespath(self) -> Self {
        Env { is_for_jmespath: true, ..self }
    }

    /// Lets `variables.maybe.?field` look into an optional. In Kubernetes that is always empty.
    pub fn with_open_optional_variables(self) -> Self {
        Env { opens_optional_variables: true, ..self }
    }

    /// Declares the types of a mutation. [`Library::with_json_patch`] has its function.
    #[doc(hidden)]
    pub fn with_structs(self, structs: Structs) -> Self {
        Env { structs, ..self }
    }

    /// Parses, checks and lowers an expression.
    pub fn compile(&self, source: &str) -> Result<Program, CompileError> {
        Program::compile(self, source)
    }
}

//! Type inference, by the same rules as cel-go, so that the same expressions are refused.

use crate::Type;

/// What has been learnt about each type variable.
#[derive(Default)]
pub(super) struct Inference {
    known: Vec<Option<Type>>,
    /// The earlier values of what the current attempt has changed.
    undo: Vec<(usize, Option<Type>)>,
}

impl Inference {
    pub(super) fn fresh(&mut self) -> Type {
        self.known.push(None);
        Type::Variable(self.known.len() - 1)
    }

    /// Gives a signature's type parameters variables of their own.
    pub(super) fn instantiate(&mut self, parameters: &[Type], result: &Type) -> (Vec<Type>, Type) {
        fn shift(ty: &Type, base: usize, known: &mut Vec<Option<Type>>) -> Type {
            let Type::Variable(number) = ty else {
                return ty.with_parameters(&mut |inner| shift(inner, base, known));
            };
            known.resize(known.len().max(base + number + 1), None);
            Type::Variable(base + number)
        }
        let base = self.known.len();
        let parameters = parameters.iter().map(|ty| shift(ty, base, &mut self.known)).collect();
        (parameters, shift(result, base, &mut self.known))
    }

    /// Whether each type fits its partner. Nothing is learnt unless all do.
    pub(super) fn all_fit<'t>(
        &mut self,
        pairs: impl IntoIterator<Item = (&'t Type, &'t Type)>,
    ) -> bool {
        let fit = pairs.into_iter().all(|(left, right)| self.assignable(left, right));
        while let Some((variable, earlier)) = self.undo.pop() {
            if !fit {
                self.known[variable] = earlier;
            }
        }
        fit
    }

    pub(super) fn fits(&mut self, left: &Type, right: &Type) -> bool {
        self.all_fit([(left, right)])
    }

    /// The type of a literal's members, given that of the ones before and of the next.
    pub(super) fn join(&mut self, before: Option<Type>, next: &Type) -> Type {
        match before {
            None => next.clone(),
            Some(before) if self.fits(&before, next) => most_general(&before, next).clone(),
            Some(_) => Type::Dyn,
        }
    }

    /// `ty` with what is known filled in.
    pub(super) fn resolve(&self, ty: &Type) -> Type {
        self.fill(ty, &Type::clone)
    }

    /// `ty` with what is known filled in, and `dyn` for the rest.
    pub(super) fn finish(&self, ty: &Type) -> Type {
        self.fill(ty, &|_| Type::Dyn)
    }

    fn fill(&self, ty: &Type, unknown: &dyn Fn(&Type) -> Type) -> Type {
        match ty {
            Type::Variable(variable) => match &self.known[*variable] {
                Some(known) => self.fill(known, unknown),
                None => unknown(ty),
            },
            _ => ty.with_parameters(&mut |inner| self.fill(inner, unknown)),
        }
    }

    fn assignable(&mut self, left: &Type, right: &Type) -> bool {
        if let Type::Variable(variable) = *right {
            let had_type = self.known[variable].is_some();
            if self.substitute(variable, left) {
                return true;
            } else if had_type {
                return false;
            }
        }
        match (left, right) {
            (Type::Variable(variable), _) => self.substitute(*variable, right),
            (Type::Dyn, _) | (_, Type::Dyn) => true,
            (Type::Null, other) | (other, Type::Null) => is_nullable(other),
            _ => {
                left.same_shape(right)
                    && left.parameters().zip(right.parameters()).all(|(l, r)| self.assignable(l, r))
            }
        }
    }

    fn substitute(&mut self, variable: usize, ty: &Type) -> bool {
        if *ty == Type::Variable(variable) {
            return true;
        }
        let wider = match self.known[variable].clone() {
            Some(known) if known == *ty => return true,
            Some(known) if self.assignable(ty, &known) => most_general(ty, &known).clone(),
            None if !self.occurs(variable, ty) => ty.clone(),
            _ => return false,
        };
        if !self.occurs(variable, &wider) {
            self.undo.push((variable, self.known[variable].replace(wider)));
        }
        true
    }

    fn occurs(&self, variable: usize, ty: &Type) -> bool {
        match ty {
            Type::Variable(other) if *other == variable => true,
            Type::Variable(other) => {
                self.known[*other].as_ref().is_some_and(|known| self.occurs(variable, known))
            }
            _ => ty.parameters().any(|inner| self.occurs(variable, inner)),
        }
    }
}

fn is_nullable(ty: &Type) -> bool {
    use Type::{Duration, Null, Object, Opaque, Optional, Timestamp};
    matches!(ty, Null | Duration | Timestamp | Optional(_) | Opaque(_) | Object(..))
}

fn most_general<'t>(left: &'t Type, right: &'t Type) -> &'t Type {
    if is_no_more_specific(left, right) { left } else { right }
}

fn is_no_more_specific(left: &Type, right: &Type) -> bool {
    matches!(left, Type::Dyn | Type::Variable(_))
        || (left.same_shape(right)
            && left.parameters().zip(right.parameters()).all(|(l, r)| is_no_more_specific(l, r)))
}

//! Rust functions as CEL functions.

use serde_json::Value;

use crate::{CelValue, Error, Result};

/// A Rust function that CEL can call: up to six [`CelValue`]s in, a [`Result`] of one out.
pub trait Function<Arguments>: Callable<Arguments> {}

impl<F: Callable<Arguments>, Arguments> Function<Arguments> for F {}

/// The working part of [`Function`], which other crates cannot name.
pub trait Callable<Arguments>: 'static {
    /// The types of the parameters and of the result.
    fn signature() -> (Vec<String>, String);

    fn invoke(&self, arguments: Vec<Value>) -> Result<Value>;
}

fn argument<T: CelValue>(position: usize, json: Value) -> Result<T> {
    T::from_json(json).map_err(|error| Error::new(format!("argument {position}: {error}")))
}

macro_rules! callable {
    ($count:literal $(, $position:literal $name:ident $type:ident)*) => {
        impl<Body, Output: CelValue, $($type: CelValue),*> Callable<($($type,)*)> for Body
        where
            Body: Fn($($type),*) -> Result<Output> + 'static,
        {
            fn signature() -> (Vec<String>, String) {
                (vec![$($type::cel_type()),*], Output::cel_type())
            }

            fn invoke(&self, arguments: Vec<Value>) -> Result<Value> {
                let [$($name),*] = <[Value; $count]>::try_from(arguments).map_err(|given| {
                    Error::new(format!("expected {} arguments, not {}", $count, given.len()))
                })?;
                self($(argument($position, $name)?),*)?.into_json()
            }
        }
    };
}

callable!(0);
callable!(1, 1 a A);
callable!(2, 1 a A, 2 b B);
callable!(3, 1 a A, 2 b B, 3 c C);
callable!(4, 1 a A, 2 b B, 3 c C, 4 d D);
callable!(5, 1 a A, 2 b B, 3 c C, 4 d D, 5 e E);
callable!(6, 1 a A, 2 b B, 3 c C, 4 d D, 5 e E, 6 f F);

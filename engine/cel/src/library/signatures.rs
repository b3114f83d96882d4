//! The functions that verify images. Each puts a [`Question::Image`] to the scope.

use super::{Library, only_text};
use crate::run::{Frame, Outcome};
use crate::{Error, ImageCall, Question, Type, Value};

pub(super) fn declare(library: &mut Library) {
    use Type::{Bool, Dyn, Int, String};
    let attestors = || Type::list(String);
    library.function("verifyImageSignatures", [String, attestors()], Int, verify);
    library.function("verifyAttestationSignatures", [String, String, attestors()], Int, verify);
    library.function("extractPayload", [String, String], Dyn, |frame, arguments| {
        let [Value::String(image), Value::String(attestation)] = arguments else {
            return Err(Error::NO_OVERLOAD);
        };
        frame.ask(&Question::Image(image, ImageCall::Payload(attestation)))
    });
    library.function("extractPayloads", [String, String, attestors()], Type::list(Dyn), payloads);
    library.function("getImageData", [String], Dyn, |frame, arguments| {
        frame.ask(&Question::ImageMetadata(only_text(arguments)?))
    });
    // Only the generated expression behind `images` calls this.
    library.function("is_listed_image", [Dyn, String], Bool, |frame, arguments| {
        match (arguments.first().map(|it| it.known()).transpose()?, arguments) {
            (Some(Value::String(image)), [_, Value::String(list)]) => {
                frame.ask(&Question::Image(image, ImageCall::IsListed(list)))
            }
            _ => Err(Error::new("an image reference must be a string")),
        }
    });
}

fn verify<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let (image, attestation, attestors) = match *arguments {
        [Value::String(image), Value::List(attestors)] => (image, None, attestors),
        [Value::String(image), Value::String(name), Value::List(attestors)] => {
            (image, Some(name), attestors)
        }
        _ => return Err(Error::NO_OVERLOAD),
    };
    frame.budget.work(attestors.len())?;
    frame.ask(&Question::Image(image, ImageCall::Verify { attestation, attestors }))
}

fn payloads<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(image), Value::String(attestation), Value::List(attestors)] = *arguments
    else {
        return Err(Error::NO_OVERLOAD);
    };
    frame.budget.work(attestors.len())?;
    frame.ask(&Question::Image(image, ImageCall::Payloads { attestation, attestors }))
}

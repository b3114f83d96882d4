//! The functions that reach outside. Each builds a [`Question`] and puts it to the scope.

use crate::library::{Library, Native, only_text};
use crate::run::{Frame, Outcome};
use crate::value::Inner;
use crate::{Collection, Error, Map, Opaque, Question, Type, Value};

pub(crate) const RESOURCE_NAME: &str = "schema.GroupVersionResource";
pub(crate) const CLIENT_NAME: &str = "http.Context";
const RESOURCE: Type = Type::Opaque(RESOURCE_NAME);
const CLIENT: Type = Type::Opaque(CLIENT_NAME);

pub(super) fn declare(library: &mut Library, namespaced: bool) {
    use Type::{Dyn, String};
    if namespaced {
        declare_resource::<true>(library);
    } else {
        declare_resource::<false>(library);
        declare_http(library);
    }
    library.functions(
        &["image.GetMetadata", "image.getMetadata"],
        &[String],
        &Dyn,
        |frame, arguments| frame.ask(&Question::ImageMetadata(only_text(arguments)?)),
    );
    for parameters in [&[String][..], &[String, String]] {
        library.functions(
            &["globalContext.Get", "globalContext.get"],
            parameters,
            &Dyn,
            global_context,
        );
    }
}

/// What `Get` gives is `dyn`, so that it can be compared with null.
fn declare_resource<const NAMESPACED: bool>(library: &mut Library) {
    use Type::{Dyn, String};
    let namespace: &[Type] = if NAMESPACED { &[] } else { &[String] };
    let object = Type::map(String, Dyn);
    let labels = [Type::map(String, String)];
    for resource in [&[String, String][..], &[RESOURCE]] {
        let named = [resource, namespace, &[String]].concat();
        library.functions(&["resource.Get", "resource.get"], &named, &Dyn, get::<NAMESPACED>);
        for labels in [&[][..], &labels] {
            let parameters = [resource, namespace, labels].concat();
            library.functions(
                &["resource.List", "resource.list"],
                &parameters,
                &object,
                list::<NAMESPACED>,
            );
        }
    }
    for strings in 2..=2 + namespace.len() {
        let parameters = [vec![String; strings], vec![object.clone()]].concat();
        library.functions(
            &["resource.Post", "resource.post"],
            &parameters,
            &object,
            post::<NAMESPACED>,
        );
    }
    library.functions(
        &["resource.ToGVR", "resource.toGVR"],
        &[String, String],
        &RESOURCE,
        to_resource,
    );
}

fn declare_http(library: &mut Library) {
    use Type::{Dyn, String};
    let headers = [Type::map(String, String)];
    let requests: [(_, _, &[Type], Native); 2] = [
        (["http.Get", "http.get"], ["Get", "get"], &[String], |f, a| http(f, a, false)),
        (["http.Post", "http.post"], ["Post", "post"], &[String, Dyn], |f, a| http(f, a, true)),
    ];
    for (functions, methods, required, native) in requests {
        for headers in [&[][..], &headers] {
            library.functions(&functions, &[required, headers].concat(), &Dyn, native);
            for name in methods {
                library.method(name, [&[CLIENT], required, headers].concat(), Dyn, native);
            }
        }
    }
    library.functions(&["http.Client", "http.client"], &[String], &CLIENT, |frame, arguments| {
        Ok(frame.opaque(Inner::HttpClient(only_text(arguments)?)))
    });
}

/// Takes the collection from the start of the arguments, and gives the rest of them.
fn collection<'v, 'a>(
    arguments: &'v [Value<'a>],
    namespaced: bool,
) -> Result<(Collection<'a>, &'v [Value<'a>]), Error> {
    let (api_version, resource, rest) = match arguments {
        [Value::String(api_version), Value::String(resource), rest @ ..]
        | [Value::Opaque(Opaque(Inner::Resource(api_version, resource))), rest @ ..] => {
            (api_version, resource, rest)
        }
        _ => return Err(Error::NO_OVERLOAD),
    };
    let (namespace, rest) = match rest {
        _ if namespaced => (None, rest),
        [Value::String(namespace), rest @ ..] => (Some(*namespace), rest),
        _ => return Err(Error::NO_OVERLOAD),
    };
    Ok((Collection { api_version, resource, namespace }, rest))
}

/// An optional last argument that maps strings to strings.
fn strings<'a>(frame: &Frame<'a>, arguments: &[Value<'a>]) -> Result<Map<'a>, Error> {
    let is_text =
        |(key, value): &(Value<'_>, Value<'_>)| key.as_str().and(value.as_str()).is_some();
    match *arguments {
        [] => Ok(Map::default()),
        [Value::Map(map)] if map.entries().iter().all(is_text) => {
            frame.budget.work(map.entries().len()).map(|()| map)
        }
        _ => Err(Error::NO_OVERLOAD),
    }
}

fn get<'a, const NAMESPACED: bool>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let (collection, rest) = collection(arguments, NAMESPACED)?;
    frame.ask(&Question::Get { collection, name: only_text(rest)? })
}

fn list<'a, const NAMESPACED: bool>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let (collection, rest) = collection(arguments, NAMESPACED)?;
    let items = frame.ask(&Question::List { collection, labels: strings(frame, rest)? })?;
    frame.budget.work(items.as_list().map_or(0, <[_]>::len))?;
    let fields = [("apiVersion", Value::String(collection.api_version)), ("items", items)];
    Ok(Value::Map(Map::of_fields(frame.arena, fields)))
}

fn post<'a, const NAMESPACED: bool>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let (collection, &[body @ Value::Map(_)]) = collection(arguments, arguments.len() == 3)? else {
        return Err(Error::NO_OVERLOAD);
    };
    let namespace = collection.namespace.or((!NAMESPACED).then_some(""));
    frame.ask(&Question::Post { collection: Collection { namespace, ..collection }, body })
}

fn to_resource<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(api_version), Value::String(kind)] = arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    let plural = frame.ask(&Question::Plural { api_version, kind })?;
    let plural =
        plural.as_str().ok_or_else(|| Error::new("resource.ToGVR: the kind is unknown"))?;
    Ok(frame.opaque(Inner::Resource(api_version, plural)))
}

/// A body that is a JSON object gains `statusCode`; any other stays under `body`.
fn http<'a>(frame: &Frame<'a>, arguments: &[Value<'a>], has_body: bool) -> Outcome<'a> {
    let (ca_bundle, arguments) = match arguments {
        [Value::Opaque(Opaque(Inner::HttpClient(ca_bundle))), rest @ ..] => (*ca_bundle, rest),
        _ => ("", arguments),
    };
    let (url, body, rest) = match arguments {
        [Value::String(url), body, rest @ ..] if has_body => (url, Some(*body), rest),
        [Value::String(url), rest @ ..] if !has_body => (url, None, rest),
        _ => return Err(Error::NO_OVERLOAD),
    };
    let answer =
        frame.ask(&Question::Http { url, body, headers: strings(frame, rest)?, ca_bundle })?;
    let (Some(Value::Map(body)), Some(status)) = (answer.field("body"), answer.field("statusCode"))
    else {
        return Ok(answer);
    };
    frame.reserve_list(4 * body.entries().len())?;
    let entries = [body.entries(), &[(Value::String("statusCode"), status)]].concat();
    Ok(Value::Map(Map::new(frame.arena, &entries)))
}

fn global_context<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match arguments {
        [Value::String(name)] => frame.ask(&Question::GlobalContext { name, projection: "" }),
        [Value::String(name), Value::String(projection)] => {
            frame.ask(&Question::GlobalContext { name, projection })
        }
        _ => Err(Error::NO_OVERLOAD),
    }
}

//! What an object or a patch states, as a tree that other objects are held against.

use celgate_cel::Segment;
use serde_json::{Map, Value};

use super::PatchType;
use super::value::is_zero;
use crate::schema::Shape;

/// Fields in which a zero asks Kubernetes to choose, and so states nothing.
const CHOSEN_IF_ZERO: [&str; 9] = [
    "caBundle",
    "clusterIP",
    "healthCheckNodePort",
    "imagePullPolicy",
    "nodeName",
    "nodePort",
    "policyTypes",
    "targetPort",
    "volumeName",
];

pub(crate) enum Want {
    /// An excluded path, and what is written there.
    Free(Option<Value>),
    Absent,
    Scalar(Value),
    Fields(Vec<(String, Want)>, Others),
    /// These items, in this order, and no others.
    Items(Vec<Want>),
    /// These items, among any others.
    Members(Vec<Member>),
}

/// What a map may have beside the stated fields.
pub(crate) enum Others {
    Any,
    Only(Vec<String>),
}

pub(crate) struct Member {
    /// The fields that identify the item, or the item itself if it is a scalar.
    pub(crate) identity: Value,
    pub(crate) want: Want,
}

impl Member {
    pub(crate) fn is(&self, item: &Value) -> bool {
        match &self.identity {
            Value::Object(keys) => keys.iter().all(|(key, value)| item[key] == *value),
            scalar => scalar == item,
        }
    }
}

impl Others {
    pub(crate) fn allows(&self, key: &str, stated: &[(String, Want)]) -> bool {
        let Others::Only(kept) = self else { return true };
        kept.iter().any(|it| it == key) || stated.iter().any(|it| it.0 == key)
    }
}

impl Want {
    /// For a whole value, in which null states nothing.
    pub(crate) fn of_value(value: &Value, shape: Shape) -> Want {
        match value {
            Value::Object(fields) => {
                let stated = fields.iter().filter(|(key, it)| is_stated(key, it, shape));
                let stated = stated.map(|(key, it)| (key.clone(), Want::of_field(key, it, shape)));
                Want::Fields(stated.collect(), Others::Any)
            }
            Value::Array(items) => {
                Want::Items(items.iter().map(|it| Want::of_value(it, shape.item())).collect())
            }
            Value::Null => Want::Absent,
            scalar => Want::Scalar(scalar.clone()),
        }
    }

    /// For a value that takes the place of another. Only a plain map can then be held to having no
    /// other keys, since in any other they may be defaults.
    pub(crate) fn of_replacement(value: &Value, shape: Shape) -> Want {
        match Want::of_value(value, shape) {
            Want::Fields(fields, _) if shape.is_plain_map() => {
                Want::Fields(fields, Others::Only(Vec::new()))
            }
            want => want,
        }
    }

    /// An empty selector selects everything, which is a statement.
    fn of_field(key: &str, value: &Value, parent: Shape) -> Want {
        match value {
            Value::Object(fields) if fields.is_empty() && key.ends_with("elector") => {
                Want::Fields(Vec::new(), Others::Only(Vec::new()))
            }
            _ => Want::of_value(value, parent.key(key)),
        }
    }

    /// For any patch but a JSON patch. The error quotes no value.
    pub(crate) fn of_patch(patch: &Value, shape: Shape, form: PatchType) -> Result<Want, String> {
        match patch {
            Value::Object(fields) => Want::of_patched_map(fields, shape, form),
            Value::Array(items) if form != PatchType::Merge => {
                Want::of_patched_list(items, shape, form)
            }
            _ => Ok(Want::of_value(patch, shape)),
        }
    }

    fn of_patched_map(
        patch: &Map<String, Value>,
        shape: Shape,
        form: PatchType,
    ) -> Result<Want, String> {
        let is_directive = |key: &str| form == PatchType::Strategic && key.starts_with('$');
        let (directives, plain): (Vec<_>, Vec<_>) = patch.iter().partition(|it| is_directive(it.0));
        let (mut fields, mut others) = (Vec::new(), Others::Any);
        for (key, value) in plain.iter().filter(|it| it.1.is_null() || is_stated(it.0, it.1, shape))
        {
            fields.push(((*key).clone(), Want::of_patch(value, shape.key(key), form)?));
        }
        for (directive, value) in directives {
            let listed = value.as_array().into_iter().flatten();
            match (directive.split_once('/').unwrap_or((directive, "")), value.as_str()) {
                (("$patch", ""), Some("delete")) => return Ok(Want::Absent),
                (("$patch", ""), Some("replace")) => {
                    let whole = plain.iter().map(|(key, value)| ((*key).clone(), (*value).clone()));
                    return Ok(Want::of_replacement(&whole.collect(), shape));
                }
                (("$setElementOrder", _), _) => {}
                (("$retainKeys", ""), None) => {
                    others =
                        Others::Only(listed.filter_map(Value::as_str).map(Into::into).collect());
                }
                (("$deleteFromPrimitiveList", key), None) => {
                    let gone = listed.map(|it| Member { identity: it.clone(), want: Want::Absent });
                    match fields.iter_mut().find(|it| it.0 == key) {
                        Some((_, Want::Members(members))) => members.extend(gone),
                        Some(_) => {}
                        None => fields.push((key.to_owned(), Want::Members(gone.collect()))),
                    }
                }
                _ => return Err(format!("the directive `{directive}` is not valid")),
            }
        }
        Ok(Want::Fields(fields, others))
    }

    fn of_patched_list(items: &[Value], shape: Shape, form: PatchType) -> Result<Want, String> {
        let replaces = |item: &Value| {
            item["$patch"] == "replace" && item.as_object().is_some_and(|it| it.len() == 1)
        };
        // A custom resource's schema is not at hand, and `name` is what most merge by.
        let all_named = !items.is_empty() && items.iter().all(|it| it["name"].is_string());
        let guess = (form == PatchType::Apply && !shape.is_known() && all_named).then_some("name");
        let Some(key) = shape.merge_key().or(guess).filter(|_| !items.iter().any(replaces)) else {
            let kept = items.iter().filter(|item| !replaces(item));
            return Ok(Want::Items(kept.map(|it| Want::of_value(it, shape.item())).collect()));
        };
        let member = |item: &Value| {
            let identity = match key {
                "" => item.clone(),
                _ if item[key].is_null() => return Err(format!("an item lacks its key `{key}`")),
                // One port number can stand in a list once for each protocol.
                _ => ([key, "protocol"].into_iter())
                    .filter_map(|key| Some((key, item.get(key)?.clone())))
                    .collect(),
            };
            Ok(Member { identity, want: Want::of_patch(item, shape.item(), form)? })
        };
        items.iter().map(member).collect::<Result<_, _>>().map(Want::Members)
    }

    /// Excludes what stands at `path`. `written` is what this was made from.
    pub(crate) fn free(&mut self, path: &[Segment], written: Option<&Value>) {
        let Some((first, rest)) = path.split_first() else {
            *self = Want::Free(written.cloned());
            return;
        };
        let written = written.and_then(|it| super::value::child(it, first));
        match (self, first) {
            (Want::Fields(fields, _), Segment::Key(key)) => {
                match fields.iter_mut().find(|it| it.0 == *key) {
                    Some((_, want)) => want.free(rest, written),
                    None if rest.is_empty() => fields.push((key.clone(), Want::Free(None))),
                    None => {}
                }
            }
            (Want::Items(items), Segment::Index(index)) => {
                items.get_mut(*index).into_iter().for_each(|want| want.free(rest, written));
            }
            _ => {}
        }
    }
}

fn is_stated(key: &str, value: &Value, parent: Shape) -> bool {
    !(value.is_null() || parent.is_known() && is_zero(value) && CHOSEN_IF_ZERO.contains(&key))
}

//! The values that an object or a patch specifies, as a tree to compare other objects with.

use celgate_cel::Segment;
use serde_json::{Map, Value};

use super::value::is_zero;
use super::{PatchError, PatchType};
use crate::schema::FieldSchema;

/// Fields where a zero value asks Kubernetes to choose the value, so a lock must not require the zero.
const DEFAULTED_IF_ZERO: [&str; 9] = [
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

/// What one field must be.
pub(crate) enum Expected {
    /// Any value will do. It carries the written value, for restoring a parent that was removed.
    Excluded(Option<Value>),
    Absent,
    Scalar(Value),
    Fields(Vec<(String, Expected)>, OtherFields),
    /// A list with exactly these items, in this order.
    Items(Vec<Expected>),
    /// A list that is merged by key: it has these items, and may have others.
    Members(Vec<Member>),
}

/// The keys that a map may have beside the specified ones.
pub(crate) enum OtherFields {
    Any,
    Only(Vec<String>),
}

/// An item of a list that is merged by key.
pub(crate) struct Member {
    /// The fields that identify the item, or the item itself if it is a scalar.
    pub(crate) identity: Value,
    pub(crate) expected: Expected,
}

impl Member {
    pub(crate) fn matches(&self, item: &Value) -> bool {
        match &self.identity {
            Value::Object(keys) => keys.iter().all(|(key, value)| item[key] == *value),
            scalar => scalar == item,
        }
    }
}

impl OtherFields {
    pub(crate) fn allows(&self, key: &str, specified: &[(String, Expected)]) -> bool {
        let OtherFields::Only(kept) = self else { return true };
        kept.iter().any(|it| it == key) || specified.iter().any(|it| it.0 == key)
    }
}

impl Expected {
    /// For a value as it is written in an object. A null field specifies nothing.
    pub(crate) fn of_value(value: &Value, schema: FieldSchema) -> Expected {
        match value {
            Value::Object(fields) => {
                let specified = fields.iter().filter(|(key, it)| is_specified(key, it, schema));
                let specified =
                    specified.map(|(key, it)| (key.clone(), Expected::of_field(key, it, schema)));
                Expected::Fields(specified.collect(), OtherFields::Any)
            }
            Value::Array(items) => Expected::Items(
                items.iter().map(|it| Expected::of_value(it, schema.item())).collect(),
            ),
            Value::Null => Expected::Absent,
            scalar => Expected::Scalar(scalar.clone()),
        }
    }

    /// For a value that replaces another. Extra keys count as drift only in a plain map, such as
    /// labels, since in a struct they may be the API server's defaults.
    pub(crate) fn of_replacement(value: &Value, schema: FieldSchema) -> Expected {
        match Expected::of_value(value, schema) {
            Expected::Fields(fields, _) if schema.is_plain_map() => {
                Expected::Fields(fields, OtherFields::Only(Vec::new()))
            }
            expected => expected,
        }
    }

    /// An empty selector selects everything, so it must stay empty.
    fn of_field(key: &str, value: &Value, parent: FieldSchema) -> Expected {
        match value {
            Value::Object(fields) if fields.is_empty() && key.ends_with("elector") => {
                Expected::Fields(Vec::new(), OtherFields::Only(Vec::new()))
            }
            _ => Expected::of_value(value, parent.key(key)),
        }
    }

    /// For a merge, strategic merge or apply patch.
    pub(crate) fn of_patch(
        patch: &Value,
        schema: FieldSchema,
        form: PatchType,
    ) -> Result<Expected, PatchError> {
        match patch {
            Value::Object(fields) => Expected::of_patched_map(fields, schema, form),
            Value::Array(items) if form != PatchType::Merge => {
                Expected::of_patched_list(items, schema, form)
            }
            _ => Ok(Expected::of_value(patch, schema)),
        }
    }

    fn of_patched_map(
        patch: &Map<String, Value>,
        schema: FieldSchema,
        form: PatchType,
    ) -> Result<Expected, PatchError> {
        let is_directive = |key: &str| form == PatchType::Strategic && key.starts_with('$');
        let (directives, plain): (Vec<_>, Vec<_>) = patch.iter().partition(|it| is_directive(it.0));
        let mut fields = Vec::new();
        let mut others = OtherFields::Any;
        for (key, value) in
            plain.iter().filter(|it| it.1.is_null() || is_specified(it.0, it.1, schema))
        {
            fields.push(((*key).clone(), Expected::of_patch(value, schema.key(key), form)?));
        }
        for (directive, value) in directives {
            let listed = value.as_array().into_iter().flatten();
            match (directive.split_once('/').unwrap_or((directive, "")), value.as_str()) {
                (("$patch", ""), Some("delete")) => return Ok(Expected::Absent),
                (("$patch", ""), Some("replace")) => {
                    let whole = plain.iter().map(|(key, value)| ((*key).clone(), (*value).clone()));
                    return Ok(Expected::of_replacement(&whole.collect(), schema));
                }
                (("$setElementOrder", _), _) => {}
                (("$retainKeys", ""), None) => {
                    others = OtherFields::Only(
                        listed.filter_map(Value::as_str).map(Into::into).collect(),
                    );
                }
                (("$deleteFromPrimitiveList", key), None) => {
                    let removed = listed
                        .map(|it| Member { identity: it.clone(), expected: Expected::Absent });
                    match fields.iter_mut().find(|it| it.0 == key) {
                        Some((_, Expected::Members(members))) => members.extend(removed),
                        Some(_) => {}
                        None => fields.push((key.to_owned(), Expected::Members(removed.collect()))),
                    }
                }
                _ => return Err(PatchError::InvalidDirective(directive.clone())),
            }
        }
        Ok(Expected::Fields(fields, others))
    }

    fn of_patched_list(
        items: &[Value],
        schema: FieldSchema,
        form: PatchType,
    ) -> Result<Expected, PatchError> {
        let replaces = |item: &Value| {
            item["$patch"] == "replace" && item.as_object().is_some_and(|it| it.len() == 1)
        };
        // A custom resource's schema is not known here, and most such lists merge by `name`.
        let all_named = !items.is_empty() && items.iter().all(|it| it["name"].is_string());
        let guess = (form == PatchType::Apply && !schema.is_known() && all_named).then_some("name");
        let Some(key) = schema.merge_key().or(guess).filter(|_| !items.iter().any(replaces)) else {
            let kept = items.iter().filter(|item| !replaces(item));
            return Ok(Expected::Items(
                kept.map(|it| Expected::of_value(it, schema.item())).collect(),
            ));
        };
        let member = |item: &Value| {
            let identity = match key {
                "" => item.clone(),
                _ if item[key].is_null() => return Err(PatchError::MissingMergeKey(key)),
                // A list may have the same port number once for each protocol.
                _ => ([key, "protocol"].into_iter())
                    .filter_map(|key| Some((key, item.get(key)?.clone())))
                    .collect(),
            };
            Ok(Member { identity, expected: Expected::of_patch(item, schema.item(), form)? })
        };
        items.iter().map(member).collect::<Result<_, _>>().map(Expected::Members)
    }

    /// Lets the field at `path` have any value. `written` is the value that `self` was built from.
    pub(crate) fn exclude(&mut self, path: &[Segment], written: Option<&Value>) {
        let Some((first, rest)) = path.split_first() else {
            *self = Expected::Excluded(written.cloned());
            return;
        };
        let written = written.and_then(|it| super::value::child(it, first));
        match (self, first) {
            (Expected::Fields(fields, _), Segment::Key(key)) => {
                match fields.iter_mut().find(|it| it.0 == *key) {
                    Some((_, expected)) => expected.exclude(rest, written),
                    None if rest.is_empty() => fields.push((key.clone(), Expected::Excluded(None))),
                    None => {}
                }
            }
            (Expected::Items(items), Segment::Index(index)) => {
                items
                    .get_mut(*index)
                    .into_iter()
                    .for_each(|expected| expected.exclude(rest, written));
            }
            _ => {}
        }
    }
}

fn is_specified(key: &str, value: &Value, parent: FieldSchema) -> bool {
    !(value.is_null() || parent.is_known() && is_zero(value) && DEFAULTED_IF_ZERO.contains(&key))
}

//! What is known of a value's type.

use std::rc::Rc;

use serde_json::Value as Json;

use crate::formats::cluster_policy::selection::KindSelector;
use crate::request::Operation;
use crate::schema::{Endpoint, FieldType, Kinds, NodeId, SchemaIndex};

#[derive(Clone, PartialEq)]
pub(crate) enum Shape {
    Unknown,
    Bool,
    /// An int, or a number whose CEL type is `dyn`.
    Number,
    /// A number whose CEL type is `double`.
    Double,
    Text,
    /// A string that holds a quantity.
    Quantity,
    /// A CEL duration.
    Duration,
    List(Rc<Shape>),
    Map(Rc<Shape>),
    /// The same field in the schema of each kind that a rule matches.
    Struct(Vec<NodeId>),
    /// A map that always has these keys, and may have others.
    Record(Rc<[(String, Shape)]>),
    /// An object that was looked up, and so may be null. Reading a field of it must then fail.
    Fetched(Rc<Shape>),
    /// A list of containers, which stands for Kyverno's map from their names to their images.
    Images,
    /// An image reference, which stands for the map of its parts.
    Image,
}

impl Shape {
    /// The objects of these kinds.
    pub(crate) fn of_kinds(schemas: &mut SchemaIndex, kinds: &[KindSelector]) -> Shape {
        let roots = kinds.iter().map(|kind| match kind.built_in().first() {
            Some(served) => {
                let endpoint =
                    served.endpoints().into_iter().find(|it| it.name == kind.subresource);
                let endpoint = endpoint.filter(|it| it.operations() != [Operation::Connect]);
                endpoint.map(|endpoint| schemas.object_root(served, endpoint))
            }
            None => Some(schemas.any_object_root()),
        });
        roots.collect::<Option<_>>().map_or(Shape::Unknown, Shape::Struct)
    }

    /// The objects of a resource that is looked up.
    pub(super) fn of_resource(schemas: &mut SchemaIndex, api_version: &str, plural: &str) -> Shape {
        let all = Kinds::built_in();
        let served = all.iter().find(|it| (it.api_version, it.plural) == (api_version, plural));
        Shape::Struct(vec![match served {
            Some(served) => schemas.object_root(served, Endpoint::MAIN),
            None => schemas.any_object_root(),
        }])
    }

    pub(super) fn of_literal(value: &Json) -> Shape {
        match value {
            Json::Null => Shape::Unknown,
            Json::Bool(_) => Shape::Bool,
            Json::Number(number) if number.is_f64() => Shape::Double,
            Json::Number(_) => Shape::Number,
            Json::String(_) => Shape::Text,
            Json::Array(items) => Shape::list(Shape::common(items.iter().map(Shape::of_literal))),
            Json::Object(entries) => {
                Shape::Map(Rc::new(Shape::common(entries.values().map(Shape::of_literal))))
            }
        }
    }

    pub(super) fn list(element: Shape) -> Shape {
        Shape::List(Rc::new(element))
    }

    pub(super) fn record<const N: usize>(fields: [(&str, Shape); N]) -> Shape {
        Shape::Record(fields.map(|(name, shape)| (name.to_owned(), shape)).into())
    }

    /// What holds for each of `shapes`.
    pub(super) fn common(shapes: impl IntoIterator<Item = Shape>) -> Shape {
        let joined = shapes.into_iter().reduce(|left, right| match (left, right) {
            (Shape::Struct(left), Shape::Struct(right)) => Shape::Struct([left, right].concat()),
            (Shape::List(left), Shape::List(right)) => {
                Shape::list(Shape::common([left, right].map(Rc::unwrap_or_clone)))
            }
            (left, right) if left == right => left,
            _ => Shape::Unknown,
        });
        joined.unwrap_or(Shape::Unknown)
    }

    fn of_node(schemas: &SchemaIndex, node: NodeId) -> Shape {
        let element = || {
            Rc::new(schemas.element(node).map_or(Shape::Unknown, |it| Shape::of_node(schemas, it)))
        };
        match schemas[node].field_type {
            FieldType::Struct | FieldType::OpenStruct => Shape::Struct(vec![node]),
            FieldType::List => Shape::List(element()),
            FieldType::Map => Shape::Map(element()),
            FieldType::Bool => Shape::Bool,
            FieldType::Number => Shape::Number,
            FieldType::String => Shape::Text,
            FieldType::Quantity => Shape::Quantity,
            FieldType::IntOrString | FieldType::Any => Shape::Unknown,
        }
    }

    /// The shape of a member, and whether it is always set. `key` is `None` if it is computed.
    pub(super) fn member(&self, schemas: &SchemaIndex, key: Option<&str>) -> (Shape, bool) {
        match (self, key) {
            (Shape::Fetched(object), _) => (object.member(schemas, key).0, true),
            (Shape::Map(values), _) => ((**values).clone(), false),
            (Shape::Record(fields), Some(key)) => fields
                .iter()
                .find(|(name, _)| name == key)
                .map_or((Shape::Unknown, false), |it| (it.1.clone(), true)),
            (Shape::Struct(nodes), Some(key)) => {
                let fields = Vec::from_iter(nodes.iter().map(|node| schemas.field(*node, key)));
                let shape = Shape::common(
                    fields.iter().flatten().map(|field| Shape::of_node(schemas, *field)),
                );
                (
                    shape,
                    fields.iter().all(|field| field.is_some_and(|it| schemas[it].is_always_set)),
                )
            }
            _ => (Shape::Unknown, false),
        }
    }

    /// Whether a member may be null when it is there, as the `rules` of an empty Role are.
    pub(super) fn has_nullable(&self, schemas: &SchemaIndex, key: &str) -> bool {
        match self {
            Shape::Fetched(object) => object.has_nullable(schemas, key),
            Shape::Struct(nodes) => nodes
                .iter()
                .filter_map(|node| schemas.field(*node, key))
                .any(|it| schemas[it].is_nullable),
            _ => false,
        }
    }

    pub(super) fn element(&self) -> Shape {
        if let Shape::List(element) = self { (**element).clone() } else { Shape::Unknown }
    }

    pub(super) fn is_map(&self) -> bool {
        matches!(self, Shape::Map(_) | Shape::Struct(_) | Shape::Record(_) | Shape::Fetched(_))
    }

    pub(super) fn is_number(&self) -> bool {
        matches!(self, Shape::Number | Shape::Double)
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self, Shape::Text | Shape::Quantity)
    }

    /// Whether a value of this shape has a field, and so is never an empty map.
    pub(super) fn is_never_empty(&self, schemas: &SchemaIndex) -> bool {
        let has_required =
            |node: &NodeId| schemas.children(*node).any(|it| schemas[it].is_always_set);
        matches!(self, Shape::Struct(nodes) if nodes.iter().all(has_required))
    }
}

//! Builds a tree from a parser's events, expanding aliases and merge keys.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use celgate_cel::json::MAX_DEPTH;

use super::resolve::{Scalar, Tag};
use crate::document::stream::MAX_DOCUMENT_BYTES;
use crate::document::{Content, Entry, Node, Position, RepeatedKeys};

const MAX_ALIASED_NODES: usize = 1_000_000;
const BAD_MERGE: &str = "the merge key `<<` takes a map or a list of maps";

/// The nodes and bytes that aliases may still expand to. All documents of a file share one budget,
/// and each refills it in proportion to its own size. Many small documents therefore cannot get
/// around the limit for one.
pub(in crate::document) struct AliasBudget {
    nodes: usize,
    bytes: usize,
}

impl Default for AliasBudget {
    fn default() -> Self {
        AliasBudget { nodes: MAX_ALIASED_NODES, bytes: MAX_DOCUMENT_BYTES }
    }
}

impl AliasBudget {
    pub(super) fn refill(&mut self, document_bytes: usize) {
        self.nodes = MAX_ALIASED_NODES.min(self.nodes + document_bytes);
        self.bytes = MAX_DOCUMENT_BYTES.min(self.bytes + 64 * document_bytes);
    }

    fn spend(&mut self, bytes: usize) -> Result<(), &'static str> {
        let nodes = self.nodes.checked_sub(1);
        self.nodes = nodes.ok_or("aliases expand past the limit of a million nodes")?;
        let bytes = self.bytes.checked_sub(bytes);
        self.bytes = bytes.ok_or("aliases expand past the limit of 64 MiB")?;
        Ok(())
    }
}

#[derive(Clone)]
pub(super) enum Event<'a> {
    Scalar(Cow<'a, str>, Tag, Position),
    OpenList(Position),
    OpenMap(Position),
    Close,
    /// An alias, which replays this range of the recorded events.
    Alias(Range<usize>),
}

enum Open {
    List(Vec<Node>),
    Map(Vec<Entry>, Option<Key>),
}

enum Key {
    Named(String, Position),
    Merge,
}

pub(super) struct Builder<'a> {
    alias_budget: &'a mut AliasBudget,
    repeated: &'a mut RepeatedKeys,
    /// The positions of the keys that `<<` merged in. Overriding one is not reported as a repeated
    /// key.
    merged: BTreeSet<Option<Position>>,
    open: Vec<(Position, Open)>,
    root: Node,
    /// The events of anchored nodes. An anchored node is not copied until an alias refers to it.
    recorded: Vec<Event<'a>>,
    /// Each anchor's events; empty while its node is open.
    anchors: HashMap<&'a str, Range<usize>>,
    /// The anchors of open nodes: name, depth and first event.
    recording: Vec<(&'a str, usize, usize)>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(alias_budget: &'a mut AliasBudget, repeated: &'a mut RepeatedKeys) -> Self {
        Builder {
            alias_budget,
            repeated,
            merged: BTreeSet::new(),
            open: Vec::new(),
            root: Content::Null.into(),
            recorded: Vec::new(),
            anchors: HashMap::new(),
            recording: Vec::new(),
        }
    }

    pub(super) fn finish(self) -> Node {
        self.root
    }

    /// Names the node that the next event starts.
    pub(super) fn anchor(&mut self, name: &'a str) {
        let start = self.recorded.len();
        self.anchors.insert(name, start..start);
        self.recording.push((name, self.open.len(), start));
    }

    pub(super) fn alias(&mut self, name: &str) -> Result<(), &'static str> {
        match self.anchors.get(name) {
            None => Err("the alias names no earlier anchor in this document"),
            Some(events) if events.is_empty() => Err("the alias is inside its own anchor"),
            // An alias is never the merge key.
            Some(events)
                if let Event::Scalar(text, _, at) = &self.recorded[events.start]
                    && text == "<<" =>
            {
                self.push(Event::Scalar("<<".into(), Tag::String, *at))
            }
            Some(events) => self.push(Event::Alias(events.clone())),
        }
    }

    pub(super) fn push(&mut self, event: Event<'a>) -> Result<(), &'static str> {
        if !self.recording.is_empty() {
            self.recorded.push(event.clone());
        }
        self.apply(event)?;
        if let Some((name, _, start)) = self.recording.pop_if(|open| open.1 == self.open.len())
            && let Some(events) = self.anchors.get_mut(name)
            && events.start == start
        {
            events.end = self.recorded.len();
        }
        Ok(())
    }

    fn apply(&mut self, event: Event<'a>) -> Result<(), &'static str> {
        match event {
            Event::Scalar(text, tag, position) => self.scalar(text, tag, position),
            Event::OpenList(position) => self.open(position, Open::List(Vec::new())),
            Event::OpenMap(position) => self.open(position, Open::Map(Vec::new(), None)),
            Event::Close => self.close(),
            Event::Alias(mut events) => events.try_for_each(|index| {
                let event = self.recorded[index].clone();
                match &event {
                    Event::Scalar(text, ..) => self.alias_budget.spend(text.len())?,
                    Event::OpenList(_) | Event::OpenMap(_) => self.alias_budget.spend(0)?,
                    Event::Close | Event::Alias(_) => {}
                }
                self.apply(event)
            }),
        }
    }

    fn scalar(&mut self, text: Cow<'a, str>, tag: Tag, at: Position) -> Result<(), &'static str> {
        if let Some((_, Open::Map(_, key @ None))) = self.open.last_mut() {
            *key = Some(match tag {
                Tag::Implied | Tag::Merge if text == "<<" => Key::Merge,
                _ => Key::Named(Scalar::resolve(text, tag)?.into_key()?, at),
            });
            return Ok(());
        }
        self.add(at, Scalar::resolve(text, tag)?.into_value()?)
    }

    fn open(&mut self, position: Position, collection: Open) -> Result<(), &'static str> {
        if let Some((_, Open::Map(_, None))) = self.open.last() {
            return Err("a key cannot be a map or a list");
        }
        if self.open.len() == MAX_DEPTH {
            return Err("nesting is deeper than the limit of 512 levels");
        }
        self.open.push((position, collection));
        Ok(())
    }

    fn close(&mut self) -> Result<(), &'static str> {
        match self.open.pop() {
            Some((position, Open::List(items))) => self.add(position, Content::List(items)),
            Some((position, Open::Map(entries, _))) => {
                let map = Content::map_reporting_repeats(entries, |dropped, last| {
                    if !self.merged.contains(&dropped.position)
                        && !self.merged.contains(&last.position)
                    {
                        self.repeated.extend(last.position);
                    }
                });
                self.add(position, map)
            }
            None => Ok(()),
        }
    }

    fn add(&mut self, position: Position, content: Content) -> Result<(), &'static str> {
        let value = Node { position: Some(position), content };
        match self.open.last_mut() {
            None => self.root = value,
            Some((_, Open::List(items))) => items.push(value),
            Some((_, Open::Map(entries, key))) => match key.take() {
                Some(Key::Named(key, at)) => entries.push(Entry { key, position: Some(at), value }),
                _ => {
                    let own = entries.len();
                    merge(entries, value)?;
                    self.merged.extend(entries[own..].iter().map(|entry| entry.position));
                }
            },
        }
        Ok(())
    }
}

/// Applies a `<<` key as kubectl does: contrary to the YAML specification, the merged keys override
/// those written above it. In a list of maps, the first map wins.
fn merge(entries: &mut Vec<Entry>, value: Node) -> Result<(), &'static str> {
    let maps = if let Content::List(items) = value.content { items } else { vec![value] };
    for map in maps.into_iter().rev() {
        let Content::Map(merged) = map.content else { return Err(BAD_MERGE) };
        entries.extend(merged);
    }
    Ok(())
}

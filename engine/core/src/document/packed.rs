//! A compact encoding of a [`Node`] tree, in about a tenth of the memory that the nodes take.
//!
//! `celgate check` keeps every document in memory until the last one is read, because any of them
//! may be looked up as cluster state.

use super::{Content, Entry, Node, Position};

const NULL: u64 = 0;
const FALSE: u64 = 1;
const TRUE: u64 = 2;
const INT: u64 = 3;
const DOUBLE: u64 = 4;
const STRING: u64 = 5;
const LIST: u64 = 6;
const MAP: u64 = 7;
/// After its position, each node starts with a number whose low bits are the node's type, and whose
/// other bits are its length.
const TYPE_BITS: u32 = 3;

pub(crate) struct PackedNode {
    /// Types, lengths, positions and numeric values in preorder, as LEB128 varints.
    numbers: Box<[u8]>,
    /// All keys and strings, concatenated in the same order.
    text: Box<str>,
}

impl PackedNode {
    pub(crate) fn of(node: &Node) -> PackedNode {
        let mut writer =
            Writer { numbers: Vec::with_capacity(2048), text: String::with_capacity(2048) };
        writer.node(node);
        // The buffers are copied, because an allocator that is asked to shrink a block may not free
        // any of it.
        PackedNode { numbers: writer.numbers.as_slice().into(), text: writer.text.as_str().into() }
    }

    pub(crate) fn unpack(&self) -> Node {
        Reader { numbers: self.numbers.iter(), text: &self.text }.node()
    }
}

struct Writer {
    numbers: Vec<u8>,
    text: String,
}

impl Writer {
    fn node(&mut self, node: &Node) {
        self.position(node.position);
        match &node.content {
            Content::Null | Content::Unknown { .. } => self.number(NULL),
            Content::Bool(value) => self.number(if *value { TRUE } else { FALSE }),
            Content::Int(number) => self.scalar(INT, number.cast_unsigned()),
            Content::Double(number) => self.scalar(DOUBLE, number.to_bits()),
            Content::String(text) => {
                self.sized(STRING, text.len());
                self.text.push_str(text);
            }
            Content::List(items) => {
                self.sized(LIST, items.len());
                items.iter().for_each(|item| self.node(item));
            }
            Content::Map(entries) => {
                self.sized(MAP, entries.len());
                for entry in entries {
                    self.number(entry.key.len() as u64);
                    self.text.push_str(&entry.key);
                    self.position(entry.position);
                    self.node(&entry.value);
                }
            }
        }
    }

    fn scalar(&mut self, of_type: u64, bits: u64) {
        self.number(of_type);
        self.number(bits);
    }

    fn sized(&mut self, of_type: u64, length: usize) {
        self.number((length as u64) << TYPE_BITS | of_type);
    }

    #[inline]
    fn position(&mut self, position: Option<Position>) {
        let Some(Position { line, column }) = position else { return self.number(0) };
        self.number(u64::from(column) + 1);
        self.number(line.into());
    }

    #[inline]
    fn number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.numbers.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.numbers.push(number as u8);
    }
}

struct Reader<'a> {
    numbers: std::slice::Iter<'a, u8>,
    text: &'a str,
}

impl Reader<'_> {
    fn node(&mut self) -> Node {
        let position = self.position();
        let first = self.number();
        let length = first >> TYPE_BITS;
        let content = match first % (1 << TYPE_BITS) {
            FALSE => Content::Bool(false),
            TRUE => Content::Bool(true),
            INT => Content::Int(self.number().cast_signed()),
            DOUBLE => Content::Double(f64::from_bits(self.number())),
            STRING => Content::String(self.string(length)),
            LIST => Content::List((0..length).map(|_| self.node()).collect()),
            MAP => Content::Map((0..length).map(|_| self.entry()).collect()),
            _ => Content::Null,
        };
        Node { position, content }
    }

    #[inline]
    fn entry(&mut self) -> Entry {
        let length = self.number();
        Entry { key: self.string(length), position: self.position(), value: self.node() }
    }

    #[inline]
    fn string(&mut self, length: u64) -> String {
        let (string, rest) = self.text.split_at(length as usize);
        self.text = rest;
        string.to_owned()
    }

    #[inline]
    fn position(&mut self) -> Option<Position> {
        let column = self.number().checked_sub(1)? as u32;
        Some(Position { line: self.number() as u32, column })
    }

    #[inline]
    fn number(&mut self) -> u64 {
        let (mut number, mut shift) = (0, 0);
        for byte in &mut self.numbers {
            number |= u64::from(byte & 0x7F) << shift;
            if *byte < 0x80 {
                break;
            }
            shift += 7;
        }
        number
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::testing::node;

    #[test]
    fn a_tree_comes_back_with_every_value_and_position() {
        let mut tree = node(&format!(
            "{}é: [~, true, false, 0, -1, 127, 128, {}, {}, -0.5, 1e300, '', ü, [], {{}}]\n'': {{{}: {}}}",
            "\n".repeat(20_000),
            i64::MIN,
            i64::MAX,
            "k".repeat(300),
            "v".repeat(70_000),
        ));
        tree.set_at(&["with", "no position"], Some(Content::Int(1)));
        assert_eq!(format!("{:?}", PackedNode::of(&tree).unpack()), format!("{tree:?}"));
    }
}

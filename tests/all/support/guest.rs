//! A plugin whose check `pass` passes, and whose check `spin` never ends.

use wit_component::StringEncoding;

const DESCRIPTION: &str = r#"{"checks": [{"name": "pass"}, {"name": "spin"}]}"#;
const PASS: &str = r#"{"findings": []}"#;

/// With a memory of so many 64 KiB pages.
pub(crate) fn module(pages: usize) -> Vec<u8> {
    let (description_length, pass_length) = (DESCRIPTION.len(), PASS.len());
    let text = format!(
        r#"(module
  (memory (export "memory") {pages})
  (global $heap (mut i32) (i32.const 1024))
  (data (i32.const 100) {DESCRIPTION:?})
  (data (i32.const 200) {PASS:?})
  (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    (global.get $heap)
    (global.set $heap (i32.add (global.get $heap) (local.get $size))))
  (func $ok (param $text i32) (param $length i32) (result i32)
    (i32.store (i32.const 4) (local.get $text))
    (i32.store (i32.const 8) (local.get $length))
    (i32.const 0))
  (func (export "celgate:plugin/guest@1.0.0#describe") (result i32)
    (drop (call $ok (i32.const 100) (i32.const {description_length})))
    (i32.const 4))
  (func (export "celgate:plugin/guest@1.0.0#validate-settings") (param i32 i32 i32 i32) (result i32)
    (i32.const 0))
  (func (export "celgate:plugin/guest@1.0.0#check") (param $name i32) (param i32 i32 i32 i32 i32) (result i32)
    (loop (br_if 0 (i32.eq (i32.load8_u (local.get $name)) (i32.const 0x73))))
    (call $ok (i32.const 200) (i32.const {pass_length})))
  (func (export "celgate:plugin/guest@1.0.0#call") (param i32 i32 i32 i32) (result i32)
    (unreachable)))"#
    );
    let mut resolve = wit_parser::Resolve::new();
    let package = resolve.push_str("plugin.wit", include_str!("../../../sdk/wit/plugin.wit"));
    let world = resolve.select_world(&[package.unwrap()], None).unwrap();
    let mut module = wat::parse_str(text).unwrap();
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)
        .unwrap();
    module
}

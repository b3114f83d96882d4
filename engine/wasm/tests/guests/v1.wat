;; The source of v1.wasm, a guest of ABI 1.0.0 that uses every import and export. The world was
;; embedded by wit-component 0.254. Never rebuild it: it stands for every
;; plugin that is already out there.
(module
  (import "celgate:plugin/report@1.0.0" "log" (func $log (param i32 i32 i32)))
  (import "celgate:plugin/report@1.0.0" "abort" (func $abort (param i32 i32)))
  (import "celgate:plugin/cluster@1.0.0" "get" (func $get (param i32 i32 i32 i32 i32 i32 i32 i32 i32)))
  (import "celgate:plugin/cluster@1.0.0" "list" (func $list (param i32 i32 i32 i32 i32 i32 i32)))
  (memory (export "memory") 1)
  (global $heap (mut i32) (i32.const 1024))
  (data (i32.const 100) "v1Namespaceshop")
  (data (i32.const 200) "{\"checks\":[{\"name\":\"shop\"}],\"functions\":[{\"name\":\"namespaces\",\"parameters\":[],\"result\":\"list(dyn)\"}]}")
  (data (i32.const 400) "{\"findings\":[]}")
  (data (i32.const 500) "{\"findings\":[{\"message\":\"there is no shop\",\"path\":\"metadata.name\"}]}")
  (data (i32.const 600) "it takes no settings")
  (data (i32.const 700) "it takes no arguments")

  (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    (global.get $heap)
    (global.set $heap (i32.add (global.get $heap) (local.get $size))))

  ;; Writes a `result` at address 0, with its string at address 4.
  (func $result (param $failed i32) (param $text i32) (param $length i32) (result i32)
    (i32.store (i32.const 0) (local.get $failed))
    (i32.store (i32.const 4) (local.get $text))
    (i32.store (i32.const 8) (local.get $length))
    (i32.const 0))

  (func (export "celgate:plugin/guest@1.0.0#describe") (result i32)
    (drop (call $result (i32.const 0) (i32.const 200) (i32.const 101)))
    (i32.const 4))

  (func (export "celgate:plugin/guest@1.0.0#validate-settings") (param i32 i32 i32) (param $length i32) (result i32)
    (call $result (i32.ne (local.get $length) (i32.const 2)) (i32.const 600) (i32.const 20)))

  ;; Logs its name, and passes if the Namespace "shop" exists.
  (func (export "celgate:plugin/guest@1.0.0#check") (param $name i32) (param $length i32) (param i32 i32 i32 i32) (result i32)
    (call $log (i32.const 2) (local.get $name) (local.get $length))
    (call $get (i32.const 100) (i32.const 2) (i32.const 102) (i32.const 9) (i32.const 0) (i32.const 0)
      (i32.const 111) (i32.const 4) (i32.const 16))
    (if (result i32) (i32.load8_u (i32.const 16))
      (then (call $result (i32.const 0) (i32.const 400) (i32.const 15)))
      (else (call $result (i32.const 0) (i32.const 500) (i32.const 68)))))

  ;; Gives all Namespaces.
  (func (export "celgate:plugin/guest@1.0.0#call") (param i32 i32 i32) (param $length i32) (result i32)
    (if (i32.ne (local.get $length) (i32.const 2)) (then (call $abort (i32.const 700) (i32.const 21))))
    (call $list (i32.const 100) (i32.const 2) (i32.const 102) (i32.const 9) (i32.const 0) (i32.const 0) (i32.const 16))
    (call $result (i32.const 0) (i32.load (i32.const 16)) (i32.load (i32.const 20)))))

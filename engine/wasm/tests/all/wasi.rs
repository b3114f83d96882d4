//! The bounds of WASI 0.2. The Kubewarden tests cover those of WASI 0.1.

use crate::support::{Host, ONE_CHECK, WORLD, guest_text, load, run_faulty_check, with_world};

const PACKAGES: &str = "
package wasi:cli@0.2.0 { interface stdout { resource output-stream; get-stdout: func() -> output-stream; } }
package wasi:random@0.2.0 { interface random { get-random-bytes: func(len: u64) -> list<u8>; } }
package wasi:sockets@0.2.0 { interface instance-network { resource network; instance-network: func() -> network; } }
";
const WORLD_IMPORTS: &str = "import wasi:cli/stdout@0.2.0; import wasi:random/random@0.2.0;
    import wasi:sockets/instance-network@0.2.0; export guest;";
const IMPORTS: &str = r#"(module
  (import "wasi:cli/stdout@0.2.0" "get-stdout" (func $open (result i32)))
  (import "wasi:cli/stdout@0.2.0" "[resource-drop]output-stream" (func $close (param i32)))
  (import "wasi:random/random@0.2.0" "get-random-bytes" (func $random (param i64 i32)))
  (import "wasi:sockets/instance-network@0.2.0" "instance-network" (func $network (result i32)))"#;

fn outcome(code: &str) -> Result<(), String> {
    let world = WORLD.replace("export guest;", WORLD_IMPORTS) + PACKAGES;
    let module = with_world(&guest_text(ONE_CHECK, code).replacen("(module", IMPORTS, 1), &world);
    let component = wit_component::ComponentEncoder::default().module(&module).unwrap().encode();
    run_faulty_check(&*load(&component.unwrap())?, "{}", &Host::default()).map(drop)
}

#[test]
fn a_guest_may_hold_1024_handles() {
    assert_eq!(outcome(&"(drop (call $open))".repeat(1024)), Ok(()));
    assert_eq!(outcome(&"(call $close (call $open))".repeat(1025)), Ok(()));
    let error = outcome(&"(drop (call $open))".repeat(1025)).unwrap_err();
    assert_eq!(error, "it holds more than 1024 WASI handles");
}

#[test]
fn what_is_not_granted_ends_the_call() {
    let random =
        |length: u32| outcome(&format!("(call $random (i64.const {length}) (i32.const 16))"));
    assert_eq!(random(1 << 20), Ok(()));
    assert!(random((1 << 20) + 1).unwrap_err().contains("over 1 MiB of random bytes"));
    assert_eq!(
        outcome("(drop (call $network))").unwrap_err(),
        "it asked for wasi:sockets/instance-network#instance-network, which the sandbox does not grant"
    );
}

// A Kubewarden policy for wasip1 that does what the object's name says. Like those from
// Kubewarden's Go template, it has no protocol_version. It does without fmt and encoding/json,
// since a debug build of celgate is slow to compile a large module.
package main

import (
	"runtime"
	"syscall"
	"unsafe"
)

//go:wasmimport wapc __guest_request
func guestRequest(operation, payload unsafe.Pointer)

//go:wasmimport wapc __guest_response
func guestResponse(text string)

//go:wasmimport wapc __guest_error
func guestError(text string)

//go:wasmimport wapc __host_call
func hostCall(binding, namespace, operation, payload string) bool

//go:wasmimport wapc __host_error_len
func hostErrorLen() uint32

//go:wasmimport wapc __host_error
func hostError(text unsafe.Pointer)

//go:wasmexport __guest_call
func guestCall(operationLength, payloadLength uint32) bool {
	operation, payload := make([]byte, operationLength), make([]byte, payloadLength)
	guestRequest(address(operation), address(payload))
	switch string(operation) {
	case "validate_settings":
		guestResponse(`{"valid":true}`)
	case "validate":
		if reason := judge(string(payload)); reason != "" {
			guestResponse(`{"accepted":false,"message":"` + reason + `"}`)
		} else {
			guestResponse(`{"accepted":true}`)
		}
	default:
		guestError("no such function")
		return false
	}
	return true
}

func address(bytes []byte) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(bytes))
}

var calls int

func judge(request string) string {
	calls++
	switch {
	case calls > 1:
		return "this instance was used before"
	case isNamed(request, "panic"):
		panic("deliberate")
	case isNamed(request, "explore"):
		runtime.GC()
		_, err := syscall.Open("/", syscall.O_RDONLY, 0)
		if err == nil || len(syscall.Environ()) > 0 {
			return "something is granted"
		}
		syscall.Write(1, []byte("nothing is granted\n"))
	case isNamed(request, "get"):
		question := `{"api_version":"v1","kind":"Namespace","name":"gone","disable_cache":false}`
		if !hostCall("kubewarden", "kubernetes", "get_resource", question) {
			reason := make([]byte, hostErrorLen())
			hostError(address(reason))
			return string(reason)
		}
	}
	return ""
}

func isNamed(request, name string) bool {
	field := `"name":"` + name + `"`
	for ; len(request) >= len(field); request = request[1:] {
		if request[:len(field)] == field {
			return true
		}
	}
	return false
}

func main() {}

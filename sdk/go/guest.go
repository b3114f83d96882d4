//go:build wasip1

package celgate

// The WebAssembly side of the ABI: the functions of celgate's WIT world, in the canonical ABI.

import (
	"encoding/json"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
	"unsafe"
)

// span is a string in memory, and tagged an option or a result of one.
type span struct{ address, length uint32 }

type tagged struct {
	tag  uint8
	text span
}

var (
	// buffers keeps what the host has an address of from the garbage collector. An instance ends
	// after one call, so nothing needs to be freed.
	buffers = map[uint32][]byte{}
	answer  tagged
)

func share(buffer []byte) span {
	address := uint32(uintptr(unsafe.Pointer(unsafe.SliceData(buffer))))
	buffers[address] = buffer
	return span{address, uint32(len(buffer))}
}

func (text span) bytes() []byte {
	return buffers[text.address][:text.length]
}

func (option tagged) bytes() []byte {
	if option.tag == 0 {
		return nil
	}
	return option.text.bytes()
}

//go:wasmexport cabi_realloc
func allocate(_, _, _, size uint32) uint32 {
	return share(make([]byte, size+1)).address
}

//go:wasmexport celgate:plugin/guest@1.0.0#describe
func exportDescribe() unsafe.Pointer {
	respond(func() (any, error) { return map[string]any{"checks": checks, "functions": functions}, nil })
	return unsafe.Pointer(&answer.text)
}

//go:wasmexport celgate:plugin/guest@1.0.0#validate-settings
func exportValidateSettings(name, nameLength, settings, settingsLength uint32) unsafe.Pointer {
	return respond(func() (any, error) {
		check, err := checkNamed(string(span{name, nameLength}.bytes()))
		if err != nil {
			return nil, err
		}
		return nil, check.validate(span{settings, settingsLength}.bytes())
	})
}

//go:wasmexport celgate:plugin/guest@1.0.0#check
func exportCheck(name, nameLength, request, requestLength, settings, settingsLength uint32) unsafe.Pointer {
	return respond(func() (any, error) {
		check, err := checkNamed(string(span{name, nameLength}.bytes()))
		if err != nil {
			return nil, err
		}
		return check.run(span{request, requestLength}.bytes(), span{settings, settingsLength}.bytes())
	})
}

//go:wasmexport celgate:plugin/guest@1.0.0#call
func exportCall(name, nameLength, arguments, argumentsLength uint32) unsafe.Pointer {
	return respond(func() (any, error) {
		return callFunction(string(span{name, nameLength}.bytes()), span{arguments, argumentsLength}.bytes())
	})
}

// respond runs work, and lays out its value as JSON, or its error, as a result.
func respond(work func() (any, error)) unsafe.Pointer {
	defer func() {
		if cause := recover(); cause != nil {
			hostAbort(strings.ToValidUTF8(fmt.Sprintf("panicked at %s: %v", panicLocation(), cause), "?"))
		}
	}()
	value, err := work()
	var text []byte
	if err == nil {
		text, err = json.Marshal(value)
	}
	answer = tagged{0, share(text)}
	if err != nil {
		answer = tagged{1, share([]byte(strings.ToValidUTF8(err.Error(), "?")))}
	}
	return unsafe.Pointer(&answer)
}

// panicLocation is the innermost line of the module that has the package main. With -trimpath, a
// file's name starts with its module's path.
func panicLocation() string {
	module := "main"
	if build, ok := debug.ReadBuildInfo(); ok {
		module = build.Main.Path
	}
	counters := make([]uintptr, 64)
	frames := runtime.CallersFrames(counters[:runtime.Callers(1, counters)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if file, isOwn := strings.CutPrefix(frame.File, module+"/"); isOwn {
			return fmt.Sprintf("%s:%d", file, frame.Line)
		}
	}
	return "a line outside the plugin"
}

//go:wasmimport celgate:plugin/report@1.0.0 log
func importLog(level Level, message string)

//go:wasmimport celgate:plugin/report@1.0.0 abort
func hostAbort(message string)

//go:wasmimport celgate:plugin/cluster@1.0.0 get
func importGet(apiVersion, kind, namespace, name string, found unsafe.Pointer)

//go:wasmimport celgate:plugin/cluster@1.0.0 list
func importList(apiVersion, kind, namespace string, found unsafe.Pointer)

//go:wasmimport celgate:request/context@1.0.0 namespace
func importNamespace(found unsafe.Pointer)

func hostLog(level Level, message string) {
	importLog(level, strings.ToValidUTF8(message, "?"))
}

func hostNow() time.Time {
	return time.Now()
}

// lookedUp takes the answers of lookups. It is not on the stack, which may move while the host calls
// allocate.
var lookedUp tagged

func hostNamespace() []byte {
	importNamespace(unsafe.Pointer(&lookedUp))
	return lookedUp.bytes()
}

func hostGet(apiVersion, kind, namespace, name string) []byte {
	importGet(apiVersion, kind, namespace, name, unsafe.Pointer(&lookedUp))
	return lookedUp.bytes()
}

func hostList(apiVersion, kind, namespace string) []byte {
	importList(apiVersion, kind, namespace, unsafe.Pointer(&lookedUp.text))
	return lookedUp.text.bytes()
}

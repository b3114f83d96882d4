package celgate

import (
	"encoding/json"
	"fmt"
	"time"
)

// Level says how much a log line matters.
type Level uint32

// The levels, in the order of the ABI.
const (
	Debug Level = iota
	Info
	Warn
	Error
)

// Logf writes a line to celgate's log. So does anything that is printed. Lines are bounded in number
// and length, and dropped once the call has seen a Secret.
func Logf(level Level, format string, arguments ...any) {
	hostLog(level, fmt.Sprintf(format, arguments...))
}

// Now is the request's time, which obeys --now and replay. In a plugin, time.Now gives the same.
func Now() time.Time {
	return hostNow()
}

// Namespace is the request's Namespace, or nil for a cluster-scoped object. It needs no entry in the
// Plugin's lookups.
func Namespace[T any]() (*T, error) {
	return read[*T]("Namespace", hostNamespace())
}

// Get is the object of this name, or nil. namespace is empty for a cluster-scoped kind.
//
// A lookup of a kind that the Plugin does not list, or one that cannot be answered, ends the call.
func Get[T any](apiVersion, kind, namespace, name string) (*T, error) {
	return read[*T](kind, hostGet(apiVersion, kind, namespace, name))
}

// List gives the objects of a kind in namespace, or everywhere if that is empty.
func List[T any](apiVersion, kind, namespace string) ([]T, error) {
	return read[[]T](kind, hostList(apiVersion, kind, namespace))
}

func read[T any](kind string, text []byte) (value T, err error) {
	if text != nil {
		if err = json.Unmarshal(text, &value); err != nil {
			err = fmt.Errorf("cannot read a %s: %w", kind, err)
		}
	}
	return value, err
}

package celgate

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"
)

type function struct {
	Name       string   `json:"name"`
	Parameters []string `json:"parameters"`
	Result     string   `json:"result"`
	body       reflect.Value
}

// Function adds a function, which a rule calls as plugins.PLUGIN.NAME(…). body returns a value, or a
// value and an error. Its CEL signature follows from its Go one:
//
//	bool, string, []byte      bool, string, bytes
//	int, uint, float64        int, uint, double; also the other sizes
//	time.Duration, time.Time  duration, timestamp
//	[]T, map[string]T         list(T), map(string, T)
//	any other type            dyn, through encoding/json
func Function(name string, body any) {
	signature := reflect.TypeOf(body)
	if signature == nil || signature.Kind() != reflect.Func || signature.IsVariadic() ||
		!(signature.NumOut() == 1 || signature.NumOut() == 2 && signature.Out(1) == reflect.TypeFor[error]()) {
		panic("'" + name + "' must be a function that returns a value, or a value and an error")
	}
	parameters := make([]string, signature.NumIn())
	for index := range parameters {
		parameters[index] = celType(signature.In(index))
	}
	functions = append(functions, function{name, parameters, celType(signature.Out(0)), reflect.ValueOf(body)})
}

func celType(of reflect.Type) string {
	switch zero := reflect.Zero(of); {
	case of == reflect.TypeFor[time.Duration]():
		return "duration"
	case of == reflect.TypeFor[time.Time]():
		return "timestamp"
	case of == reflect.TypeFor[[]byte]():
		return "bytes"
	case of.Kind() == reflect.Bool || of.Kind() == reflect.String:
		return of.Kind().String()
	case zero.CanInt():
		return "int"
	case zero.CanUint():
		return "uint"
	case zero.CanFloat():
		return "double"
	case isList(of):
		return "list(" + celType(of.Elem()) + ")"
	case isMap(of):
		return "map(string, " + celType(of.Elem()) + ")"
	default:
		return "dyn"
	}
}

func isList(of reflect.Type) bool {
	return of.Kind() == reflect.Slice && of.Elem().Kind() != reflect.Uint8
}

func isMap(of reflect.Type) bool {
	return of.Kind() == reflect.Map && of.Key() == reflect.TypeFor[string]()
}

func callFunction(name string, argumentsJSON []byte) (any, error) {
	for _, function := range functions {
		if function.Name == name {
			return function.call(argumentsJSON)
		}
	}
	return nil, fmt.Errorf("there is no function '%s'", name)
}

func (function function) call(argumentsJSON []byte) (any, error) {
	var texts []json.RawMessage
	if err := json.Unmarshal(argumentsJSON, &texts); err != nil {
		return nil, err
	}
	arguments := make([]reflect.Value, len(texts))
	for index, text := range texts {
		var err error
		if arguments[index], err = fromJSON(text, function.body.Type().In(index)); err != nil {
			return nil, fmt.Errorf("argument %d: %w", index+1, err)
		}
	}
	results := function.body.Call(arguments)
	if len(results) == 2 && !results[1].IsNil() {
		return nil, results[1].Interface().(error)
	}
	return toJSON(results[0]), nil
}

// fromJSON differs from json.Unmarshal in that a duration is text, at any depth.
func fromJSON(text []byte, to reflect.Type) (reflect.Value, error) {
	value := reflect.New(to).Elem()
	switch {
	case to == reflect.TypeFor[time.Duration]():
		var seconds string
		if err := json.Unmarshal(text, &seconds); err != nil {
			return value, err
		}
		duration, err := time.ParseDuration(seconds)
		return reflect.ValueOf(duration), err
	case isList(to):
		var items []json.RawMessage
		err := json.Unmarshal(text, &items)
		for _, item := range items {
			member, err := fromJSON(item, to.Elem())
			if err != nil {
				return value, err
			}
			value = reflect.Append(value, member)
		}
		return value, err
	case isMap(to):
		var entries map[string]json.RawMessage
		err := json.Unmarshal(text, &entries)
		value = reflect.MakeMap(to)
		for key, entry := range entries {
			member, err := fromJSON(entry, to.Elem())
			if err != nil {
				return value, err
			}
			value.SetMapIndex(reflect.ValueOf(key), member)
		}
		return value, err
	default:
		return value, json.Unmarshal(text, value.Addr().Interface())
	}
}

// toJSON gives a value for json.Marshal, in which a duration is text and a nil slice or map is empty.
func toJSON(value reflect.Value) any {
	switch {
	case value.Type() == reflect.TypeFor[time.Duration]():
		duration, sign := time.Duration(value.Int()), ""
		if duration < 0 {
			sign = "-"
		}
		return fmt.Sprintf("%s%d.%09ds", sign, duration.Abs()/time.Second, duration.Abs()%time.Second)
	case value.Type() == reflect.TypeFor[[]byte]():
		return append([]byte{}, value.Bytes()...)
	case isList(value.Type()):
		items := make([]any, value.Len())
		for index := range items {
			items[index] = toJSON(value.Index(index))
		}
		return items
	case isMap(value.Type()):
		entries := map[string]any{}
		for key, member := range value.Seq2() {
			entries[key.String()] = toJSON(member)
		}
		return entries
	default:
		return value.Interface()
	}
}

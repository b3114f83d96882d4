package celgate

import "strings"

// Patch is a JSON patch for the request's object. Its operations are applied in order.
type Patch []map[string]any

// Add sets a field or inserts an item, and creates missing parents. A path that ends in /- appends.
func (patch Patch) Add(path string, value any) Patch {
	return append(patch, map[string]any{"op": "add", "path": path, "value": value})
}

// Replace replaces a field or an item.
func (patch Patch) Replace(path string, value any) Patch {
	return append(patch, map[string]any{"op": "replace", "path": path, "value": value})
}

// Remove removes a field or an item, if it is there.
func (patch Patch) Remove(path string) Patch {
	return append(patch, map[string]any{"op": "remove", "path": path})
}

// EscapeKey turns a key into one segment of a patch's path.
func EscapeKey(key string) string {
	return strings.NewReplacer("~", "~0", "/", "~1").Replace(key)
}

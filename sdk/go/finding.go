package celgate

import (
	"strconv"
	"strings"
)

// Finding is one way in which an object breaks a rule.
type Finding struct {
	// Message says what is wrong, for the person who wrote the object.
	Message string `json:"message"`
	// Path is the offending field, or empty for the object as a whole.
	Path Path `json:"path"`
	// Sensitive keeps the field's value and source line out of reports, as for a leaked credential.
	Sensitive bool `json:"sensitive"`
}

// Path leads from an object's root to a field, as in spec.containers[0].image.
type Path string

// Key appends a field. One that is no identifier is quoted, as in data['app.conf'].
func (path Path) Key(key string) Path {
	switch {
	case !isIdentifier(key):
		return path + Path("['"+strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(key)+"']")
	case path == "":
		return Path(key)
	default:
		return path + Path("."+key)
	}
}

// Index appends a list index.
func (path Path) Index(index int) Path {
	return path + Path("["+strconv.Itoa(index)+"]")
}

func isIdentifier(key string) bool {
	const letters = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return strings.IndexAny(key, letters) == 0 && strings.Trim(key, letters+"0123456789") == ""
}

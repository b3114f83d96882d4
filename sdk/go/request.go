package celgate

// Request is an admission request. T is the object's type: a struct with just the fields that the
// check reads, or map[string]any.
//
// Where a Pod rule covers a controller, the objects are its template, presented as a Pod.
type Request[T any] struct {
	// Operation is CREATE, UPDATE, DELETE or CONNECT.
	Operation   string               `json:"operation"`
	Kind        GroupVersionKind     `json:"kind"`
	Resource    GroupVersionResource `json:"resource"`
	SubResource string               `json:"subResource"`
	// Name is empty while the name is yet to be generated.
	Name      string   `json:"name"`
	Namespace string   `json:"namespace"`
	UserInfo  UserInfo `json:"userInfo"`
	// DryRun is true if the API server will store nothing.
	DryRun bool `json:"dryRun"`
	// Object is nil on a deletion.
	Object *T `json:"object"`
	// OldObject is nil on a creation.
	OldObject *T `json:"oldObject"`
}

// GroupVersionKind is a kind, such as apps, v1, Deployment.
type GroupVersionKind struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
}

// GroupVersionResource is a resource, such as apps, v1, deployments.
type GroupVersionResource struct {
	Group    string `json:"group"`
	Version  string `json:"version"`
	Resource string `json:"resource"`
}

// UserInfo says who makes a request.
type UserInfo struct {
	Username string              `json:"username"`
	UID      string              `json:"uid"`
	Groups   []string            `json:"groups"`
	Extra    map[string][]string `json:"extra"`
}

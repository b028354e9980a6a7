// Package apply reads, dry-runs, writes and deletes single objects on behalf of one stack.
package apply

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stowage-ci/stowage/internal/fields"
	"github.com/stowage-ci/stowage/internal/object"
)

const (
	// stackKey is a label that holds the stack's name, which narrows lists and watches, and an annotation that holds
	// its namespace and name, which says who owns the object.
	stackKey = "stowage-ci.github.io/stack"
	// impliedKey takes the annotation's place on a Namespace that was only made for a stack, so that another may declare it.
	impliedKey = "stowage-ci.github.io/created-for"

	managedByLabel      = "app.kubernetes.io/managed-by"
	releaseNameKey      = "meta.helm.sh/release-name"
	releaseNamespaceKey = "meta.helm.sh/release-namespace"
	hookKey             = "helm.sh/hook"
)

// Owner is a stack in one cluster.
type Owner struct{ Namespace, Stack string }

func (o Owner) String() string { return o.Namespace + "/" + o.Stack }

// Selector is the label selector that every object of the stack matches.
func (o Owner) Selector() string { return stackKey + "=" + o.Stack }

// Holds reports whether the object says that it is this stack's.
func (o Owner) Holds(meta metav1.ObjectMeta) bool {
	if stack := meta.Annotations[stackKey]; stack != "" {
		return stack == o.String()
	}
	return o.Implied(meta)
}

// Stamped reports whether any stack has applied the object.
func Stamped(meta metav1.ObjectMeta) bool { return meta.Annotations[stackKey] != "" }

// Lost reports whether the object says that it is another stack's.
func (o Owner) Lost(meta metav1.ObjectMeta) bool {
	return Stamped(meta) && !o.Holds(meta)
}

// Implied reports whether the object is a Namespace that was made for this stack, and that no stack declares.
func (o Owner) Implied(meta metav1.ObjectMeta) bool {
	return meta.Annotations[impliedKey] == o.String() && meta.Annotations[stackKey] == ""
}

// ReleaseID names a Helm release. The zero value means none.
type ReleaseID struct{ Namespace, Name string }

func (r ReleaseID) String() string { return r.Namespace + "/" + r.Name }

// ReleaseOf returns the release that an object says it belongs to.
func ReleaseOf(meta metav1.ObjectMeta) ReleaseID {
	return ReleaseID{meta.Annotations[releaseNamespaceKey], meta.Annotations[releaseNameKey]}
}

// Stamp is what is added to an object to say whose it is.
type Stamp struct {
	Owner Owner
	// Release is set on the objects of a release's manifest, which Helm will only touch if they name it.
	Release ReleaseID
	// Chart is set on all that a chart makes. Helm's own apply conflicts with any manager but its own.
	Chart   bool
	Implied bool
}

// Manager returns the field manager to write as.
func (s Stamp) Manager() string {
	if s.Chart {
		return "helm"
	}
	return "stowage"
}

func (s Stamp) marks() (labels, annotations map[string]string) {
	labels = map[string]string{stackKey: s.Owner.Stack}
	annotations = map[string]string{stackKey: s.Owner.String()}
	if s.Implied {
		annotations = map[string]string{impliedKey: s.Owner.String()}
	}
	if s.Release != (ReleaseID{}) {
		labels[managedByLabel] = "Helm"
		annotations[releaseNameKey], annotations[releaseNamespaceKey] = s.Release.Name, s.Release.Namespace
	}
	return labels, annotations
}

func (s Stamp) onto(body object.Object) object.Object {
	labels, annotations := s.marks()
	for section, marks := range map[string]map[string]string{"labels": labels, "annotations": annotations} {
		for key, text := range marks {
			body = body.With(object.Keys("metadata", section, key), text)
		}
	}
	return body
}

// Foreign names whoever else owns a live object, or is empty. The object is not foreign for a mark that want has too.
func (o Owner) Foreign(meta metav1.ObjectMeta, want object.Object, ourRelease func(ReleaseID) bool) string {
	if controller := controllerOf(meta); controller != "" && want.Get("metadata", "ownerReferences") == nil {
		return controller
	}
	if o.Lost(meta) {
		return "the stack " + meta.Annotations[stackKey]
	}
	if o.Holds(meta) && !o.Implied(meta) {
		return ""
	}
	if release := ReleaseOf(meta); release.Name != "" && !ourRelease(release) {
		return release.title()
	}
	return firstNotIn(reconcilersOf(meta), reconcilersOf(LiveOf(want).Meta))
}

func firstNotIn(names, known []string) string {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return name
		}
	}
	return ""
}

// Claimants names all that an object says it belongs to, stacks apart.
func Claimants(meta metav1.ObjectMeta) []string {
	names := reconcilersOf(meta)
	if release := ReleaseOf(meta); release.Name != "" {
		names = append(names, release.title())
	}
	if controller := controllerOf(meta); controller != "" {
		names = append(names, controller)
	}
	return names
}

func (r ReleaseID) title() string { return "the Helm release " + r.String() }

func controllerOf(meta metav1.ObjectMeta) string {
	if controller := metav1.GetControllerOfNoCopy(&meta); controller != nil {
		return "its controller, " + controller.Kind + "/" + controller.Name
	}
	return ""
}

func reconcilersOf(meta metav1.ObjectMeta) (names []string) {
	for _, mark := range []struct{ key, owner string }{
		{"kustomize.toolkit.fluxcd.io/name", "the Flux Kustomization "},
		{"helm.toolkit.fluxcd.io/name", "the Flux HelmRelease "},
		{"argocd.argoproj.io/instance", "the Argo CD application "},
		{"argocd.argoproj.io/tracking-id", "the Argo CD application "},
	} {
		if name, _, _ := strings.Cut(cmp.Or(meta.Labels[mark.key], meta.Annotations[mark.key]), ":"); name != "" {
			names = append(names, mark.owner+name)
		}
	}
	return names
}

// Content returns what a user means by the object: all but its status, what the server keeps in its metadata, and stamps.
func Content(o object.Object) object.Object {
	if o == nil {
		return nil
	}
	o = withoutServerFields(o)
	metadata := o.Map("metadata")
	drop := func(section string, keys ...string) {
		if metadata.Map(section) == nil {
			return
		}
		m := maps.Clone(metadata.Map(section))
		for _, key := range keys {
			delete(m, key)
		}
		if m[managedByLabel] == "Helm" {
			delete(m, managedByLabel)
		}
		if metadata[section] = map[string]any(m); len(m) == 0 {
			delete(metadata, section)
		}
	}
	drop("labels", stackKey)
	drop("annotations", stackKey, impliedKey, releaseNameKey, releaseNamespaceKey, object.LastApplied, DeploymentRevision)
	return o
}

// DeploymentRevision is the annotation in which the Deployment controller counts rollouts.
const DeploymentRevision = "deployment.kubernetes.io/revision"

// withoutServerFields returns a copy that is the caller's to change at the top and in its metadata.
func withoutServerFields(o object.Object) object.Object {
	o = maps.Clone(o)
	// A request has a status, and a deployer owns one, only where the kind has no subresource for it.
	if isRequest := o.UID() == ""; !isRequest && (!o.ID().Custom() || !fields.Deployed(o, object.Keys("status"))) {
		delete(o, "status")
	}
	metadata := maps.Clone(o.Map("metadata"))
	for _, key := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink"} {
		delete(metadata, key)
	}
	o["metadata"] = map[string]any(metadata)
	return o
}

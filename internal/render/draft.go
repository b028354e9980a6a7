package render

import (
	"maps"
	"slices"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/kinds"
	"github.com/stowage-ci/stowage/internal/object"
)

// Draft is a render whose objects are not yet typed, because the CRDs that type them may be in other drafts.
type Draft struct {
	// Asked holds the answers that .Capabilities.APIVersions.Has gave, or the key "*" if templates use the list in any
	// other way.
	Asked map[string]bool
	// Tape is nil if nothing random or bound to the clock was called.
	Tape      *Tape
	Namespace string
	// Release is set for a chart.
	Release *Release

	env     Env
	entries []*entry
	patches []patch
	// stored is set on a draft of a stored release, and gives the hook that an entry belongs to.
	stored map[*entry]*release.Hook
}

// Release is what Helm records of a chart's render, besides its objects.
type Release struct {
	Name, Namespace string
	Chart           *chart.Chart
	// Config is the user's values.
	Config map[string]any
	Notes  string
}

// Object is one rendered object.
type Object struct {
	// Body may be shared with other renders, and must not be changed.
	Body object.Object
	// Place is a file and line, or a template's path. It is the same in every render.
	Place diag.Place
	// Hook is set on a chart's hooks, test hooks included.
	Hook *release.Hook
	// FromCRDs is set on what a chart has in crds/.
	FromCRDs bool

	// written is Body with the namespace that its source gave it, and text its document, unless that now means
	// something else.
	written object.Object
	text    string
}

// CRDs returns the CustomResourceDefinitions. It leaves out any that has a problem, which Objects reports.
func (d *Draft) CRDs() []Object {
	var crds []*entry
	for _, e := range d.entries {
		if e.kind() == object.CRD.Kind {
			crds = append(crds, e)
		}
	}
	objects, _ := d.objects(crds, false)
	return slices.DeleteFunc(objects, func(o Object) bool { return !o.Body.ID().Is(object.CRD) })
}

// Objects returns the objects, typed, patched and put in their namespace by the kinds as they are now. They are not
// normalized.
func (d *Draft) Objects() ([]Object, error) {
	objects, err := d.objects(d.entries, d.stored == nil)
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// objects returns what it can along with any error. With complete, the entries are all that a patch could select.
func (d *Draft) objects(entries []*entry, complete bool) ([]Object, error) {
	patcher, err := newPatcher(d.patches, d.env.Vary)
	if err != nil {
		return nil, err
	}
	// Side by side, since a type may have to be fetched.
	types, _ := each(entries, func(e *entry) (*kinds.Type, error) { return d.env.Kinds.TypeOf(e.tree), nil })
	objects := make([]Object, 0, len(entries))
	var errs []error
	for i, e := range entries {
		o, wanted, err := d.object(e, types[i], patcher)
		if err != nil {
			errs = append(errs, within(e.place, err))
		} else if wanted {
			objects = append(objects, o)
		}
	}
	if complete && errs == nil {
		errs = patcher.unused()
	}
	return objects, join(errs...)
}

func (d *Draft) object(e *entry, t *kinds.Type, patcher *patcher) (o Object, wanted bool, err error) {
	typed, err := e.body(t, d.env.Vary)
	if err != nil {
		return o, false, err
	}
	o = Object{Place: e.place, FromCRDs: e.origin == fromCRDs, Hook: d.stored[e], written: typed.body}
	patched := false
	if e.origin != fromStored {
		o.written, patched, err = patcher.apply(typed.body, t, d.inNamespace)
		if err != nil || o.written == nil {
			return o, false, err
		}
	}
	if !typed.retyped && !patched {
		o.text = e.text
	}
	o.Body = d.inNamespace(o.written)
	if e.origin == fromTemplate {
		o.Hook, wanted = hookOf(o, e)
		if !wanted {
			return o, false, nil
		}
	}
	if o.Body.ID().Name == "" && o.Hook == nil && e.origin != fromStored {
		return o, false, nameless(o)
	}
	if o.Body.ID().Name == "" {
		o.Body = withHookName(o.Body)
	}
	return o, true, nil
}

// withHookName names a hook that has only a generateName. The name never changes, so that a later run finds what the hook left.
func withHookName(o object.Object) object.Object {
	const longestPrefix = 58 // As the server cuts it.
	prefix := o.Text("metadata", "generateName")
	return o.With(object.Keys("metadata", "name"), prefix[:min(len(prefix), longestPrefix)]+"hook")
}

func nameless(o Object) error {
	if o.Body.Text("metadata", "generateName") != "" {
		return generatedName(o.Place)
	}
	return diag.New(o.Place, "the metadata.name of this object is empty").WithHint("give it one")
}

// inNamespace gives a namespaced object the default namespace, and takes any from one that is not namespaced.
func (d *Draft) inNamespace(o object.Object) object.Object {
	_, named := o.Map("metadata")["namespace"]
	namespaced := d.env.Kinds.Namespaced(o.GVK())
	if namespaced && o.ID().Namespace != "" || !namespaced && !named {
		return o
	}
	metadata := map[string]any{}
	maps.Copy(metadata, o.Map("metadata"))
	delete(metadata, "namespace")
	if namespaced {
		metadata["namespace"] = d.Namespace
	}
	o = maps.Clone(o)
	o["metadata"] = metadata
	return o
}

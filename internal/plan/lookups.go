package plan

import (
	"context"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/render"
	"github.com/stowage-ci/stowage/internal/taint"
)

// everyAPIVersion starts the question that stands for the whole list, for charts that do more than ask for one version.
const everyAPIVersion = "*"

func (p *Plan) allAPIVersions() string {
	return everyAPIVersion + Digest(nil, strings.Join(slices.Sorted(slices.Values(p.Kinds().APIVersions())), " "))
}

// answered returns a render's questions as the record keeps them.
func answered(asked map[string]bool, apiVersions string) map[string]bool {
	if _, all := asked[everyAPIVersion]; all {
		return map[string]bool{apiVersions: true}
	}
	return maps.Clone(asked)
}

func (p *Plan) answersHold(asked map[string]bool) bool {
	for question, answer := range asked {
		if strings.HasPrefix(question, everyAPIVersion) {
			return question == p.allAPIVersions()
		}
		if p.Kinds().HasAPIVersion(question) != answer {
			return false
		}
	}
	return true
}

// worthAsking leaves out the questions that the chart's own CRDs answer, as installing it changes those answers.
func (p *Plan) worthAsking(u *Unit) map[string]bool {
	asked := answered(u.draft.Asked(), p.allAPIVersions())
	for _, crd := range u.draft.CRDs() {
		maps.DeleteFunc(asked, func(question string, _ bool) bool {
			return strings.HasPrefix(question, crd.Body.Text("spec", "group")+"/")
		})
	}
	return asked
}

// lookUp answers a chart's lookup. With no cluster no kind is served, so nothing is found.
func (p *Plan) lookUp(ctx context.Context, u *Unit, query render.Query) (answer map[string]any, err error) {
	gvk := schema.FromAPIVersionAndKind(query.APIVersion, query.Kind)
	ref, served := p.refOf(object.ID{Group: gvk.Group, Kind: gvk.Kind}, gvk.Version)
	switch {
	case !served || query.Name != "" && query.Namespace == "" && ref.Resource.Namespaced:
	case query.Name != "":
		answer, err = p.Client.Get(ctx, ref.Resource, query.Namespace, query.Name)
	default:
		var found []object.Object
		found, _, err = p.Client.List(ctx, ref.Resource, query.Namespace, cluster.ListOptions{})
		items := make([]any, len(found))
		for i, item := range found {
			items[i] = map[string]any(item)
		}
		answer = map[string]any{"apiVersion": query.APIVersion, "kind": query.Kind + "List", "items": items}
	}
	if apierrors.IsForbidden(err) && p.Purpose == Preview {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		u.blind = true
		return nil, nil
	}
	return answer, err
}

// ownObject is the recorded answer to a lookup of one of the unit's own objects. Applying the unit changes that answer,
// so what counts is whether anyone else has changed the object since.
const ownObject = "own"

func lookupID(l inventory.Lookup) object.ID {
	return object.ID{Group: schema.FromAPIVersionAndKind(l.APIVersion, l.Kind).Group, Kind: l.Kind, Namespace: l.Namespace, Name: l.Name}
}

func (p *Plan) lookupsOf(u *Unit) (lookups []inventory.Lookup) {
	for query, answer := range u.draft.Lookups() {
		l := inventory.Lookup{APIVersion: query.APIVersion, Kind: query.Kind, Namespace: query.Namespace, Name: query.Name, Answer: p.answerDigest(answer)}
		if slices.ContainsFunc(u.objects, func(o *taint.Object) bool { return o.ID == lookupID(l) }) {
			l.Answer = ownObject
		}
		lookups = append(lookups, l)
	}
	return lookups
}

func (p *Plan) answerDigest(answer object.Object) string {
	if len(answer) == 0 {
		return ""
	}
	var contents []object.Object
	for _, o := range append(answer.Maps("items"), answer.Without(object.Keys("items"))) {
		contents = append(contents, apply.Content(o), o.Map("status"))
	}
	return Digest(p.Key, contents)
}

func (p *Plan) lookupsHold(ctx context.Context, u *Unit, lookups []inventory.Lookup) (bool, error) {
	for _, l := range lookups {
		if l.Answer == ownObject {
			e := p.entries[lookupID(l)]
			if e != nil && e.Role != inventory.Hook && u.live.Get(e.ID) != nil && !p.untouched(e, u.live.Get(e.ID)) {
				return false, nil
			}
			continue
		}
		answer, err := p.lookUp(ctx, u, render.Query{APIVersion: l.APIVersion, Kind: l.Kind, Namespace: l.Namespace, Name: l.Name})
		if err != nil || p.answerDigest(answer) != l.Answer {
			return false, err
		}
	}
	return true, nil
}

package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/result"
)

// findNeeded finds the Namespaces and CRDs whose deletion would take with it something that stays.
func (p *Plan) findNeeded(ctx context.Context) error {
	needed := map[object.ID]string{}
	holds := func(id object.ID, why string) {
		needed[object.NamespaceID(id.Namespace)] = "it holds " + why
		if ref, served := p.refOf(id, ""); served && id.Custom() {
			needed[crdOf(ref)] = "it defines " + why
		}
	}
	leaving := map[object.ID]bool{}
	for _, r := range p.Removals {
		leaving[r.ID] = !r.Unsure
		if r.Seen.Exists() && apply.Pinned(r.Seen.Meta) && !r.ID.Is(object.CRD) {
			holds(r.ID, "an object that is annotated to be kept")
		} else if r.Seen != nil && r.Seen.Denied != nil {
			holds(r.ID, "an object that the role may not read")
		}
	}
	for id, e := range p.entries {
		if !leaving[id] && e.Role != inventory.Hook {
			holds(id, "objects that the stack still has")
		}
	}
	for id := range p.wanted {
		holds(id, "objects that the stack still has")
	}
	for _, u := range p.Units {
		if u.Release != nil {
			needed[object.NamespaceID(u.Release.Namespace)] = "it holds a release that the stack still has"
		}
	}
	if p.Purpose != Destroy || p.Selected != nil {
		needed[object.NamespaceID(p.Home)] = "it holds the stack's record"
	}
	for _, r := range p.Removals {
		if r.ID.Is(object.Namespace) && needed[r.ID] == "" && p.Stack.AllowDelete.Match(r.ID) {
			other, err := p.otherStackIn(ctx, r.ID.Name)
			if err != nil {
				return err
			} else if other != "" {
				needed[r.ID] = "it holds the record of the stack " + other
			}
		}
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.needed = needed
	return nil
}

func (p *Plan) otherStackIn(ctx context.Context, namespace string) (string, error) {
	stacks, err := inventory.Stacks(ctx, p.Client, namespace)
	for _, name := range stacks {
		if name != p.Stack.Name || namespace != p.Home {
			return name, nil
		}
	}
	return "", err
}

// contents are the kinds that are counted to say what a Namespace holds.
var contents = []object.ID{
	{Kind: "PersistentVolumeClaim"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "Deployment"}, {Kind: "Pod"}, {Kind: "Secret"},
}

// describeLosses adds to the reason of each protected object what deleting it would take with it.
func (p *Plan) describeLosses(ctx context.Context) error {
	var all errgroup.Group
	for _, r := range p.Removals {
		if r.Unsure || r.WithNamespace || !r.Consent && r.Fate != apply.Delete {
			continue
		}
		all.Go(func() error {
			loss, err := p.lossOf(ctx, r)
			switch {
			case loss != "" && r.Consent:
				r.Reason += "; deleting it would take " + loss
			case loss != "":
				r.Reason = "allowDelete lists it; it takes " + loss
			case r.Fate == apply.Delete && p.Purpose != Destroy:
				r.Reason = "it is no longer in the stack"
			}
			return err
		})
	}
	return all.Wait()
}

// lossOf words what goes with an object, and sets the removal's Takes.
func (p *Plan) lossOf(ctx context.Context, r *Removal) (loss string, err error) {
	switch {
	case r.ID.Is(object.Claim) || r.ID.Is(object.Volume):
		return "the volume's data with it", nil
	case r.ID.Is(object.Namespace):
		r.Takes, err = p.count(ctx, contents, r.ID.Name)
		present := slices.DeleteFunc(slices.Clone(contents), func(kind object.ID) bool { return r.Takes[kind.Kind] == 0 })
		if len(present) == 0 {
			return "all that is in it", err
		}
		return "all that is in it (" + listCounts(present, r.Takes) + ")", err
	case r.ID.Is(object.CRD):
		var defined []object.ID
		for _, resource := range p.catalog.Resources() {
			if resource.Plural+"."+resource.Group == r.ID.Name {
				defined = []object.ID{{Group: resource.Group, Kind: resource.Kind}}
			}
		}
		r.Takes, err = p.count(ctx, defined, "")
		return "every instance with it (" + listCounts(defined, r.Takes) + ")", err
	}
	return "", nil
}

// count returns how many objects of each kind there are in a namespace or, for "", in the cluster.
func (p *Plan) count(ctx context.Context, kinds []object.ID, namespace string) (map[string]int, error) {
	numbers := make([]int, len(kinds))
	var all errgroup.Group
	for i, kind := range kinds {
		all.Go(func() error {
			ref, _ := p.refOf(kind, "")
			items, _, err := p.Client.ListMeta(ctx, ref.Resource, namespace, cluster.ListOptions{})
			if apierrors.IsForbidden(err) || cluster.IsWebhookDown(err) {
				numbers[i] = result.Uncounted
				return nil
			}
			numbers[i] = len(items)
			return err
		})
	}
	err := all.Wait()
	counts := map[string]int{}
	for i, kind := range kinds {
		counts[kind.Kind] = numbers[i]
	}
	return counts, err
}

func listCounts(kinds []object.ID, counts map[string]int) string {
	var parts []string
	for _, kind := range kinds {
		if n := counts[kind.Kind]; n == result.Uncounted {
			parts = append(parts, "any "+kind.Kind)
		} else {
			parts = append(parts, fmt.Sprintf("%d %s", n, kind.Kind))
		}
	}
	return strings.Join(parts, ", ")
}

package plan

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
)

// findNeeded finds the Namespaces and CRDs whose deletion would take with it something that stays.
func (p *Plan) findNeeded(ctx context.Context) error {
	needed := map[object.ID]string{}
	holds := func(id object.ID, why string) {
		needed[object.NamespaceID(id.Namespace)] = "it holds " + why
		if ref, served := p.refOf(id, ""); served && id.Custom() {
			needed[object.ID{Group: object.CRD.Group, Kind: object.CRD.Kind, Name: ref.Resource.Plural + "." + id.Group}] = "it defines " + why
		}
	}
	leaving := map[object.ID]bool{}
	for _, r := range p.Removals {
		if leaving[r.ID] = !r.Unsure; r.Seen.Exists() && apply.Pinned(r.Seen.Meta) && !r.ID.Is(object.CRD) {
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

func (p *Plan) lossOf(ctx context.Context, r *Removal) (string, error) {
	var kinds []object.ID
	namespace := ""
	switch {
	case r.ID.Is(object.Claim) || r.ID.Is(object.Volume):
		return "the volume's data with it", nil
	case r.ID.Is(object.Namespace):
		kinds, namespace = contents, r.ID.Name
	case r.ID.Is(object.CRD):
		for _, resource := range p.catalog.Resources() {
			if resource.Plural+"."+resource.Group == r.ID.Name {
				kinds = []object.ID{{Group: resource.Group, Kind: resource.Kind}}
			}
		}
	default:
		return "", nil
	}
	counts := make([]string, len(kinds))
	var all errgroup.Group
	for i, kind := range kinds {
		all.Go(func() error {
			ref, _ := p.refOf(kind, "")
			items, _, err := p.Client.ListMeta(ctx, ref.Resource, namespace, cluster.ListOptions{})
			if apierrors.IsForbidden(err) || cluster.IsWebhookDown(err) {
				counts[i] = "any " + kind.Kind + ","
				return nil
			} else if len(items) > 0 || namespace == "" {
				counts[i] = fmt.Sprintf("%d %s,", len(items), kind.Kind)
			}
			return err
		})
	}
	err := all.Wait()
	listed := strings.TrimSuffix(strings.Join(strings.Fields(strings.Join(counts, " ")), " "), ",")
	switch {
	case namespace == "":
		return "every instance with it (" + listed + ")", err
	case listed == "":
		return "all that is in it", err
	}
	return "all that is in it (" + listed + ")", err
}

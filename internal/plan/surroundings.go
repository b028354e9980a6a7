package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/memo"
	"github.com/stowage-ci/stowage/internal/object"
)

// Wrote makes State take account of a CRD or webhook that the run has written.
func (p *Plan) Wrote(o object.Object) { p.surroundings.note(o) }

var mutatingWebhooks = cluster.Resource{
	Group: "admissionregistration.k8s.io", Version: "v1", Kind: "MutatingWebhookConfiguration", Plural: "mutatingwebhookconfigurations",
}

// surroundings is what changes objects on their way in: mutating webhooks, and the defaults in CRDs.
// A role that may not list them goes without.
type surroundings struct {
	mutex    sync.Mutex
	webhooks map[string][]object.Object
	crds     map[string]int64
	digests  map[cluster.Resource]string
	crdsOnce memo.Map[bool, bool]
}

func (s *surroundings) readWebhooks(ctx context.Context, c *cluster.Client) error {
	configurations, _, err := c.List(ctx, mutatingWebhooks, "", cluster.ListOptions{})
	if apierrors.IsForbidden(err) {
		return nil
	}
	for _, configuration := range configurations {
		s.note(configuration)
	}
	return err
}

func (s *surroundings) readCRDs(ctx context.Context, c *cluster.Client) error {
	_, err := s.crdsOnce.Get(true, func() (bool, error) {
		crds, _, err := c.ListMeta(ctx, cluster.CRDs, "", cluster.ListOptions{})
		if apierrors.IsForbidden(err) {
			return false, nil
		}
		for _, crd := range crds {
			s.change(func() { s.crds[crd.Name] = crd.Generation })
		}
		return true, err
	})
	return err
}

func (s *surroundings) note(o object.Object) {
	switch id := o.ID(); {
	case id.Is(object.CRD):
		s.change(func() { s.crds[id.Name] = o.Generation() })
	case id.Kind == mutatingWebhooks.Kind:
		s.change(func() { s.webhooks[id.Name] = o.Maps("webhooks") })
	}
}

func (s *surroundings) change(do func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.webhooks == nil {
		s.webhooks, s.crds = map[string][]object.Object{}, map[string]int64{}
	}
	do()
	s.digests = nil
}

func (s *surroundings) of(resource cluster.Resource) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if known, ok := s.digests[resource]; ok {
		return known
	}
	covers := func(rule object.Object) bool {
		groups, resources := rule.Texts("apiGroups"), rule.Texts("resources")
		return (slices.Contains(groups, "*") || slices.Contains(groups, resource.Group)) &&
			(slices.Contains(resources, "*") || slices.Contains(resources, "*/*") || slices.Contains(resources, resource.Plural))
	}
	var webhooks []object.Object
	for _, name := range slices.Sorted(maps.Keys(s.webhooks)) {
		for _, webhook := range s.webhooks[name] {
			if slices.ContainsFunc(webhook.Maps("rules"), covers) {
				webhooks = append(webhooks, webhook.Without(object.Keys("clientConfig", "caBundle")))
			}
		}
	}
	if s.digests == nil {
		s.digests = map[cluster.Resource]string{}
	}
	s.digests[resource] = fmt.Sprint(s.crds[resource.Plural+"."+resource.Group], Digest(nil, webhooks))
	return s.digests[resource]
}

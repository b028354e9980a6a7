package plan

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/render"
	"github.com/stowage-ci/stowage/internal/value"
)

// Digest is a keyed digest of content. It is empty for content that holds a placeholder, and an empty digest proves nothing.
func Digest[T any](key []byte, content T) string {
	mac := hmac.New(sha256.New, key)
	if json.NewEncoder(mac).Encode(content) != nil {
		return ""
	}
	return base64.RawStdEncoding.EncodeToString(mac.Sum(nil)[:12])
}

func (p *Plan) inputsOf(source *render.Source) string {
	if p.Key == nil || source.Marks.Has(value.Awaited) {
		return ""
	}
	return Digest(p.Key, source.Digest)
}

func (p *Plan) settingOf(u *Unit) string {
	marks := slices.DeleteFunc(slices.Clone(u.source.Marks), func(m value.Mark) bool { return m.Class == value.Step && p.Stack.Show(m.Name) })
	return Digest(nil, fmt.Sprint(p.Version, p.Kinds().Version().GitVersion, u.Namespace, u.Spec.Ignore, u.Spec.AllowEmpty, marks))
}

// sameAsRecorded reports whether rendering the unit would give what was last applied, generated values apart.
func (p *Plan) sameAsRecorded(ctx context.Context, u *Unit) (bool, error) {
	if u.Recorded == nil || u.Inputs == "" || u.Recorded.Inputs != u.Inputs || u.Recorded.Setting != u.Setting {
		return false, nil
	}
	if err := p.observed(); err != nil {
		return false, err
	}
	if u.Release == nil {
		return true, nil
	}
	if !u.Release.intact || u.live != p.live {
		return false, nil
	}
	return p.lookupsHold(ctx, u, u.Recorded.Release.Lookups)
}

// requestDigest needs no key for an object with nothing to hide, so that a role that cannot read the key can still use it.
func (p *Plan) requestDigest(c *Change) string {
	var key []byte
	if c.sensitive() {
		if key = p.Key; key == nil {
			return ""
		}
	}
	return Digest(key, struct {
		Body  object.Object
		Stamp apply.Stamp
		Carry []object.Path
	}{c.Want.Body, c.Stamp, c.Carry})
}

// proven reports whether the object is what the stack wants, from the record and the object's metadata alone.
func (p *Plan) proven(c *Change) bool {
	e := c.Recorded
	if e == nil || e.Kept || e.Unit != c.Unit.Name || c.Digest == "" || c.Digest != e.Request {
		return false
	}
	if c.Seen == nil && e.Expires {
		c.Reason = "it has completed and been removed by its TTL, and does not run again"
		return true
	}
	// A Job that was not seen to complete may have failed, and is then run again.
	unfinished := e.Is(object.Job) && e.ReadyAt == ""
	return !p.Refresh && !unfinished && p.untouched(e, c.Seen)
}

func (p *Plan) untouched(e *inventory.Entry, live *apply.Live) bool {
	ref, _ := p.refOf(e.ID, e.Version)
	return live.Exists() && p.proves(e.State, p.State(ref.Resource, live.Meta))
}

// State is a digest of all that, besides the request, decides what applying an object does.
func (p *Plan) State(resource cluster.Resource, meta metav1.ObjectMeta) string {
	parts := []string{string(meta.UID), p.surroundings.of(resource)}
	if meta.Generation == 0 {
		return Digest(nil, append(parts, meta.ResourceVersion))
	}
	// The generation stays the same while the status changes, and also while the metadata does.
	annotations := maps.Clone(meta.Annotations)
	delete(annotations, apply.DeploymentRevision)
	return Digest(nil, append(parts, fmt.Sprint(meta.Generation, meta.Labels, annotations, meta.Finalizers, len(meta.OwnerReferences))))
}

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
	crdsOnce memo[bool, bool]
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
	_, err := s.crdsOnce.get(true, func() (bool, error) {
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

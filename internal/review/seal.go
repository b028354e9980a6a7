// Package review holds an apply to the preview that was reviewed.
package review

import (
	"slices"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/result"
	"github.com/stowage-ci/stowage/internal/taint"
)

// The sources of a seal's key, best first. None is in the saved file, so no guess at a secret can be tested against it.
const (
	// RecordKey is the key of the stack's record.
	RecordKey = "record"
	// ClusterKey is the UID of kube-system, for a stack that has no key yet.
	ClusterKey = "cluster"
	// NoKey leaves secrets out of the seals.
	NoKey = "none"
)

// Sealer makes the digests by which an apply can tell that it does what a preview showed.
type Sealer struct {
	Source string
	key    []byte
}

// NewSealer takes the key from the named source, or with none named from the best that there is. It is nil if that source has none.
func NewSealer(source string, p *plan.Plan, clusterUID string) *Sealer {
	switch {
	case p.Stored.Key != nil && (source == "" || source == RecordKey):
		return &Sealer{RecordKey, append([]byte("seal"), p.Stored.Key...)}
	case clusterUID != "" && (source == "" || source == ClusterKey):
		return &Sealer{ClusterKey, []byte(clusterUID)}
	case source == "" || source == NoKey:
		return &Sealer{Source: NoKey}
	}
	return nil
}

// Change seals what is asked for an object, and what that overwrites.
func (s *Sealer) Change(c *plan.Change) *result.Seal {
	seal, free := s.open(c.Want)
	seal.Wanted, seal.Found = s.wanted(c.Want, free), s.found(c, free)
	return seal
}

// Hook seals a hook.
func (s *Sealer) Hook(hook *plan.Hook) *result.Seal {
	seal, free := s.open(hook.Want)
	seal.Wanted = s.wanted(hook.Want, free)
	return seal
}

func (s *Sealer) open(o *taint.Object) (seal *result.Seal, free []object.Path) {
	for _, mask := range o.Masks {
		if len(mask.Awaits) > 0 || mask.Generated || s.key == nil && (mask.Secret || len(mask.Steps) > 0) {
			free = append(free, mask.Path)
		}
	}
	if s.key == nil && o.ID.Is(object.Secret) {
		free = append(free, object.Keys("data"))
	}
	seal = &result.Seal{Optional: len(o.DependsOn) > 0}
	for _, path := range free {
		seal.Free = append(seal.Free, path.String())
	}
	return seal, free
}

// wanted is empty for an object that has unknown fields besides the free ones.
func (s *Sealer) wanted(o *taint.Object, free []object.Path) string {
	body := o.Body
	for _, path := range free {
		if len(path) == 0 {
			return plan.Digest(s.key, "")
		}
		body = body.With(path, "")
	}
	return plan.Digest(s.key, body)
}

// found does not depend on a dry run, so that a preview by a read-only role can be held to as well.
func (s *Sealer) found(c *plan.Change, free []object.Path) string {
	if c.Live == nil {
		return ""
	}
	var overwritten []object.Field
	for _, d := range object.Differences(apply.Content(c.Live), apply.Content(c.Local())) {
		if !slices.ContainsFunc(free, func(path object.Path) bool { return d.Path.Within(path) || path.Within(d.Path) }) {
			overwritten = append(overwritten, object.Field{Path: d.Path, Value: d.Before})
		}
	}
	return plan.Digest(s.key, overwritten)
}

func freePaths(seal *result.Seal) []object.Path {
	free := make([]object.Path, len(seal.Free))
	for i, text := range seal.Free {
		if free[i].UnmarshalText([]byte(text)) != nil {
			// It frees nothing, so the digest will not match.
			free[i] = object.Keys(text)
		}
	}
	return free
}

package plan

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/censor"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/result"
)

// look reads the unit's live objects: the metadata of all, and the bodies of those that the record does not prove.
func (p *Plan) look(ctx context.Context, u *Unit) error {
	if p.Client == nil {
		return nil
	}
	if err := p.readNamespace(ctx, u.Namespace); err != nil {
		return err
	}
	refs := map[*Change]apply.Ref{}
	for _, c := range u.Changes {
		if ref, served := p.refOf(c.ID, c.Body.GVK().Version); served && !c.vague() {
			refs[c] = ref
		}
	}
	if err := p.lookAtMetadata(ctx, u, slices.Collect(maps.Values(refs))); err != nil {
		return err
	}
	var unproven []apply.Ref
	for c, ref := range refs {
		c.Seen = u.live.Get(c.ID)
		if p.proven(c) {
			c.Check = result.Unchanged
		} else {
			unproven = append(unproven, ref)
		}
	}
	if err := u.live.Fill(ctx, unproven); err != nil {
		return err
	}
	var masked []censor.Masked
	for c := range refs {
		c.Seen = u.live.Get(c.ID)
		if c.Check == "" && c.Seen.Exists() {
			c.Live = c.Seen.Body
			masked = append(masked, censor.Masked{Body: c.Live, Masks: c.OldMasks()})
		}
	}
	p.Censor.Objects(masked)
	return nil
}

// lookAtMetadata gathers what a proof takes. The requests' digests are worked out while the server answers.
func (p *Plan) lookAtMetadata(ctx context.Context, u *Unit, refs []apply.Ref) error {
	var reads sync.WaitGroup
	var objectsErr, namespacesErr, crdsErr error
	reads.Go(func() { objectsErr = u.live.Look(ctx, refs) })
	reads.Go(func() { namespacesErr = p.lookAtNamespaces(ctx, u.live, u.Namespaces()) })
	if slices.ContainsFunc(u.Changes, func(c *Change) bool { return c.ID.Custom() }) {
		reads.Go(func() { crdsErr = p.surroundings.readCRDs(ctx, p.Client) })
	}
	for _, c := range u.Changes {
		c.Digest = p.requestDigest(c)
	}
	reads.Wait()
	return errors.Join(objectsErr, namespacesErr, crdsErr)
}

// OldMasks returns the masks of what the stack last applied.
func (c *Change) OldMasks() []object.Mask {
	if c.Recorded == nil {
		return nil
	}
	return c.Recorded.Masks
}

package plan

import (
	"context"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/result"
)

// predict returns what a live object would be after the write: by the server's word where it can be had, and else locally.
func (p *Plan) predict(ctx context.Context, c *Change) (after object.Object, err error) {
	c.Unchecked = p.whyNoDryRun(c)
	if c.Unchecked == "" {
		after, err = p.dryRun(ctx, c)
	} else {
		err = p.checkLocally(c)
	}
	if after == nil && err == nil {
		after = c.Local()
	}
	return after, err
}

func (c *Change) holdsPlaceholder() (holds bool) {
	for _, mask := range c.Want.Unknown() {
		v, _ := c.Body.At(mask.Path)
		_, unknown := v.(object.Placeholder)
		holds = holds || unknown
	}
	return holds
}

func (p *Plan) whyNoDryRun(c *Change) string {
	switch {
	case p.Client == nil:
		return "there is no cluster yet"
	case c.holdsPlaceholder() || len(c.Want.DependsOn) > 0:
		return "values are not known yet"
	case !p.Kinds().Served(c.Body.GVK()):
		return "a CRD is not installed yet"
	case c.ID.Namespace != "" && c.Live == nil && p.absent(c.Unit.live, c.ID.Namespace):
		return "a namespace does not exist yet"
	case p.crdChanges(c):
		return "a CRD changes in this run"
	}
	return ""
}

// crdChanges reports whether the run has yet to change the object's CRD. A unit that is planned again at its turn has
// an observer of its own, and finds the CRD changed already.
func (p *Plan) crdChanges(c *Change) bool {
	if !c.ID.Custom() || !p.Kinds().Brought(c.ID.GroupKind()) || c.Unit.live != p.live {
		return false
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	crd := p.wanted[crdOf(c.Ref)]
	return crd != nil && crd.Action != result.None
}

func crdOf(ref apply.Ref) object.ID {
	return object.ID{Group: object.CRD.Group, Kind: object.CRD.Kind, Name: ref.Resource.Plural + "." + ref.ID.Group}
}

// dryRun returns no object and no error where the server gave no verdict, and the object passed the local check.
func (p *Plan) dryRun(ctx context.Context, c *Change) (object.Object, error) {
	after, err := c.DryRun(ctx, p.Client)
	c.Unchecked = apply.CannotDryRun(err)
	if c.Unchecked != "" {
		if apply.Denied(err) && p.Purpose == Apply {
			return nil, apply.Explain(err)
		}
		return nil, p.checkLocally(c)
	}
	c.Check = result.DryRun
	if apply.Undecodable(err) {
		// The server names no field then, as with bad base64, and the local check does.
		if _, invalid := p.Kinds().Validate(c.Body, nil); invalid != nil {
			return nil, invalid
		}
	}
	if err != nil {
		return nil, apply.Explain(err)
	}
	return after, nil
}

func (p *Plan) checkLocally(c *Change) error {
	var unknown []object.Path
	for _, mask := range c.Want.Unknown() {
		unknown = append(unknown, mask.Path)
	}
	checked, err := p.Kinds().Validate(c.Want.Body, unknown)
	c.Check = result.Rendered
	if checked {
		c.Check = result.Schema
	}
	return err
}

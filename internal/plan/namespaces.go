package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/result"
	"github.com/stowage-ci/stowage/internal/taint"
)

// Namespaces returns the known namespaces that the unit's objects and release are in.
func (u *Unit) Namespaces() []string {
	names := map[string]bool{}
	if u.Release != nil {
		names[u.Release.Namespace] = true
	}
	for _, c := range u.Changes {
		if !unknownPart.MatchString(c.ID.Namespace) {
			names[c.ID.Namespace] = true
		}
	}
	delete(names, "")
	return slices.Sorted(maps.Keys(names))
}

func (p *Plan) lookAtNamespaces(ctx context.Context, live *apply.Observer, names []string) error {
	var refs []apply.Ref
	for _, name := range names {
		refs = append(refs, apply.Ref{Resource: cluster.Namespaces, ID: object.NamespaceID(name)})
	}
	return live.Look(ctx, refs)
}

// readNamespace looks at a namespace once for all who ask. If it does not exist, nothing in it has to be looked for.
func (p *Plan) readNamespace(ctx context.Context, name string) error {
	if p.Client == nil || name == "" {
		return nil
	}
	_, err := p.namespaceReads.Get(name, func() (struct{}, error) { return struct{}{}, p.lookAtNamespaces(ctx, p.live, []string{name}) })
	return err
}

// absent reports whether a namespace that has been looked at does not exist. One that the role cannot read is taken to.
func (p *Plan) absent(live *apply.Observer, namespace string) bool {
	if p.Client == nil {
		return !slices.Contains([]string{"default", "kube-system", "kube-public", "kube-node-lease"}, namespace)
	}
	seen := live.Get(object.NamespaceID(namespace))
	return seen == nil || seen.Denied == nil && !seen.Exists()
}

// DyingHome returns the namespace of the stack's record if that is being deleted, and otherwise nil.
func (p *Plan) DyingHome() (apply.Ref, *apply.Live) {
	ref := apply.Ref{Resource: cluster.Namespaces, ID: object.NamespaceID(p.Home)}
	if home := p.live.Get(ref.ID); home != nil && home.Meta.DeletionTimestamp != nil {
		return ref, home
	}
	return ref, nil
}

func (p *Plan) planNamespaces(ctx context.Context) error {
	if p.Purpose == Print || p.Purpose == Destroy {
		return nil
	}
	for _, u := range p.Units {
		if err := p.namespacesOf(ctx, u); err != nil {
			return err
		}
	}
	if first := slices.IndexFunc(p.Units, func(u *Unit) bool { return u.Selected }); first >= 0 && p.Home != "" {
		p.imply(p.Units[first], p.Home)
	}
	return nil
}

// namespacesOf plans the namespaces that the unit needs and that no unit declares.
func (p *Plan) namespacesOf(ctx context.Context, u *Unit) error {
	if !u.Selected {
		return nil
	}
	names := u.Namespaces()
	if u.Settled {
		// The unit's objects are in them, so they exist. Only those that the stack made need a change, to stay wanted.
		names = slices.DeleteFunc(names, func(name string) bool { return p.entries[object.NamespaceID(name)] == nil })
	} else if p.Client != nil {
		if err := p.lookAtNamespaces(ctx, u.live, names); err != nil {
			return err
		}
	}
	for _, name := range names {
		p.imply(u, name)
	}
	return nil
}

func (p *Plan) imply(u *Unit, name string) {
	id := object.NamespaceID(name)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.wanted[id] != nil {
		return
	}
	body := object.Object{"apiVersion": "v1", "kind": id.Kind, "metadata": map[string]any{"name": name}}
	want := &taint.Object{Body: body, ID: id, Shown: id}
	want.Shown.Name, want.Masks = u.maskedNamespace(name)
	c := &Change{
		Step: apply.Step{Ref: apply.Ref{Resource: cluster.Namespaces, ID: id}, Body: body, Stamp: apply.Stamp{Owner: p.Owner, Implied: true}},
		Unit: u, Want: want, Role: inventory.Implied, Recorded: p.entries[id], Seen: u.live.Get(id), Action: result.None,
	}
	switch {
	case p.absent(u.live, name):
		c.Action, c.Write, c.After = result.Create, true, body
	case c.Recorded != nil && c.Recorded.Role != inventory.Implied:
		// A unit declared it and no longer does. The gate says why it stays.
		return
	case c.Recorded == nil && (c.Seen == nil || !p.Owner.Implied(c.Seen.Meta)):
		return
	}
	p.wanted[id], p.Namespaces = c, append(p.Namespaces, c)
}

// maskedNamespace gives a Namespace's name the masks that it has where the unit's objects name it.
func (u *Unit) maskedNamespace(name string) (shown string, masks []object.Mask) {
	i := slices.IndexFunc(u.Changes, func(c *Change) bool { return c.ID.Namespace == name })
	if i < 0 {
		return name, nil
	}
	for _, mask := range u.Changes[i].Masks() {
		if slices.Equal(mask.Path, object.Keys("metadata", "namespace")) && len(mask.Awaits) == 0 {
			mask.Path = object.Keys("metadata", "name")
			masks = append(masks, mask)
		}
	}
	if u.Changes[i].Want != nil && u.Changes[i].Want.Vague {
		return name, masks
	}
	return u.Changes[i].Shown().Namespace, masks
}

// MissingNamespace returns the change that creates a namespace, whichever unit it belongs to, or nil if it needs none.
func (p *Plan) MissingNamespace(name string) *Change {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if c := p.wanted[object.NamespaceID(name)]; c != nil && c.Action == result.Create {
		return c
	}
	return nil
}

// NamespacesOf returns the namespaces that are planned for a unit.
func (p *Plan) NamespacesOf(u *Unit) []*Change {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(p.Namespaces), func(c *Change) bool { return c.Unit != u })
}

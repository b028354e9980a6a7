// Package plan works out what a run would do to one cluster. It reads and dry-runs, and writes nothing.
package plan

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/censor"
	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/kinds"
	"github.com/stowage-ci/stowage/internal/memo"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/order"
	"github.com/stowage-ci/stowage/internal/ready"
	"github.com/stowage-ci/stowage/internal/release"
	"github.com/stowage-ci/stowage/internal/render"
	"github.com/stowage-ci/stowage/internal/result"
	"github.com/stowage-ci/stowage/internal/source"
	"github.com/stowage-ci/stowage/internal/stack"
	"github.com/stowage-ci/stowage/internal/taint"
	"github.com/stowage-ci/stowage/internal/value"
)

// Purpose is what a plan is for.
type Purpose uint8

// The purposes.
const (
	// Preview checks all that it can.
	Preview Purpose = iota
	// Apply leaves it to the write itself to check a new object.
	Apply
	// Destroy wants nothing, and so renders nothing.
	Destroy
	// Print leaves the objects as they were rendered, and checks none.
	Print
)

// Config is what a plan is made from.
type Config struct {
	Purpose Purpose
	Stack   *stack.Stack
	Cluster *stack.Cluster
	// Client is nil where there is no cluster yet.
	Client *cluster.Client
	// Home is the namespace of the stack's record. It is empty while that is unknown.
	Home string
	// Namespace is for units that have none.
	Namespace string
	Fetcher   *source.Fetcher
	Censor    *censor.Censor
	// Others gives the outputs of units in other clusters.
	Others stack.Outputs
	// Selected reports whether the run covers a unit. It is nil for a run that covers all.
	Selected func(unit string) bool
	// Refresh compares every object with the server, and Bodies renders even the units that are proven unchanged.
	Refresh, Bodies bool
	// Version is the program's, as another may render the same inputs otherwise.
	Version string
}

// Plan is what a run would do to one cluster.
type Plan struct {
	Config
	Owner  apply.Owner
	Store  *inventory.Store
	Stored *inventory.Stored
	// Key keys the record's digests. It is nil where the role may not read it.
	Key []byte
	// Units are those of the stack, needs first.
	Units []*Unit
	// Namespaces are those that no unit declares, and that are made, or were made, for the stack.
	Namespaces []*Change
	Removals   []*Removal
	Uninstalls []*Uninstall

	catalog  *cluster.Catalog
	live     *apply.Observer
	entries  map[object.ID]*inventory.Entry
	recorded map[string]*inventory.Unit
	// byUnit holds the entries of the objects that each unit wanted at its last apply.
	byUnit map[string][]*inventory.Entry

	opened, observed func() error
	surroundings     surroundings
	histories        memo.Map[apply.ReleaseID, *release.History]
	namespaceReads   memo.Map[string, struct{}]
	autoscalers      memo.Map[string, autoscalers]

	// replanning lets one unit at a time be planned again. mutex guards what follows, and the units' outputs.
	replanning sync.Mutex
	mutex      sync.Mutex
	kinds      *kinds.Kinds
	wanted     map[object.ID]*Change
	// needed says why the stack cannot do without a Namespace or CRD that it no longer declares.
	needed map[object.ID]string
	// scalers are the wanted autoscalers, by namespace.
	scalers  map[string][]object.Object
	warnings []error
}

// Outcome is how carrying out a part of the plan went. It is zero for a part that was not reached.
type Outcome struct {
	Status result.Status
	// Remark says why the part was held back, or what was odd about it.
	Remark string
}

// Unit is the plan for one unit.
type Unit struct {
	*stack.Declared
	Outcome
	Took time.Duration
	Spec *stack.Unit
	// Selected says that the run covers the unit. The others are only rendered, to know what they still want.
	Selected bool
	Recorded *inventory.Unit
	// Namespace is empty while it is unknown.
	Namespace string
	// WaitsOn names the unknown values that make the unit provisional, or deferred.
	WaitsOn []string
	// Deferred says why the unit has no objects yet.
	Deferred string
	// Settled says that the record proves the unit unchanged, so that it was not rendered.
	Settled         bool
	Changes         []*Change
	Hooks           []*Hook
	Release         *Release
	Inputs, Setting string
	Notes           []string
	Err             error

	source  *render.Source
	live    *apply.Observer
	draft   *taint.Draft
	objects []*taint.Object
	outputs *value.Value
	// awaitsKinds says that the unit has kinds that only a unit it needs can bring, by running.
	awaitsKinds bool
	// blind says that the role could not read something that the chart looks up.
	blind bool
	// hasSecrets says that the unit has a Secret, whose data any of its objects may repeat.
	hasSecrets bool
	// failure is the error of a render that may succeed once the units that it needs have run.
	failure error
}

// Final reports whether the unit's plan may be carried out as it is.
func (u *Unit) Final() bool {
	return len(u.WaitsOn) == 0 && u.Deferred == "" && !u.awaitsKinds && !u.blind
}

// Writes reports whether applying the unit would write anything.
func (u *Unit) Writes() bool {
	return u.Release != nil && (u.Release.Action != result.None || u.Release.History.Untidy()) ||
		slices.ContainsFunc(u.Changes, func(c *Change) bool { return c.Write })
}

// Read returns objects in full, as they were when the unit was planned or, if they had not been read then, as they are.
func (u *Unit) Read(ctx context.Context, refs []apply.Ref) (*apply.Observer, error) {
	if err := u.live.Look(ctx, refs); err != nil {
		return nil, err
	}
	return u.live, u.live.Fill(ctx, refs)
}

// Rule returns the unit's own rule for when an object is ready. The last that matches counts.
func (u *Unit) Rule(id object.ID) (rule ready.Rule, given bool) {
	for _, r := range u.Spec.Ready {
		if r.Selector.Matches(id) {
			rule, given = r.Rule, true
		}
	}
	return rule, given
}

// Change is the plan for one object that the stack wants.
type Change struct {
	apply.Step
	Outcome
	Unit *Unit
	// Want is nil in a settled unit.
	Want     *taint.Object
	Role     inventory.Role
	Recorded *inventory.Entry
	Seen     *apply.Live
	// Digest is that of the request, and is empty where there is no key for it.
	Digest string

	Action    result.Action
	MayChange bool
	Reason    string
	// After is what the object will be. It is nil where that is what it is now.
	After object.Object
	Check result.Check
	// Unchecked says why there was no dry run.
	Unchecked string
	// Write says that a request is needed, as it may be with the action None to mark the object as the stack's.
	Write bool
	// Drifted says that the live object is not as the last apply left it.
	Drifted bool
}

// Shown returns the object's identity with its secret parts hidden.
func (c *Change) Shown() object.ID {
	if c.Want != nil {
		return c.Want.Shown
	}
	return Shown(c.Recorded)
}

// Masks returns the masks of what the stack wants.
func (c *Change) Masks() []object.Mask {
	if c.Want != nil {
		return c.Want.Masks
	}
	return c.Recorded.Masks
}

// Place is where errors about the object belong.
func (c *Change) Place() diag.Place {
	place := c.Unit.Place
	if c.Want != nil && c.Want.Rendered.Place.File != "" {
		place = c.Want.Rendered.Place
	}
	place.Unit, place.Object = c.Unit.Name, c.Shown().String()
	return place
}

// Shown returns an entry's identity with its secret parts hidden.
func Shown(e *inventory.Entry) object.ID {
	if e.Shown != nil {
		return *e.Shown
	}
	return e.ID
}

// KnownReady reports whether the object is ready by its kind, or is as it was when it was last seen ready.
func (c *Change) KnownReady() bool {
	if rule, given := c.Unit.Rule(c.ID); given {
		return rule.Skip
	}
	if ready.Instant(c.ID.GroupKind()) {
		return true
	}
	switch {
	case c.Write || c.Recorded == nil:
		return false
	case c.Seen == nil:
		return c.Recorded.Expires
	}
	return c.Recorded.ReadyAt == c.Seen.Meta.ResourceVersion
}

// Rule returns when the object counts as ready: by the unit's rule, or else by its CRD's.
func (p *Plan) Rule(c *Change) ready.Rule {
	rule, given := c.Unit.Rule(c.ID)
	if given || !c.ID.Custom() {
		return rule
	}
	return ready.RuleFor(p.Kinds().CRD(c.ID.GroupKind()), c.Resource.Version)
}

// Hook is a Helm hook.
type Hook struct {
	*release.Hook
	apply.Step
	Want *taint.Object
	// Ran holds how the hook went, by event.
	Ran map[string]result.Status
}

// HooksOn returns the hooks of an event, in the order in which they run.
func HooksOn(hooks []*Hook, event string) []*Hook {
	hooks = slices.DeleteFunc(slices.Clone(hooks), func(h *Hook) bool { return !h.RunsOn(event) })
	slices.SortStableFunc(hooks, func(a, b *Hook) int { return a.Compare(b.Hook) })
	return hooks
}

// Kinds returns what is known of the cluster's kinds and the stack's.
func (p *Plan) Kinds() *kinds.Kinds {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.kinds
}

// Warn notes something that does not stop the run.
func (p *Plan) Warn(warning error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.warnings = append(p.warnings, warning)
}

// Warnings returns what Warn has noted.
func (p *Plan) Warnings() []error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.Clone(p.warnings)
}

// Unit returns the named unit, or nil.
func (p *Plan) Unit(name string) *Unit {
	if i := slices.IndexFunc(p.Units, func(u *Unit) bool { return u.Name == name }); i >= 0 {
		return p.Units[i]
	}
	return nil
}

// Writes reports whether carrying out the plan would write anything, as far as that is known.
func (p *Plan) Writes() bool {
	return slices.ContainsFunc(p.Units, func(u *Unit) bool { return u.Selected && u.Writes() }) || len(p.Uninstalls) > 0 ||
		slices.ContainsFunc(p.Namespaces, func(c *Change) bool { return c.Write }) || slices.ContainsFunc(p.Removals, (*Removal).Writes)
}

// Wants reports whether a unit has the object, other than as a hook.
func (p *Plan) Wants(id object.ID) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.wanted[id] != nil
}

// Order returns the units as package order takes them. A settled unit has no objects there, as it writes none.
func Order(units ...*Unit) []order.Unit {
	var all []order.Unit
	for _, u := range units {
		o := order.Unit{Name: u.Name, Deferred: u.Deferred != ""}
		for _, need := range u.Needs {
			if slices.ContainsFunc(units, func(other *Unit) bool { return other.Name == need }) {
				o.Needs = append(o.Needs, need)
			}
		}
		for _, c := range u.Changes {
			if c.Want != nil && !c.Want.Vague {
				o.Objects = append(o.Objects, c.Body)
			}
		}
		for _, hook := range u.RunningHooks() {
			o.Hooks = append(o.Hooks, hook.Body)
		}
		all = append(all, o)
	}
	return all
}

func (p *Plan) selects(unit string) bool { return p.Selected == nil || p.Selected(unit) }

package plan

import (
	"regexp"
	"strings"

	"github.com/stowage-ci/stowage/internal/object"
)

// vague reports whether there is no telling which object the change is to.
func (c *Change) vague() bool { return c.Want != nil && c.Want.Vague && c.ID == c.Want.ID }

var unknownPart = regexp.MustCompile(`\((?:known after apply: [^)]*|generated|secret)\)`)

// Fits reports whether an identity could be the one that shown, which may have hidden or unknown parts, stands for.
func Fits(shown, id object.ID) bool {
	return shown.GroupKind() == id.GroupKind() && patternOf(shown.Name).fits(id.Name) && patternOf(shown.Namespace).fits(id.Namespace)
}

// pattern is the known pieces of a name.
type pattern []string

func patternOf(shown string) pattern {
	if !strings.Contains(shown, "(") {
		return pattern{shown}
	}
	return unknownPart.Split(shown, -1)
}

func (p pattern) fits(text string) bool {
	if len(p) == 1 {
		return p[0] == text
	}
	return strings.HasPrefix(text, p[0]) && strings.HasSuffix(text, p[len(p)-1])
}

// unclaimed is the objects that a unit has now and does not render under a known identity.
type unclaimed struct {
	// alike lists each under its kind, and under its kind and name.
	alike map[object.ID][]object.ID
	taken map[object.ID]bool
}

func (p *Plan) unclaimedBy(u *Unit) unclaimed {
	rendered := map[object.ID]bool{}
	for _, o := range u.objects {
		rendered[o.ID] = true
	}
	free := unclaimed{alike: map[object.ID][]object.ID{}, taken: map[object.ID]bool{}}
	for _, e := range p.byUnit[u.Name] {
		if rendered[e.ID] {
			continue
		}
		for _, name := range []string{"", e.Name} {
			key := object.ID{Group: e.Group, Kind: e.Kind, Name: name}
			free.alike[key] = append(free.alike[key], e.ID)
		}
	}
	return free
}

// guessIdentity compares an object whose name or namespace is unknown with the one that the unit has there now.
func (free unclaimed) guessIdentity(c *Change) {
	key, name, namespace := object.ID{Group: c.ID.Group, Kind: c.ID.Kind}, patternOf(c.ID.Name), patternOf(c.ID.Namespace)
	if len(name) == 1 {
		key.Name = c.ID.Name
	}
	var fitting []object.ID
	for _, id := range free.alike[key] {
		if name.fits(id.Name) && namespace.fits(id.Namespace) {
			fitting = append(fitting, id)
			if len(fitting) > 1 {
				return
			}
		}
	}
	if fitting == nil || free.taken[fitting[0]] {
		return
	}
	c.ID, free.taken[fitting[0]] = fitting[0], true
	if c.Stamp.Release.Name != "" && c.Unit.Recorded != nil && c.Unit.Recorded.Release != nil {
		c.Stamp.Release = releaseID(*c.Unit.Recorded.Release)
	}
}

package cluster

import (
	"maps"
	"slices"
)

// UnavailableGroups lists, in order, the groups for which Unavailable holds.
func (c *Catalog) UnavailableGroups() []string { return slices.Sorted(maps.Keys(c.unavailable)) }

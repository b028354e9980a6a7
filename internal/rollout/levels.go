package rollout

import (
	"maps"
	"slices"

	"github.com/stowage-ci/stowage/internal/graph"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/plan"
)

// removalLevels orders the recorded units for deletion, lowest first. Each is above all that need it, or that have
// instances of its CRDs. Within those bounds, units with custom resources go early and the others late, as any of the
// others may be the operator that has to clear their finalizers.
func removalLevels(record inventory.Record, removals []*plan.Removal) (levels map[string]int, deepest int) {
	needs := recordedNeeds(record, removals)
	sorted, _ := graph.Sort(slices.Sorted(maps.Keys(needs)), func(name string) []string { return needs[name] })
	levels = map[string]int{}
	for _, name := range slices.Backward(sorted) {
		for _, need := range needs[name] {
			levels[need] = max(levels[need], levels[name]+1)
			deepest = max(deepest, levels[need])
		}
	}
	custom := map[string]bool{}
	for _, removal := range removals {
		custom[removal.Entry.Unit] = custom[removal.Entry.Unit] || removal.ID.Custom()
	}
	for _, name := range sorted {
		if !custom[name] {
			levels[name] = deepest
			for _, need := range needs[name] {
				levels[name] = min(levels[name], levels[need]-1)
			}
		}
	}
	return levels, deepest
}

// recordedNeeds has no cycle, although units that were last applied by different runs may need each other.
func recordedNeeds(record inventory.Record, removals []*plan.Removal) map[string][]string {
	needs, definers := map[string][]string{}, map[string]string{}
	for _, u := range record.Units {
		needs[u.Name] = nil
	}
	tried := map[[2]string]bool{}
	add := func(unit, need string) {
		if _, recorded := needs[need]; !recorded || tried[[2]string{unit, need}] {
			return
		}
		tried[[2]string{unit, need}], needs[unit] = true, append(needs[unit], need)
		if reaches(needs, need, unit, map[string]bool{}) {
			needs[unit] = needs[unit][:len(needs[unit])-1]
		}
	}
	for _, u := range record.Units {
		for _, need := range u.Needs {
			add(u.Name, need)
		}
	}
	for _, e := range record.Objects {
		if e.Is(object.CRD) {
			definers[e.Name] = e.Unit
		}
	}
	for _, removal := range removals {
		add(removal.Entry.Unit, definers[removal.Resource.Plural+"."+removal.ID.Group])
	}
	return needs
}

func reaches(needs map[string][]string, from, to string, seen map[string]bool) bool {
	seen[from] = true
	return from == to || slices.ContainsFunc(needs[from], func(next string) bool { return !seen[next] && reaches(needs, next, to, seen) })
}

package stack

import "github.com/stowage-ci/stowage/internal/diag"

// CheckHasUnits is for a run that would otherwise prune the whole stack. Units that are switched off, or that belong
// on other clusters, count: someone wrote that on purpose.
func (s *Stack) CheckHasUnits() error {
	if len(s.unitNames.all) > 0 || !s.unitNames.complete {
		return nil
	}
	return diag.New(s.root.child("units").place, "the stack has no units, so all that it has applied would be pruned").
		WithHint("check what writes the units; to remove everything, run destroy, or keep a unit with enabled: false")
}

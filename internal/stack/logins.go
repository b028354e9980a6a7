package stack

import (
	"errors"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/source"
)

// AwaitedLogins names the unknown credentials that account for all of a failure to fetch the unit's sources. Which
// hosts a chart's dependencies or a kustomization's bases are on comes out only then.
func (u *Unit) AwaitedLogins(err error) []string {
	var names []string
	for _, problem := range diag.List(err) {
		refusal, ok := errors.AsType[source.Refusal](problem)
		if !ok || u.awaitedLogins[refusal.Host] == nil {
			return nil
		}
		names = appendNew(names, u.awaitedLogins[refusal.Host]...)
	}
	return names
}

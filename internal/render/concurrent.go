package render

import (
	"golang.org/x/sync/errgroup"
)

// sideBySide bounds the downloads and parses that one step has under way.
const sideBySide = 8

// each calls f on the items side by side, and returns the results and the problems in the items' order.
func each[T, R any](items []T, f func(T) (R, error)) ([]R, error) {
	results, errs := make([]R, len(items)), make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(sideBySide)
	for i, item := range items {
		group.Go(func() error {
			results[i], errs[i] = f(item)
			return nil
		})
	}
	return results, join(append(errs, group.Wait())...)
}

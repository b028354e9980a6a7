package render

import (
	"sync"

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

// memo computes each key's result once. Its zero value is ready, and it is safe for concurrent use.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	results map[K]func() (V, error)
}

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	m.mu.Lock()
	result := m.results[key]
	if result == nil {
		if m.results == nil {
			m.results = map[K]func() (V, error){}
		}
		result = sync.OnceValues(compute)
		m.results[key] = result
	}
	m.mu.Unlock()
	return result()
}

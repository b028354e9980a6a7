// Package memo computes a result once for each key, however many goroutines ask.
package memo

import "sync"

// Map keeps each key's result, errors included. Its zero value is ready, and it is safe for concurrent use.
type Map[K comparable, V any] struct {
	mutex   sync.Mutex
	results map[K]func() (V, error)
}

// Get returns the key's result. Only the first caller's compute runs, and the others wait for it.
func (m *Map[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	m.mutex.Lock()
	result := m.results[key]
	if result == nil {
		if m.results == nil {
			m.results = map[K]func() (V, error){}
		}
		result = sync.OnceValues(compute)
		m.results[key] = result
	}
	m.mutex.Unlock()
	return result()
}

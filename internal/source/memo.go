package source

import (
	"context"
	"sync"
)

// memo runs a function once for each key and keeps the outcome. The zero value is ready.
type memo[K comparable, V any] struct {
	mutex sync.Mutex
	calls map[K]*call[V]
}

type call[V any] struct {
	// turn is a mutex that can be given up on. It guards the other fields.
	turn  chan struct{}
	done  bool
	value V
	err   error
}

// do does not keep a failure that came with the end of ctx, so one caller's cancellation does not fail the others.
func (m *memo[K, V]) do(ctx context.Context, key K, work func() (V, error)) (V, error) {
	c := m.call(key)
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		var none V
		return none, ctx.Err()
	}
	if !c.done {
		c.value, c.err = work()
		c.done = c.err == nil || ctx.Err() == nil
	}
	return c.value, c.err
}

func (m *memo[K, V]) call(key K) *call[V] {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.calls == nil {
		m.calls = map[K]*call[V]{}
	}
	if m.calls[key] == nil {
		m.calls[key] = &call[V]{turn: make(chan struct{}, 1)}
	}
	return m.calls[key]
}

package taint

import (
	"cmp"
	"context"

	"github.com/stowage-ci/stowage/internal/render"
	"github.com/stowage-ci/stowage/internal/value"
)

// substitute gives the text to use for a part, or false to leave the part to the next rule.
type substitute func(part value.Part, key string, want render.Want) (string, bool)

// variant is one more render, with some inputs changed.
type variant struct {
	change   substitute
	lookup   func(render.Query) (map[string]any, error)
	scramble bool
	// unchecked leaves out the chart's schema, as is done anyway once the first render has passed it.
	unchecked bool
}

// attempt returns the error of a variant, at whichever stage it arises.
func (d *Draft) attempt(ctx context.Context, v variant) error {
	draft, err := d.renderVariant(ctx, v)
	if err == nil {
		_, err = Stored(d.env, draft)
	}
	return err
}

// renderVariant asks nothing new of the cluster, so neither a decoy nor a stand-in can reach it through lookup.
func (d *Draft) renderVariant(ctx context.Context, v variant) (*render.Draft, error) {
	env := d.env
	env.Lookup, env.Scramble = v.lookup, v.scramble
	if v.lookup == nil {
		env.Lookup = d.lookups.recall
	}
	if d.base != nil {
		env.Replay = cmp.Or(d.base.Tape, &render.Tape{})
	} else if v.unchecked {
		env.Replay = &render.Tape{}
	}
	env.Vary = func(part value.Part, key string, want render.Want) string {
		if v.change != nil {
			if text, ok := v.change(part, key, want); ok {
				return text
			}
		}
		if part.Marks.Has(value.Awaited) {
			d.awaitedKeys.Store(key, true)
			return d.standIns.first(part, want)
		}
		return part.Text
	}
	return d.source.Render(ctx, env)
}

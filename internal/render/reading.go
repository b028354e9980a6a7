package render

import (
	"context"
	"errors"
	"slices"
)

// reading is how a literal that Helm would respell, such as 1.10 or no, is given to templates.
type reading uint8

// The readings, in the order in which they are tried.
const (
	asSpelled reading = iota
	// asPlainTypes has no types of ours, but still text where text belongs, and integers where they are large.
	asPlainTypes
	asHelm
)

// runTemplates runs the templates with every literal as it was spelled, but for those of which a template needs the very
// type that Helm would give it.
func (c *chartSource) runTemplates(ctx context.Context, d *Draft) (map[string]string, error) {
	values, output, err := c.execute(ctx, d, nil)
	if !InTemplate(err) || values.literals == 0 {
		return output, err
	}
	failures := []error{err}
	for _, fallback := range []reading{asPlainTypes, asHelm} {
		how := slices.Repeat([]reading{fallback}, values.literals)
		if _, _, err = c.execute(ctx, d, how); InTemplate(err) {
			failures = append(failures, err)
			continue
		}
		if err != nil {
			return nil, err
		}
		restoreSpellings(how, fallback, func() bool {
			_, _, err := c.execute(ctx, d, how)
			return err == nil
		})
		_, output, err = c.execute(ctx, d, how)
		return output, err
	}
	// Any one of them may be the failure that the reading did not cause.
	return nil, errors.Join(slices.CompactFunc(failures, func(a, b error) bool { return a.Error() == b.Error() })...)
}

// restoreSpellings is given literals that the templates run with as fallback, and not all as spelled. By halving, it finds
// those that are to blame, and sets the others to asSpelled.
func restoreSpellings(how []reading, fallback reading, runs func() bool) {
	if len(how) == 1 {
		return
	}
	for half := range slices.Chunk(how, (len(how)+1)/2) {
		fill(half, asSpelled)
		if !runs() {
			fill(half, fallback)
			restoreSpellings(half, fallback, runs)
		}
	}
}

func fill(how []reading, with reading) {
	for i := range how {
		how[i] = with
	}
}

package taint

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/render"
	"github.com/stowage-ci/stowage/internal/value"
)

// standIns is a family of texts to render with in place of unknown ones. The first render uses a, and a probe uses b.
// The two differ in length and at both ends, so that whatever a template cuts from them differs too.
type standIns struct{ a, b string }

// token starts every stand-in of the first family, which is tried first.
const token = "standin"

// families are tried in turn, for templates that parse a value: as a version or an address, for instance.
var families = []standIns{
	{token + "%dx", "7%d3"},
	{token + "%dx", "probe%dother"},
	{"1.%d.1", "22.%d.22"},
	{"192.0.2.1", "203.0.113.202"},
	{"https://" + token + "%d.invalid:1/a", "http://probe%d.other.test:22/bb"},
}

func (s standIns) first(part value.Part, want render.Want) string {
	return standIn(part, want, s.a, "true", "1")
}

func (s standIns) second(part value.Part, want render.Want) string {
	return standIn(part, want, s.b, "false", "22")
}

func standIn(part value.Part, want render.Want, format, boolean, number string) string {
	switch want {
	case render.Boolean:
		return boolean
	case render.Integer, render.Float:
		return number
	}
	// Different unknowns get different texts, or two keys or names that they make would collide.
	serial := crc32.ChecksumIEEE([]byte(strings.Join(part.Marks.Names(value.Awaited), " "))) % 100000
	return strings.Replace(format, "%d", fmt.Sprint(serial), 1)
}

func (s standIns) probing(names []string) substitute {
	return func(part value.Part, _ string, want render.Want) (string, bool) {
		return s.second(part, want), derivesFrom(part, value.Awaited, names)
	}
}

func (d *Draft) renderWithStandIns(ctx context.Context) error {
	var failures []error
	for i, family := range families {
		if i > 0 && family.a == families[i-1].a {
			continue
		}
		d.standIns = family
		base, err := d.renderSafely(ctx)
		if err == nil || !render.InTemplate(err) {
			d.base = base
			return err
		}
		failures = append(failures, err)
	}
	d.standIns = families[0]
	if !d.blamesStandIns(failures) {
		return failures[0]
	}
	return &Refused{Deferred: render.Deferred{WaitsOn: d.awaited}, Cause: d.withoutSecrets(ctx, failures[0])}
}

// blamesStandIns tells a template that refuses a stand-in from one that would fail whatever the unknown values are.
func (d *Draft) blamesStandIns(failures []error) bool {
	message := strings.ToLower(diag.List(failures[0])[0].Message)
	blames := slices.ContainsFunc(failures, func(err error) bool { return err.Error() != failures[0].Error() })
	d.awaitedKeys.Range(func(key, _ any) bool {
		blames = blames || key != "" && strings.Contains(message, strings.ToLower(fmt.Sprint(key))) && !strings.Contains(message, "nil pointer")
		return true
	})
	return blames
}

// Refused is the error for a chart that checks an unknown value and takes no stand-in for it. The unit is deferred.
type Refused struct {
	render.Deferred
	Cause error
}

func (r *Refused) Unwrap() error { return &r.Deferred }

// mostLookupRounds bounds chains of lookups in which one answer leads to the next question.
const mostLookupRounds = 4

// renderSafely renders with stand-ins, and sends the cluster only the lookups that are the same with other stand-ins.
func (d *Draft) renderSafely(ctx context.Context) (*render.Draft, error) {
	for round := 0; ; round++ {
		var missed, missedToo []render.Query
		base, err := d.renderVariant(ctx, variant{lookup: d.lookups.noting(&missed)})
		if len(missed) == 0 || round == mostLookupRounds {
			return base, err
		}
		// Whether this render fails does not matter: only its questions do.
		_, _ = d.renderVariant(ctx, variant{lookup: d.lookups.noting(&missedToo), change: families[1].probing(d.awaited)})
		found := false
		for _, query := range missed {
			if slices.Contains(missedToo, query) {
				answer, err := d.lookups.fetch(query)
				if err != nil {
					return nil, err
				}
				found = found || len(answer) > 0
			}
		}
		if !found {
			return base, err
		}
	}
}

func (e *examination) unknownProbes() (probes []*probe) {
	for _, names := range groupsOf(e.awaited) {
		p := &probe{mask: object.Mask{Awaits: names}}
		for _, family := range families {
			p.variants = append(p.variants, variant{change: family.probing(names)})
		}
		probes = append(probes, p)
	}
	return probes
}

// removeStandIns puts a placeholder in every field that holds, or derives from, a stand-in.
func (e *examination) removeStandIns() {
	holdsToken := func(text string) bool { return strings.Contains(text, token) }
	for _, o := range e.objects {
		if len(o.DependsOn) > 0 {
			// The probe for these values had no such object to compare with.
			for _, field := range o.Body.TextsWhere(holdsToken) {
				o.addMask(object.Mask{Awaits: o.DependsOn}, field.Path)
			}
			for _, part := range []*string{&o.Shown.Name, &o.Shown.Namespace} {
				if holdsToken(*part) {
					*part, o.Vague = value.KnownAfterApply(o.DependsOn), true
				}
			}
		}
		for _, mask := range o.Unknown() {
			o.Body = o.Body.With(mask.Path, object.Placeholder(value.KnownAfterApply(mask.Awaits)))
		}
		if o.Vague {
			o.ID = o.Shown
		}
		o.Rendered.Body = nil
	}
}

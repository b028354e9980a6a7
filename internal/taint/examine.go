package taint

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/render"
	"github.com/stowage-ci/stowage/internal/value"
)

// examination compares a draft with its variants.
type examination struct {
	*Draft
	options  Options
	rendered []render.Object
	objects  []*Object
	notes    string
}

// probe asks which fields depend on some inputs. Its variants are tried in turn until one renders.
type probe struct {
	// mask, given a path, is what a field that changes gets.
	mask     object.Mask
	variants []variant

	answered bool
	objects  []render.Object
	notes    string
}

func (e *examination) run(ctx context.Context) error {
	probes := slices.Concat(e.unknownProbes(), e.generatedProbes(), e.secretProbes(), e.stepProbes())
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, p := range probes {
		group.Go(func() error {
			e.ask(ctx, p)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, p := range probes {
		if !p.answered && len(p.mask.Awaits) > 0 {
			return &render.Deferred{WaitsOn: p.mask.Awaits}
		}
		e.learn(p)
	}
	return nil
}

func (e *examination) ask(ctx context.Context, p *probe) {
	for _, v := range p.variants {
		draft, err := e.renderVariant(ctx, v)
		if err != nil {
			continue
		}
		if p.objects, err = draft.Objects(); err != nil {
			continue
		}
		if draft.Release != nil {
			p.notes = draft.Release.Notes
		}
		p.answered = true
		return
	}
}

// learn turns a probe's answer into masks. Where nothing can be compared, what might be secret is hidden whole.
func (e *examination) learn(p *probe) {
	if p.mask.Hides() {
		e.notes = sharedLines(e.notes, p.notes)
	}
	for i, j := range pair(e.rendered, p.objects) {
		o := e.objects[i]
		switch {
		case o.Rendered.FromCRDs && j < 0:
			// No value goes into a file of the crds folder.
		case j >= 0:
			e.compare(o, p.objects[j], p.mask)
		case p.mask.Hides():
			o.addMask(p.mask, nil)
			o.Shown.Name = value.Hidden
			if o.Shown.Namespace != "" && !e.inPlainNamespace(o) {
				o.Shown.Namespace = value.Hidden
			}
		default:
			o.DependsOn = append(o.DependsOn, p.mask.Awaits...)
		}
	}
}

func (e *examination) inPlainNamespace(o *Object) bool {
	return o.ID.Namespace == e.base.Namespace && !e.source.Unit.Namespace.AllMarks().Has(value.Secret)
}

func (e *examination) compare(o *Object, other render.Object, mask object.Mask) {
	if object.Equal(o.Rendered.Body, other.Body) {
		return
	}
	body, err := form(e.env, other, e.options.Raw)
	if err != nil {
		// A decoy or stand-in may not be valid, as in a Secret's data. The rest of the object can still be compared.
		body = other.Body
	}
	for _, difference := range object.Disagreements(padded(o.Body, body), padded(body, o.Body)) {
		o.addMask(mask, difference.Path)
	}
	id, otherID := o.Rendered.Body.ID(), other.Body.ID()
	if id == otherID || len(mask.Steps) > 0 {
		return
	}
	label := value.Hidden
	switch {
	case len(mask.Awaits) > 0:
		label, o.Vague = value.KnownAfterApply(mask.Awaits), true
	case mask.Generated:
		label = value.Generated
	}
	o.Shown.Name = blur(o.Shown.Name, id.Name, otherID.Name, label)
	o.Shown.Namespace = blur(o.Shown.Namespace, id.Namespace, otherID.Namespace, label)
}

// padded gives o the keys that other has at the top and in its metadata. No input can hide in those keys, and with
// them equal one optional section does not make the whole object differ.
func padded(o, other object.Object) object.Object {
	pad := func(m, other object.Object) map[string]any {
		m = maps.Clone(m)
		for key := range other {
			if _, ok := m[key]; !ok {
				m[key] = nil
			}
		}
		return m
	}
	o = pad(o, other)
	o["metadata"] = pad(o.Map("metadata"), other.Map("metadata"))
	return o
}

// blur replaces with a label the words of a name that differ from other. A name that is blurred already is replaced whole.
func blur(shown, name, other, label string) string {
	if name == other {
		return shown
	}
	if shown != name {
		return label
	}
	a, b := strings.SplitAfter(name, "-"), strings.SplitAfter(other, "-")
	head, tail, shortest := 0, 0, min(len(a), len(b))
	for head < shortest-1 && a[head] == b[head] {
		head++
	}
	for head+tail < shortest-1 && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	if tail > 0 {
		label += "-"
	}
	return strings.Join(a[:head], "") + label + strings.Join(a[len(a)-tail:], "")
}

func sharedLines(text, other string) string {
	shared := map[string]bool{}
	for line := range strings.Lines(other) {
		shared[line] = true
	}
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if !shared[line] {
			line = value.Hidden + "\n"
		}
		kept.WriteString(line)
	}
	return kept.String()
}

func (o *Object) addMask(mask object.Mask, path object.Path) {
	mask.Path = path
	o.Masks = object.AddMasks(o.Masks, mask)
}

// mostProbes bounds the renders spent on telling inputs of one class apart. Past it, inputs share a probe, and a field
// is said to depend on all of them.
const mostProbes = 12

func groupsOf(names []string) [][]string {
	if len(names) == 0 {
		return nil
	}
	return slices.Collect(slices.Chunk(names, (len(names)+mostProbes-1)/mostProbes))
}

func derivesFrom(part value.Part, class value.Class, names []string) bool {
	return slices.ContainsFunc(part.Marks, func(m value.Mark) bool { return m.Class == class && slices.Contains(names, m.Name) })
}

func (e *examination) generatedProbes() []*probe {
	if e.base.Tape == nil {
		return nil
	}
	return []*probe{{mask: object.Mask{Generated: true}, variants: []variant{{scramble: true}}}}
}

func (e *examination) stepProbes() (probes []*probe) {
	for _, names := range groupsOf(slices.DeleteFunc(e.source.Marks.Names(value.Step), e.options.Shown)) {
		p := &probe{mask: object.Mask{Steps: names}}
		for _, decoy := range []decoy{sameShape, opaque} {
			p.variants = append(p.variants, variant{change: func(part value.Part, _ string, want render.Want) (string, bool) {
				if !derivesFrom(part, value.Step, names) || part.Marks.Has(value.Awaited) {
					return "", false
				}
				return decoy.of(part.Text, want), true
			}})
		}
		probes = append(probes, p)
	}
	return probes
}

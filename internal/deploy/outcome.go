package deploy

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/stowage-ci/stowage/internal/censor"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/document"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/result"
	"github.com/stowage-ci/stowage/internal/value"
	"github.com/stowage-ci/stowage/internal/view"
)

// outcome is the one way out of a run: all that it holds has passed the censor.
func (s *session) outcome(err error) *Outcome {
	r := result.Result{
		FormatVersion: result.FormatVersion, Stack: s.stack.Name, Command: s.Command,
		OnlyClusters: s.Options.Clusters, OnlyUnits: s.Options.Units, Outputs: map[string]string{},
	}
	if s.Command == "destroy" && !s.writing && err == nil {
		r.Command = "preview"
	}
	o := &Outcome{Text: s.text, SecretOutputs: map[string]string{}}
	applied := s.writing && s.Command == "apply"
	compared := err == nil && (s.Command == "preview" || s.Command == "status")
	if applied || compared {
		err = errors.Join(err, s.addOutputs(&r, o))
	}
	for _, c := range s.stack.Clusters {
		r.AllClusters = append(r.AllClusters, c.Name)
	}
	var clusters view.Both[[]result.Cluster]
	warnings := slices.Clone(s.warnings)
	for _, t := range s.selected() {
		both := s.describe(t)
		for audience, described := range both {
			clusters[audience] = append(clusters[audience], described)
		}
		r.Failed = r.Failed || t.status == result.Unhealthy
		if p := t.plan.Load(); p != nil {
			r.Changed = r.Changed || s.changed(p, both[censor.Log], err)
			warnings = append(warnings, diag.Within(diag.Place{Cluster: t.Name}, errors.Join(p.Warnings()...)))
		}
	}
	r.Failed, r.Seconds = r.Failed || err != nil, time.Since(s.started).Seconds()
	forAudience := func(audience censor.Audience) *result.Result {
		r := r
		r.Clusters = clusters[audience]
		r.Errors, r.Warnings = distinct(s.censor.Problems(err, audience)), distinct(s.censor.Problems(errors.Join(warnings...), audience))
		return &r
	}
	o.Log, o.Comment = forAudience(censor.Log), forAudience(censor.Comment)
	// The runner masks the log and the step summary, so they print every output.
	o.Log.OutputSources = nil
	return o
}

func (s *session) changed(p *plan.Plan, described result.Cluster, err error) bool {
	switch {
	case s.offline:
		return false
	case err == nil:
		return view.Changes(p, s.Command == "preview")
	}
	// A failed run has changed something only if it got as far as writing.
	return slices.ContainsFunc(described.Units, func(u result.Unit) bool {
		return s.writing && slices.ContainsFunc(u.Objects, func(o result.Object) bool {
			return o.Action != result.None && o.Action != result.Keep && slices.Contains([]result.Status{result.Done, result.Failed, result.Unready}, o.Status)
		})
	})
}

// distinct says once what several clusters or plans say of the same place.
func distinct(problems []*diag.Error) (kept []*diag.Error) {
	first := map[string]*diag.Error{}
	for _, problem := range problems {
		anywhere := *problem
		anywhere.Cluster = ""
		if same := first[anywhere.Error()]; same == nil {
			first[anywhere.Error()], kept = problem, append(kept, problem)
		} else if !slices.Contains(strings.Split(same.Cluster, ", "), problem.Cluster) {
			same.Cluster += ", " + problem.Cluster
		}
	}
	return kept
}

func (s *session) describe(t *target) (both view.Both[result.Cluster]) {
	options := view.Options{Unreached: result.Planned}
	if s.writing || s.Command == "apply" {
		options.Unreached = result.HeldBack
	}
	c := result.Cluster{Name: t.Name, Status: cmp.Or(t.status, options.Unreached), Reason: t.reason, Seconds: t.took.Seconds()}
	var units view.Both[[]result.Unit]
	if p := t.plan.Load(); p != nil && !s.offline {
		if s.Command == "preview" && t.sealer != nil {
			options.Sealer, c.SealKey = t.sealer, t.sealer.Key()
		}
		units = view.Units(p, options)
	}
	for _, audience := range []censor.Audience{censor.Log, censor.Comment} {
		c.Units, c.Identity, c.Notes = units[audience], s.censor.Field(t.identity(), audience), t.notes()
		both[audience] = c
	}
	return both
}

// addOutputs evaluates the stack's outputs. After an apply it uses only what units that finished have given.
func (s *session) addOutputs(r *result.Result, o *Outcome) error {
	outputs, err := s.stack.Outputs(func(clusterName, unit string) *value.Value {
		p := s.target(clusterName).plan.Load()
		if p != nil && s.writing {
			if u := p.Unit(unit); u != nil && u.Selected && u.Status != result.Done {
				return nil
			}
		}
		return outputsOf(p, unit)
	}, s.selectedNames())
	for name, output := range outputs {
		marks, text := output.AllMarks(), textOf(output)
		switch {
		case marks.Has(value.Awaited) && s.writing:
		case marks.Has(value.Awaited):
			r.Outputs[name] = value.KnownAfterApply(marks.Names(value.Awaited))
		case marks.Has(value.Secret) || s.censor.Field(text, censor.Log) != text:
			o.SecretOutputs[name] = text
			s.censor.Secret(text)
			s.maskParts(output)
		default:
			r.Outputs[name] = text
			if named := s.forComment(output, text); named != text {
				if r.OutputSources == nil {
					r.OutputSources = map[string]string{}
				}
				r.OutputSources[name] = named
			}
		}
	}
	return err
}

// shortestMask keeps a mask from hiding ordinary words, which would also make the runner drop job outputs that have them.
const shortestMask = 8

// maskParts covers a later step that takes an output apart, as it may a URL with a password in it.
func (s *session) maskParts(output *value.Value) {
	output.Walk(func(v *value.Value) {
		parts := v.Parts
		if parts == nil {
			parts = []value.Part{{Text: v.Text, Marks: v.Marks}}
		}
		for _, part := range parts {
			if part.Marks.Has(value.Secret) && len(part.Text) >= shortestMask {
				s.OnSecret(part.Text)
			}
		}
	})
}

func textOf(v *value.Value) string {
	switch v.Kind {
	case value.Null:
		return ""
	case value.List, value.Map:
		encoded, _ := json.Marshal(document.Plain(v)) // It is a JSON tree.
		return string(encoded)
	}
	return v.Text
}

func (s *session) forComment(v *value.Value, text string) string {
	if names := s.censor.Unshown(v.AllMarks().Names(value.Step)); len(names) > 0 {
		if v.Parts == nil {
			return value.From(names)
		}
		text = ""
		for _, part := range v.Parts {
			text += s.forComment(&value.Value{Marks: part.Marks}, part.Text)
		}
	}
	return s.censor.Field(text, censor.Comment)
}

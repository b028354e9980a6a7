package report

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/stowage-ci/stowage/internal/result"
)

// A tense is how a command's result reads: as what would happen, what did, or what is.
type tense int

const (
	future tense = iota
	past
	present
)

func tenseOf(r *result.Result) tense {
	switch r.Command {
	case "apply", "destroy":
		return past
	case "status":
		return present
	default:
		return future
	}
}

// The words that totals are counted under, in the order in which they are listed.
var totalWords = []string{
	"failed", "unhealthy", "drifted",
	"to delete", "to replace", "to update", "to create", "to keep",
	"deleted", "replaced", "updated", "created", "kept",
	"not ready", "undone", "not done", "may change", "healthy", "unchanged",
}

var pastTense = map[result.Action]string{
	result.Create: "created", result.Update: "updated", result.Replace: "replaced", result.Delete: "deleted", result.Keep: "kept",
}

// word says where an object stands, as one of totalWords. A write that did not happen is never counted as done.
func (t tense) word(u *result.Unit, o *result.Object) string {
	status := cmp.Or(o.Status, u.Status)
	switch {
	case o.Status == result.Failed || o.Status == result.Unhealthy || o.Status == result.Unready:
		return string(o.Status)
	case t == present && (o.Action != result.None || len(o.Drift) > 0) && o.Action != result.Keep:
		return "drifted"
	case t == present:
		return "healthy"
	case o.Action == result.None && o.MayChange:
		return "may change"
	case o.Action == result.None:
		return "unchanged"
	case t == future:
		return "to " + string(o.Action)
	case status == result.Undone:
		return "undone"
	case status == result.Done || o.Action == result.Keep:
		return pastTense[o.Action]
	default:
		return "not done"
	}
}

// label is word, with the action added where the word alone would hide it.
func (t tense) label(u *result.Unit, o *result.Object) string {
	word := t.word(u, o)
	if word == "not ready" && o.Action != result.None {
		return pastTense[o.Action] + ", not ready"
	}
	if (word == "failed" || word == "undone" || word == "not done") && o.Action != result.None {
		return string(o.Action) + " " + word
	}
	return word
}

// quiet reports whether there is nothing to say about an object.
func (t tense) quiet(u *result.Unit, o *result.Object) bool {
	word := t.word(u, o)
	return (word == "unchanged" || word == "healthy") && o.Reason == ""
}

// A tally counts objects by word.
type tally map[string]int

func (n tally) add(t tense, u *result.Unit) tally {
	for i := range u.Objects {
		n[t.word(u, &u.Objects[i])]++
	}
	return n
}

// phrases lists the counts, such as "2 to create". Those that spell a loss or a failure pass through stress.
func (n tally) phrases(stress func(string) string) []string {
	var phrases []string
	for _, word := range totalWords {
		if n[word] == 0 {
			continue
		}
		phrase := fmt.Sprintf("%d %s", n[word], word)
		switch word {
		case "failed", "unhealthy", "to delete", "to replace", "deleted", "replaced":
			phrase = stress(phrase)
		}
		phrases = append(phrases, phrase)
	}
	return phrases
}

func (n tally) loses() bool { return n["to delete"]+n["to replace"] > 0 }

// units yields every unit with its cluster.
func units(r *result.Result) iter.Seq2[*result.Cluster, *result.Unit] {
	return func(yield func(*result.Cluster, *result.Unit) bool) {
		for i := range r.Clusters {
			for j := range r.Clusters[i].Units {
				if !yield(&r.Clusters[i], &r.Clusters[i].Units[j]) {
					return
				}
			}
		}
	}
}

// overview is the whole run in numbers.
type overview struct {
	objects                               tally
	deferred, provisional, missing, hooks int
	// releases counts those that change whatever the unknown values turn out to be.
	releases int
}

func overviewOf(r *result.Result) overview {
	v := overview{objects: tally{}}
	for _, u := range units(r) {
		v.objects.add(tenseOf(r), u)
		v.hooks += len(u.Hooks)
		if u.Release != nil && u.Release.Action != result.None {
			v.releases++
		}
		if u.Status == result.Deferred {
			v.deferred++
		} else if u.Provisional {
			v.provisional++
		}
	}
	for _, c := range r.Clusters {
		if c.Status == result.Missing {
			v.missing++
		} else if c.Status == result.Deferred && len(c.Units) == 0 {
			v.deferred++
		}
	}
	return v
}

func (v overview) uncertain() bool { return v.deferred+v.provisional+v.objects["may change"] > 0 }

func (v overview) certain() bool {
	return v.releases+v.objects["to create"]+v.objects["to update"]+v.objects["to keep"] > 0
}

func (v overview) totals(stress func(string) string) string {
	phrases := v.objects.phrases(stress)
	if v.hooks > 0 {
		phrases = append(phrases, count(v.hooks, "hook"))
	}
	if v.deferred > 0 {
		phrases = append(phrases, count(v.deferred, "unit")+" deferred")
	}
	if v.provisional > 0 {
		phrases = append(phrases, count(v.provisional, "unit")+" provisional")
	}
	if v.missing > 0 {
		phrases = append(phrases, stress(count(v.missing, "cluster")+" missing"))
	}
	return joined(", ", phrases...)
}

// verdict is the run in a few words, with an icon for it.
func (v overview) verdict(r *result.Result) (icon, words string) {
	switch t := tenseOf(r); {
	case r.Failed && t == present && v.objects["unhealthy"] > 0:
		return "❌", "Unhealthy"
	case r.Failed:
		return "❌", cmp.Or(map[string]string{"preview": "Preview failed", "apply": "Apply failed", "destroy": "Destroy failed"}[r.Command], "Failed")
	case t == present && r.Changed:
		return "⚠️", "Drifted"
	case t == present:
		return "✅", "Healthy"
	case r.Command == "destroy" && r.Changed:
		return "🗑️", "Destroyed"
	case t == past && r.Changed:
		return "✅", "Applied"
	case v.objects.loses():
		return "⚠️", "Destructive changes"
	case v.uncertain() && !v.certain():
		return "❔", "May change"
	case r.Changed:
		return "📝", "Changes"
	default:
		return "✅", "No changes"
	}
}

// Noteworthy reports whether a result deserves a new comment: it changes something, may do so, or failed.
func Noteworthy(r *result.Result) bool {
	v := overviewOf(r)
	return r.Changed || r.Failed || v.uncertain() || v.objects["to keep"] > 0
}

package ready

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stowage-ci/stowage/internal/object"
)

// Judge says how far an object has come, from that object alone.
func Judge(live object.Object, rule Rule) Verdict {
	id := live.ID()
	switch {
	case rule.Skip:
		return Verdict{State: Ready}
	case terminating(live) && !finishedJob(live): // A Job's time to live may end the moment that it does.
		return waiting("it is being deleted")
	case rule.Path == "" && rule.Condition == "" && Instant(id.GroupKind()):
		return Verdict{State: Ready}
	case behind(live, live.Get("status", "observedGeneration")):
		return unobserved(live)
	}
	byKind := judgeKind(live)
	var byRule Verdict
	switch {
	case rule.Path != "":
		byRule = judgePath(live, rule)
	case rule.Condition != "":
		byRule = judgeCondition(live, rule.Condition)
	default:
		return byKind
	}
	if byRule.State == Waiting && byKind.State == Failed {
		return byKind
	}
	return byRule
}

// Instant reports whether a kind is built in and ready as soon as it exists.
func Instant(kind schema.GroupKind) bool {
	return judges[kind] == nil && !object.ID{Group: kind.Group}.Custom()
}

func judgeKind(live object.Object) Verdict {
	if judge := judges[live.ID().GroupKind()]; judge != nil {
		return judge(live)
	}
	return judgeCustom(live)
}

// judgeCustom keeps to kstatus's conventions. It does not call kstatus, which gives up on a status of another shape
// and does not notice a condition left from an earlier generation.
func judgeCustom(live object.Object) Verdict {
	if stalled := condition(live, "Stalled"); isTrue(stalled) {
		if behind(live, stalled["observedGeneration"]) {
			return unobserved(live)
		}
		return failed("%s", explained("stalled", stalled))
	}
	if reconciling := condition(live, "Reconciling"); isTrue(reconciling) {
		return waiting("%s", explained("reconciling", reconciling))
	}
	if condition(live, readyCondition) != nil {
		return judgeCondition(live, readyCondition)
	}
	return Verdict{State: Ready}
}

func judgeCondition(live object.Object, name string) Verdict {
	c := condition(live, name)
	switch {
	case c == nil:
		return waiting("it has no %s condition yet", name)
	case behind(live, c["observedGeneration"]):
		return unobserved(live)
	case !isTrue(c):
		return waiting("%s", explained(name+" is "+asText(c["status"]), c))
	}
	return Verdict{State: Ready}
}

func judgePath(live object.Object, rule Rule) Verdict {
	v, found, err := Read(live, rule.Path)
	switch {
	case err != nil:
		return failed("%v", err)
	case !found || (v == "" && rule.Equals == ""):
		return waiting("%s is not set yet", rule.Path)
	case rule.Equals == "" || equals(v, rule.Equals):
		return Verdict{State: Ready}
	case live.ID().Is(object.Secret):
		return waiting("%s does not have the wanted value", rule.Path)
	}
	return waiting("%s is %s, not %s", rule.Path, oneLine(asText(v)), rule.Equals)
}

// equals compares as text. Of several matches, every one must be equal.
func equals(v any, wanted string) bool {
	matches, _ := v.([]any)
	return asText(v) == wanted ||
		len(matches) > 0 && !slices.ContainsFunc(matches, func(match any) bool { return asText(match) != wanted })
}

// behind reports whether an observedGeneration is of an earlier generation. Some controllers write it as text or put
// a hash there, and some leave it at 0, so whatever is not a generation counts as no claim at all.
func behind(live object.Object, observed any) bool {
	generation, _ := observed.(int64)
	if text, ok := observed.(string); ok {
		generation, _ = strconv.ParseInt(text, 10, 64)
	}
	return generation != 0 && generation < live.Generation()
}

func unobserved(live object.Object) Verdict {
	return waiting("its controller has not seen generation %d yet", live.Generation())
}

func terminating(live object.Object) bool { return live.Text("metadata", "deletionTimestamp") != "" }

// condition returns a status condition by its type in any case, or nil.
func condition(live object.Object, name string) object.Object {
	for _, c := range live.Maps("status", "conditions") {
		if strings.EqualFold(c.Text("type"), name) {
			return c
		}
	}
	return nil
}

func isTrue(c object.Object) bool {
	return strings.EqualFold(c.Text("status"), "True") || c.Bool("status")
}

// explained adds to a text the reason and message of a condition, an event or a container's state.
func explained(text string, source object.Object) string {
	for _, key := range []string{"reason", "message"} {
		if part := source.Text(key); part != "" {
			text += ": " + oneLine(part)
		}
	}
	return text
}

// oneLine never shortens a text, as the part of a secret that was left would escape the scrubber.
func oneLine(text string) string { return strings.ReplaceAll(strings.TrimSpace(text), "\n", " ") }

func waiting(format string, args ...any) Verdict {
	return Verdict{Waiting, fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) Verdict { return Verdict{Failed, fmt.Sprintf(format, args...)} }

func idle(format string, args ...any) Verdict { return Verdict{Ready, fmt.Sprintf(format, args...)} }

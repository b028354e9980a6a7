package ready

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stowage-ci/stowage/internal/object"
)

const (
	// missingImageGrace lets a pull secret or a replicated tag arrive.
	missingImageGrace = 3 * time.Second
	// pullGrace outlasts a registry's bad moment and the kubelet's first retries.
	pullGrace = 60 * time.Second
	// crashLimit lets a pod crash a few times while its database starts.
	crashLimit = 5
)

// severity orders troubles by how well they explain a stuck rollout.
type severity uint8

const (
	none severity = iota
	// starting is what every pod passes through.
	starting
	// stuck may heal when something else does: a node joins, a Secret arrives.
	stuck
	pullFailed
	imageMissing
	hopeless
)

// trouble is what keeps one pod, or one of its containers, from being ready.
type trouble struct {
	severity  severity
	pod       object.Object
	container string
	text      string
	// hasLog is set if the container has run, and lastRun if the run that matters is not its present one.
	hasLog, lastRun bool
}

func (t trouble) podName() string { return t.pod.Text("metadata", "name") }

func (t trouble) String() string { return "pod " + t.podName() + ": " + t.text }

func (t trouble) namedIn(v Verdict) bool { return strings.Contains(v.Reason, "pod "+t.podName()+":") }

// addTo names the trouble in a verdict, unless it is no more than a pod starting.
func (t trouble) addTo(v Verdict) Verdict {
	if t.severity > starting && !t.namedIn(v) {
		v.Reason += "; " + t.String()
	}
	return v
}

// worst picks the most telling trouble, and the same one whatever their order. Of none it returns the zero trouble.
func worst(troubles []trouble) trouble {
	if len(troubles) == 0 {
		return trouble{}
	}
	return slices.MinFunc(troubles, func(a, b trouble) int {
		return cmp.Or(cmp.Compare(b.severity, a.severity), strings.Compare(a.podName(), b.podName()))
	})
}

func troublesOf(pods ...object.Object) (all []trouble) {
	for _, pod := range pods {
		if pod.Text("status", "phase") == "Succeeded" {
			continue
		}
		for _, status := range append(pod.Maps("status", "initContainerStatuses"), pod.Maps("status", "containerStatuses")...) {
			if t := containerTrouble(status); t.severity != none {
				t.pod, t.container = pod, status.Text("name")
				t.text = "container " + t.container + t.text
				all = append(all, t)
			}
		}
		switch scheduled := condition(pod, "PodScheduled"); {
		case scheduled.Text("status") == "False":
			all = append(all, trouble{severity: stuck, pod: pod, text: explained("not scheduled", scheduled)})
		case pod.Text("status", "reason") != "":
			all = append(all, trouble{severity: stuck, pod: pod, text: explained("stopped", pod.Map("status"))})
		case !isTrue(condition(pod, readyCondition)):
			all = append(all, trouble{severity: starting, pod: pod, text: "not ready"})
		}
	}
	return all
}

// An image's name may hold any word, so a single word counts only where it stands alone.
var missingImage = regexp.MustCompile(`(?i)not found|no such image|manifest unknown|does not exist|\s(notfound|denied|unauthorized|forbidden)(\s|[:,.]?$|[:,] )`)

// saysMissing reports whether a pull's error is that the image does not exist or may not be read.
func saysMissing(message string) bool { return missingImage.MatchString(message) }

func containerTrouble(status object.Object) trouble {
	held, ended := status.Map("state", "waiting"), status.Map("state", "terminated")
	restarts := status.Int("restartCount")
	switch {
	case ended.Int("exitCode") != 0:
		return trouble{severity: stuck, text: exit(ended), hasLog: true}
	case ended != nil || status.Bool("ready"):
		return trouble{}
	case held == nil:
		return trouble{severity: starting, text: " is running but not ready", hasLog: true}
	}
	t := trouble{severity: stuck, text: explained("", held), hasLog: restarts > 0, lastRun: true}
	switch held.Text("reason") {
	case "", "ContainerCreating", "PodInitializing":
		t.severity = starting
	case "InvalidImageName", "ErrImageNeverPull":
		t.severity = hopeless
	case "ErrImagePull", "ImagePullBackOff":
		t.severity = pullFailed
		if saysMissing(held.Text("message")) {
			t.severity = imageMissing
		}
	case "CrashLoopBackOff":
		t.text, t.hasLog = fmt.Sprintf(": CrashLoopBackOff after %d restarts", restarts), true
		if last := status.Map("lastState", "terminated"); last != nil {
			t.text += ", last" + exit(last)
		}
		if restarts >= crashLimit {
			t.severity = hopeless
		}
	}
	return t
}

func exit(ended object.Object) string {
	return explained(fmt.Sprintf(" exited with code %d", ended.Int("exitCode")), ended)
}

// pulls holds, by pod and container, when a failing pull is to be given up on.
type pulls map[[2]string]time.Time

// diagnose adds what a workload's pods show to its verdict of Waiting, and fails it if they will not heal. It forgets
// pulls that no longer fail. Of those that still do it keeps the earliest deadline, as the kubelet alternates between
// a message that gives the cause and one that does not.
func (p *pulls) diagnose(v Verdict, troubles []trouble, now time.Time) Verdict {
	failing := pulls{}
	var fatal []trouble
	for _, t := range troubles {
		if t.severity < pullFailed {
			continue
		}
		deadline := now
		switch t.severity {
		case pullFailed:
			deadline = now.Add(pullGrace)
		case imageMissing:
			deadline = now.Add(missingImageGrace)
		}
		key := [2]string{t.pod.UID(), t.container}
		if earlier, ok := (*p)[key]; ok && earlier.Before(deadline) {
			deadline = earlier
		}
		if failing[key] = deadline; !now.Before(deadline) {
			fatal = append(fatal, t)
		}
	}
	*p = failing
	if fatal != nil {
		return failed("%s", worst(fatal))
	}
	return worst(troubles).addTo(v)
}

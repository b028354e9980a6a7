package deploy

import (
	"fmt"
	"testing"

	"github.com/stowage-ci/stowage/internal/options"
	"github.com/stowage-ci/stowage/internal/stack"
)

func TestAWaveFollowsAllThatItNeedsEvenThroughAClusterThatIsLeftOut(t *testing.T) {
	s := &session{}
	for _, c := range []*stack.Cluster{{Name: "a"}, {Name: "b"}, {Name: "skipped", Needs: []string{"a"}}, {Name: "c", Needs: []string{"skipped"}}} {
		s.targets = append(s.targets, &target{Cluster: c, selected: c.Name != "skipped"})
	}
	var names [][]string
	for i, wave := range s.waves() {
		names = append(names, nil)
		for _, target := range wave {
			names[i] = append(names[i], target.Name)
		}
	}
	if got := fmt.Sprint(names); got != "[[a b] [c]]" {
		t.Errorf("the waves are %s", got)
	}
}

func TestClustersAreToldApartByUIDBeforeAddress(t *testing.T) {
	at := func(server, uid string) reach { return reach{server: server, uid: func() string { return uid }} }
	for name, c := range map[string]struct {
		a, b reach
		same bool
	}{
		"two addresses":      {at("a", "1"), at("b", "1"), true},
		"one gateway":        {at("a", "1"), at("a", "2"), false},
		"no right to look":   {at("a", "1"), at("a", ""), true},
		"nothing to go upon": {at("a", ""), at("b", ""), false},
	} {
		if c.a.same(c.b) != c.same {
			t.Errorf("with %s they are the same: %t", name, !c.same)
		}
	}
}

func TestAPlanThatWasNotReadStopsTheApply(t *testing.T) {
	s := &session{Request: Request{Command: "apply", Options: options.Options{Plan: "plan.json"}}}
	if s.checkReviewed() == nil {
		t.Error("the apply would go ahead without its plan")
	}
}

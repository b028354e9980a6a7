package apply

import (
	"errors"
	"testing"

	"github.com/stowage-ci/stowage/internal/object"
)

func TestTheGateDeletesOnlyWhatIsTheStacksAndUnprotected(t *testing.T) {
	const (
		stamp   = stackKey + ": home/shop"
		release = releaseNameKey + ": web, " + releaseNamespaceKey + ": home"
		child   = "ownerReferences: [{kind: Parent, name: p, controller: true}]"
	)
	allowed, err := object.ParseSelector("*/allowed")
	check(t, err)
	gate := Gate{Owner: Owner{"home", "shop"}, AllowDelete: object.Selectors{allowed}, Needed: func(id object.ID) string {
		return map[string]string{"Namespace": "it is needed"}[id.Kind]
	}}
	recorded, helms := Claim{UID: "u"}, Claim{Release: ReleaseID{"home", "web"}}
	for name, c := range map[string]struct {
		claim                   Claim
		kind, name, annotations string
		more                    string
		want                    Fate
	}{
		"recorded":                          {claim: recorded, annotations: stamp, want: Delete},
		"recorded, with its stamp stripped": {claim: recorded, want: Delete},
		"another UID":                       {claim: Claim{UID: "other"}, annotations: stamp, want: Forget},
		"intended and written":              {annotations: stamp, want: Delete},
		"intended, and someone else's":      {want: Forget},
		"a child with a copied stamp":       {annotations: stamp, more: child, want: Forget},
		"taken by a stack":                  {claim: recorded, annotations: stackKey + ": home/other", want: Forget},
		"taken by a controller":             {claim: recorded, annotations: stamp, more: child, want: Forget},
		"taken by Helm":                     {claim: recorded, annotations: stamp + ", " + release, want: Forget},
		"applied with its release":          {claim: Claim{UID: "u", Alongside: []string{"the Helm release home/web"}}, annotations: release, want: Delete},
		"made by Helm for our release":      {claim: helms, annotations: release, want: Delete},
		"only named in our release":         {claim: helms, want: Forget},
		"marked keep":                       {claim: recorded, name: "allowed", annotations: "helm.sh/resource-policy: ' Keep'", want: Keep},
		"a claim":                           {claim: recorded, kind: "PersistentVolumeClaim", want: Keep},
		"a claim to replace":                {claim: Claim{UID: "u", Renewal: true}, kind: "PersistentVolumeClaim", want: Keep},
		"a volume":                          {claim: recorded, kind: "PersistentVolume", want: Keep},
		"an allowed claim":                  {claim: recorded, kind: "PersistentVolumeClaim", name: "allowed", want: Delete},
		"allowed, but needed":               {claim: recorded, kind: "Namespace", name: "allowed", want: Keep},
	} {
		c.claim.ID = object.ID{Kind: c.kind, Name: c.name}
		live := LiveOf(parse(t, "metadata: {uid: u, annotations: {"+c.annotations+"}, "+c.more+"}"))
		if got := gate.Judge(c.claim, live); got.Fate != c.want {
			t.Errorf("%s: got %+v, want the fate %d", name, got, c.want)
		}
	}
	if got := gate.Judge(recorded, &Live{Denied: errors.New("forbidden")}); got.Fate != Keep {
		t.Errorf("got %+v for an object that cannot be read", got)
	}
}

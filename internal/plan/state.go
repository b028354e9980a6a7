package plan

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stowage-ci/stowage/internal/object"
)

// keyedState starts a recorded state that takes the stack's key to check.
const keyedState = "keyed:"

// Proof returns the state to record for an object that is as the change wants it.
func (p *Plan) Proof(c *Change, meta metav1.ObjectMeta) string {
	state := p.State(c.Resource, meta)
	switch {
	case c.overridesReplicas():
		// It is only right for as long as the autoscaler stays, which the object's metadata does not tell.
		return ""
	case meta.Generation != 0 && c.sensitive():
		// The state then covers labels and annotations, which may hold a secret or its checksum.
		return keyedState + Digest(p.Key, state)
	}
	return state
}

// proves reports whether a recorded state is that of the live object.
func (p *Plan) proves(recorded, state string) bool {
	if digest, keyed := strings.CutPrefix(recorded, keyedState); keyed {
		return p.Key != nil && digest == Digest(p.Key, state)
	}
	return recorded == state
}

// sensitive reports whether a digest of the object would let someone test guesses at a secret.
func (c *Change) sensitive() bool {
	return len(c.Masks()) > 0 || c.ID.Is(object.Secret) || c.Unit.hasSecrets
}

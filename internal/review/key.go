package review

import (
	"context"
	"slices"

	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/result"
)

// The sources of a seal's key. No key is in the saved file, so no guess at a secret can be tested against it.
const (
	// recordKey is the key of the stack's record.
	recordKey = "record"
	// namespaceKey is the UID of the ConfigMap that Kubernetes puts in the stack's namespace, as in every other. It is
	// for a stack that has no key yet, or a role that may read no Secret.
	namespaceKey = "namespace"
	// clusterKey is the UID of kube-system, for a stack whose namespace is still to be made.
	clusterKey = "cluster"
	// noKey seals only what a comment prints.
	noKey = "none"
)

// keyFrom returns nil where the source has no key, or the role may not read it.
func keyFrom(ctx context.Context, source string, p *plan.Plan) []byte {
	uid := ""
	switch {
	case source == recordKey && p.Stored.Key != nil:
		return slices.Concat([]byte("seal"), p.Stored.Key)
	case p.Client == nil:
	case source == namespaceKey && p.Home != "":
		found, _ := p.Client.Get(ctx, cluster.ConfigMaps, p.Home, "kube-root-ca.crt")
		uid = found.UID()
	case source == clusterKey:
		found, _ := p.Client.Get(ctx, cluster.Namespaces, "", "kube-system")
		uid = found.UID()
	}
	if uid == "" {
		return nil
	}
	return []byte(uid)
}

// NewSealer seals a preview with the best key that the cluster has.
func NewSealer(ctx context.Context, p *plan.Plan) *Sealer {
	for _, source := range []string{recordKey, namespaceKey, clusterKey} {
		if key := keyFrom(ctx, source, p); key != nil {
			return sealer(source, key, p)
		}
	}
	return sealer(noKey, nil, p)
}

func sealer(source string, key []byte, p *plan.Plan) *Sealer {
	return &Sealer{source: source, key: key, censor: p.Censor, reached: p.Client != nil}
}

// OpenSealer finds the key that a preview was sealed with. It returns nil if the plan's cluster does not have that key.
func OpenSealer(ctx context.Context, p *plan.Plan, sealed result.SealKey) *Sealer {
	if s := sealer(sealed.Source, keyFrom(ctx, sealed.Source, p), p); *s.Key() == sealed {
		return s
	}
	return nil
}

// Key says which key the seals have, without giving it away.
func (s *Sealer) Key() *result.SealKey {
	return &result.SealKey{Source: s.source, Check: plan.Digest(s.key, s.source)}
}

// Keyed reports whether the seals cover secrets too.
func (s *Sealer) Keyed() bool { return s.key != nil }

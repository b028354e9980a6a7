package apply

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/object"
)

// Gate decides every deletion of a user's object, be it a prune, an uninstall, a replacement, a hook or an undo.
type Gate struct {
	Owner       Owner
	AllowDelete object.Selectors
	// Needed says why the stack cannot do without an object, or is empty.
	Needed func(id object.ID) string
}

// Claim is the stack's title to an object that it means to delete.
type Claim struct {
	Ref
	// UID is the one recorded. It is empty where a run was cut off before it could record one, or where Helm made the object.
	UID string
	// Release is the stack's release that the object came with, if any.
	Release ReleaseID
	// Alongside are the Claimants that the object had when the stack last wrote it. Any other has taken it over since.
	Alongside []string
	// Renewal says that the stack still wants an object of this name, and deletes this one to make way or to undo it.
	Renewal bool
}

// Fate is what becomes of an object at the gate.
type Fate uint8

// The fates.
const (
	// Forget means that the object is gone, or is no longer the stack's.
	Forget Fate = iota
	Keep
	Delete
)

// Verdict is the gate's decision.
type Verdict struct {
	Fate   Fate
	Reason string
	// Consent is set where listing the object in allowDelete would change the verdict.
	Consent bool
}

var protected = []schema.GroupKind{object.Namespace, object.CRD, object.Claim, object.Volume}

// Pinned reports whether the object is annotated to be kept.
func Pinned(meta metav1.ObjectMeta) bool {
	return strings.EqualFold(strings.TrimSpace(meta.Annotations["helm.sh/resource-policy"]), "keep")
}

// Judge decides the fate of an object from what was seen of it.
func (g Gate) Judge(claim Claim, live *Live) Verdict {
	switch {
	case live == nil:
		return Verdict{Fate: Forget}
	case live.Denied != nil:
		return Verdict{Fate: Keep, Reason: "it cannot be read, so it is not taken for gone"}
	case claim.successor(live.Meta) != "":
		return Verdict{Fate: Forget, Reason: "it now belongs to " + claim.successor(live.Meta)}
	case !g.holds(claim, live.Meta):
		return Verdict{Fate: Forget, Reason: "it is no longer this stack's"}
	case Pinned(live.Meta):
		return Verdict{Fate: Keep, Reason: "it is annotated helm.sh/resource-policy: keep"}
	}
	if !claim.Renewal {
		if reason := g.Needed(claim.ID); reason != "" {
			return Verdict{Fate: Keep, Reason: reason}
		}
	}
	if slices.ContainsFunc(protected, claim.ID.Is) && !g.AllowDelete.Match(claim.ID) {
		return Verdict{Fate: Keep, Reason: "it is protected", Consent: true}
	}
	return Verdict{Fate: Delete}
}

// successor names whoever has taken the object over, which leaves its UID and often the stack's stamp.
func (c Claim) successor(meta metav1.ObjectMeta) string {
	if c.Renewal {
		return ""
	}
	return firstNotIn(Claimants(meta), append(slices.Clip(c.Alongside), c.Release.title()))
}

func (g Gate) holds(claim Claim, meta metav1.ObjectMeta) bool {
	stack, release := meta.Annotations[stackKey], ReleaseOf(meta)
	switch {
	case claim.Renewal && claim.UID == string(meta.UID):
		// The plan has checked the owner, and may have been told to adopt.
		return true
	case g.Owner.Lost(meta):
		return false
	case claim.UID != "":
		return claim.UID == string(meta.UID)
	case metav1.GetControllerOfNoCopy(&meta) != nil:
		// Controllers copy labels and annotations to what they make.
		return false
	case claim.Release.Name != "" && stack == "":
		return release == claim.Release || claim.Renewal && meta.Annotations[hookKey] != ""
	}
	return g.Owner.Holds(meta)
}

// Delete deletes the object if the gate lets it through. The request names the UID that was judged.
func (g Gate) Delete(ctx context.Context, c *cluster.Client, claim Claim, live *Live) (Verdict, error) {
	verdict := g.Judge(claim, live)
	if verdict.Fate != Delete {
		return verdict, nil
	}
	return verdict, c.Delete(ctx, claim.Resource, claim.ID.Namespace, claim.ID.Name, string(live.Meta.UID), metav1.DeletePropagationBackground)
}

// Lingers reports whether an object may still be there after its deletion was accepted.
func Lingers(id object.ID, live *Live) bool {
	return len(live.Meta.Finalizers) > 0 || id.Custom() || id.Is(object.Namespace) || id.Is(object.CRD) || id.Kind == cluster.Pods.Kind
}

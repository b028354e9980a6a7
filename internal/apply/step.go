package apply

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/fields"
	"github.com/stowage-ci/stowage/internal/object"
)

// Step is the apply of one object. A body that holds an object.Placeholder can be merged locally, but not sent.
type Step struct {
	Ref
	Stamp Stamp
	Body  object.Object
	// Live is the object as it was read, or nil.
	Live object.Object
	// Carry are the fields that keep their live values.
	Carry []object.Path
	// blocked are live fields that the server will not have beside the new ones, as rollingUpdate beside Recreate.
	blocked []object.Path
}

// Request returns what is sent.
func (s *Step) Request() object.Object { return s.requestOver(s.Live) }

func (s *Step) requestOver(live object.Object) object.Object {
	body := s.Body
	for _, path := range s.Carry {
		for _, field := range s.Body.Find(path) {
			if _, exists := live.At(field.Path); live != nil && !exists {
				body = body.Without(field.Path)
			}
		}
		for _, field := range live.Find(path) {
			body = body.With(field.Path, field.Value)
		}
	}
	return s.Stamp.onto(body)
}

// Local returns what the object would be, as far as that can be told without the server.
func (s *Step) Local() object.Object {
	if s.Live == nil {
		return s.Request()
	}
	return fields.Merge(s.Live, s.Request())
}

// Restamps reports whether a write is needed although the content stays as it is in after: to mark the object as
// this stack's, or to take over another deployer's fields.
func (s *Step) Restamps(after object.Object) bool {
	return fields.HandOver(s.Live, s.Stamp.Manager()) != nil || !object.Equal(withoutServerFields(s.Live), withoutServerFields(after))
}

// DryRun returns what the server says that the object would be.
func (s *Step) DryRun(ctx context.Context, c *cluster.Client) (object.Object, error) {
	how := cluster.Write{Manager: s.Stamp.Manager(), DryRun: true}
	after, err := c.Apply(ctx, s.Resource, s.Request(), how)
	s.blocked = s.blockedFields(err)
	judged := err == nil || apierrors.IsInvalid(err)
	takesOver := judged && fields.HandOver(s.Live, how.Manager) != nil
	if takesOver || s.blocked != nil {
		// A dry-run apply cannot take over fields first, so the removals are worked out here and the server adds its defaults.
		return s.rewrite(ctx, c, s.Live, how)
	}
	return after, err
}

// CheckNew reports whether the object would be valid if it were created afresh.
func (s *Step) CheckNew(ctx context.Context, c *cluster.Client) error {
	_, err := c.Create(ctx, s.Resource, s.requestOver(nil), cluster.Write{Manager: s.Stamp.Manager(), DryRun: true})
	// The server validates before it finds the name, or the old object's address and ports, taken.
	if apierrors.IsAlreadyExists(err) || allCauses(err, "already allocated") {
		return nil
	}
	return err
}

func (s *Step) rewrite(ctx context.Context, c *cluster.Client, live object.Object, how cluster.Write) (object.Object, error) {
	request := s.requestOver(live)
	merged := fields.Merge(live, request)
	for _, path := range s.blocked {
		if wanted, ok := request.At(path); ok {
			merged = merged.With(path, wanted)
		} else {
			merged = merged.Without(path)
		}
	}
	return patchTo(ctx, c, s.Ref, live, merged, how)
}

func patchTo(ctx context.Context, c *cluster.Client, ref Ref, from, to object.Object, how cluster.Write) (object.Object, error) {
	a, errA := json.Marshal(withoutServerFields(from))
	b, errB := json.Marshal(withoutServerFields(to))
	if err := errors.Join(errA, errB); err != nil {
		return nil, err
	}
	patch, err := jsonpatch.CreateMergePatch(a, b)
	if err != nil {
		return nil, err
	}
	return c.Patch(ctx, ref.Resource, ref.ID.Namespace, ref.ID.Name, types.MergePatchType, patch, how)
}

func setManagers(ctx context.Context, c *cluster.Client, ref Ref, live object.Object, managers []any, manager string) (object.Object, error) {
	patch, err := json.Marshal(object.Object{"metadata": map[string]any{"resourceVersion": live.ResourceVersion(), "managedFields": managers}})
	if err != nil {
		return nil, err
	}
	return c.Patch(ctx, ref.Resource, ref.ID.Namespace, ref.ID.Name, types.MergePatchType, patch, cluster.Write{Manager: manager})
}

const mostConflicts = 20

// Write applies the object. Until the deadline it tries again while the cluster is not yet able to take the object,
// and tells waiting why.
func (s *Step) Write(ctx context.Context, c *cluster.Client, deadline time.Time, waiting func(reason string)) (object.Object, error) {
	live, pause := s.Live, 25*time.Millisecond
	for conflicts := 0; ; {
		written, err := s.writeOver(ctx, c, live)
		if apierrors.IsConflict(err) && conflicts < mostConflicts {
			conflicts++
			if live, err = c.Get(ctx, s.Resource, s.ID.Namespace, s.ID.Name); err != nil {
				return nil, err
			}
			continue
		}
		reason := NotYet(err)
		if reason == "" || time.Now().Add(pause).After(deadline) {
			return written, err
		}
		waiting(reason)
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
			pause = min(2*pause, time.Second)
		}
	}
}

// writeOver survives being cut off between its requests, as each leaves an object that the next run reads afresh.
func (s *Step) writeOver(ctx context.Context, c *cluster.Client, live object.Object) (_ object.Object, err error) {
	how := cluster.Write{Manager: s.Stamp.Manager()}
	if s.blocked != nil && live != nil {
		if live, err = s.rewrite(ctx, c, live, how); err != nil {
			return nil, err
		}
	}
	if managers := fields.HandOver(live, how.Manager); managers != nil {
		if live, err = setManagers(ctx, c, s.Ref, live, managers, how.Manager); err != nil {
			return nil, err
		}
	}
	request := s.requestOver(live)
	if len(s.Carry) > 0 && live != nil {
		// A carried value must be the present one, or the write would undo its owner's latest change.
		request = request.With(object.Keys("metadata", "resourceVersion"), live.ResourceVersion())
	}
	return c.Apply(ctx, s.Resource, request, how)
}

// Revert takes back a write: the fields that it changed get their old values, and then their old managers.
func Revert(ctx context.Context, c *cluster.Client, ref Ref, before, written object.Object, manager string) (object.Object, error) {
	live, err := patchTo(ctx, c, ref, written, before, cluster.Write{Manager: manager})
	managers, _ := before.Get("metadata", "managedFields").([]any)
	for conflicts := 0; err == nil && live != nil && managers != nil; conflicts++ {
		reverted, patchErr := setManagers(ctx, c, ref, live, managers, manager)
		if !apierrors.IsConflict(patchErr) || conflicts == mostConflicts {
			return reverted, patchErr
		}
		live, err = c.Get(ctx, ref.Resource, ref.ID.Namespace, ref.ID.Name)
	}
	return live, err
}

// Recreate brings back an object that was deleted to be replaced.
func Recreate(ctx context.Context, c *cluster.Client, ref Ref, before object.Object, manager string) (object.Object, error) {
	body := withoutServerFields(before)
	body.Set(before.Get("metadata", "managedFields"), "metadata", "managedFields")
	return c.Create(ctx, ref.Resource, body, cluster.Write{Manager: manager})
}

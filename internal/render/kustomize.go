package render

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/document"
	"github.com/stowage-ci/stowage/internal/kinds"
	"github.com/stowage-ci/stowage/internal/memo"
	"github.com/stowage-ci/stowage/internal/value"
)

// kustomizeState guards Kustomize's OpenAPI schema, which is one for the process.
var kustomizeState sync.Mutex

// kustomizeSource is everything that one build may read.
type kustomizeSource struct {
	root string
	// dirs leads from each name of a folder to its real path.
	dirs         map[string]string
	files        map[string]*kustomizeFile
	order        []*kustomizeFile
	customSchema bool

	builds memo.Map[[32]byte, []*entry]
}

// kustomizeFile has either a file of documents, or data.
type kustomizeFile struct {
	role role
	name string
	file *file
	data []byte
	// targetKind is the kind that a patch is for, if its entry says.
	targetKind string

	// unmarked is the text of a file without marks, which is the same in every render.
	unmarked memo.Map[*kinds.Kinds, string]
}

func (k *kustomizeSource) render(env Env) ([]*entry, error) {
	// Files without marks are written side by side. The others need Vary, which is not called that way.
	_, err := each(k.order, func(f *kustomizeFile) (string, error) {
		if f.isMarked() {
			return "", nil
		}
		return f.text(env)
	})
	errs := []error{err}
	texts, digest := make(map[*kustomizeFile]string, len(k.order)), sha256.New()
	for _, f := range k.order {
		texts[f], err = f.text(env)
		if f.isMarked() {
			errs = append(errs, err)
			_, _ = fmt.Fprintf(digest, "%d:%s", len(texts[f]), texts[f]) // A hash takes every write.
		}
	}
	if err := join(errs...); err != nil {
		return nil, err
	}
	return k.builds.Get([32]byte(digest.Sum(nil)), func() ([]*entry, error) { return k.build(texts) })
}

func (f *kustomizeFile) isMarked() bool {
	return f.file != nil && (&value.Value{Items: f.file.expanded}).AllMarks() != nil
}

func (f *kustomizeFile) text(env Env) (string, error) {
	if f.file == nil {
		return string(f.data), nil
	}
	if !f.isMarked() {
		return f.unmarked.Get(env.Kinds, func() (string, error) { return f.write(env) })
	}
	return f.write(env)
}

// originComment rides on an object through the build, to say where it was written.
const originComment = "# %d %q"

// write gives a file as Kustomize is to read it: varied, typed, and with no anchor, List or literal that it would respell.
func (f *kustomizeFile) write(env Env) (string, error) {
	docs, err := f.documents()
	errs := []error{err}
	var text strings.Builder
	for i, doc := range docs {
		typed, err := f.typed(doc, env)
		errs = append(errs, err)
		if err != nil {
			continue
		}
		if i > 0 {
			text.WriteString("---\n")
		}
		if f.role == asResource {
			fmt.Fprintf(&text, originComment+"\n", doc.Line, doc.File)
		}
		text.WriteString(toYAML(document.Plain(typed)))
	}
	return text.String(), join(errs...)
}

func (f *kustomizeFile) documents() ([]*value.Value, error) {
	if f.role != asResource {
		return f.file.documents()
	}
	entries, err := f.file.entries()
	docs := make([]*value.Value, len(entries))
	for i, e := range entries {
		docs[i] = e.tree
	}
	return docs, err
}

func (f *kustomizeFile) typed(doc *value.Value, env Env) (*value.Value, error) {
	if doc.Kind != value.Map && doc.Kind != value.List {
		return nil, waitOr(doc, diag.New(doc.Place(), "this document is %s, which Kustomize cannot use", doc.Kind))
	}
	if f.role == asResource || f.role == asPatch {
		t := kinds.Named(f.targetKind)
		doc = withPlainKind(doc)
		if f.targetKind == "" || f.targetKind == textOf(doc.Get("kind")) {
			t = env.Kinds.TypeOf(doc)
		}
		typed, err := typePatch(doc, t, env.Vary)
		if err != nil {
			return nil, err
		}
		return guarded(typed), nil
	}
	var t *kinds.Type
	if f.role == asKustomization {
		t = kinds.TypeFor(reflect.TypeFor[types.Kustomization]())
	}
	varied, err := env.Vary.in(doc, t, "")
	return t.Cast(varied), err
}

func (k *kustomizeSource) build(texts map[*kustomizeFile]string) (entries []*entry, err error) {
	// A kustomization is added after all that it refers to.
	place := diag.Place{File: k.order[len(k.order)-1].name}
	kustomizeState.Lock()
	defer kustomizeState.Unlock()
	if k.customSchema {
		defer openapi.ResetOpenAPI()
	}
	defer func() {
		// Kustomize panics on some malformed input, such as an OpenAPI schema.
		if cause := recover(); cause != nil {
			err = kustomizeError(place, fmt.Errorf("%v", cause))
		}
	}()
	// The defaults have plugins and Helm off. Which files may be read was settled when they were gathered.
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	resources, err := krusty.MakeKustomizer(options).Run(buildFS{source: k, texts: texts}, k.root)
	if err != nil {
		return nil, k.explain(err, place)
	}
	var docs []*value.Value
	for _, r := range resources.Resources() {
		doc, origin := fromNode(r.YNode()), originOf(r.YNode(), place)
		doc.File, doc.Line = origin.File, origin.Line
		docs = append(docs, doc)
	}
	return entriesOf(docs)
}

// originOf reads the origin comment. What a generator made, or a JSON patch rewrote, has none.
func originOf(object *kyaml.Node, fallback diag.Place) diag.Place {
	for _, node := range object.Content {
		var place diag.Place
		if node.HeadComment != "" {
			if _, err := fmt.Sscanf(node.HeadComment, originComment, &place.Line, &place.File); err == nil {
				return place
			}
		}
	}
	return fallback
}

// buildFS serves a build. It has the only two methods that a build with plugins off calls.
type buildFS struct {
	filesys.FileSystem
	source *kustomizeSource
	texts  map[*kustomizeFile]string
}

func (b buildFS) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if dir, ok := b.source.dirs[filepath.Clean(path)]; ok {
		return filesys.ConfirmedDir(dir), "", nil
	}
	return "", "", fs.ErrNotExist
}

func (b buildFS) ReadFile(path string) ([]byte, error) {
	if f, ok := b.source.files[filepath.Clean(path)]; ok {
		return []byte(b.texts[f]), nil
	}
	return nil, fs.ErrNotExist
}

package document

import (
	"bytes"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/value"
)

// The limits on one file. They bound the time and memory that reading it can take.
const (
	// MaxFileSize is in bytes.
	MaxFileSize = 64 << 20
	// MaxDepth is how deeply lists and mappings may nest, through aliases too.
	MaxDepth = value.MaxDepth
	// MaxEntries limits keys, list items and documents. They are counted before parsing, by their punctuation.
	MaxEntries = 2_000_000
	// MaxAliasExpansion is how many bytes aliases may stand for. Each value counts as its text and 64 bytes more.
	MaxAliasExpansion = 64 << 20

	bytesPerValue = 64
)

func checkEntries(name string, data []byte) error {
	if len(data) <= MaxEntries {
		return nil
	}
	entries := 0
	for _, mark := range []string{":", ",", "[", "{", "?", "- ", "-\t", "-\n", "-#", "\n..."} {
		entries += bytes.Count(data, []byte(mark))
	}
	if entries > MaxEntries {
		return diag.New(diag.Place{File: name}, "the file has more than the limit of %d keys and list items", MaxEntries).
			WithHint("split it into several files")
	}
	return nil
}

func tooLarge(name string) error {
	return diag.New(diag.Place{File: name}, "the file is larger than the limit of %d MiB", MaxFileSize>>20).
		WithHint("split it into several files")
}

func tooDeep(place diag.Place) error {
	return diag.New(place, "lists and mappings nest deeper than the limit of %d levels", MaxDepth).
		WithHint("look for brackets that are never closed")
}

func tooManyAliases(place diag.Place) error {
	return diag.New(place, "the file's aliases expand to more than the limit of %d MiB", MaxAliasExpansion>>20).
		WithHint("look for anchors that repeat one another")
}

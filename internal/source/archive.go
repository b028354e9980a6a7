package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync/atomic"
)

// entryCost is charged for each file and folder, so that a multitude of empty ones meets a size limit too.
const entryCost = 1024

var errChartTooLarge = fmt.Errorf("it is larger than the limit of %d MiB, unpacked and with its subcharts", MaxChartSize>>20)

// budget is the space that is left for a chart and its subcharts.
type budget struct{ left atomic.Int64 }

func newBudget() *budget {
	b := &budget{}
	b.left.Store(MaxChartSize)
	return b
}

func (b *budget) spend(size int64) error {
	if size > MaxChartSize || b.left.Add(-size-entryCost) < 0 {
		return errChartTooLarge
	}
	return nil
}

// unpack returns the archive's files, stopping after the one named last if there is one.
func (b *bundle) unpack(space *budget, last string) ([]*file, error) {
	files, err := readArchive(b.archive, space, last)
	if err != nil {
		return nil, b.problem("", "cannot unpack it: %w", err).WithHint("check it with `tar -tvzf`, and make it again with `helm package`")
	}
	return files, nil
}

func readArchive(data []byte, space *budget, last string) ([]*file, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	// The limit is for extended headers, of which tar reads any number without returning.
	entries := tar.NewReader(io.LimitReader(unzipped, 2*MaxChartSize))
	var files []*file
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		if err := space.spend(max(0, header.Size) + int64(len(header.Name))); err != nil {
			return nil, err
		}
		if header.FileInfo().IsDir() || header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		f, err := readEntry(header, entries)
		if err != nil {
			return nil, err
		}
		// tar on macOS adds a ._ file of attributes beside each real one.
		if strings.HasPrefix(path.Base(header.Name), "._") {
			continue
		}
		files = append(files, f)
		if f.Name == last {
			return files, nil
		}
	}
}

func readEntry(header *tar.Header, content io.Reader) (*file, error) {
	full := path.Clean(strings.ReplaceAll(header.Name, `\`, "/"))
	_, name, inFolder := strings.Cut(full, "/")
	if !fs.ValidPath(full) || !inFolder && !strings.HasPrefix(full, "._") {
		return nil, fmt.Errorf("%q is outside the chart's folder", header.Name)
	}
	if header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeLink || header.Size < 0 {
		return nil, fmt.Errorf("%q is not a regular file", header.Name)
	}
	data := make([]byte, header.Size)
	_, err := io.ReadFull(content, data)
	return &file{Name: name, Data: data}, err
}

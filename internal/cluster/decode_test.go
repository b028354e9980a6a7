package cluster

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const sampleObject = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web","generation":3,"labels":{"app":"web"},
"annotations":{"a\"b":"\u003cé\ud83d\ude00\n\\"}},"spec":{"replicas":2,"paused":false,"template":{"spec":{"containers":[{"name":"web",
"image":"example.com/web:1.10","args":[],"ports":[{"containerPort":8080,"protocol":"TCP"}],"resources":{}}],"priority":null}}}}`

func FuzzDecodingGivesWhatKubernetesWould(f *testing.F) {
	f.Add([]byte(sampleObject))
	f.Add([]byte(`{"numbers":[9223372036854775807,-9223372036854775808,9223372036854775808,1.0,0.1,1e21,-2.2250738585072014e-308]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decodeObject(data) // Nothing makes it panic.

		var want map[string]any
		if utiljson.Unmarshal(data, &want) != nil || want == nil || strings.Count(string(data), "[")+strings.Count(string(data), "{") > 250 {
			return
		}
		written, err := json.Marshal(want) // As a server would write it.
		check(t, err)
		want = nil
		check(t, utiljson.Unmarshal(written, &want))
		got, err := decodeObject(written)
		check(t, err)
		if !reflect.DeepEqual(map[string]any(got), want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	})
}

func TestNoTruncatedObjectDecodes(t *testing.T) {
	for length := range len(sampleObject) {
		if _, err := decodeObject([]byte(sampleObject[:length])); err == nil {
			t.Fatalf("the first %d bytes decoded", length)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	list := fmt.Appendf(nil, `{"items":[%s{}]}`, strings.Repeat(sampleObject+",", 500))
	for name, decode := range map[string]func() error{
		"ours":       func() error { _, err := decodeObject(list); return err },
		"kubernetes": func() error { return utiljson.Unmarshal(list, new(map[string]any)) },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(list)))
			for b.Loop() {
				if err := decode(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

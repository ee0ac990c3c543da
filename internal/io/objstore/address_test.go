package objstore

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

func TestAt(t *testing.T) {
	connections := 0
	ctx := WithDrivers(t.Context(), nil, NewDriver(func(_ context.Context, _, authority string) (Folders, error) {
		connections++
		return func(path string) Store { return Local(authority + "|" + path) }, nil
	}, "toy"))
	for address, want := range map[string]string{
		"a/b": "a/b", "file:///a": "/a", "toy://one": "one|", "TOY://one/a/b?/": "one|a/b?", "toy://host:8020/me@home": "host:8020|me@home",
	} {
		if store, err := At(ctx, address); err != nil || filepath.ToSlash(store.Locate("")) != want {
			t.Errorf("%s: got %v, %v; want %s", address, store, err, want)
		}
	}
	if connections != 2 {
		t.Errorf("two authorities took %d connections", connections)
	}
	for address, want := range map[string]string{
		"s3://bucket":                 "import github.com/arrowstream/arrowstream/stores/s3",
		"ftp://host":                  "starts with toy://, file://",
		"toy://one/a/../b":            "an empty, . or .. part",
		"toy://key:SECRET@one/a":      "password or a signature",
		"ftp://key:a/SECRET@one/a":    "password or a signature",
		"toy://one/a?sv=1&sig=SECRET": "password or a signature",
	} {
		if _, err := At(ctx, address); !fault.IsInvalid(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v, want %s", address, err, want)
		}
	}
}

func TestTitle(t *testing.T) {
	for address, want := range map[string]string{
		"in": "in", "./in/": "in", "a//b/../*.json": "a/*.json", "file:///in/": "/in", "S3://bucket/In/": "s3://bucket/In", "": "",
	} {
		if got := Title("json", address); got != "json["+want+"]" {
			t.Errorf("%s: got %s, want json[%s]", address, got, want)
		}
	}
}

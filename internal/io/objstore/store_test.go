package objstore_test

import (
	"path/filepath"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
)

func TestLocal(t *testing.T) {
	storetest.Run(t, objstore.Local(filepath.Join(t.TempDir(), "not", "yet")))
}

func TestMemory(t *testing.T) { storetest.Run(t, &objstore.Memory{}) }

package e2e

import (
	"log"
	"os"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/checkout"
)

// TestMain runs the tests in the module's root, where testdata is.
func TestMain(m *testing.M) {
	if err := os.Chdir(checkout.Root); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

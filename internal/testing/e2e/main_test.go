package e2e

import (
	"flag"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"

	"github.com/arrowstream/arrowstream/internal/testing/checkout"
)

// TestMain runs the tests in the module's root, where testdata is.
func TestMain(m *testing.M) {
	// The tests run tens of thousands of tiny queries on a heap of a few megabytes, which by default is collected after every few.
	debug.SetGCPercent(600)
	debug.SetMemoryLimit(1 << 30)
	// Many tests spend most of their time waiting for fsync, so one test for each core would leave the cores idle.
	// This only sets the default, because m.Run parses the command line later.
	if err := flag.Set("test.parallel", strconv.Itoa(3*runtime.GOMAXPROCS(0))); err != nil {
		log.Fatal(err)
	}

	if err := os.Chdir(checkout.Root); err != nil {
		log.Fatal(err)
	}
	// Each query lists the temporary folder for abandoned spill folders, and the system's may have thousands of files.
	temporary, err := os.MkdirTemp("", "e2e")
	if err != nil {
		log.Fatal(err)
	}
	if err := os.Setenv("TMPDIR", temporary); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := os.RemoveAll(temporary); err != nil {
		log.Fatal(err)
	}
}

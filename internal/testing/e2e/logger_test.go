package e2e

import (
	"log"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestWarningsGoToTheDefaultLogger(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged) // slog.Default writes through the log package
	check.OK(t, arrowstream.NewSession(arrowstream.Options{}).Set("spark.executor.memory", "1g"))
	if !strings.Contains(logged.String(), "spark.executor.memory is ignored") {
		t.Errorf("the default logger has %q", &logged)
	}
}

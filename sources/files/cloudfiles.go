package files

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/arrowstream/arrowstream/sources"
)

// cloudFiles is a Source with the option names and defaults of Databricks' Auto Loader.
type cloudFiles struct {
	Source
	Kind       string `option:"cloudFiles.format"`
	InferTypes bool   `option:"cloudFiles.inferColumnTypes"`
	Evolution  string `option:"cloudFiles.schemaEvolutionMode"`
	Hints      string `option:"cloudFiles.schemaHints"`
	Location   string `option:"cloudFiles.schemaLocation"`
	MaxFiles   int    `option:"cloudFiles.maxFilesPerTrigger"`
	MaxBytes   int64  `option:"cloudFiles.maxBytesPerTrigger" unit:"bytes"`
}

// cloudFilesPerTrigger is Auto Loader's default limit on a micro-batch.
const cloudFilesPerTrigger = 1000

// AcceptsOption accepts every option, since the format is not known yet.
func (cloudFiles) AcceptsOption(string) bool { return true }

func (c cloudFiles) source() Source {
	s := c.Source
	s.Format = Format(strings.ToLower(c.Kind))
	s.InferSchema, s.onlyStrings = s.InferSchema || c.InferTypes, !c.InferTypes
	s.SchemaEvolutionMode = cmp.Or(c.Evolution, s.SchemaEvolutionMode)
	s.SchemaHints = cmp.Or(c.Hints, s.SchemaHints)
	s.MaxFilesPerTrigger = cmp.Or(c.MaxFiles, s.MaxFilesPerTrigger)
	s.MaxBytesPerTrigger = cmp.Or(c.MaxBytes, s.MaxBytesPerTrigger)
	if s.Schema == "" && (s.Format == JSON || s.Format == CSV) && !strings.EqualFold(s.SchemaEvolutionMode, noEvolution) {
		s.RescuedDataColumn = cmp.Or(s.RescuedDataColumn, defaultRescueColumn)
	}
	return s
}

func (c cloudFiles) Describe(ctx context.Context) (sources.Description, error) {
	if c.Kind == "" {
		return sources.Description{}, invalid("cloudFiles needs the format of its files").
			WithHint("add an option such as cloudFiles.format 'json'")
	}
	return c.source().Describe(ctx)
}

func (c cloudFiles) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	if c.Location != "" && request.Notice != nil {
		request.Notice(errors.New("cloudFiles.schemaLocation is not used: inferred columns are kept in the checkpoint"))
	}
	s := c.source()
	if !request.Watermarked {
		// A limit that the user has not set must not make any row late.
		s.MaxFilesPerTrigger = cmp.Or(s.MaxFilesPerTrigger, cloudFilesPerTrigger)
	}
	return s.Open(ctx, request)
}

package sinks

import (
	"context"
	"time"
)

// A Maintainer is a Sink whose table takes the statements OPTIMIZE and VACUUM.
type Maintainer interface {
	// Optimize rewrites small files as larger ones.
	Optimize(ctx context.Context) (Optimized, error)
	// Vacuum deletes the files that no recent version of the table needs, and returns their addresses.
	Vacuum(ctx context.Context, options VacuumOptions) ([]string, error)
}

// Optimized counts the files that Optimize has removed and added.
type Optimized struct {
	FilesRemoved int64 `sql:"numFilesRemoved"`
	FilesAdded   int64 `sql:"numFilesAdded"`
}

// VacuumOptions say what to delete. The zero value is safe.
type VacuumOptions struct {
	// Retain is how long a file is kept after its last use. Nil means the table's setting.
	Retain *time.Duration
	// Force allows a shorter retention than the table's setting, which may break concurrent readers and writers.
	Force bool
	// DryRun deletes nothing.
	DryRun bool
}

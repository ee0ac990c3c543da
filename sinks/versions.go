package sinks

import (
	"context"
	"time"
)

// An Overwriter is a Sink whose table takes INSERT OVERWRITE and INSERT ... REPLACE WHERE.
type Overwriter interface {
	// Overwriting returns a sink for a batch query whose rows replace the table's, in one atomic step.
	Overwriting(scope Scope) Sink
}

// A Scope says which rows of a table are replaced. The zero Scope is all of them.
type Scope struct {
	// Where is a condition in SQL.
	Where string
	// Partition has a constant in SQL for each partition column that the statement fixes.
	Partition map[string]string
}

// A Versioned is a Sink whose table keeps its versions, and takes DESCRIBE HISTORY, DESCRIBE DETAIL and RESTORE.
type Versioned interface {
	// History returns up to limit versions, newest first. A negative limit means all that the table still has.
	History(ctx context.Context, limit int64) ([]Version, error)
	// Detail describes the latest version.
	Detail(ctx context.Context) (Detail, error)
	// Restore adds a version that has the rows and the definition of an earlier one.
	Restore(ctx context.Context, to RestorePoint) (Restored, error)
}

// A Version is a row of DESCRIBE HISTORY. A field is nil if the version's writer has not recorded it.
type Version struct {
	Version             int64             `sql:"version"`
	Timestamp           time.Time         `sql:"timestamp"`
	UserID              *string           `sql:"userId"`
	UserName            *string           `sql:"userName"`
	Operation           *string           `sql:"operation"`
	OperationParameters map[string]string `sql:"operationParameters"`
	Job                 map[string]string `sql:"job"`
	Notebook            map[string]string `sql:"notebook"`
	ClusterID           *string           `sql:"clusterId"`
	ReadVersion         *int64            `sql:"readVersion"`
	IsolationLevel      *string           `sql:"isolationLevel"`
	IsBlindAppend       *bool             `sql:"isBlindAppend"`
	OperationMetrics    map[string]string `sql:"operationMetrics"`
	UserMetadata        *string           `sql:"userMetadata"`
	EngineInfo          *string           `sql:"engineInfo"`
}

// Detail is the row of DESCRIBE DETAIL.
type Detail struct {
	Format            string            `sql:"format"`
	ID                string            `sql:"id"`
	Name              *string           `sql:"name"`
	Description       *string           `sql:"description"`
	Location          string            `sql:"location"`
	CreatedAt         *time.Time        `sql:"createdAt"`
	LastModified      time.Time         `sql:"lastModified"`
	PartitionColumns  []string          `sql:"partitionColumns"`
	ClusteringColumns []string          `sql:"clusteringColumns"`
	NumFiles          int64             `sql:"numFiles"`
	SizeInBytes       int64             `sql:"sizeInBytes"`
	Properties        map[string]string `sql:"properties"`
	MinReaderVersion  int32             `sql:"minReaderVersion"`
	MinWriterVersion  int32             `sql:"minWriterVersion"`
	TableFeatures     []string          `sql:"tableFeatures"`
}

// A RestorePoint is a version of a table, given by its number or by a time at which it was the latest. Exactly one must be set.
type RestorePoint struct {
	Version   *int64
	Timestamp time.Time
}

// Restored is the row of RESTORE. Sizes are in bytes.
type Restored struct {
	TableSize     int64 `sql:"table_size_after_restore"`
	TableFiles    int64 `sql:"num_of_files_after_restore"`
	RemovedFiles  int64 `sql:"num_removed_files"`
	RestoredFiles int64 `sql:"num_restored_files"`
	RemovedSize   int64 `sql:"removed_files_size"`
	RestoredSize  int64 `sql:"restored_files_size"`
}

// Package deltalog reads and writes the log of a Delta Lake table, as delta-io/delta's PROTOCOL.md defines it.
//
// The log is a sequence of commits, each a JSON file of Actions, with a Parquet checkpoint from time to
// time. A Snapshot is the table at one version: the newest readable checkpoint with the later commits
// replayed on it. A Scanner reads the data files that a snapshot lists.
//
// A commit is written only if its version is still free, so of two concurrent writers exactly one wins. A table
// that needs an unsupported protocol feature is refused, and a gap in the log is an error.
package deltalog

import (
	"fmt"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
)

// An Action is a line of a commit or a row of a checkpoint. At most one of its fields is set.
type Action struct {
	Txn      *Txn      `json:"txn,omitempty" sql:"txn"`
	Add      *Add      `json:"add,omitempty" sql:"add"`
	Remove   *Remove   `json:"remove,omitempty" sql:"remove"`
	Metadata *Metadata `json:"metaData,omitempty" sql:"metaData"`
	Protocol *Protocol `json:"protocol,omitempty" sql:"protocol"`
	Domain   *Domain   `json:"domainMetadata,omitempty" sql:"domainMetadata"`
	Sidecar  *Sidecar  `json:"sidecar,omitempty" sql:"sidecar"`
	Info     *Info     `json:"commitInfo,omitempty" sql:"-"`

	CDC *ChangeFile `json:"cdc,omitempty" sql:"-"`
}

// A Txn records the last version that an application has committed, which makes its writes idempotent.
type Txn struct {
	AppID       string `json:"appId" sql:"appId"`
	Version     int64  `json:"version" sql:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitempty" sql:"lastUpdated"`
}

// An Add makes a file's rows part of the table. Times are in milliseconds.
type Add struct {
	Path             string             `json:"path" sql:"path"`
	PartitionValues  map[string]*string `json:"partitionValues" sql:"partitionValues"`
	Size             int64              `json:"size" sql:"size"`
	ModificationTime int64              `json:"modificationTime" sql:"modificationTime"`
	DataChange       bool               `json:"dataChange" sql:"dataChange"`
	Stats            *string            `json:"stats,omitempty" sql:"stats"`
	Tags             map[string]*string `json:"tags,omitempty" sql:"tags"`
	Deletions        *DeletionVector    `json:"deletionVector,omitempty" sql:"deletionVector"`
}

// A Remove takes a file's rows out of the table. It remains as a tombstone for as long as the file must be retained.
type Remove struct {
	Path              string             `json:"path" sql:"path"`
	DeletionTimestamp int64              `json:"deletionTimestamp" sql:"deletionTimestamp"`
	DataChange        bool               `json:"dataChange" sql:"dataChange"`
	Extended          bool               `json:"extendedFileMetadata" sql:"extendedFileMetadata"`
	PartitionValues   map[string]*string `json:"partitionValues" sql:"partitionValues"`
	Size              *int64             `json:"size,omitempty" sql:"size"`
	Deletions         *DeletionVector    `json:"deletionVector,omitempty" sql:"deletionVector"`
}

// A ChangeFile holds rows of the change data feed. If a commit has any, they describe all its changes.
type ChangeFile struct {
	Path            string             `json:"path"`
	PartitionValues map[string]*string `json:"partitionValues"`
	Size            int64              `json:"size"`
	// DataChange is always false.
	DataChange bool `json:"dataChange"`
}

// Removal returns the action that undoes a.
func (a *Add) Removal(dataChange bool) Action {
	return Action{Remove: &Remove{
		Path: a.Path, DeletionTimestamp: time.Now().UnixMilli(), DataChange: dataChange,
		Extended: true, PartitionValues: a.PartitionValues, Size: new(a.Size), Deletions: a.Deletions,
	}}
}

// Key identifies a logical file: its path together with its deletion vector.
func (a *Add) Key() string { return fileKey(a.Path, a.Deletions) }

func fileKey(uri string, deletions *DeletionVector) string {
	if deletions == nil {
		return Unescape(uri)
	}
	return fmt.Sprint(Unescape(uri), "\x00", deletions.StorageType, deletions.PathOrInline, "@", deletions.offset())
}

// Escape returns a file's name in the URI form that the log stores.
func Escape(name string) string { return (&url.URL{Path: name}).EscapedPath() }

// Unescape is the inverse of Escape.
func Unescape(uri string) string {
	if name, err := url.PathUnescape(uri); err == nil {
		return name
	}
	return uri
}

// IsAbsolute reports whether a path in the log is absolute, rather than relative to the table's folder.
func IsAbsolute(uri string) bool {
	first, _, _ := strings.Cut(uri, "/")
	return path.IsAbs(uri) || strings.HasSuffix(first, ":")
}

// Metadata is the table's schema and properties.
type Metadata struct {
	ID               string            `json:"id" sql:"id"`
	Name             *string           `json:"name,omitempty" sql:"name"`
	Description      *string           `json:"description,omitempty" sql:"description"`
	Format           Format            `json:"format" sql:"format"`
	SchemaString     string            `json:"schemaString" sql:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns" sql:"partitionColumns"`
	CreatedTime      *int64            `json:"createdTime,omitempty" sql:"createdTime"`
	Configuration    map[string]string `json:"configuration" sql:"configuration"`
}

// A Format describes the file format of the data files.
type Format struct {
	Provider string            `json:"provider" sql:"provider"`
	Options  map[string]string `json:"options" sql:"options"`
}

// Is reports whether a table property has the given value, ignoring letter case.
func (m *Metadata) Is(property, value string) bool {
	return strings.EqualFold(m.Configuration[property], value)
}

// FileRetention is how long a file is kept after it has been removed from the table.
func (m *Metadata) FileRetention() (time.Duration, error) {
	return m.duration("delta.deletedFileRetentionDuration", 7*24*time.Hour)
}

func (m *Metadata) duration(property string, unset time.Duration) (time.Duration, error) {
	value, set := m.Configuration[property]
	if !set {
		return unset, nil
	}
	const day, century = 24 * time.Hour, 36500
	months, days, micros, err := text.ParseInterval(value)
	if err != nil || months != 0 || days < 0 || micros < 0 {
		return 0, fault.Failed("", "the table's property %s is %q, which is not a length of time such as 'interval 7 days'", property, value)
	}
	return time.Duration(min(days, century))*day + time.Duration(min(micros, century*day.Microseconds()))*time.Microsecond, nil
}

// A Domain is metadata that belongs to some application or feature. Checkpoints must preserve it.
type Domain struct {
	Domain        string `json:"domain" sql:"domain"`
	Configuration string `json:"configuration" sql:"configuration"`
	Removed       bool   `json:"removed" sql:"removed"`
}

// A Sidecar names a file that holds some of a V2 checkpoint's add and remove actions.
type Sidecar struct {
	Path string `json:"path" sql:"path"`
}

// Info records who made a commit and why. The protocol allows any JSON here, so every field has the type any.
type Info struct {
	InCommitTimestamp any `json:"inCommitTimestamp,omitempty"`
	Timestamp         any `json:"timestamp,omitempty"`
	UserID            any `json:"userId,omitempty"`
	UserName          any `json:"userName,omitempty"`
	Job               any `json:"job,omitempty"`
	Notebook          any `json:"notebook,omitempty"`
	ClusterID         any `json:"clusterId,omitempty"`
	UserMetadata      any `json:"userMetadata,omitempty"`
	Operation         any `json:"operation,omitempty"`
	Parameters        any `json:"operationParameters,omitempty"`
	Metrics           any `json:"operationMetrics,omitempty"`
	ReadVersion       any `json:"readVersion,omitempty"`
	IsolationLevel    any `json:"isolationLevel,omitempty"`
	IsBlindAppend     any `json:"isBlindAppend,omitempty"`
	Engine            any `json:"engineInfo,omitempty"`
	ID                any `json:"txnId,omitempty"`
}

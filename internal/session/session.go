package session

import (
	"cmp"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/internal/base/shared"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/state"
	"github.com/arrowstream/arrowstream/stores"
)

// Config is the part of a session that SET cannot change.
type Config struct {
	Connectors Connectors
	// Stores serve remote addresses, such as s3://.
	Stores []stores.Driver
	// Env looks up ${env:NAME} in SQL. Nil means that no name is set.
	Env func(name string) (string, bool)
	// Logger takes warnings. Nil means slog.Default().
	Logger *slog.Logger
	// Clock gives the time of each micro-batch. Nil means time.Now.
	Clock func() time.Time
	// Allocator backs the Arrow batches in flight. Nil means a pool for each query.
	Allocator memory.Allocator
	// Err, if set, is a mistake in the caller's options. Every query of the session fails with it.
	Err error
}

// A Session holds a catalog, settings and variables. It is safe for concurrent use.
type Session struct {
	config Config
	// shared holds what the connectors of all the session's queries have in common, such as clients.
	shared *shared.Values
	// secrets are the values that SQL has read from the environment.
	secrets *secret.Set

	// mu guards the fields below. Fork copies them, so all but variables must be replaced and never changed in place.
	mu        *sync.Mutex
	settings  stream.Settings
	variables map[string]string
	catalog   Catalog
	// writeOptions are the writeSettings that have been set.
	writeOptions []options.Option
	// forceVacuum is true while retentionCheckSetting is false.
	forceVacuum bool
	// autoMerge is the value of autoMergeSetting.
	autoMerge bool
	// warehouse is the folder of the lasting catalog and its managed tables, or empty for defaultWarehouse.
	warehouse string
	// declaredByScript holds the names that the script which is being executed declares for the session.
	declaredByScript map[string]bool
	// isImmediate is set while the statement inside EXECUTE IMMEDIATE is executed.
	isImmediate bool
}

const (
	warehouseSetting = "spark.sql.warehouse.dir"
	defaultWarehouse = "spark-warehouse"
	// retentionCheckSetting is Delta's setting that, when false, lets VACUUM keep less history than a table asks for.
	retentionCheckSetting = "spark.databricks.delta.retentionDurationCheck.enabled"
)

// DefaultSettings returns the settings of a session in which nothing has been set.
func DefaultSettings() stream.Settings {
	return stream.Settings{
		Settings:    functions.Settings{ANSI: true, TimeZone: time.UTC},
		Workers:     min(runtime.GOMAXPROCS(0), state.KeyGroups),
		MaxRestarts: stream.DefaultRestarts,
		Retain:      100,
	}
}

// New returns a session with an empty catalog, which starts with the given settings.
func New(config Config, settings stream.Settings) *Session {
	secrets := new(secret.Set)
	settings.Secrets = secrets
	config.Env = secrets.Watch(config.Env)
	config.Logger = secrets.Logger(cmp.Or(config.Logger, slog.Default()))
	if config.Clock == nil {
		config.Clock = time.Now
	}
	s := &Session{
		config:    config,
		shared:    new(shared.Values),
		mu:        new(sync.Mutex),
		secrets:   secrets,
		settings:  settings,
		variables: map[string]string{},
		catalog:   Catalog{connectors: config.Connectors, database: metastore.DefaultDatabase},
	}
	objstore.SetDrivers(s.shared, config.Stores...)
	s.reopenWarehouse()
	return s
}

// Logger returns the session's logger, which redacts its secrets.
func (s *Session) Logger() *slog.Logger { return s.config.Logger }

// Set gives a setting or a variable a value, as SET does.
func (s *Session) Set(key, value string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.set(key, value, fault.Position{})
}

func (s *Session) set(key, value string, at fault.Position) error {
	var whyIgnored string
	var err error
	switch {
	case strings.EqualFold(key, retentionCheckSetting):
		var checked bool
		checked, err = options.ParseBool(value)
		s.forceVacuum = err == nil && !checked
	case strings.EqualFold(key, autoMergeSetting):
		s.autoMerge, err = options.ParseBool(value)
	case strings.EqualFold(key, warehouseSetting):
		s.warehouse = cmp.Or(value, ".")
		if s.warehouse != s.catalog.warehouse.address {
			s.reopenWarehouse()
		}
	case isWriteSetting(key):
		s.setWriteOption(key, value, at)
	default:
		whyIgnored, err = s.settings.Set(key, value)
	}
	if err != nil {
		return fault.At(at, err)
	}
	if whyIgnored != "" {
		s.warn(fault.At(at, fmt.Errorf("the setting %s is ignored: %s", key, whyIgnored)))
	}
	s.variables[key] = value
	return nil
}

// Register lets later queries call a user-defined function, which hides any earlier or built-in function of its name.
func (s *Session) Register(function *functions.User) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings.User = append(slices.Clip(s.settings.User), function) // Clip, because frames share the old slice.
}

func (s *Session) warn(err error) { s.config.Logger.Warn(err.Error()) }

// redact removes the session's secrets from a function's named results, and is meant to be deferred.
// The session, text and lines may each be nil.
func (s *Session) redact(err *error, text *string, lines *[]string) {
	if s == nil {
		return
	}
	*err = s.secrets.HideError(*err)
	if text != nil {
		*text = s.secrets.Hide(*text)
	}
	if lines != nil {
		for i, line := range *lines {
			(*lines)[i] = s.secrets.Hide(line)
		}
	}
}

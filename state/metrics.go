package state

import (
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// DiskMetrics are Pebble's figures for all the tables of a store, since it first spilled.
type DiskMetrics struct {
	CacheHits, CacheMisses int64
	Flushes, Compactions   int64
	CompactionTime         time.Duration
	// Stalls counts the times that writing had to wait for compaction.
	Stalls    int64
	StallTime time.Duration
	// Bytes is the space that Pebble's files take.
	Bytes int64
}

// DiskMetrics returns Pebble's figures, which are all zero if nothing has spilled.
func (s *Store) DiskMetrics() (DiskMetrics, error) {
	s.mu.Lock()
	d := s.disk
	s.mu.Unlock()
	if d == nil {
		return DiskMetrics{}, nil
	}
	var m *pebble.Metrics
	err := d.do(func() error {
		m = d.db.Metrics()
		return nil
	})
	if err != nil {
		return DiskMetrics{}, err
	}
	return DiskMetrics{
		CacheHits: m.BlockCache.Hits, CacheMisses: m.BlockCache.Misses,
		Flushes: m.Flush.Count + int64(m.Ingest.Count), Compactions: m.Compact.Count, CompactionTime: m.Compact.Duration,
		Stalls: d.stalls.Load(), StallTime: time.Duration(d.stallNanos.Load()), Bytes: int64(m.DiskSpaceUsage()),
	}, nil
}

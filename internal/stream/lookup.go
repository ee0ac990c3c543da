package stream

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/origin"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sources"
)

// A lookup is the static side of a stream's join, which is loaded again whenever its rows may have changed.
type lookup struct {
	tables []*scan
	// readsClock means that the side depends on current_timestamp, and so differs in every micro-batch.
	readsClock bool
	// load builds and runs the side's plan in the given program, and hands the rows to the join.
	load func(context.Context, *program) error
}

// watch makes a lookup of a static plan, if that reads the clock or any table that changes.
func (p *program) watch(static plan.Node, load func(context.Context, *program) error) bool {
	l := &lookup{load: load}
	walk(static, func(n plan.Node) {
		l.readsClock = l.readsClock || readsClock(n)
		if table, ok := n.(*plan.Scan); ok && table.Description.Changes {
			s := &scan{node: table, owner: p, name: p.tableName(table)}
			l.tables, p.changing = append(l.tables, s), append(p.changing, s)
		}
	})
	if l.tables == nil && !l.readsClock {
		return false
	}
	p.lookups = append(p.lookups, l)
	return true
}

// readsClock reports whether n itself uses current_timestamp.
func readsClock(n plan.Node) bool {
	return plan.AnyExpr(n, func(e expr.Expr) bool {
		_, isClock := e.(*expr.Clock)
		return isClock
	})
}

// tableName returns the name under which a micro-batch logs a table's version. Outputs that read a table alike share one version.
func (p *program) tableName(table *plan.Scan) string {
	return unique(table.Description.Name, func(name string) bool {
		for _, other := range p.programs {
			at := slices.IndexFunc(other.changing, func(s *scan) bool { return s.name == name })
			if at < 0 {
				continue
			}
			theirs := other.changing[at].node
			if other == p || !reflect.DeepEqual(theirs.Source, table.Source) || !slices.Equal(theirs.Fields, table.Fields) {
				return true
			}
		}
		return false
	})
}

func (p *program) changingScan(n *plan.Scan) *scan {
	if i := slices.IndexFunc(p.changing, func(s *scan) bool { return s.node == n }); i >= 0 {
		return p.changing[i]
	}
	return nil
}

// pinTables gives a batch the present version of each changing table, unless it has one: from a replay, or from another output.
func (p *program) pinTables(ctx context.Context, batch *commitlog.Offsets) error {
	versions := map[string]sources.Offset{}
	maps.Copy(versions, batch.Tables)
	for _, s := range p.changing {
		var err error
		if _, logged := batch.Tables[s.name]; logged {
			err = s.follow(ctx)
		} else {
			versions[s.name], err = s.latestVersion(ctx)
		}
		if err != nil {
			return err
		}
	}
	batch.Tables = versions
	return nil
}

// follow opens a table that changes, unless it is open.
func (s *scan) follow(ctx context.Context) error {
	if s.reader != nil {
		return nil
	}
	return retry(ctx, func() error { return s.open(ctx, sources.Request{Followed: true}) })
}

// latestVersion returns the offset that stands for a table as it is now.
func (s *scan) latestVersion(ctx context.Context) (version sources.Offset, err error) {
	if err := s.follow(ctx); err != nil {
		return version, err
	}
	err = retry(ctx, func() (err error) {
		version, err = s.reader.Next(ctx, s.version)
		return err
	})
	return version, err
}

func (p *program) refreshLookups(ctx context.Context, versions map[string]sources.Offset) error {
	for _, l := range p.lookups {
		stale := l.readsClock
		for _, s := range l.tables {
			stale = stale || s.version.Position == nil || !samePlace(s.version, versions[s.name])
			s.version = versions[s.name]
		}
		if !stale {
			continue
		}
		// The operators that read the side are dropped with their state once it is loaded.
		aside := &program{at: p.at, settings: p.settings, mode: p.mode, changing: p.changing, conditions: p.conditions}
		aside.assembly = &assembly{env: p.env, workers: p.workers, warnings: p.warnings, run: p.run, observations: p.observations, meters: p.meters}
		aside.env.State = newStore(p.settings)
		if err := errors.Join(guard(func() error { return l.load(ctx, aside) }), aside.env.State.Close()); err != nil {
			return err
		}
	}
	return nil
}

// checkJoinedOutputs refuses to start a query in which one output joins the table of another. All outputs
// take a micro-batch together, so the first would join all the backlog with a table that has none of it yet.
func (a *assembly) checkJoinedOutputs() error {
	for _, reader := range a.programs {
		for _, table := range reader.changing {
			read := table.node.Description
			isWritten := slices.ContainsFunc(a.programs, func(writer *program) bool {
				written := writer.output.description
				if writer == reader || written.Folder == "" || read.Folder == "" {
					return writer != reader && written.Name == read.Name
				}
				return originOf(read, "").Overlaps(origin.OfFolder(written.Folder, written.Patterns, ""))
			})
			if !isWritten {
				continue
			}
			refusal := fault.Invalid(table.node.Position, "",
				"another output of this query writes %s, so the join would miss the rows that it gets in the same micro-batch", read.Name)
			refusal = refusal.WithHint("make both streaming tables, so that the join waits for its table; or join the two streams")
			if err := a.unlessAccepted(refusal); err != nil {
				return err
			}
		}
	}
	return nil
}

package stream

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// scanFor returns the scan that feeds n: that of an earlier output if it can. Outputs wait for each other at a scan
// that they share, so two that read two streams in opposite orders would wait for ever if they shared both.
func (p *program) scanFor(n *plan.Scan) *scan {
	next := slices.Index(p.scanOrder, p.lastScan) + 1
	if at := slices.IndexFunc(p.scanOrder[next:], func(s *scan) bool { return s.canFeed(p, n) }); at >= 0 {
		p.lastScan = p.scanOrder[next+at]
	} else {
		p.lastScan = &scan{node: n, owner: p, name: unique(n.Description.Name, func(name string) bool {
			return slices.ContainsFunc(p.scans, func(other *scan) bool { return other.name == name })
		})}
		p.scans, p.scanOrder = append(p.scans, p.lastScan), slices.Insert(p.scanOrder, next, p.lastScan)
	}
	p.lastScan.uses, p.meters[n] = append(p.lastScan.uses, n), p.meterFor(p.lastScan.node)
	p.streams = append(p.streams, p.lastScan)
	return p.lastScan
}

func (s *scan) canFeed(p *program, n *plan.Scan) bool {
	ours, theirs := s.node.Description, n.Description
	return ours.Name == theirs.Name && ours.Schema.Equal(theirs.Schema) && reflect.DeepEqual(s.node.Source, n.Source) &&
		s.owner.settings.TimeZone.String() == p.settings.TimeZone.String()
}

// fields returns those of the source that any use needs.
func (s *scan) fields() []int {
	fields := slices.Clone(s.node.Fields)
	for _, use := range s.uses {
		fields = append(fields, use.Fields...)
	}
	if s.allColumns {
		for field := range s.node.Description.Schema.NumFields() {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

// picks returns the places, among the scan's fields, of those of one use.
func (s *scan) picks(use *plan.Scan) []int {
	fields, picks := s.fields(), make([]int, len(use.Fields))
	for i, field := range use.Fields {
		picks[i] = slices.Index(fields, field)
	}
	return picks
}

// rowType returns the scan's fields as a struct.
func (s *scan) rowType() *types.Type {
	all := slices.Concat(s.node.Description.Schema.Fields(), s.node.Description.Hidden)
	var fields []types.Field
	for _, field := range s.fields() {
		fields = append(fields, types.Field{Name: all[field].Name, Type: sqlType(all[field].Type)})
	}
	return types.Struct(fields...)
}

// feed returns the flow of one of the scan's uses.
func (s *scan) feed(use *plan.Scan) flow {
	return func(ctx context.Context, lanes []lane) error {
		if len(s.uses) == 1 && !s.allColumns {
			return s.read(ctx, lanes)
		}
		columns, picking := s.picks(use), make([]lane, len(lanes))
		for i, l := range lanes {
			picking[i] = lane{turn: l.turn, emit: func(b arrowexec.Batch) error { return l.emit(b.Pick(columns)) }}
		}
		return s.meeting.attend(ctx, picking, len(s.uses), s.read)
	}
}

// A meeting runs one flow into the lanes of several goroutines, once they have all come.
type meeting struct {
	mu      sync.Mutex
	waiting *party
}

type party struct {
	guests [][]lane
	over   chan struct{}
	err    error // set before over is closed
}

func (m *meeting) attend(ctx context.Context, lanes []lane, expected int, in flow) error {
	p, isLast := m.arrive(lanes, expected)
	if isLast {
		defer close(p.over)
		p.err = guard(func() error { return in(ctx, fanOut(p.guests...)) })
		return p.err
	}
	select {
	case <-p.over:
	case <-ctx.Done():
		m.callOff(p, context.Cause(ctx))
		<-p.over // once the flow has begun, the lanes are in use until it ends
	}
	return p.err
}

func (m *meeting) arrive(lanes []lane, expected int) (p *party, isLast bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waiting == nil {
		m.waiting = &party{over: make(chan struct{})}
	}
	p = m.waiting
	p.guests = append(p.guests, lanes)
	if len(p.guests) == expected {
		m.waiting = nil
	}
	return p, m.waiting == nil
}

func (m *meeting) callOff(p *party, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waiting == p {
		m.waiting, p.err = nil, cause
		close(p.over)
	}
}

// fanOut returns lanes that lend each batch to every one of the given sets of lanes in turn.
func fanOut(sets ...[]lane) []lane {
	lanes := make([]lane, len(sets[0]))
	for i := range lanes {
		lanes[i].emit = func(b arrowexec.Batch) error {
			for _, set := range sets {
				if err := set[i].emit(b); err != nil {
					return err
				}
			}
			return nil
		}
		lanes[i].turn = func() func() {
			var ends []func()
			for _, set := range sets {
				ends = append(ends, set[i].begin())
			}
			return func() {
				for _, end := range ends {
					end()
				}
			}
		}
	}
	return lanes
}

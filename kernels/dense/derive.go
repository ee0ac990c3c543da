package dense

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/kernels"
)

// NewDerived returns an aggregate computed from the results of others over the
// same arguments, as an average is from a sum and a count.
func NewDerived(finish func(a *kernels.Arena, parts []arrow.Array) (arrow.Array, error), parts ...Accumulator) Accumulator {
	d := &derived{finish: finish, parts: parts}
	for _, part := range parts {
		d.Add(part)
	}
	return d
}

type derived struct {
	Stores
	parts  []Accumulator
	finish func(a *kernels.Arena, parts []arrow.Array) (arrow.Array, error)
}

func (d *derived) Update(a *kernels.Arena, ids []int32, args []arrow.Array) error {
	for _, part := range d.parts {
		if err := part.Update(a, ids, args); err != nil {
			return err
		}
	}
	return nil
}

func (d *derived) Result(a *kernels.Arena, ids []int32) (arrow.Array, error) {
	results := make([]arrow.Array, len(d.parts))
	for i, part := range d.parts {
		var err error
		if results[i], err = part.Result(a, ids); err != nil {
			return nil, err
		}
	}
	return d.finish(a, results)
}

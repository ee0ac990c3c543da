package stream

import (
	"context"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// arrange puts the columns of a target whose INSERT names some of them in the order of its table, so that they match by position.
func (o *Output) arrange(ctx context.Context, t *Target) error {
	how, table := t.Arrangement, types.Struct(t.Columns...)
	if how == (plan.Arrangement{}) {
		return nil
	}
	if t.Columns == nil {
		// The sink matches the names itself. What is left to do is to cast the values of a PARTITION clause to its types.
		how, table = plan.Arrangement{Static: how.Static}, SchemaOf(t.Plan)
	}
	description, err := t.Sink.Describe(ctx, table.Schema())
	if err == nil && t.Columns == nil && description.Schema != nil {
		table, err = types.FromSchema(description.Schema)
	}
	if err != nil {
		return err
	}
	t.Plan, t.Columns, err = how.Arrange(t.Plan, table.Fields, description.Generated, o.Settings.Settings, o.Position)
	t.Arrangement = plan.Arrangement{}
	return err
}

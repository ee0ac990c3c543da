package types

import "github.com/apache/arrow-go/v18/arrow"

// Of returns the SQL type of an Arrow type that the engine itself has made. It panics for a type that has none.
func Of(dt arrow.DataType) *Type {
	t, err := FromField(arrow.Field{Type: dt})
	if err != nil {
		panic(err)
	}
	return t
}

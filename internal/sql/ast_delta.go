package sql

// Restore is RESTORE TABLE. AsOf is the version or timestamp, as in a Table.
type Restore struct {
	At
	Table *Table
	AsOf  Option
}

// DescribeHistory lists a table's versions. Limit is negative if the statement has none.
type DescribeHistory struct {
	At
	Table *Table
	Limit int64
}

// DescribeDetail asks for a table's size, properties and protocol.
type DescribeDetail struct {
	At
	Table *Table
}

func (*Restore) isStatement()         {}
func (*DescribeHistory) isStatement() {}
func (*DescribeDetail) isStatement()  {}

// Package session turns SQL scripts and query trees into running queries. The Go API and the command are built on it.
//
// It has three parts, each of which uses only those before it:
//
//   - A Catalog is an immutable set of tables and views (catalog.go, table.go).
//   - A Session holds the current catalog and settings, and executes statements (statement.go). A declaration changes the
//     session. Any other statement becomes a QuerySpec, which is a Frame (a query tree, with the catalog and settings that
//     it was made under) and the sinks that take its rows. Starting a QuerySpec hands a job to package stream.
//   - A Pipeline is a whole script, with its streaming tables and materialized views, which are together called datasets.
//     Starting it analyzes the datasets into a dependency graph (graph.go), carries out any full refresh (refresh.go),
//     and schedules the queries (run.go, schedule.go, view.go).
//
// A Frame never sees later changes to its session. Executing a statement reads and writes no data: that happens only when
// its QuerySpec is started. A pipeline checks all of its datasets before it writes to any. Values that SQL has read from
// the environment are redacted from the errors, plans and notes that this package returns.
package session

package submit

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/sql"
)

// walk calls visit for each node of a query, with the names that WITH has defined around it.
func walk(node any, with []string, visit func(node any, with []string)) {
	if w, ok := node.(*sql.With); ok {
		for _, table := range w.Tables {
			walk(table, with, visit)
			with = append(slices.Clip(with), strings.ToLower(table.Name))
		}
		walk(w.Body, with, visit)
		return
	}
	visit(node, with)
	var parts func(v reflect.Value)
	parts = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Interface, reflect.Pointer:
			if !v.IsNil() {
				walk(v.Interface(), with, visit)
			}
		case reflect.Slice:
			for i := range v.Len() {
				parts(v.Index(i))
			}
		case reflect.Struct:
			for i := 0; v.Type().PkgPath() == syntaxPackage && i < v.NumField(); i++ {
				parts(v.Field(i))
			}
		}
	}
	parts(reflect.Indirect(reflect.ValueOf(node)))
}

var syntaxPackage = reflect.TypeFor[sql.Table]().PkgPath()

// query adds the steps that define the tables and views which a query reads, and returns the query in Spark's SQL.
func (t *translator) query(q sql.Query, words tokenList) (_ *query, streaming bool) {
	translated, outermost := &query{}, q
	for with, ok := outermost.(*sql.With); ok; with, ok = outermost.(*sql.With) {
		outermost = with.Body
	}
	walk(q, nil, func(node any, with []string) {
		switch node := node.(type) {
		case *sql.Table:
			if len(node.Name) > 1 || !slices.Contains(with, strings.ToLower(node.Name[0])) {
				streaming = t.reference(node, words) || streaming
			}
		case *sql.TableFunction:
			if strings.HasPrefix(strings.ToLower(node.Call.Name), "table_changes") {
				t.refuse(node.Pos(), node.Call.Name+" for a declared table", "declare the table with the options readChangeFeed and startingVersion")
			}
		case *sql.DistinctOn:
			if node == outermost {
				t.distinctOn(node, words, translated)
			} else {
				t.refuse(node.Pos(), "DISTINCT ON inside a larger query", "make this SELECT a temporary view of its own, which becomes dropDuplicates")
			}
		}
	})
	for _, word := range words {
		if word.instead == nil && t.env.isIn(word.Text) {
			t.warn(word.Position, "this value from the environment becomes part of a query, which Spark shows in its web UI and its errors")
		}
	}
	translated.SQL = words.text(t.env)
	return translated, streaming
}

// reference makes a name after FROM resolvable on Spark, and reports whether it is a stream.
func (t *translator) reference(name *sql.Table, words tokenList) (streaming bool) {
	if name.AsOf != nil {
		t.refuse(name.AsOf.Pos(), "AS OF on a table that is in no catalog", "declare the table with the option "+name.AsOf.Name)
		return false
	}
	r := t.relations[strings.ToLower(strings.Join(name.Name, "."))]
	if len(name.Name) == 2 {
		t.direct++
		r = &relation{table: sql.DirectTable(name.At, name.Name[0], name.Name[1])}
		r.table.Table.Name = fmt.Sprint("_files_", t.direct)
	}
	switch {
	case r == nil:
		t.fail(name.Pos(), "declare it with CREATE TABLE", "there is no table or view %q", strings.Join(name.Name, "."))
		return false
	case r.view != nil:
		return t.view(r)
	}
	spelt := quoteName(r.table.Table.Name)
	if name.Streaming {
		spelt = "global_temp." + spelt
	}
	at := words.at(name.Pos())
	words.replace(at, at+2*len(name.Name)-1, spelt)
	if read := (reading{r, name.Streaming}); !t.named[read] {
		t.named[read] = true
		t.add(step{Table: t.source(r.table, name.Streaming)})
	}
	return name.Streaming
}

// view defines a view for the current statement. Spark resolves a view as soon as
// it is defined, so this waits until the view is used.
func (t *translator) view(r *relation) (streaming bool) {
	if t.named[reading{relation: r}] {
		return r.streaming
	}
	t.named[reading{relation: r}] = true
	var q *query
	q, r.streaming = t.query(r.view.Query, slices.Clone(r.words[r.words.next(r.words.at(r.view.View.Pos())+1, "AS")+1:]))
	q.Names = r.columns
	t.add(step{View: quoteName(r.view.View.Name), Query: q})
	return r.streaming
}

// distinctOn takes the clause out of a query's SQL, and leaves it to dropDuplicates.
func (t *translator) distinctOn(distinct *sql.DistinctOn, words tokenList, into *query) {
	for _, key := range distinct.Keys {
		if ordinal, ok := key.(*sql.Ordinal); ok {
			into.DistinctOn = append(into.DistinctOn, ordinal.N)
		} else if name, ok := key.(*sql.Name); ok && len(name.Parts) == 1 {
			into.DistinctOn = append(into.DistinctOn, name.Parts[0])
		} else {
			t.refuse(key.Pos(), "a key of DISTINCT ON that is not a plain name", "select it under a name, and use that name as the key")
		}
	}
	from := words.at(distinct.Pos())
	to := words.next(from, ")") + 1
	into.WithinWatermark = distinct.WithinWatermark
	if into.WithinWatermark {
		to += 2
	}
	words.replace(from, to, "")
}

// afterInsert returns a statement without its INSERT INTO and table.
func afterInsert(insert *sql.Insert, words tokenList) tokenList {
	name := words.at(insert.Table.Pos())
	start := name - 2
	if words[name-1].Is("TABLE") {
		start--
	}
	if insert.Direct != nil {
		name += 2 // Skip the dot and the path.
	}
	switch {
	case start == 0:
		return words[name+1:]
	case words[name+1].Is("WITH"):
		// One WITH cannot follow another.
		words.replace(start, name+1, "SELECT * FROM (")
		return append(words, token{instead: new(")")})
	}
	words.replace(start, name+1, "")
	return words
}

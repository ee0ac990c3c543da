package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"testing"
)

// hidesStatement reports whether the header of an if does more than compute what its condition tests.
// It may declare variables that the condition uses, or assign the err that the condition checks.
func hidesStatement(statement *ast.IfStmt) bool {
	if statement.Init == nil {
		return false
	}
	assignment, ok := statement.Init.(*ast.AssignStmt)
	if !ok {
		return true
	}
	tested := map[string]bool{}
	for node := range ast.Preorder(statement.Cond) {
		if name, ok := node.(*ast.Ident); ok {
			tested[name.Name] = true
		}
	}
	for _, target := range assignment.Lhs {
		name, ok := target.(*ast.Ident)
		if ok && tested[name.Name] && (assignment.Tok == token.DEFINE || name.Name == "err") {
			return false
		}
	}
	return true
}

// hiddenStatements returns the places of the if headers of a file that hide a statement. A nil source is read from the file.
func hiddenStatements(t *testing.T, name string, source any) []token.Position {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	var places []token.Position
	for node := range ast.Preorder(file) {
		if statement, ok := node.(*ast.IfStmt); ok && hidesStatement(statement) {
			places = append(places, files.Position(statement.Pos()))
		}
	}
	return places
}

func TestIfHeadersHoldOnlyWhatTheyTest(t *testing.T) {
	for name := range imports(t) {
		for _, place := range hiddenStatements(t, path.Join(root, name), nil) {
			t.Errorf("%s:%d: move the statement out of the if header", name, place.Line)
		}
	}
}

func TestHiddenStatementsAreFound(t *testing.T) {
	for header, want := range map[string]int{
		"err := f(); err != nil":   0,
		"n, err = f(); err != nil": 0,
		"lap(); next == nil":       1,
		"n += 1; n > limit":        1,
		"n := f(); done":           1,
	} {
		found := hiddenStatements(t, "example.go", "package p; func _() { if "+header+" {} }")
		if len(found) != want {
			t.Errorf("if %s: found %d hidden statements, want %d", header, len(found), want)
		}
	}
}

package xmlrow

import (
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// Spark's answers are recorded in testdata/queries/xml.test.

func TestDocumentSurvivesInferenceDecodingAndPrinting(t *testing.T) {
	options := Defaults()
	options.Indent = ""
	for _, document := range []string{
		`<ROW id="&quot;&#xa;&lt;"><a>1</a><a>2</a><b k="true">x &amp; ]]&gt;</b><c><d>2024-02-29</d></c></ROW>`,
		`<ROW><a><b>1.5</b><b>2.5</b></a><a><b>3.5</b></a><a/></ROW>`,
	} {
		row, err := options.TypeOf(document)
		check.OK(t, err)
		rows := column.NewBuilder(columntest.Arena(t), row.Arrow(), 2)
		decoder := options.NewDecoder(row)
		if decoder.Decode([]byte(`<ROW><a>1</a><a><b>1</b><b>x</b></a></ROW>`), rows) == nil {
			t.Errorf("a value that does not fit %s is not reported", row)
		}
		if problem := decoder.Decode([]byte(document), rows); problem != nil {
			t.Fatal(problem.Cause)
		}
		printed, err := options.NewPrinter(rows.Finish(), row).Append(nil, 1)
		if err != nil || string(printed) != document+"\n" {
			t.Errorf("%s as %s is printed as %s (%v)", document, row, printed, err)
		}
	}
}

func TestDataCannotBecomeMarkup(t *testing.T) {
	row, err := types.Parse("struct<m: map<string, string>>")
	check.OK(t, err)
	for _, entry := range []string{`"key": "a><b", "value": "x"`, `"key": "_a=\"\" b", "value": "x"`, `"key": "a", "value": "\u0001"`} {
		rows := columntest.Parse(t, row.Arrow(), `[{"m": [{`+entry+`}]}]`)
		if printed, err := Defaults().NewPrinter(rows, row).Append(nil, 0); err == nil {
			t.Errorf("%s is printed as %s", entry, printed)
		}
	}
}

package console_test

import (
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/sinks/console"
)

func TestFormats(t *testing.T) {
	rows := arrowstream.NewSession(arrowstream.Options{BatchRows: 2}).SQL(`
		SELECT * FROM VALUES (1, 'say "hi", then leave the room', array(1)), (22, '世界\n\u001b', NULL), (NULL, '', array()) AS t(n, s, a)`)
	for sink, want := range map[console.Sink]string{
		{NumRows: 2}: `+---+--------------------+----+
|  n|                   s|   a|
+---+--------------------+----+
|  1|say "hi", then le...| [1]|
| 22|          世界\n\x1b|NULL|
+---+--------------------+----+
only showing the first 2 of 3 rows
`,
		{Format: "Csv"}: "n,s,a\n1,\"say \"\"hi\"\", then leave the room\",[1]\n22,\"世界\n\x1b\",\n,\"\",[]\n",
		{Format: console.JSONL}: `{"n":1,"s":"say \"hi\", then leave the room","a":[1]}
{"n":22,"s":"世界\n\u001B","a":null}
{"n":null,"s":"","a":[]}
`,
	} {
		var printed strings.Builder
		sink.Output = &printed
		if err := rows.Write(t.Context(), sink); err != nil || printed.String() != want {
			t.Errorf("got %v and\n%s\nwant\n%s", err, &printed, want)
		}
	}
}

func TestCSVKeepsFormulasAsText(t *testing.T) {
	rows := arrowstream.NewSession(arrowstream.Options{}).SQL(`
		SELECT s AS ` + "`=s`" + `, -1 AS n FROM VALUES ('=1+1'), ('@SUM(A1,2)'), ('-2+3'), ('+cmd'), ('\t=1'), ('-1.5'), ('a=b') AS t(s)`)
	const want = "'=s,n\n'=1+1,-1\n\"'@SUM(A1,2)\",-1\n'-2+3,-1\n'+cmd,-1\n'\t=1,-1\n-1.5,-1\na=b,-1\n"
	var printed strings.Builder
	if err := rows.Write(t.Context(), console.Sink{Output: &printed, Format: console.CSV}); err != nil || printed.String() != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &printed, want)
	}
}

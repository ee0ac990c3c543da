package arrowstream_test

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/console"
	"github.com/arrowstream/arrowstream/sources/memory"
	"github.com/arrowstream/arrowstream/sources/rate"
)

func Example() {
	ctx := context.Background()
	session := arrowstream.NewSession(arrowstream.Options{})
	query, err := session.ReadStream(rate.MicroBatch{RowsPerBatch: 1000}).
		GroupBy(fn.Col("value").Mod(2).As("parity")).
		Agg(fn.Sum(fn.Col("value")).As("total")).
		OrderBy(fn.Col("parity")).
		WriteStream(console.Sink{}).
		OutputMode(sinks.Complete).
		Trigger(arrowstream.Once()).
		Start(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := query.Await(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// Batch: 0
	// +------+------+
	// |parity| total|
	// +------+------+
	// |     0|249500|
	// |     1|250000|
	// +------+------+
}

func ExampleSession_SQL() {
	session := arrowstream.NewSession(arrowstream.Options{})
	squares := session.SQL("SELECT id, id * id AS square FROM range(5)").Where("id > 2")
	if err := squares.Write(context.Background(), console.Sink{Format: console.JSONL}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"id":3,"square":9}
	// {"id":4,"square":16}
}

func ExampleCollect() {
	type Total struct {
		Parity string
		Sum    int
	}
	session := arrowstream.NewSession(arrowstream.Options{})
	totals, err := arrowstream.Collect[Total](context.Background(),
		session.SQL("SELECT if(id % 2 = 0, 'even', 'odd') AS parity, sum(id) AS sum FROM range(10) GROUP BY 1 ORDER BY 1"))
	fmt.Println(totals, err)
	// Output: [{even 20} {odd 25}] <nil>
}

func ExampleRows() {
	ticks := arrowstream.NewSession(arrowstream.Options{}).ReadStream(rate.MicroBatch{RowsPerBatch: 2})
	for square, err := range arrowstream.Rows[int](context.Background(), ticks.SelectExpr("value * value")) {
		if err != nil || square > 10 {
			break // which also stops the query
		}
		fmt.Println(square)
	}
	// Output:
	// 0
	// 1
	// 4
	// 9
}

func ExampleSession_Register() {
	session := arrowstream.NewSession(arrowstream.Options{})
	longest := fn.Aggregator[string, int, int]{
		Add: func(length *int, word string) error {
			*length = max(*length, len(word))
			return nil
		},
		Merge:  func(length *int, other int) { *length = max(*length, other) },
		Result: func(length int) int { return length },
	}
	if err := session.Register(fn.Func1("unquote", strconv.Unquote), longest.Named("longest")); err != nil {
		log.Fatal(err)
	}
	lengths := session.SQL(`SELECT longest(unquote(word)) FROM VALUES ('"tea"'), ('"coffee"') AS t(word)`)
	fmt.Println(arrowstream.Collect[int](context.Background(), lengths))
	// Output: [6] <nil>
}

func ExampleMapGroupsWithState() {
	words := arrowstream.NewSession(arrowstream.Options{}).ReadStream(memory.Of("tea", "tea"))
	counts := arrowstream.MapGroupsWithState(words.GroupBy(fn.Col("value")), arrowstream.GroupStateOptions{},
		func(word string, rows []string, state *arrowstream.GroupState[int]) (string, error) {
			before, _ := state.Get()
			state.Update(before + len(rows))
			return fmt.Sprint(word, ": ", before+len(rows)), nil
		})
	for line, err := range arrowstream.Rows[string](context.Background(), counts) {
		fmt.Println(line, err)
		break
	}
	// Output: tea: 2 <nil>
}

func ExampleTransformWithState() {
	type Login struct{ User, Country string }
	type Habits struct {
		Countries arrowstream.MapState[string, bool]
	}
	session := arrowstream.NewSession(arrowstream.Options{})
	logins := session.ReadStream(memory.Of(Login{"ann", "FR"}, Login{"ann", "FR"}, Login{"ann", "NZ"}))
	surprises := arrowstream.TransformWithState(logins.GroupBy(fn.Col("User")), arrowstream.Processor[string, Login, Habits, Login]{
		TTL: map[string]time.Duration{"Countries": 90 * 24 * time.Hour},
		OnRows: func(_ string, logins []Login, habits *Habits, _ *arrowstream.Timers) (surprising []Login, _ error) {
			for _, login := range logins {
				if known, _ := habits.Countries.Get(login.Country); !known && habits.Countries.Len() > 0 {
					surprising = append(surprising, login)
				}
				habits.Countries.Set(login.Country, true)
			}
			return surprising, nil
		},
	})
	for login, err := range arrowstream.Rows[Login](context.Background(), surprises) {
		fmt.Println(login, err)
		break
	}
	// Output: {ann NZ} <nil>
}

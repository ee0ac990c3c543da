package xmltree

import (
	"math"
	"slices"
	"strings"
	"unicode/utf16"
)

// A function is one of XPath's core library.
type function struct {
	minArgs, maxArgs int
	apply            func(f focus, args []Value) Value
}

// nodeFunctions are those whose argument must be a set of nodes.
var nodeFunctions = []string{"count", "sum", "name", "local-name"}

var functions = map[string]function{
	"last":       {0, 0, func(f focus, _ []Value) Value { return numberValue(float64(f.size)) }},
	"position":   {0, 0, func(f focus, _ []Value) Value { return numberValue(float64(f.position)) }},
	"count":      {1, 1, func(_ focus, args []Value) Value { return numberValue(float64(len(args[0].Nodes))) }},
	"name":       ofFirstNode((*Node).Name),
	"local-name": ofFirstNode(func(n *Node) string { return n.Local }),

	"string":           {0, 1, func(_ focus, args []Value) Value { return stringValue(args[0].String()) }},
	"concat":           {2, maxTokens, concat},
	"starts-with":      ofTwoStrings(func(s, prefix string) Value { return booleanValue(strings.HasPrefix(s, prefix)) }),
	"contains":         ofTwoStrings(func(s, part string) Value { return booleanValue(strings.Contains(s, part)) }),
	"substring-before": ofTwoStrings(func(s, part string) Value { return stringValue(s[:max(strings.Index(s, part), 0)]) }),
	"substring-after": ofTwoStrings(func(s, part string) Value {
		_, after, _ := strings.Cut(s, part)
		return stringValue(after)
	}),
	"substring":     {2, 3, substring},
	"string-length": {0, 1, func(_ focus, args []Value) Value { return numberValue(float64(len(codeUnits(args[0])))) }},
	"normalize-space": {0, 1, func(_ focus, args []Value) Value {
		return stringValue(strings.Join(strings.FieldsFunc(args[0].String(), func(r rune) bool { return strings.ContainsRune(spaces, r) }), " "))
	}},
	"translate": {3, 3, translate},

	"boolean": {1, 1, func(_ focus, args []Value) Value { return booleanValue(args[0].Bool()) }},
	"not":     {1, 1, func(_ focus, args []Value) Value { return booleanValue(!args[0].Bool()) }},
	"true":    {0, 0, func(focus, []Value) Value { return booleanValue(true) }},
	"false":   {0, 0, func(focus, []Value) Value { return booleanValue(false) }},

	"number":  {0, 1, func(_ focus, args []Value) Value { return numberValue(args[0].Number()) }},
	"sum":     {1, 1, sum},
	"floor":   ofNumber(math.Floor),
	"ceiling": ofNumber(math.Ceil),
	"round":   ofNumber(round),
}

func ofFirstNode(name func(*Node) string) function {
	return function{0, 1, func(f focus, args []Value) Value {
		if len(args[0].Nodes) == 0 {
			return stringValue("")
		}
		return stringValue(name(&f.Nodes[args[0].Nodes[0]]))
	}}
}

func ofTwoStrings(apply func(s, t string) Value) function {
	return function{2, 2, func(_ focus, args []Value) Value { return apply(args[0].String(), args[1].String()) }}
}

func ofNumber(apply func(float64) float64) function {
	return function{1, 1, func(_ focus, args []Value) Value { return numberValue(apply(args[0].Number())) }}
}

func round(n float64) float64 { return math.Floor(n + 0.5) }

// codeUnits returns a string in UTF-16, by which Spark counts characters here.
func codeUnits(v Value) []uint16 { return utf16.Encode([]rune(v.String())) }

func concat(_ focus, args []Value) Value {
	var all strings.Builder
	for _, arg := range args {
		all.WriteString(arg.String())
	}
	return stringValue(all.String())
}

func substring(_ focus, args []Value) Value {
	first, end := round(args[1].Number()), math.Inf(1)
	if len(args) == 3 {
		end = first + round(args[2].Number())
	}
	var kept []uint16
	for i, unit := range codeUnits(args[0]) {
		if position := float64(i + 1); first <= position && position < end {
			kept = append(kept, unit)
		}
	}
	return stringValue(string(utf16.Decode(kept)))
}

func translate(_ focus, args []Value) Value {
	from, to := []rune(args[1].String()), []rune(args[2].String())
	return stringValue(strings.Map(func(r rune) rune {
		switch i := slices.Index(from, r); {
		case i < 0:
			return r
		case i < len(to):
			return to[i]
		}
		return -1
	}, args[0].String()))
}

func sum(_ focus, args []Value) Value {
	total := 0.0
	for _, atom := range args[0].atoms() {
		total += atom.Number()
	}
	return numberValue(total)
}

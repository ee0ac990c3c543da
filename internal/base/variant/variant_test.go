package variant

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	standard "github.com/apache/arrow-go/v18/parquet/variant"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// randomValue adds a value to b, and returns it as Go values. Some need the wider forms of counts and offsets.
func randomValue(b *Builder, random *rand.Rand, depth int) any {
	size := random.IntN(4)
	if depth == 1 && random.IntN(4) == 0 {
		size = 300
	}
	switch kind := random.IntN(6); {
	case kind == 0 && depth > 0:
		mark, elements := b.Begin(), []any{}
		for range size {
			b.Element()
			elements = append(elements, randomValue(b, random, depth-1))
		}
		b.EndArray(mark)
		return elements
	case kind <= 2 && depth > 0:
		mark, fields := b.Begin(), map[string]any{}
		for _, n := range random.Perm(size) {
			key := fmt.Sprint([]string{"k", "é"}[n%2], n)
			b.Key(key)
			fields[key] = randomValue(b, random, depth-1)
		}
		b.EndObject(mark)
		return fields
	case kind == 3:
		s := strings.Repeat("s", random.IntN(900))
		b.String([]byte(s))
		return s
	case kind == 4:
		n := (random.Int64N(1<<50) - 1<<49) >> random.IntN(50)
		b.Int(n)
		return float64(n)
	}
	b.Null()
	return nil
}

// decode reads a value that randomValue made. It reaches each part by its key or index.
func decode(v Value) any {
	switch v.Kind() {
	case Array:
		elements := []any{}
		for i := 0; v.Element(i).Exists(); i++ {
			elements = append(elements, decode(v.Element(i)))
		}
		return elements
	case Object:
		members, fields := v.Members(), map[string]any{}
		for i := range members.Len {
			fields[members.Key(i)] = decode(v.Field(members.Key(i)))
		}
		return fields
	case String:
		return string(v.Bytes())
	case Integer:
		return float64(v.Int())
	}
	return nil
}

// decodeStandard is decode for arrow-go's reader.
func decodeStandard(v standard.Value) any {
	switch value := v.Value().(type) {
	case standard.ArrayValue:
		elements := []any{}
		for element := range value.Values() {
			elements = append(elements, decodeStandard(element))
		}
		return elements
	case standard.ObjectValue:
		fields := map[string]any{}
		for key, field := range value.Values() {
			fields[key] = decodeStandard(field)
		}
		return fields
	case int8, int16, int32, int64:
		return float64(reflect.ValueOf(value).Int())
	default:
		return value
	}
}

func finish(t *testing.T, b *Builder) Value {
	t.Helper()
	out := column.NewBuilder(column.Heap(), types.Variant.Arrow(), 1)
	check.OK(t, b.Finish(out))
	return ColumnOf(out.Finish()).At(0)
}

func TestEncodingAgreesWithArrow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var b Builder
	for range 60 {
		want := randomValue(&b, random, 3)
		b.Value(finish(t, &b))
		v := finish(t, &b)
		check.OK(t, ValidateMetadata(v.metadata))
		check.OK(t, v.Validate())
		theirs, err := standard.New(v.metadata, v.data)
		check.OK(t, err)
		if seen := decodeStandard(theirs); !reflect.DeepEqual(seen, want) || !reflect.DeepEqual(decode(v), want) {
			t.Fatalf("arrow-go reads %.20v, and we %.20v, for %.20v", seen, decode(v), want)
		}
	}
}

func TestDamagedVariantIsRefusedOrSafeToRead(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var b Builder
	refused := 0
	for range 200 {
		randomValue(&b, random, 2)
		whole := finish(t, &b)
		for range 20 {
			parts := [][]byte{slices.Clone(whole.metadata), slices.Clone(whole.data)}
			damaged := &parts[random.IntN(2)]
			at := random.IntN(min(len(*damaged), 20))
			(*damaged)[at] = byte(random.IntN(256))
			if random.IntN(4) == 0 {
				*damaged = (*damaged)[:at]
			}
			v := New(slices.Clip(parts[0]), slices.Clip(parts[1]))
			if ValidateMetadata(v.metadata) != nil || v.Validate() != nil {
				refused++
				continue
			}
			b.Value(v)
			b.Reset()
		}
	}
	if refused < 1000 {
		t.Errorf("only %d of 4,000 were refused", refused)
	}
}

func TestSharedAndDeepPartsAreRefused(t *testing.T) {
	// Each array has two elements at the same offset, so these 200 bytes stand for a trillion values.
	shared := append(slices.Repeat([]byte{basicArray, 2, 0, 0, 0}, 40), idNull)
	deep := append(slices.Repeat([]byte{basicArray, 1, 0, 0}, MaxDepth+1), idNull)
	for _, data := range [][]byte{shared, deep} {
		if New([]byte{version, 0, 0}, data).Validate() == nil {
			t.Errorf("%.12x... is accepted", data)
		}
	}
}

package fn

// Struct makes a struct whose fields have the columns' names.
func Struct(fields ...Column) Column { return builtIn("struct", asArguments(fields)...) }

// Array makes an array.
func Array(elements ...any) Column { return builtIn("array", elements...) }

// Map makes a map of alternating keys and values.
func Map(keysAndValues ...any) Column { return builtIn("map", keysAndValues...) }

// Size counts an array's elements or a map's entries.
func Size(collection Column) Column { return builtIn("size", collection) }

// ElementAt is an array's element, counted from 1 or from the end if negative, or a map's value.
func ElementAt(collection Column, key any) Column { return builtIn("element_at", collection, key) }

// ArrayContains tests whether an element equals value.
func ArrayContains(array Column, value any) Column { return builtIn("array_contains", array, value) }

// ArrayDistinct removes repeated elements.
func ArrayDistinct(array Column) Column { return builtIn("array_distinct", array) }

// ArraySort puts the elements in ascending order, NULLs last.
func ArraySort(array Column) Column { return builtIn("array_sort", array) }

// ArrayJoin joins the elements that are not NULL into a string.
func ArrayJoin(array Column, separator string) Column { return builtIn("array_join", array, separator) }

// Slice takes length elements from start, which is counted from 1, or from the end if negative.
func Slice(array Column, start, length any) Column { return builtIn("slice", array, start, length) }

// Flatten concatenates the arrays in an array.
func Flatten(arrays Column) Column { return builtIn("flatten", arrays) }

// Sequence is the array of the integers or days from start to stop.
func Sequence(start, stop any) Column { return builtIn("sequence", start, stop) }

// MapKeys is a map's keys, as an array.
func MapKeys(m Column) Column { return builtIn("map_keys", m) }

// MapValues is a map's values, as an array.
func MapValues(m Column) Column { return builtIn("map_values", m) }

// Explode gives a row for each element of an array, or each entry of a map.
func Explode(collection Column) Column { return builtIn("explode", collection) }

// ExplodeOuter is like Explode, but gives a row of NULLs for a collection that is empty or NULL.
func ExplodeOuter(collection Column) Column { return builtIn("explode_outer", collection) }

// PosExplode is like Explode, but its first column is the position, counted from 0.
func PosExplode(collection Column) Column { return builtIn("posexplode", collection) }

// Inline gives a row for each struct in an array, with a column for each field.
func Inline(structs Column) Column { return builtIn("inline", structs) }

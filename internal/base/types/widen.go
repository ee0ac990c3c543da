package types

// WidensTo reports whether a file's column of type t can be read as type u without changing any value. It is false for nested
// types, whose parts the caller must match one by one.
func (t *Type) WidensTo(u *Type) bool {
	switch {
	case t.IsIntegral():
		return u.IsIntegral() && t.Kind <= u.Kind || t.Kind <= KindInt && u.Kind == KindDouble
	case t.Kind == KindDecimal:
		return u.Kind == KindDecimal && t.Scale <= u.Scale && t.Precision-t.Scale <= u.Precision-u.Scale
	}
	return t.Kind == u.Kind && !t.IsNested() || t.Kind == KindFloat && u.Kind == KindDouble || t.Kind == KindString && u.Kind == KindBinary
}

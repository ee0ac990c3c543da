package commitlog

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/sources"
)

// A Masking keeps the values of ${env:NAME} out of a checkpoint. Records are masked when they are written and unmasked when
// they are read, so the engine compares the same strings as it would without masking. If a variable's value has changed, the
// string stays masked and so equals no other. The zero Masking changes nothing.
type Masking struct {
	Secrets *secret.Set
	// Known holds the strings of the current query, nested in any slices, maps and structs. They let a masked string be
	// recognized even if its value now comes from elsewhere, such as another variable.
	Known any
}

// maskedFields are the struct fields whose strings may quote the query. Map keys may quote it too, and are always masked.
var maskedFields = []string{"Expr", "Except", "Sink", "Sources", "TimeZone", "Patterns"}

// numberedReading matches the suffix, such as "#2", that names the second or a later reading of a source. It is not masked.
var numberedReading = regexp.MustCompile(`#\d+$`)

func cutNumber(text string) (name, number string) {
	number = numberedReading.FindString(text)
	return strings.TrimSuffix(text, number), number
}

func (m Masking) maskText(text string) string {
	name, number := cutNumber(text)
	return m.Secrets.Mask(name) + number
}

// masked returns a copy of a Commit or of Offsets, as it is to be stored.
func masked[T any](m Masking, record T) T {
	if m.Secrets.IsEmpty() {
		return record
	}
	return rewriter{text: m.maskText, offset: m.sealOffset, column: m.hideName}.rewrite(reflect.ValueOf(record), false).Interface().(T)
}

// Unmask returns a copy of a commit in which every masked string that can be recognized has its original value.
func (m Masking) Unmask(commit *Commit) *Commit { return unmasked(m, commit) }

func unmasked[T any](m Masking, record T) T {
	if m.Known == nil {
		return record
	}
	originals := map[string]string{}
	rewriter{text: func(text string) string {
		if name, _ := cutNumber(text); !secret.IsMasked(name) {
			originals[secret.Digest(name)] = name
		}
		return text
	}}.rewrite(reflect.ValueOf(m.Known), true)
	unmask := func(text string) string {
		name, number := cutNumber(text)
		if !secret.IsMasked(name) {
			return text
		}
		if original, known := originals[secret.Digest(name)]; known {
			return original + number
		}
		return m.Secrets.Unmask(name) + number
	}
	open := func(source string, offset sources.Offset) sources.Offset { return openOffset(unmask(source), offset) }
	return rewriter{text: unmask, offset: open}.rewrite(reflect.ValueOf(record), false).Interface().(T)
}

// hideName removes secret values from a column name that was derived from an expression. The name is only displayed, and never
// compared.
func (m Masking) hideName(c Column) Column {
	hidden := m.Secrets.Hide(c.Expr)
	if hidden == c.Expr || strings.EqualFold(c.Name, c.Expr) {
		return c
	}
	if rest, isOfWords := strings.CutPrefix(c.Name, secret.Words(c.Expr)); isOfWords {
		c.Name = secret.Words(hidden) + rest
	} else {
		c.Name = m.Secrets.Hide(c.Name)
	}
	return c
}

// A sealedOffset replaces a position or a memo that contains a secret value, such as the name of a topic. The source needs it
// back intact, so it is encrypted and not masked. The key is derived from the source's name, which contains the same value.
type sealedOffset struct {
	Sealed []byte `json:"sealed"`
}

func cipherOf(source string) cipher.AEAD {
	key := sha256.Sum256([]byte("offsets of " + source))
	block, _ := aes.NewCipher(key[:])              // fails only for a key of another length
	aead, _ := cipher.NewGCMWithRandomNonce(block) // fails only for another cipher
	return aead
}

func (m Masking) sealOffset(source string, offset sources.Offset) sources.Offset {
	if m.maskText(source) == source {
		return offset
	}
	for _, part := range []*json.RawMessage{&offset.Position, &offset.Memo} {
		if m.Secrets.IsStringIn(*part) {
			*part, _ = json.Marshal(sealedOffset{cipherOf(source).Seal(nil, nil, *part, nil)}) // bytes always encode
		}
	}
	return offset
}

// openOffset decrypts an offset. It leaves the offset sealed if its source's name was not recognized.
func openOffset(source string, offset sources.Offset) sources.Offset {
	for _, part := range []*json.RawMessage{&offset.Position, &offset.Memo} {
		var sealed sealedOffset
		if json.Unmarshal(*part, &sealed) != nil || sealed.Sealed == nil {
			continue
		}
		if plain, err := cipherOf(source).Open(nil, nil, sealed.Sealed, nil); err == nil {
			*part = plain
		}
	}
	return offset
}

// withFolders adds to a batch's offsets the folders of notes that cannot be derived from the masked source names.
func (l *Log) withFolders(offsets Offsets) Offsets {
	offsets.Folders = nil
	for source := range offsets.Sources {
		stored := l.masking.maskText(source)
		if _, number := cutNumber(stored); number == "" || !secret.IsMasked(stored) {
			continue
		}
		if offsets.Folders == nil {
			offsets.Folders = map[string]string{}
		}
		offsets.Folders[source] = l.notesOf(source)
	}
	return offsets
}

// notesOf returns the folder of a source's notes.
func (l *Log) notesOf(source string) string {
	if l.Last != nil {
		return l.Last.notesOf(source)
	}
	return folderOfNotes(source)
}

func (o *Offsets) notesOf(source string) string {
	if folder, listed := o.Folders[source]; listed {
		return folder
	}
	return folderOfNotes(source)
}

// A rewriter makes a deep copy of a record, changing some of its parts. It uses reflection so that fields added later are not missed.
type rewriter struct {
	text func(string) string
	// offset and column may be nil. Both are called before any text in their arguments is changed.
	offset func(source string, offset sources.Offset) sources.Offset
	column func(Column) Column
}

// rewrite copies v. It changes strings if isText is set, and within a struct it changes those of the maskedFields.
func (w rewriter) rewrite(v reflect.Value, isText bool) reflect.Value {
	if v.IsZero() {
		return v
	}
	out := reflect.New(v.Type()).Elem()
	out.Set(v)
	switch v.Kind() {
	case reflect.String:
		if isText {
			out.SetString(w.text(v.String()))
		}
	case reflect.Interface:
		out.Set(w.rewrite(v.Elem(), isText))
	case reflect.Pointer:
		out.Set(reflect.New(v.Type().Elem()))
		out.Elem().Set(w.rewrite(v.Elem(), isText))
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			break
		}
		out.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		for i := range v.Len() {
			out.Index(i).Set(w.rewrite(v.Index(i), isText))
		}
	case reflect.Map:
		out.Set(reflect.MakeMap(v.Type()))
		for key, value := range v.Seq2() {
			if offset, isOffset := reflect.TypeAssert[sources.Offset](value); isOffset && w.offset != nil {
				value = reflect.ValueOf(w.offset(key.String(), offset))
			}
			out.SetMapIndex(w.rewrite(key, true), w.rewrite(value, isText))
		}
	case reflect.Struct:
		if column, isColumn := reflect.TypeAssert[Column](out); isColumn && w.column != nil {
			out.Set(reflect.ValueOf(w.column(column)))
		}
		for field, value := range out.Fields() {
			if field.IsExported() {
				value.Set(w.rewrite(value, slices.Contains(maskedFields, field.Name)))
			}
		}
	}
	return out
}

package functions

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/schemaregistry"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// JSON names its own fields, so reading it needs no registry. These functions only remove or add the registry's header.

func bindFromRegistryJSON(c *call) expr.Expr {
	c.coerce(0, types.Binary)
	failFast := c.failsFast(c.knownOptions(1, []string{"mode"}))
	return c.decodingCall(messageReader{
		format: "framed JSON", condition: "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION", result: types.String, failFast: failFast,
		appendBlank: (*column.Builder).AppendNull,
		newDecoder:  func() schemaregistry.Decoder { return appendUnframed },
	}, false, fmt.Sprint(failFast))
}

func appendUnframed(record []byte, rows *column.Builder) error {
	_, text, err := schemaregistry.Unframe(record)
	if err == nil {
		rows.AppendBytes(text)
	}
	return err
}

func bindToRegistryJSON(c *call) expr.Expr {
	c.coerce(0, types.String)
	schema, given := c.optionalString(1)
	subject := c.registrySubject(c.knownOptions(2, registryWriteOptions), schemaregistry.JSON)
	if subject.Client == nil {
		return c.refuse("INVALID_OPTIONS", "%s needs the options schemaRegistryAddress and subject", c.name)
	}
	c.requireName(subject)
	identity := fmt.Sprintf("%q %q %v %v", schema, subject.Name, subject.register, subject.Client)
	return c.encodingCall(identity, func() (*encoding, error) {
		var registered schemaregistry.Schema
		var err error
		if given {
			registered.ID, err = subject.ID(schema, subject.register)
		} else {
			registered, err = subject.Latest()
		}
		if err != nil {
			return nil, err
		}
		return &encoding{schemaregistry.Frame(registered.ID), copyText}, nil
	})
}

func copyText(values arrow.Array) func(buf []byte, row int) ([]byte, error) {
	texts := column.StringsOf(values)
	return func(buf []byte, row int) ([]byte, error) { return append(buf, texts.Bytes(row)...), nil }
}

package pg

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestNumericsHaveTheServersBinaryFormat(t *testing.T) {
	for _, c := range []struct {
		unscaled int64
		scale    int32
		want     string
	}{
		{1234567, 2, "0003 0001 0000 0002 0001 0929 1a2c"}, // 1 2345 . 6700
		{-5, 3, "0001 ffff 4000 0003 0032"},                // - . 0050
		{10000, 0, "0002 0001 0000 0000 0001 0000"},        // 1 0000
	} {
		n := decimal128.FromI64(c.unscaled)
		encoded := AppendNumeric(nil, n, c.scale)
		if got := hex.EncodeToString(encoded); got != strings.ReplaceAll(c.want, " ", "") {
			t.Errorf("%d with scale %d: got %s, want %s", c.unscaled, c.scale, got, c.want)
		}
		if back, ok := ReadNumeric(encoded, c.scale); !ok || back != n {
			t.Errorf("%d with scale %d came back as %v", c.unscaled, c.scale, back)
		}
	}
	if _, ok := ReadNumeric([]byte{0, 0, 0, 0, 0xC0, 0, 0, 0}, 0); ok {
		t.Error("NaN was read as a number")
	}
}

func TestTableNamesAreFoldedAndQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"Sales.Orders":          `"sales"."orders"`,
		`"My ""big"" table"`:    `"My ""big"" table"`,
		"ÉTAT":                  `"État"`,
		"orders; DROP TABLE x":  "",
		"a.b.c":                 "",
		strings.Repeat("x", 64): "",
	} {
		table, err := ParseTable(text)
		if (err != nil) != (want == "") || err == nil && table.SQL() != want {
			t.Errorf("%s: got %s, %v; want %s", text, table.SQL(), err, want)
		}
	}
}

func TestJDBCParametersAreTranslated(t *testing.T) {
	const address = "jdbc:postgresql://127.0.0.1:5433/shop?currentSchema=sales&ssl=true&sslmode=disable&tcpKeepAlive=true&user=url"
	server, err := Locate(address, "ann", "a b+c")
	check.OK(t, err)
	config := server.config
	if config.Port != 5433 || config.Database != "shop" || config.User != "ann" || config.Password != "a b+c" {
		t.Errorf("got port %d, database %q, user %q, password %q", config.Port, config.Database, config.User, config.Password)
	}
	if params := config.RuntimeParams; params["search_path"] != "sales" || params["tcpKeepAlive"]+params["ssl"] != "" {
		t.Errorf("the server would be sent %v", params)
	}
}

func TestBadURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	for address, want := range map[string]string{
		"mysql://ann:hunter2@127.0.0.1/shop":                    "a PostgreSQL database",
		"postgresql://127.0.0.1/shop&password=hunter2":          "malformed",
		"postgresql://ann:hunter2@127.0.0.1/shop?sslcrl=ca.crl": "parameter sslcrl",
	} {
		_, err := Locate(address, "", "")
		check.Error(t, err, want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}

func TestWhichErrorsAreTransient(t *testing.T) {
	for err, want := range map[error]bool{
		&pgconn.PgError{Code: "40P01"}:                 true,  // a deadlock
		&pgconn.PgError{Code: "53300"}:                 true,  // too many connections
		&pgconn.PgError{Code: "23505"}:                 false, // a duplicate key
		&pgconn.PgError{Code: "28P01"}:                 false, // a wrong password
		fmt.Errorf("reading: %w", io.ErrUnexpectedEOF): true,
		errors.New("anything else"):                    false,
	} {
		if IsTransient(err) != want {
			t.Errorf("%v: want %t", err, want)
		}
	}
}

// Package pg holds what the PostgreSQL source and sink share: connection URLs, names, errors, and the binary format of values.
//
// It accepts both libpq's and JDBC's URLs. No error repeats a password, and a
// parameter that protects the connection is never silently dropped.
package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
)

// A Server is the configuration for connecting to one database.
type Server struct{ config *pgconn.Config }

// Locate parses a URL in libpq's form or in JDBC's. A user or password that is not empty overrides the URL's. No
// error repeats any of the URL, since a malformed one may have its password anywhere.
func Locate(address, user, password string) (Server, error) {
	refuse := func(reason string) (Server, error) {
		return Server{}, options.Blame("url", fault.Invalid(fault.Position{}, "", "%s", reason).
			WithHint("write postgresql://host:5432/database or jdbc:postgresql://host:5432/database, and give user and password as options"))
	}
	address, isJDBC := strings.CutPrefix(address, "jdbc:")
	if !strings.HasPrefix(address, "postgresql://") && !strings.HasPrefix(address, "postgres://") {
		return refuse("the option url must give the address of a PostgreSQL database")
	}
	address, query, _ := strings.Cut(address, "?")
	if !isJDBC {
		query = strings.ReplaceAll(query, "+", "%2B") // only JDBC reads a plus as a space
	}
	params, err := url.ParseQuery(query)
	if err != nil {
		return refuse("the parameters of the url are malformed")
	}
	if isJDBC {
		translateJDBC(params)
	}
	if err := dropClientParams(params); err != nil {
		return Server{}, options.Blame("url", err)
	}
	for name, value := range map[string]string{"user": user, "password": password} {
		if value != "" {
			params.Set(name, value)
		}
	}
	if len(params) > 0 {
		address += "?" + strings.ReplaceAll(params.Encode(), "+", "%20")
	}
	config, err := pgconn.ParseConfig(address)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return Server{}, options.Blame("url", fault.Invalid(fault.Position{}, "", "the url names a file that cannot be read: %w", unread))
	}
	// A password that is not escaped, or follows the wrong separator, can end up in the other parts of the URL, which messages show.
	paramNames := strings.Join(slices.Collect(maps.Keys(params)), "")
	if err != nil || strings.Contains(config.Host+config.Database+paramNames, "@") || hasStrayPassword(config) {
		return refuse("the url is malformed, or one of its parameters is")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 30*time.Second)
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "arrowstream")
	return Server{config}, nil
}

func hasStrayPassword(config *pgconn.Config) bool {
	shown := slices.AppendSeq([]string{config.Host, config.Database, config.User}, maps.Values(config.RuntimeParams))
	return strings.Contains(strings.ToLower(strings.Join(shown, " ")), "password=")
}

// Name names something in the database. It leaves the host out, so that a query can follow a failover.
func (s Server) Name(what string) string {
	return "postgres[" + cmp.Or(s.config.Database, s.config.User) + "/" + what + "]"
}

// A Conn is a connection. One goroutine uses it at a time.
type Conn struct{ *pgconn.PgConn }

// Connect opens a connection.
func (s Server) Connect(ctx context.Context) (*Conn, error) {
	conn, err := pgconn.ConnectConfig(ctx, s.config)
	if err != nil {
		return nil, err
	}
	return &Conn{conn}, nil
}

// Close ends the connection, and with it any transaction. It may be called on nil.
func (c *Conn) Close() {
	if c != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = c.PgConn.Close(ctx) // the socket is closed in any case
	}
}

// Run carries out statements that take no arguments.
func (c *Conn) Run(ctx context.Context, statements ...string) error {
	return c.Exec(ctx, strings.Join(statements, "; ")).Close()
}

// Query returns the rows of one statement as text, in which NULL is empty.
func (c *Conn) Query(ctx context.Context, statement string, args ...any) ([][]string, error) {
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = fmt.Append([]byte{}, arg)
	}
	result := c.ExecParams(ctx, statement, params, nil, nil, nil).Read()
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, value := range row {
			rows[i] = append(rows[i], string(value))
		}
	}
	return rows, result.Err
}

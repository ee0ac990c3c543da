package avro_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/schemaregistry"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

type object = map[string]any

func serve(t *testing.T, answer func(r *http.Request) (int, object)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, body := answer(r)
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestIDsAndReferencesBelongToTheSubjectsContext(t *testing.T) {
	priceFirst := record(`'name': 'price', 'type': 'int'`, `'name': 'quantity', 'type': 'int'`)
	quantityFirst := record(`'name': 'quantity', 'type': 'int'`, `'name': 'price', 'type': 'int'`)
	references := []object{{"name": "R", "subject": "line", "version": 1}, {"name": "Other", "subject": "line", "version": 1}}
	entries := map[string]object{
		"/schemas/ids/1":                      {"schema": priceFirst},
		"/schemas/ids/1:.staging:sales":       {"schema": quantityFirst},
		"/schemas/ids/2:.staging:sales":       {"schema": `["R"]`, "references": references},
		"/schemas/ids/2sales":                 {"schema": `["R"]`, "references": references, "subject": ":.staging:sales"},
		"/subjects/line/versions/1":           {"schema": priceFirst},
		"/subjects/:.staging:line/versions/1": {"schema": quantityFirst},
	}
	address := serve(t, func(r *http.Request) (int, object) { return http.StatusOK, entries[r.URL.Path+r.FormValue("subject")] })
	read := func(data, subject string) string {
		return fmt.Sprintf("from_avro(X'%s', '%s', map('schemaRegistryAddress', '%s', 'subject', '%s'))", data, priceFirst, address, subject)
	}
	expectEach(t, [][2]string{
		{read("00000000010204", ""), `[{"price":1,"quantity":2}]`},
		{read("00000000010204", ":.staging:sales"), `[{"price":2,"quantity":1}]`},
		{read("0000000002000204", ":.staging:sales"), `[{"price":2,"quantity":1}]`},
		{read("0000000002000204", "sales"), `[{"price":2,"quantity":1}]`},
	})
}

func TestFramedBytesHaveNoLength(t *testing.T) {
	options := newRegistry(t, `"bytes"`).options(", 'subject', 'a/b'")
	expectEach(t, [][2]string{
		{"hex(from_avro(X'00000000010261ff', NULL, " + options + "))", `["0261FF"]`},
		{"hex(from_avro(X'0000000001', NULL, " + options + "))", `[""]`},
		{"hex(to_avro(X'0261ff', NULL, " + options + "))", `["00000000010261FF"]`},
		{"length(to_avro(binary(repeat('a', 200)), '\"bytes\"', " + options + "))", "[205]"},
	})
}

func TestOAuthTokensAreKeptAndRenewed(t *testing.T) {
	var issued, revoked, lifetime atomic.Int32
	issuer := serve(t, func(r *http.Request) (int, object) {
		id, secret, _ := r.BasicAuth()
		if id+":"+secret != "job:hunter2" || r.PostFormValue("grant_type") != "client_credentials" || r.PostFormValue("scope") != "read" {
			return http.StatusUnauthorized, object{"error": "invalid_client"}
		}
		return http.StatusOK, object{"access_token": fmt.Sprint("token", issued.Add(1)), "expires_in": lifetime.Load()}
	})
	address := serve(t, func(r *http.Request) (int, object) {
		sent := r.Header.Get("Authorization") + " " + r.Header.Get("target-sr-cluster") + " " + r.Header.Get("Confluent-Identity-Pool-Id")
		if sent != fmt.Sprintf("Bearer token%d lsrc-1 pool-1", issued.Load()) || issued.Load() == revoked.Load() {
			return http.StatusUnauthorized, nil
		}
		return http.StatusOK, object{"schema": `"int"`}
	})
	client, err := schemaregistry.New(http.DefaultClient, address, schemaregistry.Credentials{
		Issuer: issuer, ClientID: "job", ClientSecret: "hunter2", Scope: "read", LogicalCluster: "lsrc-1", IdentityPool: "pool-1",
	})
	check.OK(t, err)
	fetch := func(wantIssued int32) {
		t.Helper()
		_, err := schemaregistry.Subject{Client: client}.ByID(1)
		if err != nil || issued.Load() != wantIssued {
			t.Errorf("%d tokens were issued, want %d (%v)", issued.Load(), wantIssued, err)
		}
	}
	fetch(1) // it has expired at once
	lifetime.Store(24 * 3600)
	fetch(2)
	fetch(2)
	revoked.Store(2)
	fetch(3)

	read := `from_avro(X'000000000102', '"int"', map('schemaRegistryAddress', '` + address + `', 'mode', 'PERMISSIVE',
		'@issuer.endpoint.url', '` + issuer + `', '@client.id', 'job', '@client.secret', 'hunter2', '@scope', 'read',
		'@logical.cluster', 'lsrc-1', '@identity.pool.id', 'pool-1', '@credentials.source', 'OAUTHBEARER'))`
	read = strings.ReplaceAll(read, "@", "confluent.schema.registry.bearer.auth.")
	expectEach(t, [][2]string{
		{read, "[1]"},
		{strings.Replace(read, "'job'", "'other'", 1), "the issuer answered with status 401: invalid_client"},
		{strings.Replace(read, "'job'", "NULL", 1), "OAuth needs"},
		{strings.Replace(read, "pool-1", "pool-2", 1), "with status 401"},
	})
}

package pg

import (
	"net/url"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// pgconn sends each parameter that it does not know to the server as a setting, and the server refuses the connection if
// it has no such setting. So the parameters of other clients are translated or dropped here.

// jdbcNames holds libpq's names for the JDBC driver's parameters.
var jdbcNames = map[string]string{
	"ApplicationName": "application_name", "channelBinding": "channel_binding", "connectTimeout": "connect_timeout",
	"currentSchema": "search_path", "gssEncMode": "gssencmode", "kerberosServerName": "krbsrvname", "sslNegotiation": "sslnegotiation",
	"requireAuth": "require_auth",
}

// jdbcServerTypes holds the target_session_attrs for each targetServerType.
var jdbcServerTypes = map[string]string{
	"any": "any", "primary": "primary", "master": "primary", "secondary": "standby", "slave": "standby",
	"preferSecondary": "prefer-standby", "preferSlave": "prefer-standby", "preferPrimary": "any",
}

// jdbcTuning lists the parameters that only tune the JDBC driver.
var jdbcTuning = strings.Fields(`adaptiveFetch adaptiveFetchMaximum adaptiveFetchMinimum allowEncodingChanges assumeMinServerVersion
	autosave binaryTransfer binaryTransferDisable binaryTransferEnable cancelSignalTimeout charSet cleanupSavepoints
	databaseMetadataCacheFields databaseMetadataCacheFieldsMiB defaultRowFetchSize disableColumnSanitiser escapeSyntaxCallMode
	groupStartupParameters gssResponseTimeout gssUseDefaultCreds hideUnprivilegedObjects hostRecheckSeconds jaasApplicationName jaasLogin
	loadBalanceHosts logServerErrorDetail logUnclosedConnections loggerFile loggerLevel loginTimeout loglevel maxResultBuffer
	maxSendBufferSize preferQueryMode prepareThreshold preparedStatementCacheQueries preparedStatementCacheSizeMiB protocolVersion
	queryTimeout quoteReturningIdentifiers readOnlyMode receiveBufferSize reWriteBatchedInserts sendBufferSize socketTimeout
	sslResponseTimeout sspiServiceClass stringtype tcpKeepAlive tcpNoDelay unknownLength useSpnego`)

func translateJDBC(params url.Values) {
	rename := func(from, to, value string) {
		if params.Has(from) {
			params.Set(to, value)
		}
		params.Del(from)
	}
	// To JDBC, unlike libpq, ssl=true means that the certificate is checked, unless this factory is named.
	if params.Has("ssl") && params.Get("ssl") != "false" && !params.Has("sslmode") {
		params.Set("sslmode", "verify-full")
		if params.Get("sslfactory") == "org.postgresql.ssl.NonValidatingFactory" {
			params.Set("sslmode", "require")
		}
	}
	params.Del("ssl")
	if strings.HasPrefix(params.Get("sslfactory"), "org.postgresql.ssl.") {
		params.Del("sslfactory")
	}
	for from, to := range jdbcNames {
		rename(from, to, params.Get(from))
	}
	if attributes, known := jdbcServerTypes[params.Get("targetServerType")]; known {
		rename("targetServerType", "target_session_attrs", attributes)
	}
	if params.Get("readOnly") == "true" && params.Get("readOnlyMode") != "ignore" {
		params.Set("default_transaction_read_only", "on")
	}
	params.Del("readOnly")
	for _, name := range jdbcTuning {
		params.Del(name)
	}
}

// libpqTuning lists the parameters that only tune libpq. Go turns TCP keepalives on by itself.
var libpqTuning = strings.Fields(`fallback_application_name gssdelegation gsslib keepalives keepalives_count keepalives_idle
	keepalives_interval load_balance_hosts sslcompression tcp_user_timeout`)

// safeguards lists the parameters that pgconn lacks and that select the server or protect the connection. Each maps to the values
// that ask for no more than pgconn does anyway. Dropping any other value would weaken the connection.
var safeguards = map[string][]string{
	"gssencmode":               {"disable", "allow", "prefer"},
	"ssl_min_protocol_version": {"TLSv1", "TLSv1.1", "TLSv1.2"},
	"ssl_max_protocol_version": {"TLSv1.3"},
	"hostaddr":                 nil,
	"requirepeer":              nil,
	"socketFactory":            nil,
	"sslcrl":                   nil,
	"sslcrldir":                nil,
	"sslfactory":               nil,
	"sslhostnameverifier":      nil,
}

// dropClientParams removes what neither pgconn nor the server knows, or refuses it if that would be unsafe.
func dropClientParams(params url.Values) *fault.Error {
	if params.Has("fallback_application_name") && !params.Has("application_name") {
		params["application_name"] = params["fallback_application_name"]
	}
	if (params.Get("requiressl") == "1" || params.Get("ssl") == "true") && !params.Has("sslmode") {
		params.Set("sslmode", "require")
	}
	for _, name := range slices.Concat(libpqTuning, []string{"requiressl", "ssl"}) {
		params.Del(name)
	}
	for name, harmless := range safeguards {
		if value := params.Get(name); value != "" && !slices.Contains(harmless, value) {
			return fault.Invalid(fault.Position{}, "", "the url's parameter %s asks for what this client cannot do", name).
				WithHint("leave it out, name the server as the url's host, and protect the connection with sslmode=verify-full")
		}
		params.Del(name)
	}
	return nil
}

#include "perfctl/serve/gateway.h"

#include <curl/curl.h>
#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>

#include "perfctl/output/document.h"
#include "perfctl/output/show.h"
#include "perfctl/serve/admit.h"
#include "protocol.h"

#define CONNECTIONS_MAX 256U
#define IDLE_TIMEOUT_S 30U
#define JSON_FLAGS (JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)

/* The gateway's own error code, for when perfd does not answer. */
#define ERROR_UNAVAILABLE "unavailable"

#define NOTES_HEADER "Perfd-Notes"

static const char *const headers[][2] = {
	{ "Allow", "GET, HEAD" },
	{ "Cache-Control", "no-store" },
	{ "Content-Security-Policy",
	  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
	  "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" },
	{ "Cross-Origin-Resource-Policy", "same-origin" },
	{ "Referrer-Policy", "no-referrer" },
	{ "X-Content-Type-Options", "nosniff" },
};

DEFINE_CLEANUP(struct MHD_Response *, MHD_destroy_response)
DEFINE_CLEANUP(char *, MHD_free)
DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

bool exchange_respond(struct exchange *exchange, unsigned status, const char *content_type,
		      const void *body, size_t size)
{
	CLEANUP(MHD_destroy_responsep)
	struct MHD_Response *response =
		MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);

	if (!response || !MHD_add_response_header(response, "Content-Type", content_type))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		if (!MHD_add_response_header(response, headers[i][0], headers[i][1]))
			return false;
	if (exchange->notes && *exchange->notes)
		MHD_add_response_header(response, NOTES_HEADER, exchange->notes);
	if (status == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
	return MHD_queue_response(exchange->connection, status, response);
}

bool exchange_respond_json(struct exchange *exchange, unsigned status, json_object *body)
{
	const char *text = body ? json_object_to_json_string_ext(body, JSON_FLAGS) : NULL;

	return text && exchange_respond(exchange, status, "application/json", text, strlen(text));
}

bool exchange_refuse(struct exchange *exchange, unsigned status, const char *code,
		     const char *message)
{
	CLEANUP(json_object_putp) json_object *body = json_object_new_object();
	json_object *error = document_add(body, "error", json_object_new_object());

	document_add_text(error, "code", code);
	document_add_text(error, "message", message);
	return exchange_respond_json(exchange, status, body);
}

static bool pass_on_response(struct exchange *exchange)
{
	const struct response *response = client_response(exchange->client);

	return exchange_respond(exchange, response->status, response->content_type, response->body,
				response->size);
}

bool exchange_call_failed(struct exchange *exchange)
{
	const struct response *response = client_response(exchange->client);
	bool is_private = response->is_lost && exchange->invocation->private_daemon;

	if (response->status >= MHD_HTTP_BAD_REQUEST)
		return pass_on_response(exchange);
	return exchange_refuse(exchange, MHD_HTTP_BAD_GATEWAY, ERROR_UNAVAILABLE,
			       is_private ? "the perfd that read the files has ended"
					  : response->error);
}

const char *exchange_parameter(const struct exchange *exchange, const char *name)
{
	return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool gateway_sees_only_own(struct client *client)
{
	const struct call call = {
		.path = PERFD_PATH_CALLS,
		.query = { { "uid", "all" }, { "until", "1" } },
	};

	return client_call(client, &call, NULL) < 0 &&
	       streq(client_response(client)->code, PERFD_ERROR_FORBIDDEN);
}

struct parameters {
	struct call *call;
	size_t n;
	bool bad;
};

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
				     size_t name_size, const char *value, size_t value_size)
{
	struct parameters *parameters = context;

	value = value ?: "";
	if (parameters->n == CALL_PARAMETERS_MAX || strlen(name) != name_size ||
	    strlen(value) != value_size)
		parameters->bad = true;
	else
		parameters->call->query[parameters->n++] = (struct call_parameter){ name, value };
	return MHD_YES;
}

/*
 * Sets `owner` to false and `exe` to null in each process within @object, as perfd does for other
 * users.
 */
static bool hide_owner_fields(json_object *object)
{
	static const char *const lists[] = { "processes", "programs" };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		for (size_t j = 0; j < field_length(object, lists[i]); j++)
			if (!hide_owner_fields(field_item(object, lists[i], j)))
				return false;
	return !field_get(object, "owner") ||
	       (json_object_set_boolean(field_get(object, "owner"), false) &&
		json_object_object_add(object, "exe", NULL) == 0);
}

static bool forward(struct exchange *exchange)
{
	const char *path = exchange->call.path;
	bool is_blanked = exchange->gateway->anonymous && !streq(path, PERFD_PATH_METRICS) &&
			  !streq(path, PERFD_PATH_PPROF);
	CLEANUP(json_object_putp) json_object *reply = NULL;

	if (client_call(exchange->client, &exchange->call, is_blanked ? &reply : NULL) < 0)
		return exchange_call_failed(exchange);
	if (is_blanked)
		return hide_owner_fields(reply) &&
		       exchange_respond_json(exchange, MHD_HTTP_OK, reply);
	return pass_on_response(exchange);
}

/* `go tool pprof` sets no header, but sends the password that a URL has. */
static bool has_pprof_token(const struct exchange *exchange)
{
	const char *token = exchange->gateway->pprof_token;
	CLEANUP(MHD_freep) char *password = NULL;
	CLEANUP(MHD_freep)
	char *user = MHD_basic_auth_get_username_password(exchange->connection, &password);

	if (user && password)
		return admit_secret(password, token);
	return admit_bearer(MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND,
							MHD_HTTP_HEADER_AUTHORIZATION),
			    token);
}

static bool answer_pprof(struct exchange *exchange)
{
	if (!exchange->gateway->pprof_token)
		return exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, PERFD_ERROR_NOT_FOUND,
				       "profiles name code, and are served only by 'perfctl proxy "
				       "--pprof-token-file FILE'");
	if (!has_pprof_token(exchange))
		return exchange_refuse(exchange, MHD_HTTP_UNAUTHORIZED, PERFD_ERROR_FORBIDDEN,
				       "send the token, as a bearer token or as a password");
	exchange->call.path = PERFD_PATH_PPROF;
	exchange->call.timeout_s += PERFD_WINDOW_MAX_S;
	return forward(exchange);
}

static bool dispatch(struct exchange *exchange, const char *path)
{
	const struct gateway *gateway = exchange->gateway;

	for (const struct asset *asset = gateway->assets; asset && asset->path; asset++)
		if (streq(path, asset->path))
			return exchange_respond(exchange, MHD_HTTP_OK, asset->content_type,
						asset->text, strlen(asset->text));
	for (const struct gateway_action *action = gateway->actions; action && action->path;
	     action++)
		if (streq(path, action->path))
			return action->answer(exchange);
	if (streq(path, PERFD_PATH_PPROF))
		return answer_pprof(exchange);

	exchange->call.path = admit_path(path, gateway->routes, exchange->id);
	if (!exchange->call.path)
		return exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, PERFD_ERROR_NOT_FOUND,
				       "that path is not served here");
	exchange->call.id = exchange->id;
	return forward(exchange);
}

static bool answer(struct exchange *exchange, const char *path)
{
	const struct gateway *gateway = exchange->gateway;
	struct MHD_Connection *connection = exchange->connection;
	struct parameters parameters = { .call = &exchange->call };
	CLEANUP(client_freep) struct client *client = NULL;

	if (!admit_host(MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host"),
			gateway->hosts))
		return exchange_refuse(
			exchange, MHD_HTTP_FORBIDDEN, PERFD_ERROR_FORBIDDEN,
			gateway->token ? "use localhost or 127.0.0.1 as the host"
				       : "use an IP address, or a name given to --allow-host");
	if (gateway->token)
		path = admit_token(path, gateway->token);
	if (!path || !*path)
		return exchange_refuse(
			exchange, MHD_HTTP_FORBIDDEN, PERFD_ERROR_FORBIDDEN,
			"open the whole address that 'perfctl web' printed, last slash included");

	MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add_parameter, &parameters);
	if (parameters.bad)
		return exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, PERFD_ERROR_BAD_REQUEST,
				       "there are too many parameters, or one holds a NUL");
	if (client_new(exchange->invocation->socket, &client) < 0)
		return false;
	exchange->client = client;
	exchange->call.timeout_s = gateway->timeout_s;
	return dispatch(exchange, path);
}

static enum MHD_Result on_request(void *blank, struct MHD_Connection *connection, const char *path,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_size, void **state)
{
	struct exchange exchange = *(struct exchange *)blank;

	exchange.connection = connection;
	if (!streq(method, "GET") && !streq(method, "HEAD"))
		return exchange_refuse(&exchange, MHD_HTTP_METHOD_NOT_ALLOWED, PERFD_ERROR_METHOD,
				       "only GET is served here");
	/* libmicrohttpd closes the connection if its first call for a request responds. */
	if (!EXCHANGE(*state, connection))
		return MHD_YES;
	return *upload_size == 0 && answer(&exchange, path) ? MHD_YES : MHD_NO;
}

/* Returns a listening socket, or complains and returns -1. */
static int listen_on(const char *host, const char *port)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	CLEANUP(freeaddrinfop) struct addrinfo *address = NULL;
	CLEANUP(closep) int fd = -1;
	int r = getaddrinfo(host, port, &hints, &address);

	if (r == 0)
		fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0) {
		cli_note("cannot listen on %s port %s: %s", host, port,
			 r ? gai_strerror(r) : strerror(errno));
		return -1;
	}
	return TAKE_FD(fd);
}

static int print_url(int fd, const char *token, bool json)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST], port[NI_MAXSERV];
	bool v6;

	if (getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
	    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return cli_fail("cannot learn the listening address");
	v6 = address.ss_family == AF_INET6;
	printf("%shttp://%s%s%s:%s/%s%s%s\n", json ? "{\"url\":\"" : "", v6 ? "[" : "", host,
	       v6 ? "]" : "", port, token ?: "", token ? "/" : "", json ? "\"}" : "");
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int gateway_run(const struct gateway *gateway, struct invocation *invocation, const char *host,
		const char *port)
{
	struct exchange blank = { gateway, invocation };
	struct MHD_Daemon *daemon;
	uint64_t port_number;
	sigset_t signals;
	int fd, status;

	if (parse_number(port, 0, UINT16_MAX, &port_number) < 0)
		return cli_usage(invocation, "'%s' is not a port", port);
	fd = listen_on(host, port);
	if (fd < 0)
		return EXIT_FAILURE;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL); /* If it came ignored, errand_run() would get no exit status. */

	/* curl_easy_init() would do this, perhaps on two threads at once. */
	curl_global_init(CURL_GLOBAL_DEFAULT);
	daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION, 0,
				  NULL, NULL, on_request, &blank, MHD_OPTION_LISTEN_SOCKET, fd,
				  MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
				  MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);
	if (!daemon)
		return cli_fail("cannot start the HTTP server");
	status = print_url(fd, gateway->token, invocation->json);
	if (status == EXIT_SUCCESS)
		sigwait(&signals, &(int){ 0 });

	/* MHD_stop_daemon() would wait for running queries. Children get PR_SET_PDEATHSIG. */
	_exit(status);
}

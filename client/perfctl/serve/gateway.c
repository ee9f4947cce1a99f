#include "perfctl/serve/gateway.h"

#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>

#include "perfctl/serve/admit.h"
#include "perfctl/output/show.h"
#include "protocol.h"

#define CONNECTIONS_MAX 256U
#define IDLE_TIMEOUT_S 30U
#define CALL_TIMEOUT_S 8
#define JSON_FLAGS (JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)

/* The gateway's own error code, for when perfd does not answer. */
#define ERROR_UNAVAILABLE "unavailable"

struct server {
	const struct gateway *gateway;
	struct client *client; /* Used by libmicrohttpd's one thread alone. */
};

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
DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status,
			       const char *content_type, const char *text)
{
	CLEANUP(MHD_destroy_responsep) struct MHD_Response *response = NULL;

	if (text)
		response = MHD_create_response_from_buffer(strlen(text), (void *)text,
							   MHD_RESPMEM_MUST_COPY);
	if (!response || !MHD_add_response_header(response, "Content-Type", content_type))
		return MHD_NO;
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		if (!MHD_add_response_header(response, headers[i][0], headers[i][1]))
			return MHD_NO;
	return MHD_queue_response(connection, status, response);
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *code,
			      const char *message)
{
	CLEANUP(freep) char *safe = strdup(message);
	CLEANUP(json_object_putp)
	json_object *string = safe ? json_object_new_string(safe_text(safe)) : NULL;
	CLEANUP(freep)
	char *body = show_text("{\"error\":{\"code\":\"%s\",\"message\":%s}}\n", code,
			       json_object_to_json_string_ext(string, JSON_FLAGS) ?: "null");

	return respond(connection, status, "application/json", body);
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

/* Makes a process read as it does to someone who does not own it. */
static bool disown(json_object *process)
{
	return !field_get(process, "owner") ||
	       (json_object_set_boolean(field_get(process, "owner"), false) &&
		json_object_object_add(process, "exe", NULL) == 0);
}

static enum MHD_Result respond_disowned(struct MHD_Connection *connection,
					const struct response *response)
{
	CLEANUP(json_object_putp) json_object *reply = json_tokener_parse(response->body);

	if (!reply || !disown(reply))
		return MHD_NO;
	for (size_t i = 0; i < field_length(reply, "processes"); i++)
		if (!disown(field_item(reply, "processes", i)))
			return MHD_NO;
	return respond(connection, response->status, response->content_type,
		       json_object_to_json_string_ext(reply, JSON_FLAGS));
}

static enum MHD_Result forward(struct server *server, struct MHD_Connection *connection,
			       const char *route, const char *id)
{
	const struct response *response = client_response(server->client);
	struct call call = { .path = route, .id = id, .timeout_s = CALL_TIMEOUT_S };
	struct parameters parameters = { .call = &call };
	int r;

	MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add_parameter, &parameters);
	if (parameters.bad)
		return refuse(connection, MHD_HTTP_BAD_REQUEST, PERFD_ERROR_BAD_REQUEST,
			      "there are too many parameters, or one holds a NUL");

	r = client_call(server->client, &call, NULL);
	if (r < 0 && r != -EREMOTEIO)
		return refuse(connection, MHD_HTTP_BAD_GATEWAY, ERROR_UNAVAILABLE, response->error);
	if (server->gateway->anonymous && !streq(route, PERFD_PATH_METRICS))
		return respond_disowned(connection, response);
	return respond(connection, response->status, response->content_type, response->body);
}

static enum MHD_Result answer(struct server *server, struct MHD_Connection *connection,
			      const char *path)
{
	const struct gateway *gateway = server->gateway;
	const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
	char id[ADMIT_ID_SIZE];
	const char *route;

	if (!admit_host(host, gateway->hosts))
		return refuse(connection, MHD_HTTP_FORBIDDEN, PERFD_ERROR_FORBIDDEN,
			      gateway->token
				      ? "use localhost or 127.0.0.1 as the host"
				      : "use an IP address, or a name given to --allow-host");
	if (gateway->token)
		path = admit_token(path, gateway->token);
	if (!path || !*path)
		return refuse(
			connection, MHD_HTTP_FORBIDDEN, PERFD_ERROR_FORBIDDEN,
			"open the whole address that 'perfctl web' printed, last slash included");

	for (const struct gateway_asset *asset = gateway->assets; asset && asset->path; asset++)
		if (streq(path, asset->path))
			return respond(connection, MHD_HTTP_OK, asset->content_type, asset->text);
	route = admit_path(path, gateway->routes, id);
	if (!route)
		return refuse(connection, MHD_HTTP_NOT_FOUND, PERFD_ERROR_NOT_FOUND,
			      "that path is not served here");
	return forward(server, connection, route, id);
}

static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_size, void **state)
{
	if (!streq(method, "GET") && !streq(method, "HEAD"))
		return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, PERFD_ERROR_METHOD,
			      "only GET is served here");
	/* An answer from the first call would close the connection. */
	if (!EXCHANGE(*state, connection))
		return MHD_YES;
	return *upload_size ? MHD_NO : answer(server, connection, path);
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
	struct server server = { gateway, invocation->client };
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

	daemon = MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
				  on_request, &server, MHD_OPTION_LISTEN_SOCKET, fd,
				  MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
				  MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);
	if (!daemon)
		return cli_fail("cannot start the HTTP server");
	status = print_url(fd, gateway->token, invocation->json);
	if (status == EXIT_SUCCESS)
		sigwait(&signals, &(int){ 0 });
	MHD_stop_daemon(daemon);
	return status;
}

#include "api/server.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <sys/mman.h>

#include "api/clients.h"
#include "api/routes.h"
#include "protocol.h"

#define IDLE_TIMEOUT_S 30
#define CONNECTION_BYTES (32 << 10)
#define RECHECK_NS (20 * NS_PER_MS)

/* Many slow queries in one turn of the loop must not keep the rings from being read. */
#define BATCH_OVERDUE_NS (150 * NS_PER_MS)

/* Replies this small are always sent, since the limit on clients bounds them. */
#define SMALL_REPLY_BYTES (64 << 10)

/* A request with its HTTP connection, and what it has taken from the caps. */
struct exchange {
	struct request request;
	struct server *server;
	struct MHD_Connection *connection;
	bool answered;		 /* The request has its reply, or has failed. */
	sd_event_source *hangup; /* While it waits. */
	bool is_abandoned;
	uint64_t n_body_bytes;
	uint64_t n_reply_bytes;
	struct exchange *prev, *next; /* In the server's `waiting`. */
};

struct server {
	struct pipeline *pipeline;
	struct pipeline *base_pipeline;
	struct MHD_Daemon *http;
	struct clients clients;
	sd_event_source *io;
	sd_event_source *timer;
	sd_event_source *post;
	struct exchange *waiting;
	struct request *running;
};

static struct cap *cap_of(const struct exchange *exchange, enum cap_id id)
{
	return &exchange->server->pipeline->caps[id];
}

static int connection_fd(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* A connection's context is its user's id plus 1, or NULL if it could not be counted. */
static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
			  enum MHD_ConnectionNotificationCode event)
{
	struct server *server = context;
	struct ucred peer;

	if (event == MHD_CONNECTION_NOTIFY_CLOSED && *slot)
		clients_leave(&server->clients, (uintptr_t)*slot - 1);
	else if (event == MHD_CONNECTION_NOTIFY_STARTED &&
		 socket_peer(connection_fd(connection), &peer) == 0 &&
		 clients_enter(&server->clients, peer.uid) == 0)
		*slot = (void *)((uintptr_t)peer.uid + 1);
}

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *key,
				      const char *value)
{
	struct request *request = context;

	/* No route takes this many, so check_parameters() will refuse one of those before. */
	if (request->n_parameters == REQUEST_PARAMETERS_MAX)
		return MHD_NO;
	if (*key) {
		request->parameters[request->n_parameters].key = key;
		request->parameters[request->n_parameters++].value = value ?: "";
	}
	return MHD_YES;
}

static int refuse_body(struct exchange *exchange)
{
	struct cap *cap = cap_of(exchange, CAP_REQUEST_BYTES);

	cap->reached++;
	return request_fail(&exchange->request, 413, PERFD_ERROR_TOO_LARGE,
			    "the bodies of requests may take %" PRIu64
			    " bytes together (request_bytes), and %" PRIu64 " are left for you",
			    cap->limit,
			    exchange->n_body_bytes +
				    cap_room_for(cap, exchange->request.caller.uid));
}

static int check_announced_body(struct exchange *exchange)
{
	const struct cap *cap = cap_of(exchange, CAP_REQUEST_BYTES);
	const char *length = MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND,
							 MHD_HTTP_HEADER_CONTENT_LENGTH);
	uint64_t size;

	if (length &&
	    parse_number(length, 0, cap_room_for(cap, exchange->request.caller.uid), &size) < 0)
		return refuse_body(exchange);
	return 0;
}

static bool has_body(struct MHD_Connection *connection)
{
	const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
							 MHD_HTTP_HEADER_CONTENT_LENGTH);

	return (length && !streq(length, "0")) ||
	       MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
					   MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

static struct exchange *exchange_new(struct server *server, struct MHD_Connection *connection,
				     const char *method, const char *path)
{
	struct exchange *exchange = malloc(sizeof(*exchange));
	gid_t admin_gid = server->pipeline->admin_gid;
	struct ucred caller;

	if (!exchange || socket_peer(connection_fd(connection), &caller) < 0) {
		free(exchange);
		return NULL;
	}
	*exchange = (struct exchange){
		.server = server,
		.connection = connection,
		.request = {
			.pipeline = server->pipeline,
			.base_pipeline = server->base_pipeline,
			.running = &server->running,
			.caller = caller,
			.is_admin = admin_gid != GID_NONE &&
				    (caller.gid == admin_gid ||
				     socket_peer_is_in_group(connection_fd(connection), admin_gid)),
			.method = method,
			.path = path,
			.arrived_ns = now_ns(CLOCK_MONOTONIC),
			.body_fd = -1,
		},
	};
	MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, take_parameter,
				  &exchange->request);

	pipeline_catch_up(server->pipeline, BATCH_OVERDUE_NS);
	exchange->answered =
		(route_admit(&exchange->request) ?: check_announced_body(exchange)) < 0;
	return exchange;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **slot,
			 enum MHD_RequestTerminationCode why)
{
	struct exchange *exchange = TAKE(*slot);
	uid_t uid;

	if (!exchange)
		return;
	uid = exchange->request.caller.uid;
	cap_refund(cap_of(exchange, CAP_REQUEST_BYTES), uid, exchange->n_body_bytes);
	cap_refund(cap_of(exchange, CAP_REPLY_BYTES), uid, exchange->n_reply_bytes);
	request_deinit(&exchange->request);
	free(exchange);
}

static int take_body(struct exchange *exchange, const char *data, size_t size)
{
	struct cap *cap = cap_of(exchange, CAP_REQUEST_BYTES);
	struct request *request = &exchange->request;

	if (!route_takes_body(request))
		return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
				    "this request takes no body");
	if (size > cap_room_for(cap, request->caller.uid))
		return refuse_body(exchange);
	cap_charge(cap, request->caller.uid, size);
	exchange->n_body_bytes += size;

	if (request->body_fd < 0)
		request->body_fd = memfd_create("perfd-request", MFD_CLOEXEC);
	if (request->body_fd < 0 || write(request->body_fd, data, size) != (ssize_t)size)
		return request_fail(request, 503, PERFD_ERROR_BUSY, "cannot hold the body: %m");
	request->body_size += size;
	return 0;
}

static int finish_reply(struct exchange *exchange, char **ret_text, size_t *ret_size)
{
	struct request *request = &exchange->request;
	int r = reply_finish(&request->reply, ret_text, ret_size);

	if (r == 0 && *ret_size <= SMALL_REPLY_BYTES)
		return 0;
	if (r == 0 &&
	    cap_take_for(cap_of(exchange, CAP_REPLY_BYTES), request->caller.uid, *ret_size)) {
		exchange->n_reply_bytes = *ret_size;
		return 0;
	}

	if (r == 0)
		free(*ret_text);
	request_fail(request, 503, PERFD_ERROR_BUSY, "%s",
		     r == 0 ? "perfd is at its limit on reply_bytes" : strerror(-r));
	return reply_finish(&request->reply, ret_text, ret_size);
}

static enum MHD_Result send_reply(struct exchange *exchange)
{
	struct MHD_Response *response;
	enum MHD_Result result;
	size_t size;
	char *text;

	if (finish_reply(exchange, &text, &size) < 0)
		return MHD_NO;
	response = MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_FREE);
	if (!response) {
		free(text);
		return MHD_NO;
	}
	result =
		MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
					exchange->request.reply.content_type ?: "application/json");
	if (result == MHD_YES)
		result = MHD_queue_response(exchange->connection, exchange->request.status ?: 200,
					    response);
	MHD_destroy_response(response);
	return result;
}

static int on_hangup(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct exchange *exchange = context;

	exchange->is_abandoned = true;
	work_cancel(&exchange->request.work);
	return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

/*
 * libmicrohttpd does not watch a suspended connection, so a query whose client has gone would run
 * in full. Requests that change something are finished regardless.
 */
static void suspend(struct server *server, struct exchange *exchange)
{
	MHD_suspend_connection(exchange->connection);
	DL_APPEND(server->waiting, exchange);
	if (streq(exchange->request.route->method, "GET"))
		sd_event_add_io(server->pipeline->event, &exchange->hangup,
				connection_fd(exchange->connection), EPOLLHUP, on_hangup, exchange);
}

/* Called once with the headers, then for each piece of the body, then for the reply. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *data, size_t *size, void **slot)
{
	struct server *server = context;
	struct exchange *exchange = *slot;

	/*
	 * libmicrohttpd closes the connection after a reply to the first call. So a refusal is sent
	 * this early only if that saves reading a body.
	 */
	if (!exchange) {
		*slot = exchange = exchange_new(server, connection, method, path);
		if (exchange && exchange->answered && has_body(connection))
			return send_reply(exchange);
		return exchange ? MHD_YES : MHD_NO;
	}

	if (*size > 0) {
		exchange->answered = exchange->answered || take_body(exchange, data, *size) < 0;
		*size = 0;
		return MHD_YES;
	}

	if (exchange->answered || route_run(&exchange->request) != REQUEST_WAIT)
		return send_reply(exchange);
	suspend(server, exchange);
	return MHD_YES;
}

static uint64_t time_to_recheck_ns(const struct server *server)
{
	uint64_t time_ns = now_ns(CLOCK_MONOTONIC), wait_ns = UINT64_MAX;
	const struct exchange *exchange;

	DL_FOREACH (server->waiting, exchange)
		wait_ns = MIN(wait_ns,
			      MAX(exchange->request.arrived_ns, time_ns + RECHECK_NS) - time_ns);
	return wait_ns;
}

/* Lets libmicrohttpd do what is ready, and sets the timer for its next timeout or recheck. */
static void run(struct server *server)
{
	uint64_t wait_ns = UINT64_MAX;
	MHD_UNSIGNED_LONG_LONG timeout_ms;

	MHD_run(server->http);
	if (MHD_get_timeout(server->http, &timeout_ms) == MHD_YES)
		wait_ns = timeout_ms * NS_PER_MS;
	wait_ns = MIN(wait_ns, time_to_recheck_ns(server));

	/* The timer's accuracy would delay work that is ready now. */
	sd_event_source_set_time_accuracy(server->timer,
					  server->waiting || wait_ns <= RECHECK_NS ? 1 : 250000);
	sd_event_source_set_enabled(server->post, server->waiting ? SD_EVENT_ON : SD_EVENT_OFF);
	sd_event_source_set_enabled(server->timer,
				    wait_ns == UINT64_MAX ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
	if (wait_ns != UINT64_MAX)
		sd_event_source_set_time_relative(server->timer, wait_ns / NS_PER_US);
}

static void resume(struct server *server, struct exchange *exchange)
{
	exchange->answered = true;
	exchange->hangup = sd_event_source_disable_unref(exchange->hangup);
	DL_DELETE(server->waiting, exchange);
	MHD_resume_connection(exchange->connection);
}

/* Runs after every other event, any of which may be what a suspended request waits for. */
static int on_post(sd_event_source *source, void *context)
{
	struct server *server = context;
	struct exchange *exchange, *next;
	bool resumed = false;

	DL_FOREACH_SAFE (server->waiting, exchange, next) {
		struct request *request = &exchange->request;

		if (exchange->is_abandoned && !request->is_running)
			request_fail(request, 503, PERFD_ERROR_BUSY, "the client has gone");
		else if (route_run(request) == REQUEST_WAIT)
			continue;
		resume(server, exchange);
		resumed = true;
	}
	if (resumed)
		run(server);
	return 0;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *context)
{
	run(context);
	return 0;
}

static int on_timer(sd_event_source *source, uint64_t time_us, void *context)
{
	run(context);
	return 0;
}

static void on_accepted(void *context, int fd)
{
	struct server *server = context;
	struct sockaddr address = { .sa_family = AF_UNIX };

	/* MHD_add_connection() closes @fd if it fails. */
	MHD_add_connection(server->http, fd, &address, sizeof(address));
	run(server);
}

static int attach(struct server *server, sd_event *event)
{
	int fd = MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
	int r = sd_event_add_io(event, &server->io, fd, EPOLLIN, on_io, server);

	if (r >= 0)
		r = sd_event_add_time(event, &server->timer, CLOCK_MONOTONIC, UINT64_MAX, 0,
				      on_timer, server);
	if (r >= 0)
		r = sd_event_add_post(event, &server->post, on_post, server);
	return r < 0 ? r : sd_event_source_set_enabled(server->post, SD_EVENT_OFF);
}

int server_new(struct pipeline *pipeline, struct pipeline *base, int listen_fd, struct server **ret)
{
	CLEANUP(server_freep) struct server *server = calloc(1, sizeof(*server));
	int r;

	if (!server)
		return -ENOMEM;
	server->pipeline = pipeline;
	server->base_pipeline = base;
	server->clients = (struct clients){
		.caps = pipeline->caps,
		.accepted = on_accepted,
		.context = server,
		.spare_fd = -1,
	};

	/* clang-format off */
	server->http = MHD_start_daemon(
		MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
			MHD_USE_SUPPRESS_DATE_NO_CLOCK,
		0, NULL, NULL, on_request, server,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned int)pipeline->caps[CAP_CLIENTS].limit + 1,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
		MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
		MHD_OPTION_END);
	/* clang-format on */
	if (!server->http)
		return -ENOMEM;

	r = attach(server, pipeline->event);
	if (r >= 0)
		r = clients_init(&server->clients, pipeline->event, listen_fd);
	if (r < 0)
		return r;
	*ret = TAKE(server);
	return 0;
}

void server_free(struct server *server)
{
	if (!server)
		return;
	clients_deinit(&server->clients);
	sd_event_source_disable_unref(server->io);
	sd_event_source_disable_unref(server->timer);
	sd_event_source_disable_unref(server->post);

	/* libmicrohttpd aborts if it is stopped with a connection suspended. */
	while (server->waiting)
		resume(server, server->waiting);
	if (server->http)
		MHD_stop_daemon(server->http);
	free(server);
}

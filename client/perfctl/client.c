#include "perfctl/client.h"

#include <assert.h>
#include <curl/curl.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "protocol.h"

#define DEFAULT_TIMEOUT_S 30

struct client {
	const char *socket;
	long timeout_s; /* For a call that sets none. */
	CURL *curl;
	struct curl_slist *upload_headers;
	struct response response;
	char *body;
	char code[64];
	char error[1024];
};

/* One call in flight. */
struct transfer {
	CURL *curl;
	const struct call *call;
	FILE *body;
	int file_errno;
};

DEFINE_CLEANUP(char *, curl_free)

void call_add(struct call *call, const char *name, const char *value)
{
	size_t n = 0;

	while (n < CALL_PARAMETERS_MAX && call->query[n].name)
		n++;
	assert(n < CALL_PARAMETERS_MAX);
	if (value)
		call->query[n] = (struct call_parameter){ name, value };
}

void client_be_patient(struct client *client)
{
	client->timeout_s = 0;
}

int client_new(const char *socket, struct client **ret)
{
	struct client *client = calloc(1, sizeof(*client));

	if (!client)
		return -ENOMEM;
	client->socket = socket;
	client->timeout_s = DEFAULT_TIMEOUT_S;
	*ret = client;
	return 0;
}

void client_free(struct client *client)
{
	if (!client)
		return;
	curl_easy_cleanup(client->curl);
	curl_slist_free_all(client->upload_headers);
	free(client->body);
	free(client);
}

const struct response *client_response(const struct client *client)
{
	return &client->response;
}

PRINTF(3) static int fail(struct client *client, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(client->error, sizeof(client->error), format, arguments);
	va_end(arguments);
	return -error;
}

static int write_escaped(FILE *url, const char *text)
{
	CLEANUP(curl_freep) char *escaped = curl_easy_escape(NULL, text, 0);

	return escaped && fputs(escaped, url) >= 0 ? 0 : -ENOMEM;
}

static char *make_url(const struct call *call)
{
	CLEANUP(freep) char *text = NULL;
	const char *star = call->id ? strchr(call->path, '*') : NULL;
	char separator = '?';
	size_t size;
	FILE *url = open_memstream(&text, &size);
	int r = 0;

	if (!url)
		return NULL;
	fprintf(url, "http://localhost%.*s", star ? (int)(star - call->path) : -1, call->path);
	if (star) {
		r = write_escaped(url, call->id);
		fputs(star + 1, url);
	}
	for (size_t i = 0; i < CALL_PARAMETERS_MAX && r == 0; i++) {
		if (!call->query[i].value)
			continue;
		fputc(EXCHANGE(separator, '&'), url);
		r = write_escaped(url, call->query[i].name);
		fputc('=', url);
		r = r ?: write_escaped(url, call->query[i].value);
	}
	return fclose(url) == 0 && r == 0 ? TAKE(text) : NULL;
}

static size_t on_receive(char *data, size_t size, size_t n, void *context)
{
	struct transfer *transfer = context;
	FILE *file = transfer->call->download;
	long status = 0;

	curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
	if (fwrite(data, size, n, file && status / 100 == 2 ? file : transfer->body) == n)
		return n;
	transfer->file_errno = errno;
	return 0;
}

static size_t on_send(char *data, size_t size, size_t n, void *context)
{
	struct transfer *transfer = context;
	FILE *file = transfer->call->upload;
	size_t n_read = fread(data, size, n, file);

	if (!ferror(file))
		return n_read;
	transfer->file_errno = errno;
	return CURL_READFUNC_ABORT;
}

/* A body of known size lets perfd refuse one that is too large before it is sent. */
static curl_off_t upload_size(FILE *file)
{
	struct stat status;

	if (fstat(fileno(file), &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
		return -1;
	return status.st_size - ftello(file);
}

static void configure(struct client *client, struct transfer *transfer)
{
	const struct call *call = transfer->call;
	long timeout_s = call->upload || call->download ? 0 : client->timeout_s;
	CURL *curl = client->curl;

	if (call->timeout_s)
		timeout_s = call->timeout_s == CALL_NO_TIMEOUT ? 0 : call->timeout_s;
	curl_easy_reset(curl);
	curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, client->socket);
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, timeout_s);
	curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_receive);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
	if (call->upload) {
		curl_easy_setopt(curl, CURLOPT_POST, 1L);
		curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->upload_headers);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, upload_size(call->upload));
		curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_send);
		curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
	}
}

static int explain_no_connection(struct client *client)
{
	const char *socket = client->socket;
	long error = 0;

	curl_easy_getinfo(client->curl, CURLINFO_OS_ERRNO, &error);
	if (error == EACCES || error == EPERM)
		return fail(client, EACCES,
			    "no permission to open %s. Use sudo, or run 'sudo usermod -aG %s $USER'"
			    " and log in again",
			    socket, PERFD_GROUP);
	if (error != ENOENT && error != ECONNREFUSED)
		return fail(client, ENOTCONN, "cannot connect to %s: %s", socket,
			    error ? strerror((int)error) : "it hung up at once");
	if (streq(socket, PERFD_DEFAULT_SOCKET))
		return fail(
			client, ENOTCONN,
			"perfd is not running at %s. Start it with 'sudo systemctl start perfd'",
			socket);
	return fail(client, ENOTCONN,
		    "perfd is not running at %s. Start it with 'sudo perfd --socket %s'", socket,
		    socket);
}

static int explain_no_reply(struct client *client, const struct transfer *transfer, CURLcode code)
{
	if (transfer->file_errno)
		return fail(client, transfer->file_errno, "cannot %s: %s",
			    code == CURLE_WRITE_ERROR ? "store the reply" : "read the input",
			    strerror(transfer->file_errno));
	client->response.is_lost = code != CURLE_OPERATION_TIMEDOUT;
	if (code == CURLE_COULDNT_CONNECT)
		return explain_no_connection(client);
	if (code == CURLE_OPERATION_TIMEDOUT)
		return fail(client, ETIMEDOUT,
			    "perfd at %s does not answer. See 'journalctl -u perfd'",
			    client->socket);
	return fail(client, ECONNRESET, "lost perfd at %s: %s. See 'journalctl -u perfd'",
		    client->socket, curl_easy_strerror(code));
}

static int explain_refusal(struct client *client)
{
	CLEANUP(json_object_putp) json_object *reply = json_tokener_parse(client->response.body);
	const char *message = field_string(reply, "error.message");

	snprintf(client->code, sizeof(client->code), "%s", field_string(reply, "error.code") ?: "");
	if (!message)
		return fail(client, EREMOTEIO, "%s answered with HTTP status %ld", client->socket,
			    client->response.status);
	if (streq(client->code, PERFD_ERROR_FORBIDDEN) && geteuid() != 0)
		return fail(client, EREMOTEIO, "no permission: %s. Try it with sudo", message);
	return fail(client, EREMOTEIO, "%s", message);
}

static int perform(struct client *client, const struct call *call)
{
	struct transfer transfer = { .curl = client->curl, .call = call };
	struct response *response = &client->response;
	CLEANUP(freep) char *url = make_url(call);
	const char *type = NULL;
	CURLcode code;

	transfer.body = url ? open_memstream(&client->body, &response->size) : NULL;
	if (!transfer.body)
		return fail(client, ENOMEM, "out of memory");

	configure(client, &transfer);
	code = curl_easy_setopt(client->curl, CURLOPT_URL, url) ?: curl_easy_perform(client->curl);
	if (fclose(transfer.body) != 0 || !client->body)
		return fail(client, ENOMEM, "out of memory");
	response->body = client->body;
	if (code != CURLE_OK)
		return explain_no_reply(client, &transfer, code);

	curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &response->status);
	curl_easy_getinfo(client->curl, CURLINFO_CONTENT_TYPE, &type);
	response->content_type = type ?: "";
	return response->status / 100 == 2 ? 0 : explain_refusal(client);
}

static int prepare(struct client *client)
{
	free(TAKE(client->body));
	client->code[0] = client->error[0] = '\0';
	client->response = (struct response){
		.content_type = "", .body = "", .code = client->code, .error = client->error
	};

	if (strlen(client->socket) >= sizeof(((struct sockaddr_un *)0)->sun_path))
		return fail(client, ENAMETOOLONG, "the socket's path is too long: %s",
			    client->socket);
	if (!client->curl)
		client->curl = curl_easy_init();
	if (!client->upload_headers)
		client->upload_headers =
			curl_slist_append(NULL, "Content-Type: application/octet-stream");
	return client->curl && client->upload_headers ? 0 : fail(client, ENOMEM, "out of memory");
}

int client_call(struct client *client, const struct call *call, json_object **ret)
{
	json_object *reply;
	int r = prepare(client) ?: perform(client, call);

	if (r < 0 || !ret)
		return r;
	reply = json_tokener_parse(client->response.body);
	if (!reply)
		return fail(client, EBADMSG, "%s did not answer with JSON. Is it perfd's socket?",
			    client->socket);
	*ret = reply;
	return 0;
}

int client_fetch(struct client *client, const struct call *call, struct buffer *ret)
{
	struct response *response = &client->response;
	int r = client_call(client, call, NULL);

	if (r < 0)
		return r;
	*ret = (struct buffer){ (uint8_t *)TAKE(client->body), response->size, response->size };
	response->body = "";
	response->size = 0;
	return 0;
}

#include "perfctl/serve/admit.h"

#include <arpa/inet.h>
#include <netdb.h>

#define DIGITS "0123456789"

static bool is_port_suffix(const char *text)
{
	return !*text || (*text == ':' && !text[1 + strspn(text + 1, DIGITS)]);
}

bool admit_host(const char *header, const char *const *names)
{
	bool bracketed = header && *header == '[';
	struct in6_addr address;
	char host[NI_MAXHOST];
	size_t length;

	if (!header)
		return false;
	header += bracketed;
	length = strcspn(header, bracketed ? "]" : ":");
	if (length >= sizeof(host) || (bracketed && !header[length]) ||
	    !is_port_suffix(header + length + bracketed))
		return false;
	*(char *)mempcpy(host, header, length) = '\0';

	if (bracketed)
		return inet_pton(AF_INET6, host, &address) == 1;
	for (; names && *names; names++)
		if (strcasecmp(host, *names) == 0)
			return true;
	return strcasecmp(host, "localhost") == 0 || inet_pton(AF_INET, host, &address) == 1;
}

static bool is_token(const char *text, size_t length, const char *token)
{
	volatile char difference = 0;

	if (length != strlen(token))
		return false;
	for (size_t i = 0; i < length; i++)
		difference |= text[i] ^ token[i];
	return !difference;
}

bool admit_secret(const char *text, const char *token)
{
	return is_token(text, strlen(text), token);
}

bool admit_bearer(const char *header, const char *token)
{
	static const char scheme[] = "Bearer ";

	if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
		return false;
	header += strlen(scheme);
	return admit_secret(header + strspn(header, " "), token);
}

const char *admit_token(const char *path, const char *token)
{
	if (*path++ != '/' || !is_token(path, strcspn(path, "/"), token))
		return NULL;
	return path + strlen(token);
}

const char *admit_path(const char *path, const char *const *patterns, char ret_id[ADMIT_ID_SIZE])
{
	for (; *patterns; patterns++) {
		const char *pattern = *patterns;
		size_t start = strcspn(pattern, "*"), n_digits = 0;
		bool has_id = pattern[start] == '*';

		if (strncmp(path, pattern, start) != 0)
			continue;
		if (has_id)
			n_digits = strspn(path + start, DIGITS);
		if ((has_id && n_digits == 0) || n_digits >= ADMIT_ID_SIZE ||
		    !streq(path + start + n_digits, pattern + start + has_id))
			continue;
		*(char *)mempcpy(ret_id, path + start, n_digits) = '\0';
		return pattern;
	}
	return NULL;
}

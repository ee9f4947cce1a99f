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

const char *admit_token(const char *path, const char *token)
{
	size_t length = strlen(token);
	volatile char difference = 0;

	if (*path++ != '/' || strcspn(path, "/") != length)
		return NULL;
	for (size_t i = 0; i < length; i++)
		difference |= path[i] ^ token[i];
	return difference ? NULL : path + length;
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

/* The values of the options that name a target. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "cli/common/cli.h"
#include "cli/remote/remote.h"
#include "loader/common/clock.h"

#define SCHEME "ssh://"
#define NAME "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* A ProxyCommand hands these to a shell, and a shared configuration may have chosen them. */
static void take(char to[256], const char *what, const char *from, size_t length,
                 const char *allowed)
{
    if (!length || length > 255 || *from == '-' || strspn(from, allowed) < length)
        cli_usage("'%.*s' is not a %s; a target is " SCHEME "[USER@]HOST[:PORT]", (int)length, from,
                  what);
    snprintf(to, 256, "%.*s", (int)length, from);
}

void remote_set_target(struct remote_options *remote, const char *url)
{
    if (strncasecmp(url, SCHEME, strlen(SCHEME)) != 0)
        cli_usage("a target is " SCHEME "[USER@]HOST[:PORT], not '%s'", url);
    remote->url = url;
    *remote->user = *remote->port = 0;
    const char *at = url + strlen(SCHEME), *end = strrchr(at, '@');
    if (end) {
        take(remote->user, "user name", at, end - at, NAME "@+\\");
        at = end + 1;
    }
    if (*at == '[' && (end = strchr(at, ']'))) {
        take(remote->host, "host", at + 1, end - at - 1, NAME ":%");
        at = end + 1;
    } else {
        if (strchr(at, ':') != strrchr(at, ':'))
            cli_usage("an IPv6 address stands in brackets, as in " SCHEME "[::1]:22");
        take(remote->host, "host", at, strcspn(at, ":/"), NAME "+");
        at += strlen(remote->host);
    }
    if (*at == ':') {
        char port[256];
        take(port, "port", at + 1, strcspn(at + 1, "/"), "0123456789");
        at += 1 + strlen(port);
        snprintf(remote->port, sizeof remote->port, "%hu",
                 (unsigned short)cli_number("the target's port", port + strspn(port, "0"), 1,
                                            USHRT_MAX));
    }
    if (*at && strcmp(at, "/") != 0)
        cli_usage("unexpected '%s' in a target, which is " SCHEME "[USER@]HOST[:PORT]", at);
}

void remote_set_collect(struct remote_options *remote, const char *text)
{
    static const char *const ways[] = {"stream", "file", "memory"};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        if (!strcasecmp(text, ways[i])) {
            remote->collect = ways[i];
            return;
        }
    }
    cli_usage("--collect takes stream, file or memory, not '%s'", text);
}

void remote_set_swtrace(struct remote_options *remote, const char *path)
{
    if (!*path || *path == '-' || strchr(path, '\n') || strlen(path) >= PATH_MAX)
        cli_usage("--target-swtrace takes the path of swtrace on the target");
    remote->swtrace = path;
}

void remote_set_timeout(struct remote_options *remote, const char *text)
{
    remote->timeout = cli_time("--target-timeout", text);
    if (remote->timeout < NS_PER_SECOND || remote->timeout > 86400 * NS_PER_SECOND)
        cli_usage("--target-timeout takes 1s to 24h, not '%s'", text);
}

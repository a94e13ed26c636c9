/*
 * deployed REQUESTS [FORKS]: a server with a span, a function and a guarded USDT probe for each
 * request. It serves that many, then as many in each of that many children, one after the other.
 * With REQUESTS 0 it serves 100 for each line of its input, and answers with its total.
 */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */

#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#include "swtrace.h"

/* The next build has everything at other offsets. */
#ifdef NEXT_BUILD
__asm__(".pushsection .text.unlikely\n.fill 5003, 1, 0\n.popsection");
#endif

volatile unsigned short shop_sold_semaphore __attribute__((section(".probes")));
static volatile long served;

void serve_request(void);

__attribute__((noinline)) void serve_request(void)
{
    SWTRACE_SPAN("request");
    served++;
    if (shop_sold_semaphore)
        DTRACE_PROBE1(shop, sold, served);
}

static void serve(long requests)
{
    while (requests--)
        serve_request();
}

int main(int argc, char **argv)
{
    long requests = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    serve(requests);
    for (long forks = argc > 2 ? strtol(argv[2], NULL, 10) : 0; forks--;) {
        if (!fork()) {
            serve(requests);
            _exit(0);
        }
        wait(NULL);
    }
    for (char line[16]; !requests; serve(100)) {
        printf("%ld\n", served);
        if (fflush(stdout) || !fgets(line, sizeof line, stdin) || *line == 'q')
            break;
    }
    return 0;
}

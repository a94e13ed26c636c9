/* Reads a trace through libnrm2 and prints how many hooks it holds. */
#include <err.h>
#include <nrm2.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "arguments: FILE");
    struct nrm2_damage why;
    struct nrm2_trace *trace = nrm2_open(argv[1], 0, &why);
    if (!trace)
        errx(1, "%s: %s", argv[1], why.text);

    unsigned long count = 0;
    while (nrm2_next(trace))
        count++;
    if (!nrm2_get_info(trace)->complete)
        errx(1, "%s is damaged", argv[1]);
    nrm2_close(trace);
    printf("%lu\n", count);
    return 0;
}

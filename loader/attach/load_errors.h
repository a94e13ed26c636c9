/*
 * Why the BPF object did not load. libbpf's error code seldom says: without descriptors it reports
 * missing features, and the verifier refuses with several codes that also have other meanings.
 */
#pragma once

#include <bpf/libbpf.h>

/*
 * Keeps libbpf's warnings to this thread for load_errors_explain(), and prints them only under
 * SWTRACE_DEBUG. Returns the printer that the caller has to give back to libbpf.
 */
libbpf_print_fn_t load_errors_listen(void);

/* Fails with the cause and the remedy. `descriptors` is how many the load would have opened. */
int load_errors_explain(int code, unsigned descriptors);

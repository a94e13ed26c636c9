/* What a tick's stack says. */
#include "post/explain/evidence.h"

static bool handles_fault(const struct place *place)
{
    static const char *const handlers[] = {"asm_exc_page_fault", "exc_page_fault",
                                           "do_user_addr_fault", "do_mem_abort", "handle_mm_fault"};
    for (size_t i = 0; i < COUNT_OF(handlers); i++) {
        if (!strcmp(place->function, handlers[i]))
            return true;
    }
    return false;
}

/* The caller of memcpy() or clock_gettime() tells the user more than those functions do. */
static bool is_runtime(const struct module *module)
{
    static const char *const prefixes[] = {"[vdso]",    "libc.so",  "libm.so",    "ld-",
                                           "libstdc++", "libgcc_s", "libpthread", "libswtrace"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (starts_with(module->name, prefixes[i]))
            return true;
    }
    return false;
}

struct sample sample_of(struct translator *translator, const struct nrm2_hook *tick)
{
    const struct place *places[NRM2_MAX_FRAMES];
    size_t count = tick->frame_count ? translate_stack(translator, tick, places) : 0;
    if (!count)
        places[count++] = translate(translator, tick->pid, tick->values[2]);
    struct sample sample = {.leaf = places[0]};
    size_t user = 0;
    for (; user < count && places[user]->kernel; user++)
        sample.faulting |= handles_fault(places[user]);
    sample.own = places[user < count ? user : 0];
    for (; user < count; user++) {
        if (!is_runtime(places[user]->module) && places[user]->named) {
            sample.own = places[user];
            break;
        }
    }
    return sample;
}

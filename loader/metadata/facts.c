#include "loader/metadata/facts.h"

#include <stdlib.h>
#include <string.h>

#include "loader/common/clock.h"
#include "loader/common/procfs.h"
#include "loader/metadata/mte.h"

#define IRQ_FOLDER "/sys/kernel/irq"

static struct nrm2_bytes name_of(int counter)
{
    const char *name = counter_at(counter)->name;
    return (struct nrm2_bytes){name, strlen(name)};
}

static void add_interrupts(struct records *facts, uint64_t time)
{
    SCOPED_DIR *folder = opendir(IRQ_FOLDER);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char name[256];
        if (entry->d_name[0] != '.' &&
            read_text(name, sizeof name, IRQ_FOLDER "/%s/actions", entry->d_name) && *name)
            records_add(facts, 0,
                        &(struct nrm2_new_hook){NRM2_MAJOR_FACT, NRM2_FACT_IRQ, time,
                                                NRM2_VALUES(strtoul(entry->d_name, NULL, 10)),
                                                NRM2_BUFFERS({name, strlen(name)})});
    }
}

static void add_counter(struct records *facts, const struct profiler *profiler, uint64_t time)
{
    if (profiler->counter)
        records_add(facts, 0,
                    &(struct nrm2_new_hook){NRM2_MAJOR_FACT, NRM2_FACT_TPROF_EVENT, time,
                                            NRM2_VALUES(profiler->count),
                                            NRM2_BUFFERS(name_of(profiler->counter))});
}

void facts_add_names(struct facility *facility, uint64_t time)
{
    const struct facility_settings *settings = &facility->state->settings;
    struct records facts = {0};
    struct nrm2_bytes names[METRICS_MAX];
    for (uint32_t i = 0; i < settings->metrics.count; i++)
        names[i] = name_of(settings->metrics.counters[i]);
    if (settings->metrics.count)
        records_add(&facts, 0,
                    &(struct nrm2_new_hook){NRM2_MAJOR_FACT, NRM2_FACT_METRICS, time,
                                            .buffer_count = settings->metrics.count,
                                            .buffers = names});
    add_counter(&facts, &settings->profiler, time);
    if (events_event(&settings->majors, &settings->modes, EVENT_HARD_IRQ))
        add_interrupts(&facts, time);
    mte_post(facility, &facts);
}

void facts_add_profiler(struct facility *facility)
{
    const struct profiler *profiler = &facility->state->settings.profiler;
    uint64_t time = clock_now();
    struct records facts = {0};
    records_add(
        &facts, 0,
        &(struct nrm2_new_hook){NRM2_MAJOR_FACT, NRM2_FACT_TPROF, time,
                                NRM2_VALUES(profiler->counter != 0, profiler_period(profiler), 0)});
    add_counter(&facts, profiler, time);
    mte_post(facility, &facts);
}

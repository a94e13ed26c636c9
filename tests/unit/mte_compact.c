/* Compacting MTE hooks, held against a simulated machine that knows what is alive. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "loader/metadata/compact.h"

#define IDS 12 /* few, so that they are reused */
#define PLACES 4
#define PAGE 4096ull

/* Names and files are numbers; 0 is none. */
struct machine {
    struct {
        uint64_t pid, name, files[PLACES];
    } tasks[IDS];
};

struct history {
    struct machine machine;
    struct records records;
    uint64_t time;
};

#define ADD(history, pid, tid, minor, ...)               \
    records_add(&(history)->records, nrm2_ids(pid, tid), \
                &(struct nrm2_new_hook){NRM2_MAJOR_MTE, minor, (history)->time, __VA_ARGS__})

static void rename_task(struct history *history, uint32_t tid)
{
    uint64_t name = history->machine.tasks[tid].name = history->time;
    ADD(history, history->machine.tasks[tid].pid, tid, NRM2_MTE_NAME, NRM2_VALUES(tid),
        NRM2_BUFFERS({&name, sizeof name}));
}

static void create(struct history *history, uint32_t tid, uint32_t creator, bool thread)
{
    struct machine *machine = &history->machine;
    uint32_t pid = machine->tasks[tid].pid = thread ? creator : tid;
    if (!thread && creator)
        memcpy(machine->tasks[tid].files, machine->tasks[creator].files,
               sizeof machine->tasks[tid].files);
    records_add_task(&history->records, nrm2_ids(pid, tid), history->time, creator,
                     (struct nrm2_bytes){0});
    rename_task(history, tid);
}

static void end(struct history *history, uint32_t tid)
{
    ADD(history, history->machine.tasks[tid].pid, tid, NRM2_MTE_EXIT, NRM2_VALUES(tid));
    memset(&history->machine.tasks[tid], 0, sizeof history->machine.tasks[tid]);
}

static void end_other_threads(struct history *history, uint32_t pid)
{
    for (uint32_t tid = 1; tid < IDS; tid++) {
        if (tid != pid && history->machine.tasks[tid].pid == pid)
            end(history, tid);
    }
}

static void map(struct history *history, uint32_t pid, uint64_t place)
{
    uint64_t file = history->machine.tasks[pid].files[place] = history->time;
    ADD(history, pid, pid, NRM2_MTE_MAPPING, NRM2_VALUES(pid, PAGE, 0, 0, place * PAGE),
        NRM2_BUFFERS({&file, sizeof file}));
    ADD(history, pid, pid, NRM2_MTE_MAPPING_FILE, NRM2_VALUES(place * PAGE, file));
}

static void step(struct history *history)
{
    struct machine *machine = &history->machine;
    uint32_t tid = 1 + random() % (IDS - 1), pid = machine->tasks[tid].pid, choice = random() % 8;
    history->time++;
    if (!pid) {
        uint32_t creator = machine->tasks[random() % IDS].pid;
        create(history, tid, creator, creator && choice < 4);
    } else if (choice < 4) {
        map(history, pid, random() % PLACES);
    } else if (choice == 4) {
        rename_task(history, tid);
    } else if (choice == 5) {
        end_other_threads(history, pid);
        ADD(history, pid, pid, NRM2_MTE_EXEC, NRM2_VALUES(pid));
        memset(machine->tasks[pid].files, 0, sizeof machine->tasks[pid].files);
        rename_task(history, pid);
    } else if (tid != pid) {
        end(history, tid);
    } else {
        end_other_threads(history, pid);
        end(history, pid);
        ADD(history, pid, pid, NRM2_MTE_EXIT | NRM2_MINOR_EXIT, NRM2_VALUES(pid));
    }
}

/* Reads the records of the horizon's time, which state each thing once. Returns their size. */
static size_t read_summary(const struct records *records, uint64_t horizon, struct machine *machine)
{
    size_t size = 0;
    bool mappings = false;
    FOR_EACH_RECORD (record, records) {
        if (record->time != horizon)
            break;
        size += record_size(record);
        uint32_t tid = record->ids, pid = record->ids >> 32;
        if (record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_TASK)) {
            assert_false(mappings || machine->tasks[tid].pid);
            machine->tasks[tid].pid = pid;
        } else if (record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_NAME)) {
            assert_false(machine->tasks[tid].name);
            machine->tasks[tid].name = record->payload[3];
        } else if (record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_MAPPING)) {
            uint64_t *file = &machine->tasks[pid].files[record->payload[5] / PAGE];
            assert_false(*file);
            *file = record->payload[7];
            assert_int_equal(record->payload[1], pid);
            assert_int_equal(records_next(records, record)->payload[1], *file);
            mappings = true;
        } else {
            assert_true(record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_MAPPING_FILE));
        }
    }
    return size;
}

static void the_past_shrinks_to_what_is_alive_and_the_rest_stays(void **state)
{
    (void)state;
    for (int round = 0; round < 300; round++) {
        struct history history = {0};
        /* Again and again, as the drain does it. */
        for (int compaction = 0; compaction < 5; compaction++) {
            for (long steps = random() % 80; steps; steps--)
                step(&history);
            struct machine alive = history.machine, found = {0};
            uint64_t horizon = ++history.time;
            size_t past = history.records.size;
            do
                step(&history);
            while (random() % 6);
            size_t size = history.records.size - past;
            void *rest = memcpy(test_malloc(size), history.records.bytes + past, size);

            records_compact(&history.records, horizon);
            size_t summary = read_summary(&history.records, horizon, &found);
            assert_memory_equal(&found, &alive, sizeof alive);
            assert_int_equal(history.records.size, summary + size);
            assert_memory_equal(history.records.bytes + summary, rest, size);
            test_free(rest);
        }
        records_free(&history.records);
    }
}

static void a_process_keeps_its_mappings_after_its_first_thread(void **state)
{
    (void)state;
    struct history history = {.time = 1};
    create(&history, 1, 0, false);
    create(&history, 2, 1, true);
    map(&history, 1, 3);
    end(&history, 1);
    records_compact(&history.records, 2);
    struct machine found = {0};
    read_summary(&history.records, 2, &found);
    assert_int_equal(found.tasks[1].files[3], 1);
    assert_int_equal(found.tasks[2].pid, 1);
    records_free(&history.records);
}

static void the_last_trace_on_and_the_present_state_stay(void **state)
{
    (void)state;
    const uint64_t states[] = {NRM2_STATE_ON,        NRM2_STATE_OFF, NRM2_STATE_ON,
                               NRM2_STATE_SUSPENDED, NRM2_STATE_ON,  NRM2_STATE_SUSPENDED};
    struct records records = {0};
    /* Backwards, since the lanes deliver them in any order. */
    for (uint64_t time = 6; time--;)
        records_add(&records, 0,
                    &(struct nrm2_new_hook){NRM2_MAJOR_FACT, NRM2_FACT_STATE, time,
                                            NRM2_VALUES(states[time])});
    records_compact(&records, 10);
    const struct record *on = records_next(&records, NULL), *now = records_next(&records, on);
    assert_int_equal(on->time, 2);
    assert_int_equal(now->time, 5);
    assert_int_equal(now->payload[0], NRM2_STATE_SUSPENDED);
    assert_null(records_next(&records, now));
    records_free(&records);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_past_shrinks_to_what_is_alive_and_the_rest_stays),
        cmocka_unit_test(a_process_keeps_its_mappings_after_its_first_thread),
        cmocka_unit_test(the_last_trace_on_and_the_present_state_stay),
    };
    srandom(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Performance Inspector's "above idle": how busy the CPUs are, from /proc/stat. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/classic/facility.h"
#include "loader/common/clock.h"
#include "nrm2/format.h"

#define STAT_FILE "/proc/stat"
/* The kernel counts in hundredths of a second. */
#define SHORTEST_INTERVAL (100 * NS_PER_MS)

/* The columns of /proc/stat. Those of guests follow, and are already counted in USER and NICE. */
enum state {
    USER,
    NICE,
    SYSTEM,
    IDLE,
    IOWAIT,
    IRQ,
    SOFTIRQ,
    STEAL,
    STATES
};

struct cpu_times {
    uint64_t sample; /* the last sample in which the CPU was online, from 1 */
    uint64_t ticks[STATES];
};

struct meter {
    uint64_t interval, samples;
    bool each_cpu, whole_machine, stamped;
    const char *log_name;
    FILE *log;
    struct cpu_times cpus[NRM2_MAX_CPUS];
};

__attribute__((format(printf, 2, 3))) static void print(struct meter *meter, const char *format,
                                                        ...)
{
    char line[160];
    FORMAT_ARGUMENTS(line, sizeof line, format);
    fputs(line, stdout);
    if (meter->log)
        fputs(line, meter->log);
}

static void print_row(struct meter *meter, const char *cpu, const uint64_t *ticks, time_t when)
{
    uint64_t all = 0;
    for (int state = 0; state < STATES; state++)
        all += ticks[state];
    double scale = all ? 100.0 / (double)all : 0;
    double user = scale * (double)(ticks[USER] + ticks[NICE]);
    double system = scale * (double)ticks[SYSTEM];
    double interrupts = scale * (double)(ticks[IRQ] + ticks[SOFTIRQ]);
    char stamp[32] = "";
    struct tm local;
    if (meter->stamped && localtime_r(&when, &local))
        strftime(stamp, sizeof stamp, "  %F %T", &local);
    print(meter, "%4s %7.1f %7.1f %7.1f %7.1f %7.1f %7.1f %7.1f%s\n", cpu,
          user + system + interrupts, user, system, interrupts, scale * (double)ticks[STEAL],
          scale * (double)ticks[IOWAIT], scale * (double)ticks[IDLE], stamp);
}

/* Prints what has been added since the sample before, for the CPUs that were online in both. */
static int take_sample(struct meter *meter, uint64_t sample)
{
    FILE *file = fopen(STAT_FILE, "re");
    if (!file)
        return cli_fail("cannot read " STAT_FILE ": %s", strerror(errno));
    time_t when = time(NULL);
    uint64_t sum[STATES] = {0};
    for (char line[512], *at; fgets(line, sizeof line, file) && !strncmp(line, "cpu", 3);) {
        unsigned long number = strtoul(line + 3, &at, 10);
        if (!isdigit((unsigned char)line[3]) || number >= NRM2_MAX_CPUS)
            continue;
        *at++ = 0;
        struct cpu_times *cpu = &meter->cpus[number];
        bool comparable = sample > 1 && cpu->sample == sample - 1;
        uint64_t added[STATES];
        for (int state = 0; state < STATES; state++) {
            uint64_t ticks = strtoull(at, &at, 10);
            /* The count of IOWAIT can fall. */
            added[state] = comparable && ticks > cpu->ticks[state] ? ticks - cpu->ticks[state] : 0;
            sum[state] += added[state];
            cpu->ticks[state] = ticks;
        }
        cpu->sample = sample;
        if (comparable && meter->each_cpu)
            print_row(meter, line + 3, added, when);
    }
    fclose(file);
    if (sample > 1 && meter->whole_machine)
        print_row(meter, "all", sum, when);
    if (meter->log && fflush(meter->log))
        return cli_fail("cannot write %s: %s", meter->log_name, strerror(errno));
    return fflush(stdout) ? STATUS_FAILED : STATUS_OK;
}

static void parse(struct meter *meter, int argc, char **argv)
{
    static const struct option options[] = {
        {"r", required_argument, NULL, 'r'}, {"t", no_argument, NULL, 't'},
        {"s", no_argument, NULL, 's'},       {"sp", no_argument, NULL, 'p'},
        {"l", required_argument, NULL, 'l'}, {0},
    };
    const char *run_time = NULL;
    meter->each_cpu = true;
    for (int option; (option = cli_option(argc, argv, NULL, options)) != -1;) {
        if (option == 'r') {
            run_time = optarg;
        } else if (option == 'l') {
            meter->log_name = optarg;
        } else if (option == 't') {
            meter->stamped = true;
        } else {
            meter->whole_machine = true;
            meter->each_cpu = option == 'p';
        }
    }
    meter->interval = optind < argc ? cli_time("INTERVAL", argv[optind++]) : NS_PER_SECOND;
    if (meter->interval < SHORTEST_INTERVAL)
        cli_usage("INTERVAL must be at least 0.1 seconds");
    const char *samples = cli_operand(argc, argv, NULL);
    if (samples && run_time)
        cli_usage("give SAMPLES or -r, not both");
    meter->samples = samples    ? cli_count("SAMPLES", samples, 1, INT64_MAX)
                     : run_time ? cli_time("-r", run_time) / meter->interval
                                : INT64_MAX;
    if (!meter->samples)
        cli_usage("-r %s is shorter than one interval", run_time);
}

/* Ctrl-C is the usual end of a log, so it takes its name as soon as it has its heading. */
static bool begin_log(const struct meter *meter, struct outfile *file)
{
    int status = fflush(meter->log)
                     ? cli_fail("cannot write %s: %s", meter->log_name, strerror(errno))
                     : loader_status(outfile_publish(file, fileno(meter->log)));
    if (status)
        outfile_remove(file);
    else
        saved_name(file, meter->log_name);
    file->renamed = false; /* the warning has been given */
    return !status;
}

static int run(int argc, char **argv)
{
    static struct meter meter;
    parse(&meter, argc, argv);
    static struct outfile log;
    int fd = meter.log_name ? outfile_open(&log, meter.log_name, OUTFILE_REPORT, cli_invoker()) : 0;
    if (fd < 0)
        return loader_status(fd);
    meter.log = meter.log_name ? cli_need(fdopen(fd, "w")) : NULL;
    print(&meter, " CPU    BUSY    USER  SYSTEM    INTR   STEAL  IOWAIT    IDLE%s\n",
          meter.stamped ? "  TIME" : "");
    if (meter.log && !begin_log(&meter, &log))
        return STATUS_FAILED;
    int status;
    uint64_t due = clock_now();
    for (uint64_t sample = 1; !(status = take_sample(&meter, sample)) && sample <= meter.samples;
         sample++) {
        /* After being stopped for a while, go on from now instead of catching up. */
        uint64_t now = clock_now();
        due = (now > due + meter.interval / 2 ? now : due) + meter.interval;
        struct timespec until = {(time_t)(due / NS_PER_SECOND), (long)(due % NS_PER_SECOND)};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    }
    if (meter.log && !status && !(status = loader_status(outfile_publish(&log, fd))))
        saved_name(&log, meter.log_name);
    if (meter.log && fclose(meter.log) && !status)
        return cli_fail("cannot write %s: %s", meter.log_name, strerror(errno));
    return status;
}

const struct command command_ai = {
    "ai", run, "show how busy the CPUs are",
    "swtrace ai [INTERVAL [SAMPLES | -r TIME]] [-t] [-s | -sp] [-l LOG]\n\n"
    "Prints each CPU's utilization in percent, every INTERVAL seconds (1), until Ctrl-C.\n\n"
    "  SAMPLES          stop after this many intervals\n"
    "  -r TIME          stop after this long, such as 60, 20m, 5h or 2d\n"
    "  -t               end each row with the date and time\n"
    "  -s               the whole machine instead of each CPU\n"
    "  -sp              both\n"
    "  -l LOG           write the same to this file\n"};

/*
 * drawing [THREADS [crash]]: a routine that recurses through two different children. It is built
 * plain, as drawing-spans and as drawing-instrumented. Each thread makes these calls:
 *
 *   display
 *     drawChildren
 *       drawTitle
 *         display
 *           drawChildren
 *             drawImage
 *               display
 *       drawImage
 *         display
 *
 * With `crash`, the main thread then makes them too, and faults in the deepest display.
 */
#ifndef WITH_SPANS
#define SWTRACE_DISABLE
#endif

#include <err.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <swtrace.h>
#include <sys/resource.h>

#define MAX_THREADS 64
#define DRAWING __attribute__((noinline))
#define SCAFFOLD __attribute__((no_instrument_function))

struct widget {
    const struct widget *title, *image;
};

static const struct widget icon, photo, heading = {NULL, &icon}, window = {&heading, &photo};

/* Counting after each call keeps it from becoming a jump. */
static __thread volatile int drawn;
static volatile int *volatile canvas;
static bool crash;

void display(const struct widget *widget);

DRAWING void drawTitle(const struct widget *title)
{
    SWTRACE_SPAN("drawTitle");
    display(title);
    drawn++;
}

DRAWING void drawImage(const struct widget *image)
{
    SWTRACE_SPAN("drawImage");
    display(image);
    drawn++;
}

DRAWING void drawChildren(const struct widget *widget)
{
    SWTRACE_SPAN("drawChildren");
    if (widget->title)
        drawTitle(widget->title);
    if (widget->image)
        drawImage(widget->image);
    drawn++;
}

DRAWING void display(const struct widget *widget)
{
    SWTRACE_SPAN("display");
    if (widget->title || widget->image)
        drawChildren(widget);
    else if (crash)
        *canvas = 1;
    drawn++;
}

SCAFFOLD static void *draw_window(void *unused)
{
    display(&window);
    if (drawn != 9)
        errx(1, "drew %d parts, not 9", drawn);
    return unused;
}

SCAFFOLD int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    if (count < 0 || count > MAX_THREADS)
        errx(2, "arguments: [THREADS [crash]]");
    for (long i = 0; i < count; i++) {
        if (pthread_create(&threads[i], NULL, draw_window, NULL))
            errx(1, "cannot start a thread");
    }
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    crash = argc > 2;
    if (crash) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        draw_window(NULL);
    }
    return 0;
}

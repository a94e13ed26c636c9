/* Calls wrapped primitives, checks their results and errno, and prints its objects' addresses. */
// build: -fexceptions
#include <err.h>
#include <stdint.h>
#include <stdio.h>

#define SWTRACE_pthread_mutex_destroy SWTRACE_SKIP
#include <swtrace/pthread.h>

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "failed: " #condition))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t sem;

static void *wait_for_ever(void *unused)
{
    sem_wait(&sem);
    return unused;
}

int main(void)
{
    int evaluated = 0;
    errno = EDOM;
    CHECK(pthread_mutex_lock(&mutex + evaluated++) == 0 && evaluated == 1);
    CHECK(pthread_mutex_trylock(&mutex) == EBUSY);
    CHECK(pthread_cond_timedwait(&cond, &mutex, &(struct timespec){0, 0}) == ETIMEDOUT);
    CHECK((pthread_mutex_unlock)(&mutex) == 0);
    CHECK(pthread_mutex_destroy(&mutex) == 0);
#define SWTRACE_pthread_rwlock_rdlock SWTRACE_BARE
    CHECK(pthread_rwlock_rdlock(&lock) == 0);
    CHECK((pthread_barrier_init)(&barrier, NULL, 1) == 0 && (sem_init)(&sem, 0, 0) == 0);
    int serial = pthread_barrier_wait(&barrier);
    CHECK(serial == PTHREAD_BARRIER_SERIAL_THREAD && errno == EDOM);
    CHECK(sem_trywait(&sem) == -1 && errno == EAGAIN);

    pthread_t thread;
    void *result;
    CHECK((pthread_create)(&thread, NULL, wait_for_ever, NULL) == 0);
    CHECK((pthread_cancel)(thread) == 0 && (pthread_join)(thread, &result) == 0);
    CHECK(result == PTHREAD_CANCELED);

    const void *objects[] = {&mutex, &cond, &lock, &barrier, &sem};
    for (size_t i = 0; i < sizeof objects / sizeof *objects; i++)
        printf("%ju ", (uintmax_t)(uintptr_t)objects[i]);
    puts("");
    return 0;
}

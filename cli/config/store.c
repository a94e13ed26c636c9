/* Finds, reads and saves configurations. Under sudo, that takes the rights of loader/files/path.h.
 */
#include "cli/config/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/classic/facility.h"
#include "cli/common/invoker.h"
#include "loader/files/outfile.h"
#include "loader/files/path.h"
#include "nrm2/nearest.h"
#include "nrm2/nrm2.h"

#define PROJECT ".swtrace"
#define SUFFIX ".ini"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

static bool is_name(const char *text)
{
    return *text && !text[strspn(text, NAME_LETTERS)];
}

static char *joined(const char *folder, const char *name, const char *suffix)
{
    char *path;
    return cli_need(asprintf(&path, "%s/%s%s", folder, name, suffix) < 0 ? NULL : path);
}

/* Anybody could have made /tmp/.swtrace. */
static bool is_trusted(const char *path)
{
    struct stat link, folder, here;
    if (lstat(path, &link) || stat(path, &folder) || !S_ISDIR(folder.st_mode) || stat(".", &here))
        return false;
    if ((link.st_uid == invoker_id() || !link.st_uid || link.st_uid == here.st_uid) &&
        !(folder.st_mode & S_IWOTH))
        return true;
    cli_say("warning: ignoring %s, which %s; to use a file in it, give its path", path,
            folder.st_mode & S_IWOTH ? "everybody can write to" : "belongs to another user");
    return false;
}

/*
 * The nearest one from here up to the root of the repository. Without one, `exists` is false and
 * this is where it belongs: at that root, or else here.
 */
static char *project_folder(bool *exists)
{
    char folder[PATH_MAX];
    *exists = false;
    if (!getcwd(folder, sizeof folder))
        *folder = 0;
    for (char *end = strchr(folder, 0); end; end = strrchr(folder, '/')) {
        *end = 0;
        char *path = joined(folder, PROJECT, ""), *repository = joined(folder, ".git", "");
        bool last = (*exists = is_trusted(path)) || !access(repository, F_OK);
        free(repository);
        if (last)
            return path;
        free(path);
    }
    return joined(".", PROJECT, "");
}

static char *user_folder(void)
{
    const char *base = getenv("XDG_CONFIG_HOME"), *home = invoker_home();
    if (base && *base == '/')
        return joined(base, "swtrace", "");
    return home ? joined(home, ".config/swtrace", "") : NULL;
}

static struct stored_configuration *stored;
static size_t stored_count;

static void list_one(const char *name, const char *place, const char *folder)
{
    stored = cli_need(reallocarray(stored, stored_count + 1, sizeof *stored));
    struct stored_configuration *entry = &stored[stored_count];
    *entry = (struct stored_configuration){.place = place,
                                           .path = folder ? joined(folder, name, SUFFIX) : NULL};
    snprintf(entry->name, sizeof entry->name, "%s", name);
    for (size_t i = 0; i < stored_count; i++)
        entry->hidden |= !strcmp(stored[i].name, name);
    stored_count++;
}

static void list_folder(const char *folder, const char *place)
{
    struct dirent **files = NULL;
    int count = scandir(folder, &files, NULL, alphasort);
    if (count < 0 && errno != ENOENT && errno != ENOTDIR)
        cli_say("warning: cannot look for configurations in %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        char *name = files[i]->d_name, *suffix = name + strspn(name, NAME_LETTERS);
        if (suffix > name && !strcmp(suffix, SUFFIX)) {
            *suffix = 0;
            list_one(name, place, folder);
        }
        free(files[i]);
    }
    free(files);
}

const struct stored_configuration *configuration_list(size_t *count)
{
    if (!stored) {
        bool exists;
        struct own_rights own;
        act_as_invoker(&own);
        char *project = project_folder(&exists), *user = user_folder();
        if (exists)
            list_folder(project, "project");
        if (user)
            list_folder(user, "user");
        invoker_end(&own);
        free(project);
        free(user);
        for (const struct shipped_configuration *one = shipped_configurations; one->name; one++)
            list_one(one->name, "shipped", NULL);
    }
    *count = stored_count;
    return stored;
}

/* A trace stands for the settings that made it. Returns their size, or `size` for another file. */
static size_t take_from_trace(const char *path, int fd, char *text, size_t size)
{
    struct nrm2_trace *trace = lseek(fd, 0, SEEK_SET) ? NULL : nrm2_open_fd(fd, 0, NULL);
    if (!trace)
        return size;
    snprintf(text, CONFIGURATION_MAX, "%s", nrm2_get_info(trace)->settings);
    nrm2_close(trace);
    if (!*text)
        cli_wrong_file(path, 0, "this trace does not hold the settings that made it");
    return strlen(text);
}

static void load_file(struct configuration *configuration, const char *path, int fd)
{
    char *text = cli_need(calloc(1, CONFIGURATION_MAX + 2));
    size_t size = 0;
    ssize_t got = -1;
    while (fd >= 0 && (got = read(fd, text + size, CONFIGURATION_MAX + 1 - size)) > 0)
        size += (size_t)got;
    if (got < 0)
        cli_wrong_file(path, 0, "cannot read this configuration: %s",
                       invoker_strerror(cli_invoker(), errno));
    if (strlen(text) < size)
        size = take_from_trace(path, fd, text, size);
    close(fd);
    if (size > CONFIGURATION_MAX)
        cli_wrong_file(path, 0, "a configuration can have at most %d KB", CONFIGURATION_MAX >> 10);
    configuration->origin = path;
    configuration->from_file = true;
    configuration_parse(configuration, text, size);
    free(text);
}

void configuration_load_stored(struct configuration *configuration,
                               const struct stored_configuration *entry)
{
    if (entry->path) {
        struct stat file;
        if (!stat(entry->path, &file) && !S_ISREG(file.st_mode))
            cli_wrong_file(entry->path, 0, "this is not a regular file");
        int fd = path_open(cli_invoker(), entry->path, O_RDONLY | O_NONBLOCK);
        load_file(configuration, entry->path, fd);
        return;
    }
    const struct shipped_configuration *shipped = shipped_configurations;
    while (strcmp(shipped->name, entry->name) != 0)
        shipped++;
    char *text = cli_need(strdup(shipped->text));
    configuration->origin = shipped->name;
    configuration_parse(configuration, text, strlen(text));
    free(text);
}

void configuration_load(struct configuration *configuration, const char *name)
{
    if (!*name)
        cli_usage("a configuration needs a name or a path");
    if (!is_name(name)) {
        load_file(configuration, name, path_open(cli_invoker(), name, O_RDONLY));
        return;
    }
    size_t count;
    struct nearest nearest = {.wrong = name};
    for (const struct stored_configuration *entry = configuration_list(&count); count--; entry++) {
        if (!strcmp(entry->name, name)) {
            configuration_load_stored(configuration, entry);
            return;
        }
        if (!entry->hidden)
            nearest_offer(&nearest, entry->name);
    }
    if (!access(name, F_OK))
        cli_usage("no configuration is named '%s'; for the file of that name, write ./%s", name,
                  name);
    cli_usage("no configuration is named '%s' in the project's " PROJECT "/, in your own folder or "
              "among the shipped ones; the nearest are %s, and 'swtrace config list' shows all",
              name, nearest_names(&nearest));
}

/* Only an earlier configuration is replaced: `--save-config ./server` is a slip. */
static void refuse_other_file(const char *path)
{
    char start[4096];
    struct stat file;
    int fd = !stat(path, &file) && S_ISREG(file.st_mode)
                 ? path_open(cli_invoker(), path, O_RDONLY | O_NONBLOCK)
                 : -1;
    ssize_t size = fd < 0 ? 0 : pread(fd, start, sizeof start, 0);
    const char *suffix = strrchr(path, '.');
    if (size > 0 && (!suffix || strcasecmp(suffix, SUFFIX) != 0) &&
        !memmem(start, (size_t)size, "[swtrace]", strlen("[swtrace]")))
        exit(cli_fail("%s exists and is not a configuration; choose another name, or remove it",
                      path));
    if (fd >= 0)
        close(fd);
}

/* The project's folder and the user's are made on first use. */
static const char *place_for(const char *name)
{
    static char *path;
    char *folder = is_name(name) ? project_folder(&(bool){0}) : user_folder();
    size_t length = folder ? strlen(folder) : 0;
    if (folder && (is_name(name) || (!strncmp(name, folder, length) && name[length] == '/'))) {
        char *slash = strrchr(folder, '/');
        *slash = 0;
        mkdir(folder, 0700);
        *slash = '/';
        if (mkdir(folder, 0775) && errno != EEXIST)
            exit(cli_fail("cannot make %s: %s", folder, strerror(errno)));
    }
    path = is_name(name) ? joined(folder, name, SUFFIX) : NULL;
    free(folder);
    return path ? path : name;
}

/* Returns the name that the file got. */
static const char *write_file(const char *path, const char *text)
{
    static struct outfile file;
    refuse_other_file(path);
    int fd = outfile_open(&file, path, OUTFILE_CONFIGURATION, cli_invoker());
    if (fd < 0)
        exit(loader_status(fd));
    int status = dprintf(fd, "%s", text) < 0 || (file.regular && fsync(fd))
                     ? cli_fail("cannot write %s: %s", path, strerror(errno))
                     : loader_status(outfile_publish(&file, fd));
    if (status) {
        outfile_remove(&file);
        exit(status);
    }
    outfile_close(fd);
    return saved_name(&file, path);
}

const char *configuration_save(const struct configuration *configuration, const char *name)
{
    if (!*name)
        cli_usage("--save-config needs a name or a path");
    /* What would not load again is not saved. */
    char *text = configuration_text(configuration), *copy = cli_need(strdup(text));
    static struct configuration again = {.origin = "the new configuration"};
    if (strlen(text) > CONFIGURATION_MAX)
        cli_usage("a configuration can have at most %d KB", CONFIGURATION_MAX >> 10);
    configuration_parse(&again, copy, strlen(copy));
    free(copy);

    const char *path = NULL;
    if (strcmp(name, "-") != 0) {
        struct own_rights own;
        act_as_invoker(&own);
        path = place_for(name);
        invoker_end(&own);
        path = write_file(path, text);
    } else {
        fputs(text, stdout);
        fflush(stdout);
    }
    free(text);
    return path;
}

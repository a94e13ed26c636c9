/* Under sudo, files are read and written with the invoker's rights; see loader/files/path.h. */
#include "config/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/common/error.h"
#include "loader/files/path.h"
#include "nrm2/nearest.h"
#include "nrm2/nrm2.h"

#define PROJECT ".swtrace"
#define FOLDER_MAX (PATH_MAX + 32)
#define SUFFIX ".ini"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

static bool is_name(const char *text)
{
    return *text && !text[strspn(text, NAME_CHARACTERS)];
}

static uid_t invoker_id(void)
{
    return invoker_of_process()->user ?: geteuid();
}

static bool act_as_invoker(struct own_rights *own)
{
    return invoker_begin(invoker_of_process(), own) ||
           config_fail(CONFIG_FAILED, "cannot act as user %u, who ran sudo: %m", invoker_id());
}

/* Anybody could have made /tmp/.swtrace. */
static bool is_trusted(const struct store *store, const char *path)
{
    struct stat link, folder, here;
    if (lstat(path, &link) || stat(path, &folder) || !S_ISDIR(folder.st_mode) || stat(".", &here))
        return false;
    if ((link.st_uid == invoker_id() || !link.st_uid || link.st_uid == here.st_uid) &&
        !(folder.st_mode & S_IWOTH))
        return true;
    char warning[2 * PATH_MAX];
    snprintf(warning, sizeof warning, "ignoring %s, which %s; to use a file in it, give its path",
             path, folder.st_mode & S_IWOTH ? "everybody can write to" : "belongs to another user");
    store->warn(warning);
    return false;
}

/*
 * Finds the nearest project folder from here up to the root of the repository. If there is none,
 * the result is false and `path` is where the folder belongs: at that root, or else here.
 */
static bool project_folder(const struct store *store, char path[FOLDER_MAX])
{
    if (!getcwd(path, PATH_MAX))
        *path = 0;
    for (char *end = strchr(path, 0); end; end = strrchr(path, '/')) {
        stpcpy(end, "/.git");
        bool is_root = !access(path, F_OK);
        stpcpy(end, "/" PROJECT);
        bool exists = is_trusted(store, path);
        if (exists || is_root)
            return exists;
        *end = 0;
    }
    stpcpy(path, "./" PROJECT);
    return false;
}

/* False if the user has no home. */
static bool user_folder(char path[FOLDER_MAX])
{
    const char *base = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    if (base && *base == '/')
        return snprintf(path, FOLDER_MAX, "%s/swtrace", base) > 0;
    /* sudo sets HOME to root's. */
    if (invoker_of_process()->user || !home || !*home) {
        const struct passwd *entry = getpwuid(invoker_id());
        home = entry ? entry->pw_dir : NULL;
    }
    return home && snprintf(path, FOLDER_MAX, "%s/.config/swtrace", home) > 0;
}

static bool list_one(struct store *store, const char *name, const char *source, const char *folder)
{
    if (!ARRAY_ADD(store->entries, store->count, (struct stored_configuration){.source = source}))
        return config_out_of_memory();
    struct stored_configuration *entries = store->entries, *entry = &entries[store->count - 1];
    snprintf(entry->name, sizeof entry->name, "%s", name);
    if (folder)
        snprintf(entry->path, sizeof entry->path, "%s/%s" SUFFIX, folder, name);
    for (; entries < entry; entries++)
        entry->hidden |= !strcmp(entries->name, name);
    return true;
}

static bool list_folder(struct store *store, const char *folder, const char *source)
{
    struct dirent **files = NULL;
    int count = scandir(folder, &files, NULL, alphasort);
    if (count < 0 && errno != ENOENT && errno != ENOTDIR) {
        char warning[2 * PATH_MAX];
        snprintf(warning, sizeof warning, "cannot look for configurations in %s: %m", folder);
        store->warn(warning);
    }
    bool listed = true;
    for (int i = 0; i < count; i++) {
        char *name = files[i]->d_name, *suffix = name + strspn(name, NAME_CHARACTERS);
        if (suffix > name && !strcmp(suffix, SUFFIX)) {
            *suffix = 0;
            listed &= list_one(store, name, source, folder);
        }
        free(files[i]);
    }
    free(files);
    return listed;
}

bool store_list(struct store *store)
{
    if (store->count)
        return true;
    char folder[FOLDER_MAX];
    struct own_rights own;
    bool listed = act_as_invoker(&own) &&
                  (!project_folder(store, folder) || list_folder(store, folder, "project")) &&
                  (!user_folder(folder) || list_folder(store, folder, "user"));
    invoker_end(&own);
    for (const struct shipped_configuration *one = shipped_configurations; listed && one->name;
         one++)
        listed = list_one(store, one->name, "shipped", NULL);
    return listed;
}

static bool parse_file(struct configuration *configuration, int fd)
{
    static char text[CONFIGURATION_MAX + 1];
    const char *path = configuration->origin;
    size_t size = 0;
    ssize_t got = -1;
    while (fd >= 0 && (got = read(fd, text + size, sizeof text - size)) > 0)
        size += (size_t)got;
    if (got < 0)
        return config_wrong_file(path, 0, "cannot read this configuration: %s",
                                 invoker_strerror(invoker_of_process(), errno));
    /* A trace stands for the settings that made it. */
    struct nrm2_trace *trace =
        memchr(text, 0, size) && !lseek(fd, 0, SEEK_SET) ? nrm2_open_fd(fd, 0, NULL) : NULL;
    if (trace) {
        snprintf(text, CONFIGURATION_MAX, "%s", nrm2_get_info(trace)->settings);
        nrm2_close(trace);
        if (!(size = strlen(text)))
            return config_wrong_file(path, 0, "this trace does not hold the settings that made it");
    }
    if (size > CONFIGURATION_MAX)
        return config_wrong_file(path, 0, "a configuration can have at most %d KB",
                                 CONFIGURATION_MAX >> 10);
    return configuration_parse(configuration, text, size);
}

static bool load_file(struct configuration *configuration, const char *path, int flags)
{
    configuration->origin = path;
    configuration->from_file = true;
    SCOPED_FD fd = path_open(invoker_of_process(), path, O_RDONLY | flags);
    return parse_file(configuration, fd);
}

bool store_load_entry(struct configuration *configuration, const struct stored_configuration *entry)
{
    struct stat file;
    if (*entry->path && !stat(entry->path, &file) && !S_ISREG(file.st_mode))
        return config_wrong_file(entry->path, 0, "this is not a regular file");
    if (*entry->path)
        return load_file(configuration, entry->path, O_NONBLOCK);
    const struct shipped_configuration *shipped = shipped_configurations;
    while (strcmp(shipped->name, entry->name) != 0)
        shipped++;
    configuration->origin = shipped->name;
    return configuration_parse(configuration, shipped->text, strlen(shipped->text));
}

bool store_load(struct store *store, struct configuration *configuration, const char *name)
{
    if (!*name)
        return config_fail(CONFIG_WRONG_REQUEST, "a configuration needs a name or a path");
    if (!is_name(name))
        return load_file(configuration, name, 0);
    if (!store_list(store))
        return false;
    struct nearest nearest = {.wrong = name};
    for (size_t i = 0; i < store->count; i++) {
        if (!strcmp(store->entries[i].name, name))
            return store_load_entry(configuration, &store->entries[i]);
        if (!store->entries[i].hidden)
            nearest_offer(&nearest, store->entries[i].name);
    }
    if (!access(name, F_OK))
        return config_fail(CONFIG_WRONG_REQUEST,
                           "no configuration is named '%s'; for the file of that name, write ./%s",
                           name, name);
    return config_fail(
        CONFIG_WRONG_REQUEST,
        "no configuration is named '%s' in the project's " PROJECT "/, in your own folder or "
        "among the shipped ones; the nearest are %s, and 'swtrace config list' shows all",
        name, nearest_names(&nearest));
}

/* Only an earlier configuration is replaced: `--save-config ./server` is a slip. */
static bool may_replace(const char *path)
{
    char start[4096];
    struct stat file;
    SCOPED_FD fd = !stat(path, &file) && S_ISREG(file.st_mode)
                       ? path_open(invoker_of_process(), path, O_RDONLY | O_NONBLOCK)
                       : -1;
    if (fd < 0)
        return true;
    ssize_t size = pread(fd, start, sizeof start, 0);
    const char *suffix = strrchr(path, '.');
    return size <= 0 || (suffix && !strcasecmp(suffix, SUFFIX)) ||
           memmem(start, (size_t)size, "[swtrace]", strlen("[swtrace]")) ||
           config_fail(CONFIG_FAILED,
                       "%s exists and is not a configuration; choose another name, or remove it",
                       path);
}

static bool make_folder(char *folder)
{
    char *slash = strrchr(folder, '/');
    *slash = 0;
    mkdir(folder, 0700);
    *slash = '/';
    return !mkdir(folder, 0775) || errno == EEXIST ||
           config_fail(CONFIG_FAILED, "cannot make %s: %m", folder);
}

/* The project's folder and the user's are made on first use. */
static const char *path_for(const struct store *store, const char *name)
{
    static char path[2 * FOLDER_MAX];
    char folder[FOLDER_MAX];
    if (is_name(name)) {
        project_folder(store, folder);
        snprintf(path, sizeof path, "%s/%s" SUFFIX, folder, name);
        return make_folder(folder) ? path : NULL;
    }
    bool is_users = user_folder(folder) && !strncmp(name, folder, strlen(folder)) &&
                    name[strlen(folder)] == '/';
    return !is_users || make_folder(folder) ? name : NULL;
}

static bool write_file(struct outfile *file, const char *path, const char *text)
{
    int fd = outfile_open(file, path, OUTFILE_CONFIGURATION, invoker_of_process());
    if (fd < 0)
        return config_fail(CONFIG_FAILED, "%s", loader_error());
    bool written =
        dprintf(fd, "%s", text) < 0 || (file->regular && fsync(fd))
            ? config_fail(CONFIG_FAILED, "cannot write %s: %m", path)
            : outfile_publish(file, fd) >= 0 || config_fail(CONFIG_FAILED, "%s", loader_error());
    if (!written)
        outfile_remove(file);
    outfile_close(fd);
    return written;
}

const char *store_save(struct store *store, const char *text, const char *name,
                       struct outfile *file)
{
    struct own_rights own;
    const char *path = act_as_invoker(&own) ? path_for(store, name) : NULL;
    invoker_end(&own);
    return path && may_replace(path) && write_file(file, path, text) ? path : NULL;
}

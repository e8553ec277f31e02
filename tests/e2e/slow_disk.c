// Preloaded into the server. While `$SLOW_DISK/hold` is a link to the end of a path, a read of such a file makes
// `$SLOW_DISK/held` and waits. The end `.jsonl` holds each journal's sync instead. Once the call goes on, it fails if
// `$SLOW_DISK/fail` is there.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static char hold[4096], held[4096], fail[4096];

__attribute__((constructor)) static void start(void) {
    snprintf(hold, sizeof hold, "%s/hold", getenv("SLOW_DISK"));
    snprintf(held, sizeof held, "%s/held", getenv("SLOW_DISK"));
    snprintf(fail, sizeof fail, "%s/fail", getenv("SLOW_DISK"));
    unsetenv("LD_PRELOAD");
}

static int fails(int file, int is_sync) {
    char end[256] = "", link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t wanted = readlink(hold, end, sizeof end - 1), length = readlink(link, path, sizeof path - 1);
    if (wanted < 0 || length < wanted || strcmp(path + length - wanted, end) != 0) return 0;
    if (is_sync != (strcmp(end, ".jsonl") == 0)) return 0;
    close(creat(held, 0600));
    while (readlink(hold, end, sizeof end) >= 0) usleep(2000);
    int has_failed = unlink(fail) == 0;
    errno = EIO;
    return has_failed;
}

int fdatasync(int file) { return fails(file, 1) ? -1 : syscall(SYS_fdatasync, file); }

ssize_t read(int file, void *to, size_t most) { return fails(file, 0) ? -1 : syscall(SYS_read, file, to, most); }

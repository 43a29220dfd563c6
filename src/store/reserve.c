#include "store/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

bool drs_file_reserve(int fd, int64_t more_bytes)
{
    const off_t size = lseek(fd, 0, SEEK_END);
    if (size < 0)
        return false;
    int result = 0;
    do
        result = fallocate(fd, 0, size, more_bytes);
    while (result != 0 && errno == EINTR);
    if (result == 0 || errno != EOPNOTSUPP)
        return result == 0;

    /* NFSv3 and some Lustre versions cannot reserve, and posix_fallocate would touch every block. */
    struct statvfs disk;
    if (fstatvfs(fd, &disk) == 0 && disk.f_blocks > 0 && disk.f_bavail < (uint64_t)more_bytes / disk.f_frsize) {
        errno = ENOSPC;
        return false;
    }
    return ftruncate(fd, size + more_bytes) == 0;
}

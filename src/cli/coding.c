/* The options for keys, compression and checksums. */
#include "cli.h"

#include <string.h>
#include <sys/stat.h>

static bool is_same_file(const char *path, const char *other_path)
{
    struct stat status, other_status;
    return path && stat(path, &status) == 0 && stat(other_path, &other_status) == 0 &&
           status.st_dev == other_status.st_dev && status.st_ino == other_status.st_ino;
}

bool load_key(struct arguments *arguments, ctk_key *key)
{
    ctk_error error;
    if (!arguments->key_path)
        return true;
    if (is_same_file(arguments->output_path, arguments->key_path)) {
        print_error("%s: this is the key file (--key-file), so it won't be overwritten",
                    arguments->output_path);
        return false;
    }
    arguments->reader.key = key;
    if (ctk_read_key(arguments->key_path, key, &error) == CTK_OK)
        return true;
    report_error(&error);
    return false;
}

ctk_coding get_coding(const struct arguments *arguments)
{
    static const char *const compressions[] = {"none", "bzip2", "gzip", "xz", "zstd", nullptr};
    static const char *const checksums[] = {"none", "md5", "sha1", "crc32", nullptr};
    const char *compression = get_option_value(arguments, "compress"),
               *checksum = get_option_value(arguments, "checksum");
    ctk_coding coding = {.checksum = checksum ? parse_choice("checksum", checksum, checksums) : 0};
    if (!compression)
        return coding;
    const char *colon = strchr(compression, ':');
    char name[32];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(compression, ":"), compression);
    coding.compression = parse_choice("compress", name, compressions);
    if (colon)
        coding.level =
            (int)parse_integer("compress", colon + 1, 1, coding.compression == CTK_ZSTD ? 19 : 9);
    return coding;
}

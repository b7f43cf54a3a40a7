/* hwloc's own parser takes only what hwloc writes, and every fault is EINVAL to it. So the text is
 * first brought back to that form, and the faults that have names are looked for here. */
#include "topology/file.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A machine with a thousand processors takes about one. */
enum { MOST_MEBIBYTES = 16 };

#define BLANKS " \t\n"
#define REFUSE(...) FAIL(RONDO_ERROR_ARGUMENT, __VA_ARGS__)

/* The text has room for a terminator. */
static rondo_status read_all(int fd, char **text, size_t *bytes)
{
    struct stat about;
    if (fstat(fd, &about) != 0)
        return REFUSE("%m");
    if (!S_ISREG(about.st_mode))
        return REFUSE("it is not a regular file");
    size_t size = (size_t)about.st_size;
    if (size > MOST_MEBIBYTES * MIB)
        return REFUSE("it is too large, at %zu bytes; the limit is %d MiB", size, MOST_MEBIBYTES);
    if (!(*text = calloc(size + 1, 1)))
        return FAIL_NO_MEMORY("its text");
    for (ssize_t got = 1; got != 0 && *bytes < size;) {
        got = read(fd, *text + *bytes, size - *bytes);
        if (got < 0 && errno != EINTR)
            return REFUSE("%m");
        *bytes += got > 0 ? (size_t)got : 0;
    }
    return RONDO_OK;
}

struct encoding {
    const char *start; /* a byte-order mark, or the first character of XML without one */
    size_t start_bytes, skipped;
    size_t unit;
    bool big_endian;
};

static struct encoding encoding_of(const char *text, size_t bytes)
{
    static const struct encoding encodings[] = {{"\xef\xbb\xbf", 3, 3, 1, false},
                                                {"\xff\xfe\0\0", 4, 4, 4, false},
                                                {"\0\0\xfe\xff", 4, 4, 4, true},
                                                {"\xff\xfe", 2, 2, 2, false},
                                                {"\xfe\xff", 2, 2, 2, true},
                                                {"<\0", 2, 0, 2, false},
                                                {"\0<", 2, 0, 2, true}};
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        if (bytes >= encodings[i].start_bytes &&
            !memcmp(text, encodings[i].start, encodings[i].start_bytes))
            return encodings[i];
    return (struct encoding){.unit = 1};
}

/* Nothing beyond ASCII bears on a topology, and hwloc writes none, so it becomes a question mark.
 */
static void make_ascii(char *text, size_t bytes)
{
    struct encoding encoding = encoding_of(text, bytes);
    char *out = text;
    for (size_t at = encoding.skipped; at + encoding.unit <= bytes; at += encoding.unit) {
        uint32_t code = 0;
        for (size_t i = 0; i < encoding.unit; i++)
            code =
                code << 8 | (uint8_t)text[at + (encoding.big_endian ? i : encoding.unit - 1 - i)];
        *out++ = (char)(code == '\r' ? '\n' : code > 0 && code < 128 ? code : '?');
    }
    *out = '\0';
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

/* Leaves the elements alone: no comment, no document type, and no declaration of an encoding. */
static void keep_elements(char *text)
{
    char *out = text;
    for (const char *in = text; *in;) {
        const char *closer = *in != '<'                ? NULL
                             : starts_with(in, "<!--") ? "-->"
                             : starts_with(in, "<?")   ? "?>"
                             : starts_with(in, "<!")   ? ">"
                                                       : NULL;
        const char *end = closer ? strstr(in, closer) : NULL;
        if (!closer)
            *out++ = *in++;
        else
            in = end ? end + strlen(closer) : in + strlen(in);
    }
    *out = '\0';
}

static bool opens(const char *text, const char *tag)
{
    return starts_with(text, tag) && strchr(BLANKS ">/", text[strlen(tag)]);
}

static rondo_status check_root(const char *root)
{
    if (opens(root, "<system") || opens(root, "<graphs"))
        return REFUSE("it is NCCL's topology XML, not hwloc's; write one with `lstopo FILE.xml`");
    if (!*root)
        return REFUSE("it is cut off before <topology>");
    if (!opens(root, "<topology"))
        return REFUSE("it is not hwloc's XML; write that with `lstopo FILE.xml`");
    if (!strstr(root, "</topology"))
        return REFUSE("it is cut off before </topology>");
    return RONDO_OK;
}

/* hwloc 2.9 crashes on an object that has a set of processors or nodes, and not the complete one.
 */
static rondo_status check_sets(const char *root)
{
    static const char *const sets[][2] = {{" cpuset=", " complete_cpuset="},
                                          {" nodeset=", " complete_nodeset="}};
    for (const char *tag = root; (tag = strstr(tag + 1, "<object"));) {
        size_t length = strcspn(tag, ">");
        for (size_t i = 0; i < COUNT_OF(sets); i++)
            if (memmem(tag, length, sets[i][0], strlen(sets[i][0])) &&
                !memmem(tag, length, sets[i][1] + 1, strlen(sets[i][1] + 1)))
                return REFUSE("an object has%s but no%s", sets[i][0], sets[i][1]);
    }
    return RONDO_OK;
}

/* Format 1 does not state its number. */
static long format_of(const char *root)
{
    const char *attribute = strstr(root, "version");
    if (!attribute || attribute > strchr(root, '>'))
        return 1;
    attribute += strlen("version");
    return strtol(attribute + strspn(attribute, BLANKS "=\"'"), NULL, 10);
}

static rondo_status parse(hwloc_topology_t tree, char *text, size_t bytes)
{
    if (bytes >= 2 && !memcmp(text, "\x1f\x8b", 2))
        return REFUSE("it is compressed with gzip; unpack it first");
    make_ascii(text, bytes);
    if (!text[strspn(text, BLANKS)])
        return REFUSE("it is empty");
    keep_elements(text);
    const char *root = text + strspn(text, BLANKS);
    rondo_status status = check_root(root);
    if (!status && format_of(root) > 1)
        status = check_sets(root);
    if (status)
        return status;
    if (hwloc_topology_set_xmlbuffer(tree, root, (int)strlen(root) + 1) == 0 &&
        hwloc_topology_load(tree) == 0)
        return RONDO_OK;
    long format = format_of(root), known = hwloc_get_api_version() >> 16;
    if (format > known)
        return REFUSE("its format, version %ld, is too new for the linked hwloc %ld; write it with "
                      "`lstopo --export-xml-flags v%ld`",
                      format, known, known);
    return REFUSE("hwloc finds it malformed; HWLOC_XML_VERBOSE=1 may say where");
}

rondo_status topology_read_file(hwloc_topology_t tree, const char *file)
{
    char *text = NULL;
    size_t bytes = 0;
    /* A pipe with no writer would block the opening. */
    int fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    rondo_status status = fd < 0 ? REFUSE("%m") : read_all(fd, &text, &bytes);
    if (fd >= 0)
        close(fd);
    if (!status)
        status = parse(tree, text, bytes);
    free(text);
    return status
               ? FAIL(status, "cannot read the topology file %.400s: %s", file, rondo_last_error())
               : RONDO_OK;
}

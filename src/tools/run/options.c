/* Reads rondo-run's command line. */
#include "config.h"

#include "tools/run/options.h"

#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* PMIx counts the ranks of a node in 16 bits. */
enum { MOST_RANKS = 65535 };
enum { RANKS_TO_CHECK = 2 };

static const char help[] =
    "Usage: rondo-run -n N [--keep-going] [--no-bind] [--nccl] PROGRAM [ARGS...]\n"
    "       rondo-run --check [-n N] [--no-bind] [-- ARGS...]\n"
    "Start N ranks of PROGRAM on this machine.\n"
    "\n"
    "  -n N           the number of ranks\n"
    "  --keep-going   let the other ranks run on when one fails\n"
    "  --no-bind      do not give each rank its own share of the cores\n"
    "  --nccl         run PROGRAM's calls to NCCL on Rondo\n"
    "  --check        run rondo-check, on 2 ranks by default: show what Rondo uses, and test it\n"
    "  --help         show this text\n"
    "  --version      show the version\n"
    "\n"
    "The exit status is that of the first rank to fail, or 128 plus the signal that ended it.\n";

__attribute__((format(printf, 1, 2), noreturn)) static void refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("rondo-run: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\nTry 'rondo-run --help'.\n", stderr);
    va_end(arguments);
    exit(EXIT_USAGE);
}

static int parse_ranks(const char *text)
{
    char *end;
    long ranks = strtol(text, &end, 10);
    if (*end != '\0' || ranks < 1 || ranks > MOST_RANKS)
        refuse("-n takes a number of ranks from 1 to %d, not '%s'", MOST_RANKS, text);
    return (int)ranks;
}

/* The one beside this program belongs to the same build, which the one on the PATH may not. */
static char *find_check_program(void)
{
    static char name[] = "rondo-check", path[PATH_MAX + sizeof name];
    char *slash = readlink("/proc/self/exe", path, PATH_MAX) > 0 ? strrchr(path, '/') : NULL;
    if (!slash)
        return name;
    memcpy(slash + 1, name, sizeof name);
    return access(path, X_OK) == 0 ? path : name;
}

struct options options_parse(int argc, char **argv)
{
    static const struct option names[] = {{"keep-going", no_argument, NULL, 'k'},
                                          {"no-bind", no_argument, NULL, 'b'},
                                          {"nccl", no_argument, NULL, 'c'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'v'},
                                          {"check", no_argument, NULL, 'd'},
                                          {0}};
    struct options options = {.bind = true};
    bool checks = false;

    /* "+" leaves all that follows PROGRAM to it. */
    for (int at = optind, option; (option = getopt_long(argc, argv, "+:n:h", names, NULL)) != -1;
         at = optind) {
        switch (option) {
        case 'n':
            /* Other launchers spell it -np. */
            options.ranks = parse_ranks(
                strcmp(argv[at], "-np") == 0 && optind < argc ? argv[optind++] : optarg);
            break;
        case 'k':
            options.keep_going = true;
            break;
        case 'b':
            options.bind = false;
            break;
        case 'c':
            options.nccl = true;
            break;
        case 'd':
            checks = true;
            break;
        case 'h':
            fputs(help, stdout);
            exit(EXIT_SUCCESS);
        case 'v':
            puts("rondo-run " PACKAGE_VERSION);
            exit(EXIT_SUCCESS);
        case ':':
            refuse("-n needs the number of ranks");
        default:
            refuse("there is no option '%s'", argv[at]);
        }
    }
    if (checks) {
        options.ranks = options.ranks ? options.ranks : RANKS_TO_CHECK;
        argv[--optind] = find_check_program(); /* in the place of an option that has been read */
    }
    if (options.ranks == 0)
        refuse("say how many ranks to start, with -n N");
    if (optind == argc)
        refuse("name the program to run");
    options.command = argv + optind;
    return options;
}

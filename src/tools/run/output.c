/* Reads the ranks' pipes, and holds each line back until it is whole. */
#include "tools/run/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A line that is longer goes out in pieces. */
enum { LONGEST_HELD_LINE = 16 << 20, READ_BYTES = 64 << 10, NOTE_BYTES = 1024 };

struct stream {
    int to;
    char *held; /* the start of a line */
    size_t held_bytes;
};

/* Once it has started, only the thread touches these. The last stream is the notes'. */
static struct stream *streams;
static struct pollfd *pipes;
static int count;
static bool single_rank;
static bool one_file;                       /* standard output and error are the same */
static const struct stream *in_mid_line[3]; /* for each file, whose line is unfinished there */
static bool broken[3];

static int notes = -1;
static int finished[2];
static atomic_bool failed; /* stored before the thread closes `finished`, and loaded after */

static bool same_file(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static void write_all(int to, const char *text, size_t bytes)
{
    while (bytes > 0 && !broken[to]) {
        ssize_t written = write(to, text, bytes);
        if (written >= 0) {
            text += written;
            bytes -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = to, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            broken[to] = true;
            if (errno != EPIPE) {
                failed = true;
                perror("rondo-run: cannot write the ranks' output");
            }
        }
    }
}

/* An unfinished line gets a newline only if another stream's text would continue it. */
static void emit(const struct stream *stream, const char *text, size_t bytes)
{
    if (bytes == 0)
        return;
    const struct stream **unfinished = &in_mid_line[one_file ? STDOUT_FILENO : stream->to];
    if (*unfinished && *unfinished != stream)
        write_all(stream->to, "\n", 1);
    write_all(stream->to, text, bytes);
    *unfinished = text[bytes - 1] == '\n' ? NULL : stream;
}

static void release_held(struct stream *stream)
{
    emit(stream, stream->held, stream->held_bytes);
    free(stream->held);
    stream->held = NULL;
    stream->held_bytes = 0;
}

static void hold(struct stream *stream, const char *text, size_t bytes)
{
    size_t total = stream->held_bytes + bytes;
    char *held = single_rank || total > LONGEST_HELD_LINE ? NULL : realloc(stream->held, total);
    if (!held) {
        release_held(stream);
        emit(stream, text, bytes);
        return;
    }
    memcpy(held + stream->held_bytes, text, bytes);
    stream->held = held;
    stream->held_bytes = total;
}

static void close_stream(int index)
{
    release_held(&streams[index]);
    close(pipes[index].fd);
    pipes[index].fd = -1;
}

/* Returns whether there may be more to read at once. */
static bool forward(int index)
{
    static char text[READ_BYTES];
    struct stream *stream = &streams[index];
    ssize_t got = read(pipes[index].fd, text, sizeof text);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;

    /* A rank learns that the reader has gone as it would without a launcher, by SIGPIPE. */
    if (got <= 0 || (broken[stream->to] && index != count - 1)) {
        close_stream(index);
        return false;
    }
    const char *last_newline = memrchr(text, '\n', (size_t)got);
    size_t whole = last_newline ? (size_t)(last_newline + 1 - text) : 0;
    if (whole > 0) {
        release_held(stream);
        emit(stream, text, whole);
    }
    if (whole < (size_t)got)
        hold(stream, text + whole, (size_t)got - whole);
    return true;
}

static void *forward_all(void *unused)
{
    const struct pollfd *note_pipe = &pipes[count - 1];
    while (note_pipe->fd >= 0) {
        if (poll(pipes, (nfds_t)count, -1) < 0)
            continue;
        for (int i = 0; i < count; i++)
            if (pipes[i].fd >= 0 && (pipes[i].revents || note_pipe->revents))
                forward(i);
    }
    for (int i = 0; i < count; i++) {
        while (pipes[i].fd >= 0 && forward(i))
            continue;
        release_held(&streams[i]);
    }
    close(finished[1]);
    return unused;
}

int output_pipe(int to)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    streams[count] = (struct stream){.to = to};
    pipes[count++] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    return ends[1];
}

bool output_prepare(int ranks)
{
    size_t most = 2 * (size_t)ranks + 1;
    single_rank = ranks == 1;
    one_file = same_file(STDOUT_FILENO, STDERR_FILENO);
    return (streams = calloc(most, sizeof *streams)) && (pipes = calloc(most, sizeof *pipes)) &&
           pipe2(finished, O_CLOEXEC) == 0;
}

bool output_start(void)
{
    int note_end = output_pipe(STDERR_FILENO);
    if (note_end < 0)
        return false;
    fcntl(note_end, F_SETFL, O_NONBLOCK);
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, forward_all, NULL);
    if (cause) {
        close(note_end);
        errno = cause;
        return false;
    }
    pthread_detach(thread);
    notes = note_end;
    return true;
}

void output_note(const char *format, ...)
{
    char text[NOTE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dprintf(notes >= 0 ? notes : STDERR_FILENO, "rondo-run: %s\n", text);
}

int output_finish(void)
{
    close(notes);
    notes = -1;
    return finished[0];
}

bool output_failed(void)
{
    return failed;
}

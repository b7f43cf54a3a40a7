/* Random messages and receives, against a plain model of matching.
 *
 * All ranks draw the same script. A receive's message depends on no timing as long as it names its
 * source, or no other rank sends with its tag. */
#include "tests/messages/parcel.h"
#include "tests/support/pattern.h"

enum { ROUNDS = 25, MESSAGES = 60, TAGS = 3 };

struct line {
    int from, to, tag;
    size_t bytes;
    bool synchronous, taken;
    struct parcel out, in;
};

static struct line draw_line(unsigned *state, int size)
{
    struct line line = {.from = (int)draw(state, (size_t)size)};
    line.to = (int)draw(state, (size_t)size);
    line.tag = line.from * TAGS + (int)draw(state, TAGS);
    line.bytes = draw(state, (size_t)1 << draw(state, 20));
    line.synchronous = draw(state, 5) == 0;
    return line;
}

/* The model: the first message of that pair which is not taken and has the tag. */
static int first_match(struct line *script, int from, int to, int tag)
{
    int i = 0;
    while (script[i].taken || script[i].from != from || script[i].to != to ||
           (tag != RONDO_ANY_TAG && script[i].tag != tag))
        i++;
    script[i].taken = true;
    return i;
}

static void draw_receive(struct rank *self, struct line *script, unsigned *state)
{
    size_t aim = draw(state, MESSAGES);
    while (script[aim].taken)
        aim = (aim + 1) % MESSAGES;
    size_t wildcard = draw(state, 3);
    int tag = wildcard == 1 ? RONDO_ANY_TAG : script[aim].tag;
    struct line *line = &script[first_match(script, script[aim].from, script[aim].to, tag)];
    size_t room = draw(state, 8) ? line->bytes + draw(state, 9) : draw(state, line->bytes + 1);
    if (line->to == self->rank)
        parcel_receive(&line->in, self, room, wildcard == 2 ? RONDO_ANY_SOURCE : line->from, tag);
}

static void send_line(struct rank *self, struct line *line, unsigned seed)
{
    if (line->from != self->rank)
        return;
    parcel_fill(&line->out, self, line->bytes, seed);
    EXPECT_OK((line->synchronous ? rondo_send_synchronous : rondo_send)(
        line->out.buffer.data, line->bytes, RONDO_BYTE, line->to, line->tag, self->comm,
        rondo_async(&line->out.request)));
}

static void play_round(struct rank *self, unsigned *state, unsigned seed)
{
    struct line script[MESSAGES];
    for (int i = 0; i < MESSAGES; i++)
        script[i] = draw_line(state, self->size);
    for (unsigned sent = 0, posted = 0; sent < MESSAGES || posted < MESSAGES;) {
        if (posted == MESSAGES || (sent < MESSAGES && draw(state, 2))) {
            send_line(self, &script[sent], seed + sent);
            sent++;
        } else {
            draw_receive(self, script, state);
            posted++;
        }
        if (draw(state, 20) == 0)
            gather_ranks(self->comm);
    }
    for (unsigned i = 0; i < MESSAGES; i++) {
        struct line *line = &script[i];
        if (line->to == self->rank)
            parcel_expect(&line->in, line->bytes, line->from, line->tag, seed + i);
        if (line->from == self->rank)
            parcel_sent(&line->out);
    }
}

static void random_messages(struct rank *self)
{
    unsigned state = 1000003U * (unsigned)self->size;
    for (unsigned round = 0; round < ROUNDS; round++) {
        expect_context("round %u", round);
        play_round(self, &state, round * MESSAGES);
    }
}

static const struct test tests[] = {
    {"random messages match as the model says", random_messages,
     "1,2,3,9 threads; 2,5 processes; 3 processes RONDO_DIRECT_COPY=0; 3 threads" UCX
     "; 4 processes" UCX "; 2 processes RONDO_PROGRESS_THREAD=1"},
};

int main(int argc, char **argv)
{
    return ranks_main_on_host(argc, argv, tests, COUNT_OF(tests));
}

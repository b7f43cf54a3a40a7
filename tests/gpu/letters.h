/* Messages in a workspace: each has guards of its own, and a pattern that only it has. */
#ifndef RONDO_TESTS_GPU_LETTERS_H
#define RONDO_TESTS_GPU_LETTERS_H

#include "tests/gpu/workspace.h"
#include "tests/support/pattern.h"

struct letter {
    int peer;
    size_t bytes;
    unsigned seed; /* the tag too */
    int slot = 0;  /* letters that are under way together have the same size and different slots */
};

/* Odd slots are off every alignment. */
inline size_t slot_offset(size_t bytes, int slot)
{
    return slot * (round_up(bytes, CACHE_LINE) + 3 * GUARD_BYTES) + slot % 2;
}

inline unsigned char *slot_in(unsigned char *buffer, const workspace &space, const letter &mail)
{
    size_t offset = slot_offset(mail.bytes, mail.slot);
    EXPECT(offset + mail.bytes <= space.largest);
    return buffer + offset;
}

inline void letter_write(const workspace &space, const letter &mail)
{
    block_fill(space, slot_in(space.in, space, mail), mail.bytes, mail.seed);
}

inline void letter_await(const workspace &space, const letter &mail)
{
    block_clear(space, slot_in(space.out, space, mail), mail.bytes);
}

inline rondo_status letter_send(const workspace &space, const letter &mail, rondo_comm *comm,
                                rondo_when when)
{
    return rondo_send(slot_in(space.in, space, mail), mail.bytes, RONDO_BYTE, mail.peer,
                      (int)mail.seed, comm, when);
}

inline rondo_status letter_receive(const workspace &space, const letter &mail, rondo_comm *comm,
                                   rondo_when when, rondo_message *got = nullptr)
{
    return rondo_recv(slot_in(space.out, space, mail), mail.bytes, RONDO_BYTE, mail.peer,
                      (int)mail.seed, got, comm, when);
}

inline void letter_check_guards(const workspace &space, const letter &mail)
{
    block_check_guards(space, slot_in(space.out, space, mail), mail.bytes, mail.seed);
}

inline void letter_check(const workspace &space, const letter &mail)
{
    block_check(space, slot_in(space.out, space, mail), mail.bytes, mail.seed, mail.peer);
    letter_check_guards(space, mail);
}

#endif

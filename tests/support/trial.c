/* The shapes of the operations, and a trial in words. */
#include "tests/support/trial.h"

#include <stdio.h>

const struct operation_shape shapes[TRIAL_OPERATIONS] = {
    [ALL_GATHER] = {"all_gather", MANY_OUT},
    [ALL_TO_ALL] = {"all_to_all", MANY_IN | MANY_OUT},
    [GATHER] = {"gather", MANY_OUT | TO_ROOT},
    [SCATTER] = {"scatter", MANY_IN | FROM_ROOT},
    [BROADCAST] = {"broadcast", FROM_ROOT},
    [REDUCE] = {"reduce", REDUCES | TO_ROOT},
    [ALL_REDUCE] = {"all_reduce", REDUCES},
    [REDUCE_SCATTER] = {"reduce_scatter", REDUCES | MANY_IN},
    [SCAN] = {"scan", REDUCES},
    [EXCLUSIVE_SCAN] = {"exclusive_scan", REDUCES},
    [BARRIER] = {"barrier", 0},
    [ALL_GATHER_V] = {"all_gather_v", UNEVEN | MANY_OUT},
    [GATHER_V] = {"gather_v", UNEVEN | MANY_OUT | TO_ROOT},
    [SCATTER_V] = {"scatter_v", UNEVEN | MANY_IN | FROM_ROOT},
    [ALL_TO_ALL_V] = {"all_to_all_v", UNEVEN | MANY_IN | MANY_OUT},
    [REDUCE_SCATTER_V] = {"reduce_scatter_v", UNEVEN | REDUCES | MANY_IN},
    [SHIFT] = {"send and recv", 0},
};

const char *const algorithms[TRIAL_ALGORITHMS] = {"auto",    "ring",  "tree",       "direct",
                                                  "bruck",   "split", "doubling",   "halving",
                                                  "leaders", "rails", "double_tree"};

static const char *const mode_names[TRIAL_MODES] = {"now",        "async",       "persistent",
                                                    "in a group", "on a stream", "on the ring"};

size_t trial_count(const struct trial *trial, int from, int to)
{
    if (trial->operation == BARRIER)
        return 0;
    if (!trial_has(trial, UNEVEN))
        return trial->count;
    int first = trial_has(trial, MANY_OUT) ? from : 0, second = trial_has(trial, MANY_IN) ? to : 0;
    int pair = trial->symmetric && first > second ? second * MOST_RANKS + first
                                                  : first * MOST_RANKS + second;
    uint64_t choice = hash_mix(trial->seed, (uint64_t)pair);
    switch (choice % 5) {
    case 0:
        return 0;
    case 1:
        return min_size(trial->count, 1 + choice / 5 % 7);
    case 2:
        return trial->count;
    default:
        return choice / 5 % (trial->count + 1);
    }
}

const char *trial_describe(const struct trial *trial, char text[TRIAL_TEXT_BYTES])
{
    snprintf(text, TRIAL_TEXT_BYTES,
             "%s(%s%zu x %s of %zu bytes, %s, root %d) %s, algorithm %s, direct_copy %d, "
             "reproducible %d; here in is %s + %zu and out is %s + %zu%s%s%s",
             shapes[trial->operation].name, trial_has(trial, UNEVEN) ? "up to " : "", trial->count,
             formats[trial->type].name, trial_element_bytes(trial),
             trial_has(trial, REDUCES) ? op_names[trial->op] : "no operator", trial->root,
             mode_names[trial->mode], algorithms[trial->algorithm], !trial->no_direct_copy,
             trial->reproducible, memory_names[trial->kind[FOR_INPUT]], trial->shift[FOR_INPUT],
             memory_names[trial->kind[FOR_OUTPUT]], trial->shift[FOR_OUTPUT],
             trial->in_place ? ", in place if it can be" : "",
             trial->scattered ? ", with offsets" : "", trial->nulls ? ", with NULLs" : "");
    return text;
}

/* rondo-check shows what Rondo uses in a job, tests every pair of ranks, and says what to change.
 */
#include "tools/check/facts.h"
#include "tools/check/pairs.h"

#include <stdlib.h>

static size_t test_links(const struct job *job, struct limits limits)
{
    if (job->size == 1)
        return 0;
    size_t bad = pairs_test(job, false, limits);
    /* Ranks that take turns at a GPU would measure its scheduler, so only their data is judged. */
    if (job->attached)
        bad += pairs_test(job, true, job->shares_gpus ? (struct limits){0} : limits);
    return bad;
}

static void print_result(const struct job *job, size_t bad)
{
    struct line line = {0};
    if (bad) {
        line_add_count(&line, (int)bad, "link");
        line_add(&line, " failed the test");
    } else {
        line_add(&line, job->size == 1 ? "no link was tested" : "every link passed the test");
    }
    print_labelled("Result", line.text);
}

int main(int argc, char **argv)
{
    const struct options options = options_parse(argc, argv);
    struct job job;
    job_start(&job, options.host_only);
    advice_set advice = facts_print(&job);
    size_t bad = test_links(&job, options.limits);
    advice_print(&job, advice | facts_judge_paths(&job));
    if (job.rank == 0)
        print_result(&job, bad);
    job_end(&job);
    return bad ? EXIT_FAILURE : EXIT_SUCCESS;
}

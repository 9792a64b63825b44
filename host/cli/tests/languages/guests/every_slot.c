// Exports every interface, and does in policy_rank what the setting `do` says. every_slot.go is its
// twin.
#include "apportion/apportion.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern char **environ;

static const char *action;
static const char *file;
static double boost;
static bool hold;

static bool does(const char *name) {
    return strcmp(action, name) == 0;
}

apportion_manifest policy_configure(void) {
    action = apportion_setting("do", "rank");
    file = apportion_setting("file", "");
    boost = apportion_setting_number("boost", 1);
    hold = apportion_setting_bool("hold", false);
    apportion_by_arrival(true, true, true);
    if (does("print")) {
        static char buffer[BUFSIZ];
        (void)setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    }
    // A placement policy may need nothing.
    apportion_needs needs = {.clock = !does("place"), .hold = !does("place")};
    return (apportion_manifest){.name = "every-slot", .needs = needs, .scope = APPORTION_FLAT};
}

static int64_t rung(apportion_id subject) {
    return strtoll(apportion_label(subject, "rung", "0"), NULL, 10);
}

static const char *describe(const apportion_claimant *claimant) {
    size_t gpu = 0;
    apportion_id root = 0;
    apportion_resource_index("gpu", &gpu);
    apportion_parent(claimant->parent, &root);
    char *text = apportion_scratch(200);
    (void)snprintf(text, 200,
                   "%s of %s, labelled %s, %s at %zu, now %g, root %" PRIu64 ", child %" PRIu64
                   ", guaranteed %g, held %g",
                   apportion_name(claimant->id, ""), apportion_user(claimant->id, ""),
                   apportion_label(claimant->id, "missing", "false"), apportion_resource_name(gpu),
                   gpu, apportion_now(), root, apportion_children(root).ptr[0],
                   apportion_amount(apportion_guaranteed(claimant->parent), 1),
                   apportion_dominant_share(apportion_lookup(claimant->parent)));
    return text;
}

static apportion_place ration(const apportion_claimant *job) {
    double used = apportion_amount(apportion_balance(job->parent), 0);
    char words[100];
    (void)snprintf(words, sizeof words, "used %.0f since %.0f €", used, apportion_began());
    apportion_say_why(job->id, words);
    return (apportion_place){.key = used, .hold = used >= 1000};
}

apportion_place policy_rank(const apportion_claimant *claimant) {
    if (does("print")) {
        printf("a whole line\n");
        apportion_log("a logged line");
        printf("an unfinished line");
    } else if (does("crash")) {
        printf("just before");
        assert(claimant->weight < 0 && "no such tenant");
    } else if (does("describe")) {
        (void)fputs(describe(claimant), stderr);
        abort();
    } else if (does("look-around")) {
        int variables = 0;
        while (environ != NULL && environ[variables] != NULL) {
            variables++;
        }
        const char *opened = fopen(file, "r") != NULL ? "true" : "false";
        (void)fprintf(stderr, "opened %s, %d variables\n", opened, variables);
        abort();
    } else if (does("churn") && claimant->id % 100 == 0) {
        // The first output makes the WASI adapter allocate, in the middle of a call.
        puts(describe(claimant));
    }
    if (apportion_label(claimant->id, "rationed", NULL) != NULL) {
        return ration(claimant);
    }
    double key = boost * apportion_weighted_share(claimant);
    return (apportion_place){.tier = rung(claimant->id), .key = key, .hold = hold};
}

void policy_divide(const apportion_claimant *queues, size_t count,
                   const apportion_amounts *shares) {
    for (size_t queue = 0; queue < count; queue++) {
        for (size_t resource = 0; resource < shares[queue].len; resource++) {
            shares[queue].ptr[resource] = queues[queue].accounts.ptr[resource].capacity / 2;
        }
    }
}

double policy_interval(void) {
    return 86400;
}

void policy_settle(double elapsed, const apportion_entry *queues, size_t count,
                   apportion_amounts *balances) {
    for (size_t i = 0; i < count; i++) {
        const apportion_entry *entry = &queues[i];
        if (elapsed == 0) {
            balances[i] = entry->balance;
            continue;
        }
        balances[i].ptr[0] = apportion_amount(entry->balance, 0) + entry->used.ptr[APPORTION_VCORE];
        balances[i].ptr[1] = apportion_amount(entry->balance, 1) + elapsed;
        balances[i].ptr[2] = entry->wanted.ptr[APPORTION_VCORE];
        balances[i].len = 3;
    }
}

double policy_capacity(const apportion_processor *processor) {
    return processor->cores + (double)rung(processor->node);
}

bool policy_fit(const apportion_request *request, const apportion_processor *processor,
                apportion_grant *grant) {
    if (!request->threads.is_some) {
        return false;
    }
    *grant = (apportion_grant){request->threads.val, (double)rung(processor->node)};
    return true;
}

apportion_inputs policy_reads(void) {
    return (apportion_inputs){.asking = true};
}

bool policy_assess(const apportion_task *asking, const apportion_task *candidate,
                   apportion_harm *harm) {
    harm->tier = rung(candidate->id);
    harm->cost = apportion_amount(asking->resources, APPORTION_VCORE) +
                 apportion_amount(candidate->resources, APPORTION_MEMORY) +
                 apportion_amount(candidate->resources, 9);
    return harm->tier % 2 == 0;
}

bool policy_score(const apportion_placement_request *request, const apportion_node *node,
                  double *score) {
    apportion_typicals all = apportion_typical_requests(request);
    *score = apportion_whole_devices(node, apportion_device_resources().ptr[0]);
    for (size_t i = 0; i < all.len; i++) {
        if (apportion_admits(&all.ptr[i], node)) {
            *score += apportion_amount(all.ptr[i].resources, APPORTION_VCORE);
        }
    }
    return rung(node->id) % 2 == 0;
}

#include "apportion/apportion.h"

#include <string.h>

static const char *label;

apportion_manifest policy_configure(void) {
    label = apportion_setting("label", "protected");
    return (apportion_manifest){
        .name = "{{name}}",
        .version = "0.1.0",
        .description = "The lowest priority first, then the least work lost",
    };
}

// Declares whether policy_assess uses the asking task and queue_excess, which otherwise read as 0.
apportion_inputs policy_reads(void) {
    return (apportion_inputs){.asking = false, .queue_excess = false};
}

// Gives the harm of evicting one candidate. False protects it.
bool policy_assess(const apportion_task *asking, const apportion_task *candidate,
                   apportion_harm *harm) {
    (void)asking;
    harm->tier = candidate->priority;
    harm->cost = 1 + apportion_amount(candidate->resources, APPORTION_VCORE) * candidate->age;
    return strcmp(apportion_label(candidate->id, label, ""), "true") != 0;
}

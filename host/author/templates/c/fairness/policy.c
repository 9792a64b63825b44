#include "apportion/apportion.h"

#include <string.h>

static const char *label;

apportion_manifest policy_configure(void) {
    label = apportion_setting("label", "urgent");
    return (apportion_manifest){
        .name = "{{name}}",
        .version = "0.1.0",
        .description = "Urgent work first, then the lowest dominant share over weight",
    };
}

// Places one queue or job. The lowest tier goes first, then the lowest key.
apportion_place policy_rank(const apportion_claimant *claimant) {
    bool urgent = strcmp(apportion_label(claimant->id, label, ""), "true") == 0;
    return (apportion_place){.tier = urgent ? 0 : 1, .key = apportion_weighted_share(claimant)};
}

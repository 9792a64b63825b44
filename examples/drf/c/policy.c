// Dominant resource fairness, after guarantees and priorities.
#include "apportion/apportion.h"

// More than the distance between any two priorities.
static const int64_t GUARANTEE_LEAD = INT64_C(1) << 32;

apportion_manifest policy_configure(void) {
    return (apportion_manifest){
        .name = "drf-c",
        .version = "0.1.0",
        .description = "Dominant resource fairness, after guarantees and priorities",
    };
}

apportion_place policy_rank(const apportion_claimant *claimant) {
    int64_t lead = apportion_under_guarantee(claimant) ? GUARANTEE_LEAD : 0;
    return (apportion_place){
        .tier = -lead - claimant->priority,
        .key = apportion_weighted_share(claimant),
    };
}

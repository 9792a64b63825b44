// Measures that most rules start from. None of them is ever NaN.
#include "apportion.h"

#include <float.h>
#include <math.h>

double apportion_amount(apportion_amounts amounts, size_t resource) {
    return resource < amounts.len ? amounts.ptr[resource] : 0;
}

double apportion_dominant_share(const apportion_claimant *claimant) {
    double largest = 0;
    for (size_t i = 0; i < claimant->accounts.len; i++) {
        const apportion_account *account = &claimant->accounts.ptr[i];
        // A resource that the cluster lacks has no fraction.
        double fraction = account->allocated / account->capacity;
        if (isfinite(fraction) && fraction > largest) {
            largest = fraction;
        }
    }
    return largest;
}

double apportion_weighted_share(const apportion_claimant *claimant) {
    double share = apportion_dominant_share(claimant) / claimant->weight;
    return isfinite(share) ? share : DBL_MAX;
}

bool apportion_under_guarantee(const apportion_claimant *claimant) {
    bool named = false;
    for (size_t i = 0; i < claimant->accounts.len; i++) {
        const apportion_account *account = &claimant->accounts.ptr[i];
        if (account->guaranteed > 0) {
            if (account->allocated >= account->guaranteed) {
                return false;
            }
            named = true;
        }
    }
    return named && claimant->kind == APPORTION_QUEUE;
}

// A vcores policy that charges less for a CPU that shares its physical core with others.
#include "apportion/apportion.h"

// What each further thread adds to a core's throughput, as a part of what the first one does.
static double gain;

apportion_manifest policy_configure(void) {
    gain = apportion_setting_number("gain", 0.25);
    if (gain < 0 || gain > 1) {
        apportion_refuse("setting `gain` must be from 0 to 1, not %g", gain);
    }
    return (apportion_manifest){
        .name = "hyperthreads",
        .version = "0.1.0",
        .description = "Charges less for a CPU that is one of several threads on a core",
    };
}

// A node's `cpu` counts hardware threads, so each gets an equal part of its core's throughput.
static double vcores_per_cpu(const apportion_processor *processor) {
    double threads = processor->threads_per_core;
    return (1 + gain * (threads - 1)) / threads;
}

double policy_capacity(const apportion_processor *processor) {
    return processor->cores * vcores_per_cpu(processor);
}

bool policy_fit(const apportion_request *request, const apportion_processor *processor,
                apportion_grant *grant) {
    // A pod takes its whole request on the node in any case, so only the charge changes.
    grant->cores = request->vcores;
    grant->charge = request->vcores * vcores_per_cpu(processor);
    return true;
}

#include "apportion/apportion.h"

static double min_speed;

apportion_manifest policy_configure(void) {
    min_speed = apportion_setting_number("min-speed", 0);
    return (apportion_manifest){
        .name = "{{name}}",
        .version = "0.1.0",
        .description = "A core is worth its speed, and slow nodes can be left out",
    };
}

// How many vcores such a node adds to the cluster.
double policy_capacity(const apportion_processor *processor) {
    return processor->cores * processor->speed;
}

// Grants a request on such a node. False keeps the task off it.
bool policy_fit(const apportion_request *request, const apportion_processor *processor,
                apportion_grant *grant) {
    grant->cores = request->vcores / processor->speed;
    grant->charge = request->vcores;
    return processor->speed >= min_speed;
}

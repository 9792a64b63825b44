// What a placement policy may want to know beside its arguments.
#include "internal.h"

#ifdef APPORTION_EXPORTS_PLACEMENT
#include <math.h>
#include <string.h>

// Devices are counted in thousandths, so a smaller difference is an error of rounding.
static const double ROUNDING = 1e-6;

apportion_positions apportion_device_resources(void) {
    apportion_positions positions;
    apportion_placement_demand_device_resources(&positions);
    return positions;
}

apportion_typicals apportion_typical_requests(const apportion_placement_request *request) {
    static apportion_typicals kept;
    static uint64_t edition;
    static bool known;
    if (!known || edition != request->edition) {
        const void *before = apportion_scratch_mark();
        apportion_placement_demand_typical_requests(&kept);
        apportion_scratch_set_aside(before);
        edition = request->edition;
        known = true;
    }
    return kept;
}

static bool is_among(const char *value, bindings_list_string_t values) {
    for (size_t i = 0; value != NULL && i < values.len; i++) {
        if (strcmp(value, apportion_text(values.ptr[i])) == 0) {
            return true;
        }
    }
    return false;
}

bool apportion_admits(const apportion_typical *typical, const apportion_node *node) {
    for (size_t i = 0; i < typical->selector.len; i++) {
        const char *key = apportion_text(typical->selector.ptr[i].f0);
        if (!is_among(apportion_label(node->id, key, NULL), typical->selector.ptr[i].f1)) {
            return false;
        }
    }
    return true;
}

double apportion_whole_devices(const apportion_node *node, size_t resource) {
    double whole = apportion_amount(node->free, resource);
    for (size_t i = 0; i < node->devices.len; i++) {
        if (node->devices.ptr[i].resource == resource) {
            whole -= node->devices.ptr[i].free;
        }
    }
    return fmax(0, floor(whole + ROUNDING));
}

double apportion_whole_devices_after(const apportion_node *node,
                                     const apportion_placement_request *request, size_t resource) {
    double asked = apportion_amount(request->resources, resource);
    for (size_t i = 0; i < node->devices.len; i++) {
        if (node->devices.ptr[i].resource == resource) {
            asked -= node->devices.ptr[i].taken;
        }
    }
    return fmax(0, apportion_whole_devices(node, resource) - ceil(asked - ROUNDING));
}
#endif

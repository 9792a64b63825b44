// Runs policy_configure, and refuses the settings that it cannot parse or does not read.
#include "internal.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_MESSAGE_BYTES = 1024 };

typedef struct {
    const char *key;
    const char *value;
    bool read;
} setting;

static setting *given;
static size_t given_count;
// The keys that were asked for, as a message lists them.
static char known[MAX_MESSAGE_BYTES];
static char refusal[MAX_MESSAGE_BYTES];
static bool refused;

// The host takes only whole UTF-8 characters, and a full buffer may end inside one.
static void drop_last_character(char *text) {
    size_t end = strlen(text) - 1;
    while (end > 0 && (text[end] & 0xC0) == 0x80) {
        end--;
    }
    text[end] = '\0';
}

void apportion_refuse(const char *format, ...) {
    assert(given != NULL && "only policy_configure can refuse settings");
    if (refused) {
        return;
    }
    refused = true;
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(refusal, sizeof refusal, format, arguments) >= MAX_MESSAGE_BYTES) {
        drop_last_character(refusal);
    }
    va_end(arguments);
}

const char *apportion_setting(const char *key, const char *fallback) {
    assert(given != NULL && "only policy_configure can read settings");
    size_t end = strlen(known);
    (void)snprintf(known + end, sizeof known - end, "%s`%s`", end > 0 ? ", " : "", key);
    const char *value = NULL;
    for (size_t i = 0; i < given_count; i++) {
        if (strcmp(given[i].key, key) == 0) {
            if (value != NULL) {
                apportion_refuse("setting `%s` is given more than once", key);
            }
            value = given[i].value;
            given[i].read = true;
        }
    }
    return value != NULL ? value : fallback;
}

double apportion_setting_number(const char *key, double fallback) {
    const char *text = apportion_setting(key, NULL);
    if (text == NULL) {
        return fallback;
    }
    char *end = NULL;
    double number = strtod(text, &end);
    if (end == text || *end != '\0' || !isfinite(number)) {
        apportion_refuse("setting `%s` cannot be `%s`: it must be a finite number", key, text);
        return fallback;
    }
    return number;
}

bool apportion_setting_bool(const char *key, bool fallback) {
    const char *text = apportion_setting(key, fallback ? "true" : "false");
    if (strcmp(text, "true") != 0 && strcmp(text, "false") != 0) {
        apportion_refuse("setting `%s` cannot be `%s`: it must be `true` or `false`", key, text);
        return fallback;
    }
    return strcmp(text, "true") == 0;
}

static void take_settings(const bindings_list_tuple2_string_string_t *settings) {
    given_count = settings->len;
    given = apportion_scratch(given_count * sizeof(setting));
    for (size_t i = 0; i < given_count; i++) {
        given[i].key = apportion_text(settings->ptr[i].f0);
        given[i].value = apportion_text(settings->ptr[i].f1);
    }
}

static void refuse_unread(void) {
    for (size_t i = 0; i < given_count; i++) {
        if (!given[i].read) {
            const char *keys = known[0] != '\0' ? known : "none";
            apportion_refuse("unknown setting `%s`; it has %s", given[i].key, keys);
        }
    }
}

static exports_apportion_policy_plugin_needs_t flags_of(apportion_needs needs) {
    return (needs.share ? EXPORTS_APPORTION_POLICY_PLUGIN_NEEDS_SHARE : 0) |
           (needs.history ? EXPORTS_APPORTION_POLICY_PLUGIN_NEEDS_HISTORY : 0) |
           (needs.clock ? EXPORTS_APPORTION_POLICY_PLUGIN_NEEDS_CLOCK : 0) |
           (needs.hold ? EXPORTS_APPORTION_POLICY_PLUGIN_NEEDS_HOLD : 0);
}

static bindings_string_t owned(const char *text) {
    bindings_string_t string = {.len = text != NULL ? strlen(text) : 0};
    if (string.len > 0) {
        string.ptr = memcpy(apportion_allocate(string.len, 1), text, string.len);
    }
    return string;
}

bool exports_apportion_policy_plugin_configure(bindings_list_tuple2_string_string_t *settings,
                                               exports_apportion_policy_plugin_manifest_t *ret,
                                               bindings_string_t *err) {
    // What is printed just before a crash must not be left in a buffer.
    (void)setvbuf(stdout, NULL, _IONBF, 0);
    take_settings(settings);
    apportion_manifest manifest = policy_configure();
    refuse_unread();
    given = NULL;
    apportion_scratch_keep();
    (void)fflush(stdout);
    if (refused) {
        *err = owned(refusal);
        return false;
    }
    ret->name = owned(manifest.name);
    ret->version = owned(manifest.version);
    ret->description = owned(manifest.description);
    ret->needs = flags_of(manifest.needs);
    ret->scope = manifest.scope;
    return true;
}

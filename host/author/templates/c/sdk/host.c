// Asks the host, whose answers arrive in scratch memory.
#include "internal.h"

static bindings_string_t borrow(const char *text) {
    bindings_string_t string;
    bindings_string_set(&string, text);
    return string;
}

const char *apportion_resource_name(size_t resource) {
    bindings_list_string_t names;
    apportion_policy_host_resources(&names);
    return resource < names.len ? apportion_text(names.ptr[resource]) : NULL;
}

bool apportion_resource_index(const char *name, size_t *resource) {
    bindings_string_t wanted = borrow(name);
    uint32_t index = 0;
    if (!apportion_policy_host_resource_index(&wanted, &index)) {
        return false;
    }
    *resource = index;
    return true;
}

double apportion_now(void) {
    return apportion_policy_host_now();
}

const char *apportion_name(apportion_id subject, const char *fallback) {
    bindings_string_t name;
    return apportion_policy_host_name(subject, &name) ? apportion_text(name) : fallback;
}

const char *apportion_user(apportion_id job, const char *fallback) {
    bindings_string_t user;
    return apportion_policy_host_user(job, &user) ? apportion_text(user) : fallback;
}

const char *apportion_label(apportion_id subject, const char *key, const char *fallback) {
    bindings_string_t wanted = borrow(key);
    bindings_string_t value;
    bool found = apportion_policy_host_label(subject, &wanted, &value);
    return found ? apportion_text(value) : fallback;
}

bool apportion_parent(apportion_id queue, apportion_id *parent) {
    apportion_id found = 0;
    if (!apportion_policy_host_parent(queue, &found)) {
        return false;
    }
    *parent = found;
    return true;
}

apportion_ids apportion_children(apportion_id queue) {
    apportion_ids children;
    apportion_policy_host_children(queue, &children);
    return children;
}

apportion_amounts apportion_guaranteed(apportion_id queue) {
    apportion_amounts amounts;
    apportion_policy_host_guaranteed(queue, &amounts);
    return amounts;
}

const apportion_claimant *apportion_lookup(apportion_id queue) {
    apportion_claimant *found = apportion_scratch(sizeof *found);
    return apportion_policy_host_lookup(queue, found) ? found : NULL;
}

void apportion_log(const char *message) {
    bindings_string_t line = borrow(message);
    apportion_policy_host_log(&line);
}

#ifdef APPORTION_EXPORTS_LEDGER
apportion_amounts apportion_balance(apportion_id queue) {
    apportion_amounts balance;
    apportion_ledger_balances_balance(queue, &balance);
    return balance;
}
#endif

#ifdef APPORTION_IMPORTS_WORDS
void apportion_say_why(apportion_id subject, const char *text) {
    bindings_string_t words = borrow(text);
    apportion_words_words_say_why(subject, &words);
}
#endif

#ifdef APPORTION_IMPORTS_RUN
double apportion_began(void) {
    return apportion_run_run_began();
}
#endif

#ifdef APPORTION_IMPORTS_ORDER
void apportion_by_arrival(bool estimate, bool user, bool labels) {
    apportion_order_order_by_arrival(estimate, user, labels);
}
#endif

// For writing scheduling policies. A policy defines policy_configure, and the other policy_
// functions of the interfaces that wit/world.wit exports.
//
// Never free what you get from here. Arguments and answers are good until the policy_ function
// that got them returns; those got in policy_configure are good for ever.
//
// The fields of the records are in generated/bindings.h. An option has `is_some` and `val`, and a
// list has `ptr` and `len`.
#ifndef APPORTION_H
#define APPORTION_H

#include "generated/bindings.h"
#include "generated/world.h"

// Names a queue, job, task or node for as long as it exists.
typedef apportion_policy_types_id_t apportion_id;
typedef apportion_policy_types_claimant_t apportion_claimant;
typedef apportion_policy_types_account_t apportion_account;
typedef apportion_policy_host_list_id_t apportion_ids;
typedef bindings_list_f64_t apportion_amounts;

// The positions of the two resources that every list of amounts starts with.
enum { APPORTION_VCORE, APPORTION_MEMORY };

// The values of a claimant's kind.
enum {
    APPORTION_QUEUE = APPORTION_POLICY_TYPES_KIND_QUEUE,
    APPORTION_JOB = APPORTION_POLICY_TYPES_KIND_JOB,
};

// What is not declared reads as zero, and costs the host nothing.
typedef struct {
    bool share;   // It reads fair shares.
    bool history; // It reads past use.
    bool clock;   // It calls apportion_now or apportion_lookup.
    bool hold;    // It may keep a claimant from starting.
} apportion_needs;

// Who competes under a fairness policy.
typedef enum {
    APPORTION_TREE = EXPORTS_APPORTION_POLICY_PLUGIN_SCOPE_TREE, // Siblings, from the root down.
    APPORTION_FLAT = EXPORTS_APPORTION_POLICY_PLUGIN_SCOPE_FLAT, // All jobs.
} apportion_scope;

typedef struct {
    const char *name;
    const char *version;
    const char *description;
    apportion_needs needs;
    apportion_scope scope;
} apportion_manifest;

// ---- What a policy defines

// Called once, first. A setting that it does not read is refused.
apportion_manifest policy_configure(void);

#ifdef APPORTION_EXPORTS_FAIRNESS
typedef exports_apportion_policy_fairness_place_t apportion_place;

// Places one claimant, whatever the others are.
apportion_place policy_rank(const apportion_claimant *claimant);
#endif

#ifdef APPORTION_EXPORTS_SHARES
// Gets every active queue, parents first. Sets shares[q].ptr[r], which starts at 0, to the share
// of queues[q] in resource r.
void policy_divide(const apportion_claimant *queues, size_t count, const apportion_amounts *shares);
#else
#define policy_divide _Pragma("GCC error \"include shares-policy in wit/world.wit\"") policy_divide
#endif

#ifdef APPORTION_EXPORTS_LEDGER
typedef exports_apportion_ledger_ledger_entry_t apportion_entry;

// The most numbers in one queue's balance.
enum { APPORTION_MAX_BALANCE = 16 };

// Seconds between settlements, from 1 to a year.
double policy_interval(void);
// Gets every queue, parents first. Writes the new balance of queues[q] to balances[q].ptr, which
// has room for APPORTION_MAX_BALANCE numbers, and sets balances[q].len, which starts at 0.
// `elapsed` is one interval, several in which nothing changed, or 0 when a queue is new.
void policy_settle(double elapsed, const apportion_entry *queues, size_t count,
                   apportion_amounts *balances);

// What policy_settle last gave a queue; empty for a job. Read it with apportion_amount.
apportion_amounts apportion_balance(apportion_id queue);
#else
#define policy_settle _Pragma("GCC error \"include ledger-policy in wit/world.wit\"") policy_settle
#endif

#ifdef APPORTION_EXPORTS_VCORES
typedef exports_apportion_policy_vcores_processor_t apportion_processor;
typedef exports_apportion_policy_vcores_request_t apportion_request;
typedef exports_apportion_policy_vcores_grant_t apportion_grant;

// How many vcores such a node adds to the cluster.
double policy_capacity(const apportion_processor *processor);
// Fills in the grant for a request on such a node. False keeps the task off it.
bool policy_fit(const apportion_request *request, const apportion_processor *processor,
                apportion_grant *grant);
#endif

#ifdef APPORTION_EXPORTS_VICTIMS
typedef exports_apportion_policy_victims_task_t apportion_task;
typedef exports_apportion_policy_victims_harm_t apportion_harm;

// Fills in the harm of evicting one candidate, whatever the others are. False protects it.
bool policy_assess(const apportion_task *asking, const apportion_task *candidate,
                   apportion_harm *harm);
#endif

#ifdef APPORTION_EXPORTS_VICTIM_INPUTS
// What changes within a pass. What is not declared reads as zero.
typedef struct {
    bool asking;       // The asking task.
    bool queue_excess; // The field of that name in every task.
} apportion_inputs;

// Declares what policy_assess uses. The less it does, the more answers the host can reuse.
apportion_inputs policy_reads(void);
#endif

#ifdef APPORTION_EXPORTS_PLACEMENT
typedef exports_apportion_placement_placement_request_t apportion_placement_request;
typedef exports_apportion_placement_placement_node_t apportion_node;
typedef exports_apportion_placement_placement_device_t apportion_device;
typedef apportion_placement_demand_typical_request_t apportion_typical;
typedef apportion_placement_demand_list_typical_request_t apportion_typicals;
typedef bindings_list_u32_t apportion_positions;

// Fills in one node's score, whatever the others are. The lowest wins, and the host's order breaks
// ties. False refuses the node.
bool policy_score(const apportion_placement_request *request, const apportion_node *node,
                  double *score);

// The positions of the resources that are devices, such as GPUs.
apportion_positions apportion_device_resources(void);
// What has been asked for of late, the most common first. There may be none. They are good until
// the request's edition changes, so change nothing in them.
apportion_typicals apportion_typical_requests(const apportion_placement_request *request);
// Whether the node has the labels that such a task asks for.
bool apportion_admits(const apportion_typical *typical, const apportion_node *node);
// How many of its devices of this resource nothing uses.
double apportion_whole_devices(const apportion_node *node, size_t resource);
// The same once the task is placed.
double apportion_whole_devices_after(const apportion_node *node,
                                     const apportion_placement_request *request, size_t resource);
#endif

// ---- Settings, for policy_configure only. A value that cannot be parsed refuses the load.

const char *apportion_setting(const char *key, const char *fallback);
// Always finite.
double apportion_setting_number(const char *key, double fallback);
bool apportion_setting_bool(const char *key, bool fallback);
// Refuses the settings once policy_configure returns. The first reason is the one shown.
__attribute__((format(printf, 1, 2))) void apportion_refuse(const char *format, ...);

// ---- The host. Text ends with a NUL; where there is none, the fallback comes back, NULL or not.

// The name of the resource at a position in every list of amounts; NULL past the last.
const char *apportion_resource_name(size_t resource);
// A resource's position in every list of amounts. False until the cluster has met it.
bool apportion_resource_index(const char *name, size_t *resource);
// The scheduler's time in Unix seconds. Needs `clock`.
double apportion_now(void);
// A queue's full path, a node's name, or a job's. A task goes by its job's name.
const char *apportion_name(apportion_id subject, const char *fallback);
// Who submitted a job, or a task's job.
const char *apportion_user(apportion_id job, const char *fallback);
// A queue's property, or the label (else the annotation) of a job, task or node.
const char *apportion_label(apportion_id subject, const char *key, const char *fallback);
// The queue above a queue. False for the root.
bool apportion_parent(apportion_id queue, apportion_id *parent);
// The queues directly below a queue.
apportion_ids apportion_children(apportion_id queue);
// What a queue is guaranteed. Read it with apportion_amount.
apportion_amounts apportion_guaranteed(apportion_id queue);
// Any queue, idle or not, as of the last refresh; else NULL. Needs `clock`.
const apportion_claimant *apportion_lookup(apportion_id queue);
// Writes a line to the scheduler's log, as puts does.
void apportion_log(const char *message);

#ifdef APPORTION_IMPORTS_WORDS
// Says why this call of policy_rank holds a claimant, or why this call of policy_assess protects a
// task. The text must be UTF-8.
void apportion_say_why(apportion_id subject, const char *text);
#else
#define apportion_say_why _Pragma("GCC error \"import words in wit/world.wit\"") apportion_say_why
#endif

#ifdef APPORTION_IMPORTS_RUN
// When the simulation or the stored history began, in Unix seconds.
double apportion_began(void);
#else
#define apportion_began _Pragma("GCC error \"import run in wit/world.wit\"") apportion_began
#endif

#ifdef APPORTION_IMPORTS_ORDER
// In policy_configure, promises that of two jobs that are alike and have not started, the one that
// came first never ranks behind. Each argument says whether policy_rank reads that of a job.
void apportion_by_arrival(bool estimate, bool user, bool labels);
#else
#define apportion_by_arrival                                                                       \
    _Pragma("GCC error \"import order in wit/world.wit\"") apportion_by_arrival
#endif

// ---- Helpers

// Zeroed memory that is freed when the present policy_ function returns.
void *apportion_scratch(size_t bytes);
// One amount of a list; 0 past its end.
double apportion_amount(apportion_amounts amounts, size_t resource);
// The largest fraction of the cluster that it holds in any resource.
double apportion_dominant_share(const apportion_claimant *claimant);
// Its dominant share over its weight, and always finite.
double apportion_weighted_share(const apportion_claimant *claimant);
// Whether it is a queue with a guarantee, and below it in every resource that the guarantee names.
bool apportion_under_guarantee(const apportion_claimant *claimant);

#endif

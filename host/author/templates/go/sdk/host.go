package apportion

import (
	"slices"
	"strings"

	order "apportion/internal/generated/imports/apportion_order_order"
	host "apportion/internal/generated/imports/apportion_policy_host"
	run "apportion/internal/generated/imports/apportion_run_run"
	words "apportion/internal/generated/imports/apportion_words_words"
)

// Resources gives the names of the resources, in the order of every list of amounts.
func Resources() []string {
	names := host.Resources()
	for i, name := range names {
		names[i] = strings.Clone(name)
	}
	return names
}

// ResourceIndex is a resource's position in every list of amounts, once the cluster has met it.
func ResourceIndex(name string) (int, bool) {
	index, known := host.ResourceIndex(name).Get()
	return int(index), known
}

// Now is the scheduler's time in Unix seconds. It needs [NeedsClock].
func Now() float64 { return host.Now() }

// Name is a queue's full path, a node's name, or a job's. A task goes by its job's name.
func Name(subject ID) (string, bool) { return ownText(host.Name(subject)) }

// User is who submitted a job, or a task's job.
func User(job ID) (string, bool) { return ownText(host.User(job)) }

// Label is a queue's property, or the label (else the annotation) of a job, task or node.
func Label(subject ID, key string) (string, bool) { return ownText(host.Label(subject, key)) }

// Parent is the queue above a queue. The root has none.
func Parent(queue ID) (ID, bool) { return host.Parent(queue).Get() }

// Children are the queues directly below a queue.
func Children(queue ID) []ID { return host.Children(queue) }

// Guaranteed is a queue's guarantee in each resource: 0, or past the end, where it has none.
func Guaranteed(queue ID) []float64 { return slices.Clone(host.Guaranteed(queue)) }

// Lookup gives any queue, idle or not, as of the last refresh. It needs [NeedsClock].
func Lookup(queue ID) (Claimant, bool) {
	found, known := host.Lookup(queue).Get()
	return Claimant(found), known
}

// Began is when the simulation or the stored history began, in Unix seconds. wit/world.wit must
// import `run`.
func Began() float64 { return run.Began() }

// ByArrival promises, while the policy is configured, that of two jobs that are alike and have not
// started, the one that came first never ranks behind. Each argument says whether Rank reads that of
// a job. wit/world.wit must import `order`.
func ByArrival(estimate, user, labels bool) { order.ByArrival(estimate, user, labels) }

// SayWhy says why this call of Rank holds a claimant, or why this call of Assess protects a task.
// wit/world.wit must import `words`.
func SayWhy(subject ID, text string) { words.SayWhy(subject, strings.ToValidUTF8(text, "\uFFFD")) }

// Log writes a line to the scheduler's log, as fmt.Println does.
func Log(message string) { host.Log(message) }

// ownText copies text out of the memory that the next call reuses.
func ownText(text Option[string]) (string, bool) {
	value, present := text.Get()
	return strings.Clone(value), present
}

package apportion

import (
	"slices"

	"apportion/internal/abi"
	"apportion/internal/exports"
	inputs "apportion/internal/generated/imports/apportion_policy_victim_inputs"
	victims "apportion/internal/generated/imports/apportion_policy_victims"
)

// Victims decides whom to evict.
type Victims interface {
	Policy
	// Reads declares what Assess uses. The less it does, the more answers the host can reuse.
	Reads() Inputs
	// Assess gives the harm of evicting one candidate, whatever the others are. False protects it.
	Assess(asking, candidate *Task) (Harm, bool)
}

// Inputs are what changes within a pass. What is not declared reads as zero.
type Inputs struct {
	// The asking task.
	Asking bool
	// The field of that name in every task.
	QueueExcess bool
}

// Task is a running task that could be evicted, or the waiting one that asks for room.
type Task victims.Task

// Harm orders victims: the lowest Tier goes first, then the lowest Cost.
type Harm = victims.Harm

// Amount is what it is charged, or asks for, of a resource such as [Vcore].
func (t *Task) Amount(resource int) float64 {
	if resource < len(t.Resources) {
		return t.Resources[resource]
	}
	return 0
}

func ownTask(task *victims.Task) *Task {
	task.Resources = slices.Clone(task.Resources)
	return (*Task)(task)
}

func serveVictims(configured Policy) {
	policy := as[Victims](configured, "victims")
	exports.Reads = func() (flags inputs.Inputs) {
		reads := policy.Reads()
		if reads.Asking {
			flags |= inputs.Inputs_Asking
		}
		if reads.QueueExcess {
			flags |= inputs.Inputs_QueueExcess
		}
		return flags
	}
	exports.Assess = func(given victims.Task, candidates []victims.Task) []Option[Harm] {
		asking := ownTask(&given)
		harms := make([]Option[Harm], len(candidates))
		for i := range candidates {
			harms[i] = optional(policy.Assess(asking, ownTask(&candidates[i])))
		}
		abi.Release()
		return harms
	}
}

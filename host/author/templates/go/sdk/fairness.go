package apportion

import (
	"math"

	"apportion/internal/abi"
	"apportion/internal/exports"
	fairness "apportion/internal/generated/imports/apportion_policy_fairness"
	types "apportion/internal/generated/imports/apportion_policy_types"
)

// Fairness decides who is served next.
type Fairness interface {
	Policy
	// Rank places one claimant, whatever the others are.
	Rank(claimant *Claimant) Place
}

// Shares also replaces the host's fair shares. It needs `shares-policy` in wit/world.wit.
type Shares interface {
	Fairness
	// Divide gets every active queue, parents first, and returns each one's share of each resource.
	Divide(queues []*Claimant) [][]float64
}

// Claimant is a queue or a job that competes for resources.
type Claimant types.Claimant

// Account is where a claimant stands in one resource.
type Account = types.Account

// Place orders claimants: the lowest Tier goes first, then Key, then Tie.
type Place = fairness.Place

// The values of a claimant's Kind.
const (
	Queue = types.Kind_Queue
	Job   = types.Kind_Job
)

// DominantShare is the largest fraction of the cluster that it holds in any resource.
func (c *Claimant) DominantShare() float64 {
	largest := 0.0
	for i := range c.Accounts {
		// A resource that the cluster lacks has no fraction.
		fraction := c.Accounts[i].Allocated / c.Accounts[i].Capacity
		if fraction > largest && fraction <= math.MaxFloat64 {
			largest = fraction
		}
	}
	return largest
}

// WeightedShare is its dominant share over its weight, and always finite.
func (c *Claimant) WeightedShare() float64 {
	if share := c.DominantShare() / c.Weight; share <= math.MaxFloat64 {
		return share
	}
	return math.MaxFloat64
}

// UnderGuarantee reports whether it is a queue with a guarantee, and below it in every resource
// that the guarantee names.
func (c *Claimant) UnderGuarantee() bool {
	named := false
	for i := range c.Accounts {
		if account := &c.Accounts[i]; account.Guaranteed > 0 {
			if account.Allocated >= account.Guaranteed {
				return false
			}
			named = true
		}
	}
	return named && c.Kind == Queue
}

func serveFairness(configured Policy) {
	policy := as[Fairness](configured, "fairness")
	exports.Rank = func(claimants []types.Claimant) []Place {
		places := make([]Place, len(claimants))
		for i := range claimants {
			places[i] = policy.Rank((*Claimant)(&claimants[i]))
		}
		abi.Release()
		return places
	}
}

func serveShares(configured Policy) {
	policy := as[Shares](configured, "shares")
	exports.Divide = func(given []types.Claimant) [][]float64 {
		defer abi.Release()
		queues := make([]*Claimant, len(given))
		for i := range given {
			queues[i] = (*Claimant)(&given[i])
		}
		return policy.Divide(queues)
	}
}

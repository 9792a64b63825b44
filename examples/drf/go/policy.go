// Command drf is dominant resource fairness, after guarantees and priorities.
package main

import "apportion"

// More than the distance between any two priorities.
const guaranteeLead = 1 << 32

func init() { apportion.Export(configure) }

func main() {}

type drf struct{}

func configure(*apportion.Settings) (apportion.Fairness, error) { return drf{}, nil }

func (drf) Manifest() apportion.Manifest {
	return apportion.Manifest{
		Name:        "drf-go",
		Version:     "0.1.0",
		Description: "Dominant resource fairness, after guarantees and priorities",
	}
}

func (drf) Rank(claimant *apportion.Claimant) apportion.Place {
	tier := -int64(claimant.Priority)
	if claimant.UnderGuarantee() {
		tier -= guaranteeLead
	}
	return apportion.Place{Tier: tier, Key: claimant.WeightedShare()}
}

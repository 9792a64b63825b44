// Command {{name}} is a fairness policy for Apportion.
package main

import "apportion"

func init() { apportion.Export(configure) }

// A policy is a library, so main never runs.
func main() {}

type policy struct{ label string }

func configure(settings *apportion.Settings) (apportion.Fairness, error) {
	return policy{label: settings.String("label", "urgent")}, nil
}

func (policy) Manifest() apportion.Manifest {
	return apportion.Manifest{
		Name:        "{{name}}",
		Version:     "0.1.0",
		Description: "Urgent work first, then the lowest dominant share over weight",
	}
}

// Rank places one queue or job. The lowest tier goes first, then the lowest key.
func (p policy) Rank(claimant *apportion.Claimant) apportion.Place {
	place := apportion.Place{Tier: 1, Key: claimant.WeightedShare()}
	if urgent, _ := apportion.Label(claimant.Id, p.label); urgent == "true" {
		place.Tier = 0
	}
	return place
}

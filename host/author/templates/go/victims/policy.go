// Command {{name}} is a victims policy for Apportion.
package main

import "apportion"

func init() { apportion.Export(configure) }

// A policy is a library, so main never runs.
func main() {}

type policy struct{ label string }

func configure(settings *apportion.Settings) (apportion.Victims, error) {
	return policy{label: settings.String("label", "protected")}, nil
}

func (policy) Manifest() apportion.Manifest {
	return apportion.Manifest{
		Name:        "{{name}}",
		Version:     "0.1.0",
		Description: "The lowest priority first, then the least work lost",
	}
}

// Reads declares whether Assess uses the asking task and QueueExcess, which otherwise read as zero.
func (policy) Reads() apportion.Inputs {
	return apportion.Inputs{Asking: false, QueueExcess: false}
}

// Assess gives the harm of evicting one candidate. False protects it.
func (p policy) Assess(_, candidate *apportion.Task) (apportion.Harm, bool) {
	if protected, _ := apportion.Label(candidate.Id, p.label); protected == "true" {
		return apportion.Harm{}, false
	}
	lost := candidate.Amount(apportion.Vcore) * candidate.Age
	return apportion.Harm{Tier: int64(candidate.Priority), Cost: 1 + lost}, true
}

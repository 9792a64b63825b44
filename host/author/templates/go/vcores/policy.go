// Command {{name}} is a vcores policy for Apportion.
package main

import "apportion"

func init() { apportion.Export(configure) }

// A policy is a library, so main never runs.
func main() {}

type policy struct{ minSpeed float64 }

func configure(settings *apportion.Settings) (apportion.Vcores, error) {
	return policy{minSpeed: settings.Float("min-speed", 0)}, nil
}

func (policy) Manifest() apportion.Manifest {
	return apportion.Manifest{
		Name:        "{{name}}",
		Version:     "0.1.0",
		Description: "A core is worth its speed, and slow nodes can be left out",
	}
}

// Capacity is how many vcores such a node adds to the cluster.
func (policy) Capacity(processor *apportion.Processor) float64 {
	return processor.Cores * processor.Speed
}

// Fit grants a request on such a node. False keeps the task off it.
func (p policy) Fit(request *apportion.Request, processor *apportion.Processor) (apportion.Grant, bool) {
	if processor.Speed < p.minSpeed {
		return apportion.Grant{}, false
	}
	return apportion.Grant{Cores: request.Vcores / processor.Speed, Charge: request.Vcores}, true
}

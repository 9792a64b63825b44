// Package exports is where the generated bindings find the functions that the SDK serves.
package exports

import (
	fairness "apportion/internal/generated/imports/apportion_policy_fairness"
	plugin "apportion/internal/generated/imports/apportion_policy_plugin"
	types "apportion/internal/generated/imports/apportion_policy_types"
	vcores "apportion/internal/generated/imports/apportion_policy_vcores"
	inputs "apportion/internal/generated/imports/apportion_policy_victim_inputs"
	victims "apportion/internal/generated/imports/apportion_policy_victims"
	"apportion/internal/values"
)

var (
	Configure func([]values.Tuple2[string, string]) values.Result[plugin.Manifest, string]
	Rank      func([]types.Claimant) []fairness.Place
	Divide    func([]types.Claimant) [][]float64
	Capacity  func(vcores.Processor) float64
	Fit       func(vcores.Request, []vcores.Processor) []values.Option[vcores.Grant]
	Assess    func(victims.Task, []victims.Task) []values.Option[victims.Harm]
	Reads     func() inputs.Inputs
)

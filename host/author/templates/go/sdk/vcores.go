package apportion

import (
	"apportion/internal/abi"
	"apportion/internal/exports"
	vcores "apportion/internal/generated/imports/apportion_policy_vcores"
)

// Vcores decides what a requested core means on unequal processors.
type Vcores interface {
	Policy
	// Capacity is how many vcores such a node adds to the cluster.
	Capacity(processor *Processor) float64
	// Fit grants a request on such a node. False keeps the task off it.
	Fit(request *Request, processor *Processor) (Grant, bool)
}

// Processor stands for all nodes with the same cores, threads and speed.
type Processor = vcores.Processor

// Request is what one task asks for.
type Request = vcores.Request

// Grant is the cores to set aside on a node, and the vcores to charge the queue.
type Grant = vcores.Grant

func serveVcores(configured Policy) {
	policy := as[Vcores](configured, "vcores")
	exports.Capacity = func(processor Processor) float64 {
		defer abi.Release()
		return policy.Capacity(&processor)
	}
	exports.Fit = func(request Request, processors []Processor) []Option[Grant] {
		grants := make([]Option[Grant], len(processors))
		for i := range processors {
			grants[i] = optional(policy.Fit(&request, &processors[i]))
		}
		abi.Release()
		return grants
	}
}

package apportion

import (
	"math"
	"slices"
	"strings"

	"apportion/internal/abi"
	"apportion/internal/exports"
	demand "apportion/internal/generated/imports/apportion_placement_demand"
	placement "apportion/internal/generated/imports/apportion_placement_placement"
)

// Placement decides which node a task takes, of those that have room for it and that its
// constraints allow.
type Placement interface {
	Policy
	// Score rates one node, whatever the others are. The lowest wins, and the host's order breaks
	// ties. False refuses the node.
	Score(request *PlacementRequest, node *Node) (float64, bool)
}

// PlacementRequest is what one task asks for.
type PlacementRequest = placement.Request

// Node stands for all nodes that agree in these numbers, and in the labels that the policy reads.
type Node placement.Node

// Device is a device that fractions share, and that has room left.
type Device = placement.Device

// TypicalRequest stands for tasks that ask for the same.
type TypicalRequest struct {
	// Its part of all the tasks in the list; they add up to 1.
	Share float64
	// What one such task asks for.
	Resources []float64
	// A node must meet each.
	Selector []Requirement
}

// Requirement is met by a node whose label of this key has one of the values.
type Requirement struct {
	Key    string
	Values []string
}

// Devices are counted in thousandths, so a smaller difference is an error of rounding.
const rounding = 1e-6

var typical struct {
	known    bool
	edition  uint64
	requests []TypicalRequest
}

// TypicalRequests are what has been asked for of late, the most common first. There may be none.
// They are kept until the request's Edition changes, so change nothing in them.
func TypicalRequests(request *PlacementRequest) []TypicalRequest {
	if !typical.known || typical.edition != request.Edition {
		typical.known, typical.edition, typical.requests = true, request.Edition, nil
		for _, given := range demand.TypicalRequests() {
			typical.requests = append(typical.requests, ownTypical(given))
		}
	}
	return typical.requests
}

// DeviceResources are the positions of the resources that are devices, such as GPUs.
func DeviceResources() []int {
	var positions []int
	for _, position := range demand.DeviceResources() {
		positions = append(positions, int(position))
	}
	return positions
}

// Admits reports whether the node has the labels that such a task asks for.
func (t *TypicalRequest) Admits(node *Node) bool {
	for _, wanted := range t.Selector {
		if value, found := Label(node.Id, wanted.Key); !found || !slices.Contains(wanted.Values, value) {
			return false
		}
	}
	return true
}

// WholeDevices is how many of its devices of this resource nothing uses.
func (n *Node) WholeDevices(resource int) float64 {
	whole := n.Free[resource]
	for _, device := range n.Devices {
		if int(device.Resource) == resource {
			whole -= device.Free
		}
	}
	return max(0, math.Floor(whole+rounding))
}

// WholeDevicesAfter is the same once the task is placed.
func (n *Node) WholeDevicesAfter(request *PlacementRequest, resource int) float64 {
	asked := request.Resources[resource]
	for _, device := range n.Devices {
		if int(device.Resource) == resource {
			asked -= device.Taken
		}
	}
	return max(0, n.WholeDevices(resource)-math.Ceil(asked-rounding))
}

// ownTypical copies it out of the memory that the next call reuses.
func ownTypical(given demand.TypicalRequest) TypicalRequest {
	own := TypicalRequest{Share: given.Share, Resources: slices.Clone(given.Resources)}
	for _, pair := range given.Selector {
		wanted := Requirement{Key: strings.Clone(pair.F0)}
		for _, value := range pair.F1 {
			wanted.Values = append(wanted.Values, strings.Clone(value))
		}
		own.Selector = append(own.Selector, wanted)
	}
	return own
}

func ownNode(node *placement.Node) *Node {
	node.Capacity, node.Free = slices.Clone(node.Capacity), slices.Clone(node.Free)
	node.Devices = slices.Clone(node.Devices)
	return (*Node)(node)
}

func servePlacement(configured Policy) {
	policy := as[Placement](configured, "placement")
	exports.Score = func(request PlacementRequest, nodes []placement.Node) []Option[float64] {
		request.Resources = slices.Clone(request.Resources)
		scores := make([]Option[float64], len(nodes))
		for i := range nodes {
			scores[i] = optional(policy.Score(&request, ownNode(&nodes[i])))
		}
		abi.Release()
		return scores
	}
}

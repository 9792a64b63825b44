// Command cheapest is a placement policy that prefers the node with the lowest price.
package main

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"apportion"
)

func init() { apportion.Export(configure) }

func main() {}

// Above the rank of every price.
const last = 1 << 32

type policy struct {
	label string
	// The rank of a node that has no price, unless such nodes are refused.
	unpriced        float64
	refusesUnpriced bool
}

func configure(settings *apportion.Settings) (apportion.Placement, error) {
	p := policy{label: settings.String("label", "price"), unpriced: last}
	switch rule := settings.String("unpriced", "last"); rule {
	case "last":
	case "refuse":
		p.refusesUnpriced = true
	default:
		var isPrice bool
		if p.unpriced, isPrice = rank(rule); !isPrice {
			return nil, errors.New("setting `unpriced` must be `last`, `refuse` or a price")
		}
	}
	return p, nil
}

func (policy) Manifest() apportion.Manifest {
	return apportion.Manifest{
		Name:        "cheapest",
		Version:     "0.1.0",
		Description: "The cheapest node, and among equal prices the tightest fit",
	}
}

// Score has the price in its whole part, so that the fit, a fraction, can only break a tie.
func (p policy) Score(request *apportion.PlacementRequest, node *apportion.Node) (float64, bool) {
	text, _ := apportion.Label(node.Id, p.label)
	price, isPrice := rank(text)
	if !isPrice {
		if p.refusesUnpriced {
			return 0, false
		}
		price = p.unpriced
	}
	room := 0.0
	for at, capacity := range node.Capacity {
		if capacity > 0 {
			room += max(0, node.Free[at]-request.Resources[at]) / capacity
		}
	}
	return price + room/(1+room), true
}

// rank is a whole number that rises with the price, in any currency: the bits of a positive float.
func rank(text string) (float64, bool) {
	price, err := strconv.ParseFloat(strings.TrimSpace(text), 32)
	if err != nil || price < 0 || math.IsNaN(price) || math.IsInf(price, 0) {
		return 0, false
	}
	return float64(math.Float32bits(float32(math.Abs(price)))), true
}

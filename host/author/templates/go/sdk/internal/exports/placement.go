package exports

import (
	placement "apportion/internal/generated/imports/apportion_placement_placement"
	"apportion/internal/values"
)

var Score func(placement.Request, []placement.Node) []values.Option[float64]

// Exports every interface, and does in Rank what the setting `do` says. every_slot.c is its twin.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"

	"apportion"
)

func init() { apportion.Export(configure) }

func main() {}

type policy struct {
	do, file string
	boost    float64
	hold     bool
}

// Escapes to the heap, so that the collector has work.
var garbage []byte

func configure(settings *apportion.Settings) (*policy, error) {
	// Once it has had a timer, Go's runtime polls during collections.
	time.Sleep(time.Hour)
	apportion.ByArrival(true, true, true)
	return &policy{
		do:    settings.String("do", "rank"),
		file:  settings.String("file", ""),
		boost: settings.Float("boost", 1),
		hold:  settings.Bool("hold", false),
	}, nil
}

func (p *policy) Manifest() apportion.Manifest {
	needs := apportion.NeedsClock | apportion.NeedsHold
	if p.do == "place" {
		// A placement policy may need nothing.
		needs = 0
	}
	return apportion.Manifest{Name: "every-slot", Needs: needs, Scope: apportion.Flat}
}

func rung(subject apportion.ID) int64 {
	garbage = make([]byte, 256)
	text, _ := apportion.Label(subject, "rung")
	number, _ := strconv.ParseInt(text, 10, 64)
	return number
}

func describe(c *apportion.Claimant) string {
	name, _ := apportion.Name(c.Id)
	user, _ := apportion.User(c.Id)
	_, labelled := apportion.Label(c.Id, "missing")
	gpu, _ := apportion.ResourceIndex("gpu")
	root, _ := apportion.Parent(c.Parent)
	queue, _ := apportion.Lookup(c.Parent)
	return fmt.Sprintf("%s of %s, labelled %t, %s at %d, now %g, root %d, child %d, guaranteed %g, held %g",
		name, user, labelled, apportion.Resources()[gpu], gpu, apportion.Now(), root,
		apportion.Children(root)[0], apportion.Guaranteed(c.Parent)[1], queue.DominantShare())
}

func ration(job *apportion.Claimant) apportion.Place {
	used := append(apportion.Balance(job.Parent), 0)[0]
	apportion.SayWhy(job.Id, fmt.Sprintf("used %.0f since %.0f €", used, apportion.Began()))
	return apportion.Place{Key: used, Hold: used >= 1000}
}

func (p *policy) Rank(c *apportion.Claimant) apportion.Place {
	if _, rationed := apportion.Label(c.Id, "rationed"); rationed {
		return ration(c)
	}
	place := apportion.Place{Tier: rung(c.Id), Key: p.boost * c.WeightedShare(), Hold: p.hold}
	switch p.do {
	case "print":
		fmt.Println("a whole line")
		apportion.Log("a logged line")
		fmt.Print("an unfinished line")
	case "crash":
		fmt.Print("just before")
		panic("no such tenant")
	case "describe":
		panic(describe(c))
	case "look-around":
		_, err := os.ReadFile(p.file)
		panic(fmt.Sprintf("opened %t, %d variables", err == nil, len(os.Environ())))
	case "churn":
		if c.Id%100 == 0 {
			describe(c)
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			place.Tie = float64(memory.NumGC)
		}
	}
	return place
}

func (*policy) Divide(queues []*apportion.Claimant) [][]float64 {
	shares := make([][]float64, len(queues))
	for i, queue := range queues {
		for _, account := range queue.Accounts {
			shares[i] = append(shares[i], account.Capacity/2)
		}
	}
	return shares
}

func (*policy) Interval() float64 { return 86400 }

func (*policy) Settle(elapsed float64, queues []apportion.Entry) [][]float64 {
	balances := make([][]float64, len(queues))
	for i, entry := range queues {
		balances[i] = entry.Balance
		if elapsed > 0 {
			old := append(entry.Balance, 0, 0)
			balances[i] = []float64{old[0] + entry.Used[0], old[1] + elapsed, entry.Wanted[0]}
		}
	}
	return balances
}

func (*policy) Capacity(processor *apportion.Processor) float64 {
	return processor.Cores + float64(rung(processor.Node))
}

func (*policy) Fit(request *apportion.Request, processor *apportion.Processor) (apportion.Grant, bool) {
	threads, known := request.Threads.Get()
	return apportion.Grant{Cores: float64(threads), Charge: float64(rung(processor.Node))}, known
}

func (*policy) Reads() apportion.Inputs { return apportion.Inputs{Asking: true} }

func (*policy) Assess(asking, candidate *apportion.Task) (apportion.Harm, bool) {
	tier := rung(candidate.Id)
	cost := asking.Amount(apportion.Vcore) + candidate.Amount(apportion.Memory) + candidate.Amount(9)
	return apportion.Harm{Tier: tier, Cost: cost}, tier%2 == 0
}

func (*policy) Score(request *apportion.PlacementRequest, node *apportion.Node) (float64, bool) {
	score := node.WholeDevices(apportion.DeviceResources()[0])
	for _, typical := range apportion.TypicalRequests(request) {
		if typical.Admits(node) {
			score += typical.Resources[apportion.Vcore]
		}
	}
	return score, rung(node.Id)%2 == 0
}

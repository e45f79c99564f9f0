package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/tribus/bench/internal/server"
	"example.com/tribus/bench/internal/workload"
)

// contest is one workload and the servers that run it.
type contest struct {
	*workload.Workload
	sides  []*side // the peers, then Tribus
	failed bool
}

// side is one server's part in a contest, with a sample for each finished round.
type side struct {
	workload.Peer
	samples []sample
}

// tribus returns Tribus's side, or nil if it has no results.
func (c *contest) tribus() *side {
	if last := c.sides[len(c.sides)-1]; last.Server.IsTribus() && len(last.samples) > 0 {
		return last
	}
	return nil
}

func plan(o options) ([]*contest, error) {
	var contests []*contest
	var names []string
	for _, w := range workload.All {
		names = append(names, w.Name)
		if !o.run.MatchString(w.Name) {
			continue
		}
		var entrants []workload.Peer
		if o.only != "tribus" {
			entrants = slices.Clone(w.Peers)
		}
		if o.only != "peer" {
			entrants = append(entrants, workload.Peer{Server: cmp.Or(w.Tribus, server.Tribus)})
		}
		entrants = slices.DeleteFunc(entrants, func(p workload.Peer) bool { return p.Server.NeedsDaprd() && o.daprd == "" })
		if len(entrants) == 0 {
			continue
		}
		c := &contest{Workload: w}
		for _, entrant := range entrants {
			entrant.Messages = o.scaled(cmp.Or(entrant.Messages, w.Messages))
			c.sides = append(c.sides, &side{Peer: entrant})
		}
		contests = append(contests, c)
	}
	if len(contests) == 0 {
		return nil, o.matchesNone(names)
	}
	return contests, nil
}

func (o options) scaled(messages int) int { return max(1, int(math.Round(o.scale*float64(messages)))) }

func (o options) matchesNone(names []string) error {
	return fmt.Errorf("-run %q matches none of: %s", o.run, strings.Join(names, " "))
}

// servers lists each server that takes part, once.
func servers(contests []*contest) []*server.Spec {
	var specs []*server.Spec
	for _, c := range contests {
		for _, s := range c.sides {
			if !slices.Contains(specs, s.Server) {
				specs = append(specs, s.Server)
			}
		}
	}
	return specs
}

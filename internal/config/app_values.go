package config

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A quantityValue is a number of bytes as Kubernetes writes it: 4Mi, 1.5M or 4096.
type quantityValue int

var (
	quantity      = regexp.MustCompile(`^([-+]?[0-9.]+(?:[eE][0-9]+)?)(|[kMG]|[KMG]i)$`)
	quantityUnits = map[string]float64{"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30}
)

func (q *quantityValue) Set(text string) error {
	if parts := quantity.FindStringSubmatch(text); parts != nil {
		number, err := strconv.ParseFloat(parts[1], 64)
		if bytes := math.Round(number * quantityUnits[parts[2]]); err == nil && math.Abs(bytes) <= math.MaxInt32 {
			*q = quantityValue(bytes)
			return nil
		}
	}
	return errors.New("write a size below 2Gi as 4096, 64Ki or 4Mi")
}

func (q *quantityValue) String() string { return strings.TrimSuffix((*sizeValue)(q).String(), "B") }
func (*quantityValue) Type() string     { return "size" }

// A namesValue is a list that each use of its flag adds to.
type namesValue []string

func (n *namesValue) Set(text string) error {
	*n = append(*n, splitList(text)...)
	return nil
}

func (n *namesValue) String() string { return strings.Join(*n, ",") }
func (*namesValue) Type() string     { return "list" }

// A pathsValue is such a list of what a pathValue holds.
type pathsValue []string

func (p *pathsValue) Set(text string) error { return (*namesValue)(p).Set(text) }
func (p *pathsValue) String() string        { return (*namesValue)(p).String() }
func (*pathsValue) Type() string            { return "list" }

func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

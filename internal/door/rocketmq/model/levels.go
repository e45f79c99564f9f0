package model

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// maxDelayLevels bounds a list of them.
const maxDelayLevels = 256

// levelUnits are those of upstream's messageDelayLevel, and milliseconds, largest first.
var levelUnits = []struct {
	suffix string
	length time.Duration
}{{"d", day}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}}

// ParseDelayLevels reads levels such as "1s 5m 2h 1d", with spaces or commas between them.
func ParseDelayLevels(text string) (levels []time.Duration, _ error) {
	for _, word := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
		var level time.Duration
		for _, unit := range levelUnits {
			digits, hasUnit := strings.CutSuffix(word, unit.suffix)
			if n, err := strconv.ParseInt(digits, 10, 64); hasUnit && err == nil && n > 0 && n <= int64(MaxDelay/unit.length) {
				level = time.Duration(n) * unit.length
			}
		}
		if level == 0 {
			return nil, fmt.Errorf("%q is not a whole number of ms, s, m, h or d, up to a year", word)
		}
		levels = append(levels, level)
	}
	if len(levels) == 0 || len(levels) > maxDelayLevels {
		return nil, fmt.Errorf("give 1 to %d levels", maxDelayLevels)
	}
	return levels, nil
}

// FormatDelayLevels undoes ParseDelayLevels.
func FormatDelayLevels(levels []time.Duration) string {
	words := make([]string, len(levels))
	for i, level := range levels {
		for _, unit := range levelUnits {
			if words[i] = fmt.Sprintf("%d%s", level/unit.length, unit.suffix); level%unit.length == 0 {
				break
			}
		}
	}
	return strings.Join(words, " ")
}

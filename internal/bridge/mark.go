package bridge

import (
	"fmt"
	"strconv"
	"strings"
)

// markHeader names the header or property that holds a copy's mark.
const markHeader = "Tribus-Bridged"

// A mark says what a message is a copy of. As text it is "position stored origin".
type mark struct {
	// origin is the bridge's name, and then that of the queue at the source.
	origin string
	// position and stored are the original's. The time is in Unix milliseconds.
	position, stored int64
}

func (m mark) String() string { return fmt.Sprintf("%d %d %s", m.position, m.stored, m.origin) }

// parseMark returns the zero mark for any other text.
func parseMark(text string) mark {
	parts := strings.SplitN(text, " ", 3)
	if len(parts) != 3 {
		return mark{}
	}
	// Room is left to count past it.
	position, positionErr := strconv.ParseUint(parts[0], 10, 62)
	stored, storedErr := strconv.ParseInt(parts[1], 10, 64)
	if positionErr != nil || storedErr != nil {
		return mark{}
	}
	return mark{parts[2], int64(position), stored}
}

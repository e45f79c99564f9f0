package nameserver

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"regexp"

	"github.com/klauspost/compress/zlib"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// Bounds on a compressed registration once it is inflated.
const (
	maxInflatedBytes  = 64 << 20
	maxInflatedTopics = 1 << 20
)

// registerBody is the plain form of a registration's body.
type registerBody struct {
	Table remoting.TopicTable `json:"topicConfigSerializeWrapper"`
}

func checksum(body []byte) int32 { return int32(crc32.ChecksumIEEE(body) & math.MaxInt32) }

func decodeTopics(body []byte, compressed bool) (remoting.TopicTable, error) {
	// Some releases compress the body and say that they have not. JSON never starts as zlib does.
	const zlibStart = 0x78
	var plain registerBody
	switch {
	case len(body) == 0:
		return plain.Table, nil
	case compressed || body[0] == zlibStart:
		return decodeCompressed(body)
	}
	err := json.Unmarshal(quoteNumericKeys(body), &plain)
	return plain.Table, err
}

// decodeCompressed reads this, from zlib. Each text has an int32 length, and each list an int32 count:
//
//	data version | list of "name read write perm ..." | filter servers | from 5.0, list of static topics
func decodeCompressed(body []byte) (remoting.TopicTable, error) {
	table := remoting.TopicTable{Topics: map[string]remoting.TopicConfig{}, Mappings: map[string]json.RawMessage{}}
	inflater, err := zlib.NewReader(bytes.NewReader(body))
	if err != nil {
		return table, err
	}
	inflated, err := io.ReadAll(io.LimitReader(inflater, maxInflatedBytes+1))
	if len(inflated) > maxInflatedBytes {
		err = fmt.Errorf("they inflate to more than %d MiB", maxInflatedBytes>>20)
	}
	p := parts{rest: inflated, err: err}

	p.decode(p.text(), &table.Version)
	for n := p.count(); n > 0 && p.err == nil; n-- {
		var c remoting.TopicConfig
		_, err := fmt.Fscan(bytes.NewReader(p.text()), &c.Name, &c.ReadQueues, &c.WriteQueues, &c.Perm)
		table.Topics[c.Name], p.err = c, cmp.Or(p.err, err)
	}
	if p.text(); len(p.rest) == 0 {
		return table, p.err
	}
	for n := p.count(); n > 0 && p.err == nil; n-- {
		var static struct{ Topic string }
		mapping := quoteNumericKeys(p.text())
		p.decode(mapping, &static)
		table.Mappings[static.Topic] = bytes.Clone(mapping)
	}
	return table, p.err
}

// parts reads until its first error.
type parts struct {
	rest []byte
	err  error
}

func (p *parts) take(n uint32) (taken []byte) {
	if uint64(n) > uint64(len(p.rest)) {
		p.rest, p.err = nil, cmp.Or(p.err, errors.New("a length runs past the end"))
		return nil
	}
	taken, p.rest = p.rest[:n], p.rest[n:]
	return taken
}

func (p *parts) number() uint32 {
	if b := p.take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (p *parts) count() uint32 {
	n := p.number()
	if n > maxInflatedTopics {
		p.err = cmp.Or(p.err, fmt.Errorf("there are more than %d", maxInflatedTopics))
	}
	return n
}

func (p *parts) text() []byte { return p.take(p.number()) }

func (p *parts) decode(text []byte, into any) { p.err = cmp.Or(p.err, json.Unmarshal(text, into)) }

// stringOrNumericKey matches strings too, so that nothing inside one is taken for a key.
var stringOrNumericKey = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?[0-9]+:`)

// quoteNumericKeys turns Fastjson's {0:"a"} into JSON.
func quoteNumericKeys(text []byte) []byte {
	// Nearly every body is JSON already, and this is far cheaper than the search.
	if json.Valid(text) {
		return text
	}
	return stringOrNumericKey.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return fmt.Appendf(nil, `"%s":`, match[:len(match)-1])
	})
}

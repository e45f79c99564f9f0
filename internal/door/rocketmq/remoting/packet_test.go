package remoting

import (
	"reflect"
	"testing"
)

func TestCopiesOutliveTheirFrame(t *testing.T) {
	want := Packet{Code: 9, Remark: "remark", Fields: map[string]string{"a": "\"1\"", "b": "2"}, Body: []byte("body")}
	for _, s := range []Serialization{JSON, Binary} {
		frame := want.Append(nil, Header{Opaque: 3, Serialization: s})
		var cmd Command
		if _, err := cmd.Decode(frame); err != nil {
			t.Fatal(err)
		}
		clone, packet := cmd.Clone(), cmd.Packet()
		clear(frame)
		if !reflect.DeepEqual(packet, want) || !reflect.DeepEqual(clone.Packet(), want) {
			t.Errorf("got %+v and %+v, want %+v", packet, clone.Packet(), want)
		}
		if string(clone.Language) != "GO" || clone.Version != Version || clone.Opaque != 3 {
			t.Errorf("got the header %+v", clone)
		}
	}
}

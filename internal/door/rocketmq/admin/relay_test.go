package admin

import (
	"testing"
	"testing/synctest"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

func TestConnections(t *testing.T) {
	h, ofG := start(t), fields{"consumerGroup": "g", "producerGroup": "g", "group": "g", "topic": "T"}
	h.expectRefusal(remoting.GetConsumerConnections, ofG, "", remoting.ConsumerNotOnline, `"g"`)
	h.expectRefusal(remoting.GetProducerConnections, ofG, "", remoting.SystemError, `"g"`)

	h.join(&consumer{}, "g", "c", "CLUSTERING")
	const subscription = `{"topic":"T","expressionType":"TAG","subString":"A || B","tagsSet":["A","B"],"subVersion":7}`
	expectWithin(t, h.call(remoting.GetConsumerConnections, ofG, ""), `[{"clientId":"c","clientAddr":"10.0.0.1:5","language":"JAVA","version":479}]`, subscription)
	expectWithin(t, h.call(remoting.QuerySubscriptionByConsumer, ofG, ""), subscription)

	must(t, h.model.Producers.Join(&model.Member{Peer: &mutePeer{}, Group: "g", ClientID: "p", Address: "10.0.0.2:5"}))
	expectWithin(t, h.call(remoting.GetProducerConnections, ofG, ""), `"clientId":"p"`)
	expectWithin(t, h.call(remoting.GetAllProducers, nil, ""), `{"data":{"g":[{"clientId":"p"`, `"remoteIP":"10.0.0.2:5"`)
}

func TestRelays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		offsets := "{" + queueKey(0) + "5}"
		h, c := start(t), &consumer{answer: `{"consumerTable":{},"messageQueueTable":` + offsets + "}"}
		h.join(c, "g", "c", "")
		h.join(&consumer{}, "g", "stuck", "")
		h.join(&consumer{answer: `{"messageQueueTable":{{`}, "g", "garbled", "")
		h.join(&mutePeer{}, "g", "grpc", "")
		id := remoting.AppendOffsetID(nil, storeHost, int64(h.send(0, "", "m").Handle))
		to := func(clientID string) fields {
			return fields{"consumerGroup": "g", "clientId": clientID, "msgId": string(id), "Signature": "secret"}
		}

		expect(t, h.call(remoting.GetConsumerRunningInfo, to("c"), ""), c.answer)
		expect(t, h.call(remoting.ConsumeMessageDirectly, to("c"), ""), c.answer)
		expect(t, bodiesIn(string(c.heard[1].Body)), "m")
		expect(t, c.heard[1].Fields["brokerName"]+c.heard[1].Fields["Signature"], "b")
		h.expectRefusal(remoting.GetConsumerRunningInfo, to("stuck"), "", remoting.ConsumeMessageTimeout, "stuck")
		h.expectRefusal(remoting.GetConsumerRunningInfo, to("grpc"), "", remoting.SystemError, "gRPC")
		h.expectRefusal(remoting.GetConsumerRunningInfo, to("absent"), "", remoting.SystemError, "not online")
		expect(t, h.call(remoting.GetConsumerStatus, fields{"group": "g", "topic": "T"}, ""), `{"consumerTable":{"c":`+offsets+"}}")
	})
}

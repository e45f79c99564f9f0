package com.example.shop;

import org.apache.rocketmq.common.message.MessageConst;
import org.springframework.cloud.stream.function.StreamBridge;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** The sending side. A request succeeds only once the broker has acknowledged its message. */
@RestController
class Api {
    private final StreamBridge bridge;

    Api(StreamBridge bridge) {
        this.bridge = bridge;
    }

    @PostMapping("/emails")
    void email(@RequestParam String to) {
        bridge.send("emails", to);
    }

    /** The key picks the queue, so one parcel's steps stay in order. */
    @PostMapping("/parcels")
    void track(@RequestParam String id, @RequestParam String step) {
        bridge.send("parcels", MessageBuilder.withPayload(id + " " + step).setHeader(MessageConst.PROPERTY_KEYS, id).build());
    }

    @PostMapping("/reminders")
    void remind(@RequestParam String text, @RequestParam int level) {
        bridge.send("reminders", MessageBuilder.withPayload(text).setHeader(MessageConst.PROPERTY_DELAY_TIME_LEVEL, level).build());
    }

    /** The broker holds the message until {@link Ledger} gives its verdict. */
    @PostMapping("/payments")
    void pay(@RequestParam String id, @RequestParam long cents) {
        bridge.send("payments", MessageBuilder.withPayload(id).setHeader(Ledger.ID, id).setHeader(Ledger.CENTS, cents).build());
    }
}

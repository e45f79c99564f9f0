package com.example.shop;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.springframework.stereotype.Component;

/** The local transaction behind a payment's message. */
@Component
class Ledger implements TransactionListener {
    static final String ID = "payment";
    static final String CENTS = "cents";
    private static final long REVIEW_ABOVE_CENTS = 100_000;

    // A real ledger is a database, so that any instance can answer for one that died.
    private final Map<String, LocalTransactionState> verdicts = new ConcurrentHashMap<>();

    @Override
    public LocalTransactionState executeLocalTransaction(Message half, Object argument) {
        long cents = Long.parseLong(half.getProperty(CENTS));
        LocalTransactionState verdict = cents > 0 ? LocalTransactionState.COMMIT_MESSAGE : LocalTransactionState.ROLLBACK_MESSAGE;
        verdicts.put(half.getProperty(ID), verdict);
        // A large payment stands for one whose outcome is not known yet. The broker will ask.
        return cents > REVIEW_ABOVE_CENTS ? LocalTransactionState.UNKNOW : verdict;
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt half) {
        return verdicts.getOrDefault(half.getProperty(ID), LocalTransactionState.UNKNOW);
    }
}

server:
  address: 127.0.0.1

spring:
  cloud:
    function:
      definition: mailer;postmaster;tracker;reminder;cashier
    stream:
      default:
        content-type: text/plain
        consumer:
          max-attempts: 1 # Leave retries to the broker, where they outlive this process.
      bindings:
        emails: {destination: emails}
        mailer-in-0: {destination: emails, group: mailers}
        postmaster-in-0: {destination: "%DLQ%mailers", group: postmasters}

        parcels:
          destination: parcels
          producer: {partition-key-expression: "headers['KEYS']", partition-count: 4}
        tracker-in-0: {destination: parcels, group: trackers}

        reminders: {destination: reminders}
        reminder-in-0: {destination: reminders, group: reminders}

        payments: {destination: payments}
        cashier-in-0: {destination: payments, group: cashiers}
      output-bindings: emails;parcels;reminders;payments

      rocketmq:
        binder:
          name-server: ${NAMESRV_ADDR:127.0.0.1:9876}
        default:
          producer:
            send-msg-timeout: 10000
          consumer:
            # A queue that is new to the group, as on a new broker, is read from its start.
            consume-from-where: CONSUME_FROM_FIRST_OFFSET
            push:
              max-reconsume-times: 16 # The binder's own default is none.
        bindings:
          mailer-in-0:
            consumer:
              push: {max-reconsume-times: 2, delay-level-when-next-consume: 1}
          tracker-in-0:
            consumer:
              push: {orderly: true}
          payments:
            producer: {group: ledgers, producer-type: Trans, transaction-listener: ledger}

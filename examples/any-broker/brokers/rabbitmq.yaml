binder:
  type: pubsub.rabbitmq
  metadata:
    hostname: ${BROKER:-127.0.0.1:5672}
    username: ${BROKER_USER:-guest}
    password: ${BROKER_PASSWORD:-guest}

producers:
  orders:  {destination: orders}
  pricing: {destination: invoices}
consumers:
  pricing: {destination: orders, group: pricing, concurrency: 4, deadLetter: refused}
  mailing: {destination: invoices, group: mailing}
  support: {destination: refused, group: support}

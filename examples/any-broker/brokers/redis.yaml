binder:
  type: pubsub.redis
  metadata:
    redisHost: ${BROKER:-127.0.0.1:6379}

producers:
  orders:  {destination: orders}
  pricing: {destination: invoices}
consumers:
  pricing: {destination: orders, group: pricing, concurrency: 4, deadLetter: refused}
  mailing: {destination: invoices, group: mailing}
  support: {destination: refused, group: support}

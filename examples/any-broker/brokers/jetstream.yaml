# A stream must capture the subjects orders, invoices and refused.
binder:
  type: pubsub.jetstream
  metadata:
    natsURL: nats://${BROKER:-127.0.0.1:4222}
    concurrency: parallel

producers:
  orders:  {destination: orders}
  pricing: {destination: invoices}
consumers:
  pricing: {destination: orders, group: pricing, concurrency: 4, deadLetter: refused}
  mailing: {destination: invoices, group: mailing}
  support: {destination: refused, group: support}

binder:
  type: pubsub.in-memory

producers:
  orders:  {destination: orders}
  pricing: {destination: invoices}
consumers:
  pricing: {destination: orders, group: pricing, concurrency: 4, deadLetter: refused}
  mailing: {destination: invoices, group: mailing}
  support: {destination: refused, group: support}

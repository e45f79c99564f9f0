binder:
  type: pubsub.tribus
  metadata:
    address: ${BROKER:-127.0.0.1:8222}

producers:
  orders:  {destination: orders, group: order-service}
  reserve: {destination: reservations}

consumers:
  reserve:      {destination: orders, group: inventory-service, ordered: true, concurrency: 8, deadLetter: orders-dead}
  reservations: {destination: reservations, group: order-service, concurrency: 8}

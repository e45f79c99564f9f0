binder:
  type: pubsub.tribus
  metadata:
    address: ${BROKER:-127.0.0.1:8222}

producers:
  purchases: {destination: purchases}
  checkout:  {destination: outcomes}

consumers:
  checkout: {destination: purchases, group: workers, concurrency: 16, deadLetter: purchases-dead}
  outcomes: {destination: outcomes, group: crowd, concurrency: 16}

# The differential tests pin nats-server, and use the same copy.
NATS_SERVER := .tools/server-$(shell sed -n 's/^NATS_SERVER_VERSION := //p' ../Makefile)
SERVERS += ../$(NATS_SERVER)

../$(NATS_SERVER):
	$(MAKE) -C .. $(NATS_SERVER)

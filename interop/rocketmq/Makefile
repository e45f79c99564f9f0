# Installs the pinned clients into folders that git ignores, checks the programs'
# types, and runs them. Needs Go, Node.js 20.14, JDK 17 and Maven, or later.

# For go test, as in: make TESTFLAGS='-v -run TestShop'
TESTFLAGS ?=

# Most of an installation is waiting for downloads.
MAKEFLAGS += --jobs=2

MAVEN := MAVEN_OPTS='-XX:+UseSerialGC -XX:TieredStopAtLevel=1' mvn --batch-mode --quiet --file java/pom.xml \
	compile org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath -Dmdep.outputFile=target/classpath

.PHONY: test migration java javascript

# The test cache cannot see what another program reads, hence -count.
test: java javascript
	go test -tags interop -count 1 -timeout 10m . $(TESTFLAGS)

# Takes minutes, since the application looks for new routes only every 30 s.
migration:
	$(MAVEN) --activate-profiles servers
	go test -tags interop -count 1 -timeout 20m -run TestMigration . -migration $(TESTFLAGS)

java:
	$(MAVEN)

javascript: javascript/node_modules/.package-lock.json
	cd javascript && rm -rf dist && node_modules/.bin/tsc

javascript/node_modules/.package-lock.json: javascript/package.json javascript/package-lock.json
	cd javascript && npm ci

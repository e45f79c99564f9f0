SERVERS += .tools/rocketmq.classpath

.tools/rocketmq.classpath: ../rocketmq/java/servers/pom.xml ../rocketmq/java/pom.xml
	MAVEN_OPTS='-XX:+UseSerialGC -XX:TieredStopAtLevel=1' mvn --batch-mode --quiet --file $< \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath -Dmdep.outputFile="$(CURDIR)/$@"
	touch $@

SERVERS += .tools/kafka.classpath

# Two runs of Maven at once can spoil its local repository.
.tools/kafka.classpath: kafka/pom.xml | .tools/rocketmq.classpath
	MAVEN_OPTS='-XX:+UseSerialGC -XX:TieredStopAtLevel=1' mvn --batch-mode --quiet --file $< \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath -Dmdep.outputFile="$(CURDIR)/$@"
	touch $@

<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example.tribus</groupId>
  <artifactId>rocketmq-interop</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <!-- A module is one class path. The folders kit and remoting are sources that several compile. -->
  <modules>
    <module>v4</module>
    <module>v5</module>
    <module>starter</module>
    <module>../../../examples/spring-cloud-stream</module>
  </modules>

  <profiles>
    <profile>
      <id>servers</id>
      <modules>
        <module>servers</module>
      </modules>
    </profile>
  </profiles>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <rocketmq.version>5.3.3</rocketmq.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.13.4</version>
    </dependency>
    <dependency>
      <groupId>org.junit.platform</groupId>
      <artifactId>junit-platform-console</artifactId>
      <version>1.13.4</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.0</version>
        <configuration>
          <proc>none</proc>
          <compileSourceRoots>
            <root>${project.basedir}/src</root>
            <root>${project.basedir}/../kit/src</root>
          </compileSourceRoots>
          <compilerArgs>
            <!-- The two that are off concern the clients' jars, not these sources. -->
            <arg>-Xlint:all,-path,-classfile</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>

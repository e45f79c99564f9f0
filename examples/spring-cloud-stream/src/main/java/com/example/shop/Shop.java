package com.example.shop;

import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

/** The receiving side. application.yml binds each function to a topic and a group. */
@SpringBootApplication
public class Shop {
    private static final Logger log = LoggerFactory.getLogger(Shop.class);

    public static void main(String[] args) {
        SpringApplication.run(Shop.class, args);
    }

    /** Throwing hands the message back to the broker, which retries it and then dead-letters it. */
    @Bean
    Consumer<String> mailer() {
        return address -> {
            if (!address.contains("@")) {
                log.info("bounced: {}", address);
                throw new IllegalArgumentException("not an email address: " + address);
            }
            log.info("mailed: {}", address);
        };
    }

    @Bean
    Consumer<String> postmaster() {
        return address -> log.info("undeliverable: {}", address);
    }

    @Bean
    Consumer<String> tracker() {
        return step -> log.info("tracked: {}", step);
    }

    @Bean
    Consumer<String> reminder() {
        return text -> log.info("reminded: {}", text);
    }

    @Bean
    Consumer<String> cashier() {
        return payment -> log.info("paid: {}", payment);
    }
}
